"""pygpu on today's Pythons and NumPy 2, computing on PoCL."""

from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.environments import make_conda, make_venv, write_tree

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]

COMPARE = Path(__file__).with_name("programs") / "compare_with_numpy.py"
PYCUDA = ["pycuda", "--gl", "--cuda", "13.0", "--test", "none"]
PYGPU = ["libgpuarray", "--match-pygpu", "--test", "smoke"]


def new_venv(folder, python):
    return make_venv(folder / "venv", python=make_conda(folder / "python", f"python={python}").python)


def compare_with_numpy(venv, count):
    """Return the version of the NumPy that pygpu agrees with."""
    return sh(venv.python, "-W", "error::SyntaxWarning", COMPARE, "opencl0:0", count).split()[-1]


@pytest.mark.extended
def test_pygpu_joins_pycuda_and_its_numpy_2(installed):
    numpy = installed.versions_listed("numpy")
    gpubuild(*PYGPU, "--prebuilt", "--python", installed)
    assert installed.versions_listed("numpy") == numpy
    assert compare_with_numpy(installed, 10).startswith("2.")


@pytest.mark.extended
def test_pygpu_computes_on_the_newest_python(tmp_path):
    venv = new_venv(tmp_path, "3.14")
    gpubuild(*PYGPU, "--python", venv)
    assert compare_with_numpy(venv, 10).startswith("2.")


@pytest.mark.extended
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13", "3.14"])
@pytest.mark.parametrize("commands", [(PYCUDA, PYGPU), (PYGPU, PYCUDA)], ids=["pycuda", "pygpu"])
def test_both_commands_work_in_either_order(tmp_path, python, commands):
    venv = new_venv(tmp_path, python)
    gpubuild(*commands[0], "--python", venv)
    numpy = venv.versions_listed("numpy")
    gpubuild(*commands[1], "--python", venv)
    assert [compare_with_numpy(venv, 20)] == numpy[0]
    status = gpubuild("status", "--python", venv, "--json").json
    assert {package["package"] for package in status["packages"]} >= {"pycuda", "libgpuarray"}


@pytest.mark.extended
@pytest.mark.parametrize(("python", "numpy"), [("3.7", "1.16"), ("3.11", "1.26"), ("3.9", "2.0")])
def test_arithmetic_follows_the_installed_numpy(with_numpy, python, numpy):
    venv = with_numpy(python, numpy)
    gpubuild(*PYGPU, "--python", venv)
    assert compare_with_numpy(venv, 200).startswith(numpy)


@pytest.mark.extended
def test_no_assertion_fails_in_a_build_without_ndebug(tmp_path):
    venv = new_venv(tmp_path, "3.13")
    scripts = {name: f'#!/bin/sh\nexec /usr/bin/{name} "$@" -UNDEBUG\n' for name in ("gcc", "g++")}
    for name in scripts:
        (write_tree(tmp_path / "bin", scripts) / name).chmod(0o755)
    # In the shared cache, this wheel could be mistaken for the ordinary one.
    variables = {"CXX": tmp_path / "bin/g++", "GPUBUILD_CACHE_DIR": tmp_path / "cache"}
    tests = gpubuild("libgpuarray", "--prebuilt", "--python", venv, "--json", env=variables).json["tests"]
    assert "__assert_fail" in sh("nm", "-D", next(venv.site.glob("pygpu/gpuarray.*.so")))
    assert (tests["status"], tests["failed"]) == ("passed", 0)
    assert tests["passed"] > 100
    compare_with_numpy(venv, 20)


@pytest.mark.extended
@pytest.mark.parametrize("python", ["3.12", "3.14"])
def test_a_portable_wheel_computes(tmp_path, python):
    gpubuild(
        "wheel",
        "libgpuarray",
        "--prebuilt",
        "--no-nvidia-wheels",
        "--python-version",
        python,
        "--out",
        tmp_path,
    )
    venv = new_venv(tmp_path, python)
    venv.uv("install", next(tmp_path.glob("pygpu-*.whl")))
    assert compare_with_numpy(venv, 10).startswith("2.")
