import sys
import xml.etree.ElementTree as ElementTree

import pytest

from support import CHECKOUT
from support.commands import attempt, gpubuild, sh

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


def test_the_smoke_checks_and_upstreams_suite_pass(first_build, tmp_path):
    options = ["--require-gpu", "--junit", tmp_path / "junit.xml", "--json"]
    tests = gpubuild("test", "--python", first_build.environment, *options).json["tests"]
    assert (tests["status"], tests["failed"]) == ("passed", 0) and tests["passed"] > 290
    assert tests["smoke"]["kernel"]["status"] == tests["smoke"]["curand"]["status"] == "passed"
    total = tests["passed"] + tests["skipped"] + tests["expected_failures"]
    assert len(list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))) == total


def test_with_no_gl_context_the_round_trip_is_not_run(first_build):
    nothing = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nowhere.json", "DISPLAY": None}
    result = gpubuild("test", "--python", first_build.environment, "--test", "smoke", "--json", env=nothing)
    assert result.json["tests"]["smoke"]["gl"]["status"] == "not-run"
    assert "DISPLAY is not set" in result.finding("gl-context-failed")["evidence"]


def test_doctor_finds_no_error(first_build):
    packages = gpubuild("doctor", "--python", first_build.environment, "--json").json["packages"]
    assert any("correct values" in each for package in packages for each in package["observations"])


def test_scikit_cudas_tests_and_its_example(installed):
    assert (
        gpubuild("scikit-cuda", "--python", installed, "--require-gpu", "--json").json["tests"]["passed"]
        > 280
    )
    assert sh(installed.python, CHECKOUT / "examples/fft_correlation.py") == "all 64 shifts were found"


def test_both_ways_into_a_texture_give_the_same_pixels(installed):
    """PyTorch is too large to download for a test, so that of the python3 on PATH is borrowed."""
    found = attempt("python3", "-c", "import torch, cuda.bindings; print(torch.__path__[0] + '/..')")
    if found.status or f"python3.{sys.version_info[1]}" not in found.stdout:
        pytest.skip("needs torch and cuda-bindings, in a python3 on PATH of the same version as the tests'")
    installed.pip("install", "moderngl")
    (installed.site / "torch.pth").write_text(found.stdout)
    outputs = {sh(installed.python, example) for example in CHECKOUT.glob("examples/torch_to_gl_*.py")}
    assert len(outputs) == 1 and outputs.pop().startswith("the texture holds the tensor")


@pytest.mark.parametrize(("option", "absent"), [("--no-curand", "curand"), ("--no-gl", "gl")])
def test_a_feature_that_was_left_out_is_not_tested_and_the_rest_pass(ready, option, absent):
    tests = gpubuild("pycuda", option, "--python", ready, "--require-gpu", "--json").json["tests"]
    assert tests["smoke"][absent]["status"] == "not-run" and tests["passed"] > 290
