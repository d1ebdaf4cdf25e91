"""A stand-in for WSL: its variable, and a stand-in driver in its folder, which the loader does not know."""

import shutil
from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.stand_ins import stand_in_driver

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_driver")]


def test_it_builds_against_that_driver_and_says_that_there_is_no_interop(first_build, ready, tmp_path):
    if not shutil.which("bwrap"):
        pytest.skip("needs bwrap")
    stand_in_driver(tmp_path / "wsl/lib", 13000, architecture=86, symbols=first_build.driver_calls)
    others = [word for each in Path("/usr/lib").iterdir() for word in ("--bind-try", each, each)]
    wsl = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        "/usr/lib",
        *others,
        "--bind",
        tmp_path / "wsl",
        "/usr/lib/wsl",
    ]
    variables = {"WSL_DISTRO_NAME": "Ubuntu"}

    result = gpubuild(*first_build.again, "--python", ready, under=wsl, env=variables)
    assert "Stand-in GPU" in result.stderr and "PyCUDA imports with the driver" in result.stderr
    assert (
        result.finding("gl-context-failed")["summary"]
        == "WSL does not support interop between CUDA and OpenGL"
    )
    assert sh(*wsl, ready.python, "-c", "import pycuda.driver as d; print(d.get_driver_version())") == "13000"
