import os
import re
import shutil
from pathlib import Path

import pytest

from support.commands import sh
from support.environments import make_conda, make_venv


@pytest.fixture(scope="session")
def broken_pygpu(tmp_path_factory):
    """conda-forge's own, as it is solved today: it does not import."""
    return make_conda(tmp_path_factory.mktemp("broken") / "env", "python=3.10", "numpy=1.26", "pygpu=0.7.6")


@pytest.fixture(scope="session")
def theano(tmp_path_factory):
    """Theano, with conda-forge's pygpu, on the Python and NumPy where both work."""
    folder = tmp_path_factory.mktemp("theano") / "env"
    environment = make_conda(
        folder, "python=3.9", "numpy=1.21", "pygpu=0.7.6", "scipy", "setuptools<60", "pip"
    )
    sh(environment.python, "-m", "pip", "install", "--no-deps", "theano==1.0.5")
    return environment


@pytest.fixture
def with_numpy(tmp_path):
    """A plain venv on a Python from conda-forge."""

    def make(python, numpy):
        base = make_conda(tmp_path / "python", f"python={python}")
        venv = make_venv(tmp_path / "it's a venv, é", python=base.python)
        venv.uv("install", f"numpy=={numpy}.*")
        return venv

    return make


@pytest.fixture
def stale_headers(theano):
    """A stand-in for 0.6's headers, which cannot be had: 0.7.6's, less what they say of gpucontext_props."""

    def put(include):
        shutil.rmtree(include / "gpuarray", ignore_errors=True)
        buffer = Path(shutil.copytree(theano.root / "include/gpuarray", include / "gpuarray")) / "buffer.h"
        buffer.write_text(
            re.sub(r"(GPUARRAY_PUBLIC|typedef)[^;]*gpucontext_props[^;]*;", "", buffer.read_text())
        )
        return include

    return put


@pytest.fixture(scope="session")
def other_library(tmp_path_factory):
    """A folder with the real libgpuarray 0.7.5, and the unversioned name that it needs for OpenCL."""
    folder = (
        make_conda(tmp_path_factory.mktemp("other") / "env", "--no-deps", "libgpuarray=0.7.5").root / "lib"
    )
    opencl = re.search(r"libOpenCL\.so\.1 .*=> (.*)", sh("/sbin/ldconfig", "-p"))
    if opencl:
        os.symlink(opencl[1], folder / "libOpenCL.so")
    return folder


@pytest.fixture
def tree(broken_pygpu, tmp_path):
    """A stand-in for upstream's source tree, made from conda-forge's packages."""
    root, tree = broken_pygpu.root, tmp_path / "some name"
    shutil.copytree(
        broken_pygpu.site / "pygpu", tree / "pygpu", ignore=shutil.ignore_patterns("*.so", "*.pyc")
    )
    shutil.copytree(Path(__file__).with_name("stand_in_tree"), tree, dirs_exist_ok=True)
    shutil.copytree(root / "include/gpuarray", tree / "src/gpuarray")
    shutil.copy(root / "lib/libgpuarray-static.a", tree / "src/objects.a")
    names = [
        line.split()[-1]
        for line in sh("nm", "-D", "--defined-only", root / "lib/libgpuarray.so").splitlines()
    ]
    (tree / "src/exports.map").write_text(f"{{ global: stand_in_greeting; {'; '.join(names)}; local: *; }};")
    return tree
