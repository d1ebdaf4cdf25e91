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
    return venv, gpubuild("libgpuarray", "--match-pygpu", "--python", venv, "--json", expect=None)


def test_the_command_runs_upstreams_whole_suite_with_no_failure(built):
    result = built[1]
    print(result)
    assert result.status == 0
    assert result.json["tests"]["expected_failures"] == 0
    assert result.json["tests"]["passed"] > 7200


def test_arithmetic_agrees_with_numpy(built):
    program = Path(__file__).with_name("programs") / "compare_with_numpy.py"
    assert "agrees with NumPy 2." in sh(built[0].python, program, "cuda0", 300)
