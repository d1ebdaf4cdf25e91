"""PyCUDA from nothing, into a bare venv with spaces, quotes, a comma and an accent in its path."""

import os
import sys
import zipfile

import pytest

from gpubuild.platforms.binaries import read_linkage
from support.commands import gpubuild, sh
from support.environments import copy_of_checkout, make_venv, snapshot
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow

COMPILE = """
import pycuda.gl, pycuda.compiler, pycuda.driver, pycuda.curandom
source = "#include <pycuda-helpers.hpp>\\n#include <curand_kernel.h>\\n__global__ void k(int *x) { *x = 1; }"
binary = pycuda.compiler.compile(source, arch="sm_80", no_extern_c=True, cache_dir=False)
print(pycuda.VERSION_TEXT, pycuda.driver.have_gl_ext(), binary[1:4].decode())
"""


def test_the_report_has_the_promised_keys(first_build):
    report = first_build.result.json
    expected = {"schema": 1, "ok": True, "package": "pycuda", "version": "2026.1", "changed": True}
    assert report | expected | {"cache": "miss", "removed": []} == report
    assert report["tests"] | {"status": "not-run", "passed": 0, "failed": 0, "skipped": 0} == report["tests"]


def test_progress_is_plain_lines_and_each_step_has_a_log(first_build, cache):
    assert "compiling with" in first_build.result.stderr and "\x1b" not in first_build.result.stderr
    logs = [path for path in cache.glob("logs/*/*-build.log") if "wrap_cudadrv" in path.read_text()]
    assert {"dependencies", "source", "verify"} <= {
        path.stem[3:] for log in logs for path in log.parent.iterdir()
    }


def test_it_has_gl_and_compiles_kernels_with_nothing_exported(first_build, loadable):
    variables = [f"{name}={value}" for name, value in loadable.items()]
    assert (
        sh("env", "-i", *variables, first_build.environment.python, "-B", "-c", COMPILE) == "2026.1 True ELF"
    )


def test_the_environment_gets_no_build_tool(first_build):
    names = {pin.partition("==")[0].lower() for pin in first_build.pins}
    assert {"numpy", "pytools", "mako"} <= names
    assert not names & {"pip", "setuptools", "cmake", "ninja", "pytest", "scikit_build_core"}


def test_the_extension_needs_the_driver_and_no_stub_or_gl_library(first_build):
    linkage = read_linkage(first_build.environment.pycuda_extension)
    assert {"libcuda.so.1", "libcurand.so.10"} <= set(linkage.needed)
    assert linkage.search_path == () and not any("GL" in name for name in linkage.needed)


def test_calls_within_the_extension_are_direct_and_its_functions_stay_exported(first_build):
    extension = first_build.environment.pycuda_extension
    exported = set(sh("nm", "-D", "--defined-only", "--format=just-symbols", extension).split())
    relocations = [line.split() for line in sh("objdump", "-R", extension).splitlines()]
    through_the_loader = {words[2].partition("@")[0] for words in relocations if "_SLOT" in str(words)}
    assert "cuInit" in through_the_loader and any("pycudaboost" in name for name in exported)
    assert not exported & through_the_loader


def test_nvccs_check_is_remembered_only_while_nothing_about_it_changes(first_build, installed):
    def again(**how):
        gpubuild("uninstall", "pycuda", "--python", installed)
        return gpubuild(*first_build.again, "--python", installed, **how)

    assert "with nvrtc; skipped the nvcc check, which passed within the last day" in again().stderr
    broken = again(env={"NVCC_APPEND_FLAGS": "--no-such-flag"}, expect=4)
    assert "cannot compile a kernel" in broken.cause["summary"]


def test_the_wheel_holds_no_path_of_this_machine(first_build, cache):
    places = [os.fsencode(path) for path in (first_build.wheels.parent, cache, sys.base_prefix + "/include")]
    with zipfile.ZipFile(next(first_build.wheels.glob("*.whl"))) as wheel:
        for name in wheel.namelist():
            assert not any(
                place in wheel.read(name) for place in [*places, b"/gpubuild-%d/" % os.getuid()]
            ), name


def test_plain_pip_installs_the_wheel_elsewhere(first_build, ready, loadable):
    ready.pip("install", "--no-index", next(first_build.wheels.glob("*.whl")))
    assert ready.run(COMPILE, env={**loadable, "CUDA_HOME": first_build.toolkit}) == "2026.1 True ELF"


