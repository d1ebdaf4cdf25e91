"""pygpu on a real GPU, with the newest NumPy that this Python has."""

from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.environments import make_venv

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    venv = make_venv(tmp_path_factory.mktemp("pygpu") / "venv")
    venv.uv("install", "numpy>=2")
    gpubuild("libgpuarray", "--match-pygpu", "--python", venv, "--test", "none")
    return venv


def test_upstreams_whole_suite_passes(built):
    tests = gpubuild("test", "--python", built, "--require-gpu", "--json").json["tests"]
    assert (tests["failed"], tests["expected_failures"]) == (0, 0)
    assert tests["passed"] > 7200


def test_arithmetic_agrees_with_numpy(built):
    program = Path(__file__).with_name("programs") / "compare_with_numpy.py"
    assert "agrees with NumPy 2." in sh(built.python, program, "cuda0", 300)
