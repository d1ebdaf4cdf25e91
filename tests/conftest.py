"""Fixtures for every test. The slow tests share one cache and a few real builds."""

import compileall
import functools
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gpubuild.inspect.driver import has_other_opencl, inspect_driver
from support import CHECKOUT
from support.bare_root import BareRoot, make_debian
from support.commands import Result, gpubuild, sh
from support.environments import Environment, make_conda, make_venv
from support.stand_ins import stand_in_driver, symbols_of

_OF_THE_DEVELOPER = (
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "PYTHONPATH",
    "CXX",
    "DISPLAY",
    "DEVICE",
    "THEANO_FLAGS",
)
_OF_MAKE = ("PYTHON", "GL", "CUDA", "TEST", "ARGS", "JUNIT", "MAKEFLAGS", "MAKELEVEL")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the tests in groups. One worker runs all the tests of a group.

    The slow tests form two groups, so that each shared build is made only once. Each file of quick tests is
    a group of its own, which goes to whichever worker is free.
    """
    for item in items:
        slow_group = "first" if "first_build" in item.fixturenames else "other"
        group = slow_group if item.get_closest_marker("slow") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@functools.cache
def _driver():
    return inspect_driver(Path(sys.executable))


def pytest_runtest_setup(item):
    """Skip a GPU test before its fixtures build anything."""
    if item.get_closest_marker("gpu") and (absence := _driver().why_no_gpu("info")):
        pytest.skip(f"needs a GPU: {absence.summary}")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Set GPUBUILD_TEST_CACHE to keep downloads from one run of the tests to the next."""
    folder = Path(os.environ.get("GPUBUILD_TEST_CACHE") or tmp_path_factory.mktemp("cache"))
    # No child may write bytecode, which would change an environment; gpubuild's own halves its start-up.
    for source in ("builder", "recipes"):
        compileall.compile_dir(CHECKOUT / source, quiet=1)
    with pytest.MonkeyPatch.context() as patch:
        for name in (*_OF_THE_DEVELOPER, *_OF_MAKE):
            patch.delenv(name, raising=False)
        patch.setenv("GPUBUILD_CACHE_DIR", str(folder))
        patch.setenv("PYTHONUSERBASE", str(tmp_path_factory.mktemp("user")))
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setenv("CCACHE_DISABLE", "1")
        patch.setenv("THEANORC", os.devnull)
        patch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.mktemp("pocl")))
        yield folder


@pytest.fixture(scope="session")
def driver():
    return _driver()


@pytest.fixture
def without_driver(driver):
    if driver.library:
        pytest.skip("needs a machine with no NVIDIA driver")


@pytest.fixture(scope="session")
def pocl(driver):
    if driver.library or not has_other_opencl(Path("/")):
        pytest.skip("needs PoCL (sudo apt install pocl-opencl-icd libclblast1), and no NVIDIA driver")


@pytest.fixture
def venv(tmp_path):
    return make_venv(tmp_path / "venv")


@pytest.fixture
def bare_root(cache, tmp_path):
    return BareRoot(make_debian(cache / "debian-13"), tmp_path)


@pytest.fixture(scope="session")
def driver_12_4(tmp_path_factory):
    """The functions of a CUDA 12.4 driver, from NVIDIA's own stub."""
    stub = make_conda(tmp_path_factory.mktemp("stub") / "env", "cuda-version=12.4", "cuda-driver-dev")
    return symbols_of(next(stub.root.glob("**/stubs/libcuda.so")), "defined")


@dataclass
class FirstBuild:
    environment: Environment
    result: Result
    # The environment before the build.
    before: dict
    wheels: Path
    toolkit: Path
    # What the build added apart from PyCUDA, as arguments for pip.
    pins: list

    @property
    def driver_calls(self):
        return symbols_of(self.environment.pycuda_extension, "undefined")

    @property
    def again(self):
        """The arguments that install the same wheel from the cache."""
        return ["pycuda", "--offline", "--test", "none", "--cuda-root", self.toolkit, "--json"]


@pytest.fixture(scope="session")
def first_build(tmp_path_factory, driver):
    """PyCUDA built from nothing into a bare venv, whose path is as awkward as can be."""
    folder = tmp_path_factory.mktemp("first") / 'it\'s a "lab", é $HOME'
    environment = make_venv(folder / "venv")
    before = environment.snapshot()
    toolkit = [] if driver.gpus else ["--cuda", "13.0"]
    options = ["--force", "--test", "none", "--wheel-dir", folder / "wheels", "--json"]
    result = gpubuild("pycuda", "--gl", "--python", environment, *toolkit, *options)
    built = gpubuild("status", "--python", environment, "--json").json["packages"]
    root = next(each["build"]["cuda_root"] for each in built if each["package"] == "pycuda")
    pins = [pin for pin in environment.pip("freeze").split() if not pin.startswith("pycuda")]
    return FirstBuild(environment, result, before, folder / "wheels", Path(root), pins)


@pytest.fixture(scope="session")
def dependencies(first_build, tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("dependencies")
    links = [cache / "downloads", *os.environ.get("PIP_FIND_LINKS", "").split()]
    places = [word for link in links if os.path.isdir(link) for word in ("--find-links", link)]
    sh(sys.executable, "-m", "pip", "install", "--no-index", *places, "--target", folder, *first_build.pins)
    return folder


@pytest.fixture
def add_dependencies(dependencies):
    def add(environment):
        sh("cp", "-al", *(path for path in dependencies.iterdir() if path.name != "bin"), environment.site)
        return environment

    return add


@pytest.fixture
def ready(venv, add_dependencies):
    """A venv that has PyCUDA's dependencies."""
    return add_dependencies(venv)


@pytest.fixture
def installed(ready, first_build):
    gpubuild(*first_build.again, "--python", ready)
    return ready


@pytest.fixture(scope="session")
def loadable(first_build, tmp_path_factory, driver):
    """Variables under which the first build's extension loads: a stand-in driver, if there is no real one."""
    if driver.library:
        return {}
    return stand_in_driver(
        tmp_path_factory.mktemp("driver"),
        13000,
        symbols=[*first_build.driver_calls, "cuPointerGetAttribute"],
    )


@pytest.fixture(scope="session")
def conda_pycuda(tmp_path_factory):
    """conda-forge's own PyCUDA, which has no GL and brings no nvcc."""
    return make_conda(tmp_path_factory.mktemp("conda") / "env", "python=3.12", "pycuda")