def test_a_second_run_changes_nothing(first_build):
    before = snapshot(first_build.environment.site)
    report = gpubuild("pycuda", "--python", first_build.environment, "--json").json
    assert (report["changed"], report["cache"], report["tests"]["status"]) == (False, "hit", "not-run")
    assert snapshot(first_build.environment.site) == before


def test_with_no_gpu_tests_are_not_run_and_require_gpu_fails(first_build, without_driver, tmp_path):
    target = ["--python", first_build.environment, "--json"]
    tests = gpubuild("test", *target).json["tests"]
    assert (tests["status"], tests["checks"]["pycuda: compiler"]["status"]) == ("not-run", "passed")
    result = gpubuild("pycuda", *target, "--require-gpu", "--junit", tmp_path / "junit.xml", expect=6)
    assert result.cause["code"] == "driver-library-missing"
    junit = (tmp_path / "junit.xml").read_text()
    assert 'skipped message="not run: there is no NVIDIA driver here"' in junit and "<failure" in junit


def test_no_install_leaves_the_environment_alone(first_build, venv):
    before = venv.snapshot()
    report = gpubuild(*first_build.again, "--python", venv, "--no-install").json
    assert report["wheel"].endswith(".whl") and not report["changed"]
    assert venv.snapshot() == before


def test_rollback_takes_the_dependencies_and_the_toolkit_too(first_build, venv, without_driver):
    before = venv.snapshot()
    gpubuild("pycuda", "--python", venv, "--cuda", "13.0", "--offline")
    assert (venv.root / "share/gpubuild/cuda-13.0/lib/libnvrtc.so.13").stat().st_nlink > 1
    gpubuild("rollback", "--python", venv)
    assert venv.snapshot() == before


def test_rollback_keeps_a_dependency_that_a_later_package_needs(first_build, venv, tmp_path):
    gpubuild(*first_build.again, "--python", venv)
    venv.pip("install", "--no-index", stand_in_wheel(tmp_path, "later", "1", requires=["mako"]))
    assert "mako, markupsafe" in gpubuild("rollback", "--python", venv, "--json").cause["summary"]
    assert sorted(path.name for path in venv.site.iterdir() if "-" not in path.name) == [
        "later",
        "mako",
        "markupsafe",
    ]


def test_a_dependency_is_replaced_only_if_it_does_not_fit(first_build, venv, tmp_path):
    venv.pip(
        "install",
        "--no-index",
        stand_in_wheel(tmp_path, "platformdirs", "1.0"),
        stand_in_wheel(tmp_path, "mako", "0.1"),
    )
    before = venv.snapshot()
    # This time uv resolves.
    gpubuild(
        *first_build.again,
        "--python",
        venv,
        env={"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"},
    )
    assert venv.versions_listed("mako") == [["0.1"], ["0.1"]]
    assert [
        len(versions) == 1 and versions != ["1.0"] for versions in venv.versions_listed("platformdirs")
    ] == [True] * 2
    gpubuild("rollback", "--python", venv)
    assert {name: value for name, value in venv.snapshot().items() if name != ".lock"} == before


def test_a_notebook_is_told_to_restart_only_where_a_copy_was_replaced(first_build, ready):
    build, notebook = [*first_build.again, "--python", ready], {"JPY_PARENT_PID": "1"}
    assert "restart-kernel" not in gpubuild(*build, env=notebook).codes
    assert "restart-kernel" in gpubuild(*build, "--kernels", "nvrtc", env=notebook).codes


@pytest.mark.parametrize("route", ["wheel", pytest.param("git URL", marks=pytest.mark.extended)])
def test_gpubuild_installed_outside_its_checkout_makes_the_same_build(first_build, ready, tmp_path, route):
    repository = copy_of_checkout(tmp_path / "repository")
    for command in ("init", "add .", "-c user.name=x -c user.email=x@example.test commit -m x"):
        sh("git", *command.split(), cwd=repository)
    tool = make_venv(tmp_path / "tool")
    if route == "wheel":
        sh(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        tool.pip("install", next(tmp_path.glob("dist/*.whl")))
    else:
        tool.pip("install", f"git+{repository.as_uri()}")
    sh("rm", "-rf", repository)

    assert [path.name for path in tool.site.iterdir() if path.name in ("recipes", "patches", "builder")] == []
    # The wheel's key covers the recipe, its templates and its patches, so a hit shows that all were packaged.
    result = gpubuild(*first_build.again, "--python", ready, program=[tool.root / "bin/gpubuild"])
    assert (result.json["cache"], result.json["changed"]) == ("hit", True)
