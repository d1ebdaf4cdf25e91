"""Usage: compute.py DEVICE [cudnn]

Checks that Theano computes on DEVICE. If the device fails to initialise, Theano falls back to the CPU, so
correct values alone prove nothing.
"""

from __future__ import annotations

import importlib
import sys

from gpubuild.probes.protocol import run_checks

from .settings import check_gradient, load, operations


def gradient() -> str:
    # Theano must find a CUDA GPU by itself.
    theano = load() if sys.argv[1] == "cuda" else load(f"device={sys.argv[1]}")
    if theano.config.device != sys.argv[1]:
        raise AssertionError(f"Theano chose {theano.config.device}, not {sys.argv[1]}")
    _require("GpuElemwise", check_gradient(theano))
    return f"an element-wise operation gives correct values on {theano.config.device}"


def convolution() -> str:
    import numpy

    theano = load()
    image = numpy.cos(numpy.arange(36, dtype="float32")).reshape(1, 1, 6, 6)
    ones = numpy.ones((1, 1, 2, 2), "float32")
    function = theano.function([], theano.tensor.nnet.conv2d(theano.shared(image), theano.shared(ones)))
    _require("GpuDnnConv", operations(function))
    rows = image[..., 1:, :] + image[..., :-1, :]
    numpy.testing.assert_allclose(function(), rows[..., 1:] + rows[..., :-1], atol=1e-5)
    return f"cuDNN {importlib.import_module('theano.gpuarray.dnn').version()} agrees with NumPy"


def _require(operation: str, ran: set[str]) -> None:
    if operation not in ran:
        raise AssertionError(f"Theano used no {operation}: it ran {', '.join(sorted(ran))}")


if __name__ == "__main__":
    run_checks(gradient, *([convolution] if "cudnn" in sys.argv[2:] else []))
