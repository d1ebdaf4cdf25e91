"""Options that each need a compilation of their own."""

import os
import zipfile

import pytest

from support.commands import gpubuild, sh
from support.environments import make_conda, make_venv, snapshot
from support.stand_ins import stand_in_driver, symbols_of

pytestmark = pytest.mark.slow

API = """
import pycuda._driver as driver, pycuda._pvt_struct as struct
print([(name, dir(getattr(module, name))) for module in (driver, struct) for name in dir(module)])
"""


def test_a_compiler_error_is_quoted_with_its_log(first_build, ready):
    before = ready.snapshot()
    cause = gpubuild(
        *first_build.again, "--python", ready, "--set", "CXXFLAGS=-include 'no such.h'", expect=4
    ).cause
    assert "no such.h: No such file" in cause["evidence"] and "--set" in cause["remedy"]
    assert os.path.isfile(cause["evidence"].rpartition("log: ")[2]) and ready.snapshot() == before


def test_without_build_isolation_missing_tools_are_named(first_build, ready):
    cause = gpubuild(*first_build.again, "--python", ready, "--force", "--no-build-isolation", expect=3).cause
    assert cause["code"] == "build-tools-missing" and "scikit-build-core" in cause["evidence"]


@pytest.mark.extended
def test_an_air_gapped_build_needs_nothing_but_the_folder(first_build, venv, tmp_path, cache, loadable):
    """It also builds a checkout, without GL or cuRAND."""
    options = ["pycuda", "--no-gl", "--no-curand", "--python", venv, "--test", "none"]
    gather = ["--download-only", tmp_path / "gathered", "--wheel-dir", tmp_path / "wheels", "--json"]
    assert "option-ignored" in gpubuild(*options, *gather, env={"CXX": "absent"}).codes
    assert list(venv.site.iterdir()) == []
    sh("tar", "xf", tmp_path / "gathered/pycuda-2026.1.tar.gz", cwd=tmp_path)
    checkout = tmp_path / "pycuda-2026.1"
    before = snapshot(checkout)

    bare = {"GPUBUILD_CACHE_DIR": tmp_path / "cache", "PIP_FIND_LINKS": None, "PIP_CONFIG_FILE": os.devnull}
    no_network = ["unshare", "--net"] if os.geteuid() == 0 else []
    offline = ["--offline", "--find-links", tmp_path / "gathered", "--source", checkout]
    gpubuild(*options, *offline, env=bare, under=no_network)
    assert snapshot(checkout) == before
    assert "without GL" in gpubuild("pycuda", "--python", venv, "--dry-run").stderr
    symbols = sh("nm", "-D", venv.pycuda_extension)
    assert "cuInit" in symbols and "cuGraphicsGLRegisterBuffer" not in symbols and " curandGet" not in symbols
    driver = stand_in_driver(
        tmp_path / "driver", 13000, symbols=symbols_of(venv.pycuda_extension, "undefined")
    )
    assert venv.run("import pycuda.curandom as r; print(r.get_curand_version())", env=driver) == "None"


@pytest.mark.extended
def test_upstreams_own_build_gives_the_same_files_and_api(first_build, ready, tmp_path, loadable):
    gpubuild(
        *(word for word in first_build.again if word != "--offline"),
        "--python",
        ready,
        "--backend",
        "setuptools",
        "--wheel-dir",
        tmp_path,
    )
    wheels = [zipfile.ZipFile(next(folder.glob("*.whl"))) for folder in (tmp_path, first_build.wheels)]
    theirs, ours = (
        {name for name in wheel.namelist() if name.startswith("pycuda/") and name[-1] != "/"}
        for wheel in wheels
    )
    assert ours == theirs
    assert ready.run(API, env=loadable) == first_build.environment.run(API, env=loadable)


@pytest.mark.extended
@pytest.mark.parametrize("jobs", [6, 16])
def test_with_many_jobs_the_largest_source_is_divided_and_the_api_is_the_same(
    first_build, ready, loadable, jobs
):
    options = ["--python", ready, "--force", "--jobs", jobs, "-v"]
    assert f"wrap_cudadrv_{jobs // 2}.cpp" in gpubuild(*first_build.again, *options).stderr
    assert ready.run(API, env=loadable) == first_build.environment.run(API, env=loadable)


@pytest.mark.extended
def test_the_environments_own_build_tools_serve(first_build, ready):
    ready.pip("install", "scikit-build-core", "cmake", "ninja", "setuptools")
    assert (
        gpubuild(*first_build.again, "--python", ready, "--force", "--no-build-isolation").json["cache"]
        == "miss"
    )


@pytest.mark.extended
def test_a_stub_on_the_run_time_path_fails_verification(first_build, ready):
    cause = gpubuild(
        *first_build.again, "--python", ready, "--set", "LDFLAGS=-Wl,-rpath,/opt/cuda/lib64/stubs", expect=4
    ).cause
    assert cause["code"] == "stub-on-runtime-path"


@pytest.mark.extended
@pytest.mark.parametrize(("python", "version"), [("3.8", "2025.1.2"), ("3.14", "2026.1")])
def test_the_oldest_and_newest_python(first_build, tmp_path, python, version):
    environment = make_venv(
        tmp_path / "venv", python=make_conda(tmp_path / "python", f"python={python}").python
    )
    result = gpubuild(
        "pycuda", "--python", environment, "--cuda-root", first_build.toolkit, "--test", "smoke", "--json"
    )
    assert result.json["version"] == version


@pytest.mark.extended
@pytest.mark.parametrize("backend", ["cmake", "setuptools"])
def test_gcc_7_builds_pycuda(venv, tmp_path, backend):
    """GCC 7 is the default compiler of SLES 15 and Ubuntu 18.04."""
    tools = make_conda(tmp_path / "gcc", "gxx_impl_linux-64=7").root
    compiler = tools / "bin/x86_64-conda-linux-gnu-g++"
    options = ["--backend", backend, "--compiler", compiler, "--cuda", "13.0", "--kernels", "nvrtc"]
    gpubuild("pycuda", "--python", venv, *options, "--force", "--test", "none")
    assert b") 7.5.0" in venv.pycuda_extension.read_bytes()
