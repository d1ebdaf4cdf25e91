"""Blackwell GPUs, with the real NVRTC and a stand-in driver. No such GPU is at hand."""

import re
from pathlib import Path

import pytest

from support.commands import attempt, gpubuild, sh
from support.stand_ins import driver_source, stand_in_library

pytestmark = [pytest.mark.slow, pytest.mark.extended, pytest.mark.usefixtures("without_driver")]

HERE = Path(__file__).parent
THEANO_ASKS_FOR_CUDNN = """
import theano.gpuarray as gpuarray, pygpu
from theano.gpuarray import dnn
gpuarray.reg_context(None, pygpu.init("cuda0"))
dnn.dnn_present, dnn.version = lambda: True, lambda: 91900
print(dnn.dnn_available(None))
"""


@pytest.fixture
def driver_for(broken_pygpu, tmp_path):
    """Return a function that makes a driver for one architecture, and returns the variables to use it."""
    library = (broken_pygpu.root / "lib/libgpuarray.so").read_bytes()
    own = (HERE / "stand_in_context.c").read_text()
    names = {name.decode() for name in re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", library)}
    succeed = {name: 0 for name in names if f" {name}(" not in own}
    # NVRTC asks a working driver for this private interface, and crashes if the function is missing.
    results = succeed | {"cuGetExportTable": 801}
    # Attribute 41 is unified addressing. The others that libgpuarray reads are limits on sizes.
    attributes = "(which == 41 ? 1 : 1024)"

    def make(architecture):
        source = driver_source(13000, architecture=architecture, results=results, other_attributes=attributes)
        folder = tmp_path / f"sm_{architecture}"
        stand_in_library(folder / "libcuda.so.1", source + own, "-Wl,-soname,libcuda.so.1")
        return {"LD_LIBRARY_PATH": folder, "HOME": tmp_path}

    return make


def targets_compiled(environment, driver):
    return sh(environment.python, HERE / "programs/compile_kernels.py", env=driver).splitlines()


@pytest.mark.parametrize("route", ["prebuilt", "source"])
def test_nvrtc_accepts_pygpus_kernels(route, venv, tree, driver_for):
    # The stand-in tree has no Cython source of pygpu's. With NumPy 2, none is needed.
    venv.uv("install", "numpy>=2")
    source = ["--prebuilt"] if route == "prebuilt" else ["--source", tree]
    gpubuild("libgpuarray", *source, "--python", venv, "--test", "none", env=driver_for(121))
    for architecture, target in [(90, 90), (100, 100), (103, 100), (110, 110), (120, 120)]:
        targets = targets_compiled(venv, driver_for(architecture))
        assert len(targets) > 10
        assert set(targets) == {f".target sm_{target}"}


def test_an_nvrtc_that_is_older_than_the_gpu_makes_ptx_for_its_newest_architecture(venv, driver_for):
    gpubuild("libgpuarray", "--prebuilt", "--python", venv, "--test", "none", "--cuda", "12.0")
    assert set(targets_compiled(venv, driver_for(120))) == {".target sm_90"}


def test_the_stand_in_shows_the_defect_of_an_unpatched_pygpu(venv, driver_for):
    driver = driver_for(120)
    gpubuild("libgpuarray", "--prebuilt", "--python", venv, "--test", "none", env=driver)
    forwarder = venv.site / "pygpu/.libs/libnvrtc.so"
    forwarder.unlink()
    forwarder.symlink_to(next(venv.root.glob("share/gpubuild/**/libnvrtc.so.*")))
    failed = attempt(venv.python, HERE / "programs/compile_kernels.py", env=driver)
    assert "Could not initialize C GpuElemwise" in failed.stderr


def test_theano_does_not_take_the_gpu_for_too_old_for_cudnn(tmp_path, driver_for):
    driver, environment = driver_for(120), tmp_path / "env"
    gpubuild("theano", "--no-cudnn", "--create", environment, "--test", "none", env=driver)
    on_the_cpu = driver | {"THEANO_FLAGS": "device=cpu,dnn.enabled=auto"}
    assert sh(environment / "bin/python", "-c", THEANO_ASKS_FOR_CUDNN, env=on_the_cpu).endswith("True")
