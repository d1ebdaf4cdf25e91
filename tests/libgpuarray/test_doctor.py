"""Faults of a pygpu that gpubuild did not install, each staged for real."""

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import stand_in_driver, stand_in_library

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]


def library_gone(conda):
    for path in conda.root.glob("lib/libgpuarray.so*"):
        path.unlink()


def library_of_another_release(conda):
    library_gone(conda)
    stand_in_library(conda.root / "lib/libgpuarray.so.3", "int gpucontext_init() { return 0; }")


@pytest.mark.parametrize(
    ("base", "damage", "code"),
    [
        ("broken_pygpu", lambda conda: None, "numpy-mismatch"),
        ("theano", library_gone, "libgpuarray-not-found"),
        ("theano", library_of_another_release, "gpuarray-version-skew"),
    ],
)
@pytest.mark.extended
def test_it_is_named_and_the_fix_mends_it(request, tmp_path, base, damage, code):
    conda = request.getfixturevalue(base).clone(tmp_path / "env")
    damage(conda)
    before, doctor = conda.snapshot(), ["doctor", "--python", conda, "--json"]
    refused = gpubuild(*doctor, "--fix", input=b"n\n", expect=1)
    assert refused.cause["code"] == code and conda.snapshot() == before
    assert refused.json["fixes"] == [f"gpubuild libgpuarray --match-pygpu --prebuilt --python {conda}"]
    assert code not in gpubuild(*doctor, "--fix", "--yes", env={"DEVICE": "cuda9"}).codes


def test_a_theano_for_another_series(theano, tmp_path):
    conda = theano.clone(tmp_path / "env")
    next(conda.site.glob("[Tt]heano-*")).rename(conda.site / "Theano-0.9.0.dist-info")
    cause = gpubuild("doctor", "--python", conda, "--json", expect=1).cause
    assert (cause["code"], cause["remedy"]) == ("gpuarray-version-skew", "gpubuild theano")


@pytest.mark.parametrize(("library", "mixed"), [(7605, False), (7104, True)])
def test_a_cudnn_whose_header_and_library_differ(theano, tmp_path, library, mixed):
    write_tree(tmp_path, {"include/cudnn.h": "#define CUDNN_MAJOR 7\n#define CUDNN_MINOR 6\n"})
    stand_in_library(tmp_path / "lib64/libcudnn.so", f"int cudnnGetVersion() {{ return {library}; }}")
    env = stand_in_driver(tmp_path / "driver", 12040) | {"THEANO_FLAGS": f"dnn.base_path={tmp_path}"}
    assert (
        "cudnn-unusable" in gpubuild("doctor", "--python", theano, "--json", env=env, expect=1).codes
    ) == mixed


def test_a_checkout_in_the_current_folder(theano, tmp_path):
    write_tree(tmp_path, {"pygpu/__init__.py": "from . import gpuarray"})
    result = gpubuild("doctor", "--python", theano, "--json", cwd=tmp_path, expect=1)
    assert result.cause["code"] == "source-dir-shadows-install"


@pytest.mark.extended
def test_gpubuild_runs_the_tests_of_a_pygpu_whose_own_runner_is_broken(theano, other_library):
    result = gpubuild("test", "--python", theano, "--json", env={"LD_LIBRARY_PATH": other_library})
    tests = result.json["tests"]
    assert "needs CLBlast" in result.finding("known-failures")["evidence"]
    # It asks for libclblast.so, which only a development package has.
    assert tests["smoke"]["blas"]["status"] == "not-run" and tests["expected_failures"] > 0
    assert tests["smoke"]["theano"]["status"] == "passed" and tests["passed"] > 50
