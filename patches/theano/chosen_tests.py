"""Runs a selection of Theano's own GPU tests under pytest.

The tests were written for nose, and the full set takes hours.
"""

from __future__ import annotations

import importlib
import inspect
import os
import re
import types
import unittest
from typing import Iterator

import numpy
import numpy.testing
import pytest

DEVICE = os.environ["GPUARRAY_TEST_DEVICE"]
PACKAGE = "theano.gpuarray.tests"
# For each test module, patterns that match the full names of the selected tests. They cover each kind of
# operation, using tests that compile in under a minute. The slowest come first, so that the workers finish at
# about the same time.
ON_CUDA = {
    "dnn": [
        "test_(pooling|pooling_opt|pooling_empty_batch|batched_conv_small|conv_guess_once_with_dtypes|version)",
        "test_dnn_conv_(grad|inplace|border_mode|.*merge)",
        "test_(dnn_batchnorm_train|batchnorm_inference)_(inplace|without_running_averages)",
        "test_dnn_reduction_(opt|strides)",
        "test_SoftMax.*",
        "TestDnnInferShapes.test_(conv_small_.*|conv_gradw_valid_.*|conv3d_none_valid_conv|pool.*|softmax)",
        "TestDnnConv2DRuntimeAlgorithms.test_gradweight_runtime_algorithms",
        "Cudnn_grouped_conv.test_fwd",
    ],
    "scan": ["T_Scan.test_one_sequence_one_output_weights_gpu1"],
    "gemmcorr": ["TestCorrMM.test_(valid|gradinput|gradweight)"],
    "sort": ["Test_GpuTopK.test_(topk_1d_(22|46)|argtopk_1d_(38|69)|combined_1d_57|grad_01)"],
    "basic_ops": ["test_gpueye", "G_reshape.test_m1", "G_Join_and_Split.test_join_matrixC_negative_axis"],
    "subtensor": ["G_subtensor.test(2_ok_.*|_inc_and_set_subtensor|_adv1_inc_sub_notlastdim_2didx)"],
    "nnet": ["test_softmax_float(16|32|64)", "test_GpuCrossentropySoftmax1HotWithBiasDx"],
    "elemwise": ["test_gpu_Broadcast.*", "test_GpuDimShuffle.*", "test_float16.test_cast_float16"],
    "blas": [
        "TestGpuSgemv.test_._stride.*",
        "TestGpuSger.test_(A_plus_outer|inplace|f64_4_5)",
        "test_float16",
    ],
    "extra_ops": ["TestGpuCumOp.test_GpuCumOp[14]D_.*"],
    "rng_mrg": ["test_consistency_GPUA_.*"],
    "reduction": ["Test(Row|Matrix).test_(none|axis_1)"],
    "pool": ["TestPool.*"],
    "type": [".*"],
}
ON_OPENCL = {"type": ["test_(deep_copy|view|rebroadcast|shape|specify_shape)"]}

# The tests select the device themselves. Each worker gets its own compile folder, because workers would have
# to wait for each other in a shared folder.
os.environ["THEANORC"] = os.devnull
os.environ["THEANO_FLAGS"] = (
    f"device=cpu,init_gpu_device={DEVICE},floatX=float32,"
    f"base_compiledir=compiled-{os.environ.get('PYTEST_XDIST_WORKER', '')}"
)
os.environ.pop("THEANO_GPU_IS_ALREADY_ACTIVE", None)
for alias in (bool, int, float, complex):
    vars(numpy).setdefault(alias.__name__, alias)
vars(numpy.testing).setdefault(
    "dec", types.SimpleNamespace(skipif=lambda when, why="": unittest.skipIf(when, why))
)


def _selected_test_names() -> Iterator[str]:
    for module_name, patterns in (ON_CUDA if DEVICE.startswith("cuda") else ON_OPENCL).items():
        module = importlib.import_module(f"{PACKAGE}.test_{module_name}")
        names = []
        for name, value in vars(module).items():
            if getattr(value, "__module__", None) != module.__name__ or not getattr(value, "__test__", True):
                continue
            if inspect.isclass(value) and (issubclass(value, unittest.TestCase) or "test" in name.lower()):
                names += [
                    f"{name}.{method}"
                    for method in dir(value)
                    if method.startswith("test") and getattr(value, method)
                ]
            elif inspect.isfunction(value) and name.startswith("test"):
                names.append(name)
        yield from (f"test_{module_name}:{name}" for name in names if re.fullmatch("|".join(patterns), name))


@pytest.mark.parametrize("name", list(_selected_test_names()))
def test(name: str) -> None:
    """Run one of Theano's tests with nose. A test that yields many cases counts as one test."""
    loader = importlib.import_module("nose.loader").TestLoader()
    result = unittest.TestResult()
    loader.loadTestsFromName(f"{PACKAGE}.{name}").run(result)
    failures = [
        text for _, text in result.errors + result.failures if "SkipTest" not in text.splitlines()[-1]
    ]
    if failures:
        pytest.fail(f"{len(failures)} of {result.testsRun} cases failed\n{failures[0]}", pytrace=False)
    skipped = [str(reason).strip().rpartition("\n")[2] for _, reason in result.skipped + result.errors]
    assert result.testsRun or skipped, "nose found nothing to run"
    if len(skipped) >= result.testsRun:
        pytest.skip(skipped[0])
