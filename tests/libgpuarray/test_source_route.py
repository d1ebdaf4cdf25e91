"""The source route. Upstream's tarball is on GitHub alone, so all but the last test use a stand-in tree."""

import hashlib
import os
from pathlib import Path

import pytest

from support.commands import attempt, gpubuild
from support.environments import make_conda, make_venv, snapshot, write_tree
from support.stand_ins import stand_in_library, tarball

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]

GREETING = 'a "b" ${c} \\ @d@;e'
USE = """
import ctypes, pygpu, pygpu.halves
greeting = ctypes.CDLL("libgpuarray.so.3").stand_in_greeting
greeting.restype = ctypes.c_char_p
print(pygpu.__version__, pygpu.halves.half(7), greeting().decode())
"""
GREET = """
import ctypes, pygpu
greeting = ctypes.CDLL("libgpuarray.so.3").stand_in_greeting
greeting.restype = ctypes.c_char_p
print(greeting().decode())
"""
OPEN_A_DEVICE = "import pygpu; pygpu.init('opencl0:0'); print('opened')"


@pytest.fixture
def conda(broken_pygpu, tmp_path):
    return broken_pygpu.clone(tmp_path / "env")


@pytest.fixture
def without_cmake(tmp_path):
    """A folder to have as PATH, with every other program of the system's."""
    (folder := tmp_path / "programs").mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("cmake", "ctest", "ninja"):
            (folder / program.name).symlink_to(program)
    return folder


@pytest.fixture
def older_gcc(tmp_path):
    """A stand-in for one that does not know the newer warnings: the real one, given other names for them."""
    script = '#!/bin/bash\nexec gcc "${@//int-conversion/a-warning-of-the-future}"\n'
    (program := write_tree(tmp_path, {"older-gcc": script}) / "older-gcc").chmod(0o755)
    return program


def test_a_tarball_builds_with_no_cmake_and_the_users_options_and_computes(
    tree, conda, tmp_path, without_cmake
):
    archive = tarball(tree, tmp_path / "source.tar.gz")
    source = ["--source", archive, "--sha256", hashlib.sha256(archive.read_bytes()).hexdigest()]
    options = ["--match-pygpu", "-D", f"GREETING={GREETING}", "--python", conda, "--test", "smoke", "--json"]
    result = gpubuild("libgpuarray", *source, *options, env={"PATH": without_cmake})
    assert (result.json["tests"]["status"], result.json["route"]) == ("passed", "source")
    assert conda.run(USE) == f"0.7.6 3 {GREETING}"
    has_check = attempt("pkg-config", "check").status == 0
    assert ("C tests passed" if has_check else "were not run") in result.finding("c-tests")["summary"]

    stand_in_library(tmp_path / "stubs/libOpenCL.so", "")
    assert conda.run(OPEN_A_DEVICE, env={"LD_LIBRARY_PATH": tmp_path / "stubs"}) == "opened"


def test_with_cmake_4_first_and_an_older_compiler_it_gets_as_far_as_a_cmake_error_that_is_quoted(
    tree, conda, tmp_path, older_gcc
):
    cmake = make_venv(tmp_path / "cmake")
    cmake.uv("install", "cmake>=4")
    first = {"PATH": f"{cmake}/bin:{os.environ['PATH']}"}
    with (tree / "CMakeLists.txt").open("a") as file:
        file.write('message(FATAL_ERROR "the last line was reached")\n')
    options = ["--source", tree, "-D", f"CMAKE_C_COMPILER={older_gcc}", "--python", conda, "--json"]
    result = gpubuild("libgpuarray", *options, env=first, expect=4)
    assert "the last line was reached" in result.cause["evidence"]
    result = gpubuild("libgpuarray", *options, "--no-build-isolation", env=first, expect=3)
    assert "cmake<4" in result.cause["evidence"]


@pytest.mark.parametrize(
    ("option", "evidence"),
    [
        ("CMAKE_C_FLAGS=-DFLOAT_SIZE=5", "float_size"),
        pytest.param("SOVERSION=2", "should have the SONAME libgpuarray.so.3", marks=pytest.mark.extended),
        pytest.param("CMAKE_SKIP_INSTALL_RPATH=ON", "not $ORIGIN", marks=pytest.mark.extended),
    ],
)
def test_a_wrong_result_is_refused_and_the_checkout_is_not_written_to(tree, conda, option, evidence):
    if "FLOAT" in option and attempt("pkg-config", "check").status:
        pytest.skip("needs check (sudo apt install check pkg-config)")
    before = snapshot(tree), conda.snapshot()
    cause = gpubuild(
        "libgpuarray", "--source", tree, "-D", option, "--python", conda, "--json", expect=4
    ).cause
    assert evidence in cause["evidence"] and (snapshot(tree), conda.snapshot()) == before


@pytest.mark.extended
def test_condas_own_compiler_leaves_no_path_in_the_wheel(tree, tmp_path):
    conda = make_conda(tmp_path / "env", "python=3.10", "numpy=1.26", "gxx_linux-64")
    assert (
        "conda-linux-gnu-g++"
        in gpubuild("libgpuarray", "--source", tree, "--python", conda, "--test", "smoke").stderr
    )
    assert not [path for path in conda.site.glob("pygpu/**/*.so*") if bytes(conda.root) in path.read_bytes()]


@pytest.mark.extended
@pytest.mark.parametrize(("python", "numpy"), [("3.11", "2.2"), ("3.13", "2.2")])
def test_where_cython_cannot_run_cmake_still_builds_the_library(tree, with_numpy, python, numpy):
    venv = with_numpy(python, numpy)
    options = ["-D", "GREETING=hello", "--python", venv, "--test", "smoke", "--json"]
    result = gpubuild("libgpuarray", "--source", tree, *options)
    assert (result.json["tests"]["status"], result.json["route"]) == ("passed", "source")
    assert "bindings-from-conda" in result.codes
    assert venv.run(GREET) == "hello"


@pytest.mark.upstream
@pytest.mark.parametrize("version", ["0.7.6", "0.7.5"])
def test_upstreams_own_tarball(with_numpy, version):
    venv = with_numpy("3.9", "1.21")
    result = gpubuild("libgpuarray", "--from-source", "--version", version, "--python", venv, "--json")
    assert (result.json["version"], result.json["tests"]["status"]) == (version, "passed")
