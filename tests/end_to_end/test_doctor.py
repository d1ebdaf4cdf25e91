"""Each fault of PyCUDA's that Linux can have, staged on real builds. Drivers are stand-ins."""

import os
import shutil
import sysconfig

import pytest

from support.commands import gpubuild, sh, x_display
from support.environments import make_conda, write_tree
from support.stand_ins import stand_in_driver, stand_in_library, symbols_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_driver")]

# What the Boost.Python of PyCUDA 2022.1 does on import. That release cannot be compiled for Python 3.11.
OLD_BOOST = """
#include <Python.h>
static PyTypeObject type = {PyVarObject_HEAD_INIT(0, 0) "Boost.Python.enum", .tp_flags = Py_TPFLAGS_HAVE_GC};
PyObject *PyInit__driver(void) { PyType_Ready(&type); return 0; }
"""


@pytest.fixture
def doctor(first_build):
    def run(environment, *options, env=None, expect=1, **more):
        variables = {"CUDA_HOME": first_build.toolkit, **(env or {})}
        return gpubuild(
            "doctor", "--python", environment, "--json", *options, env=variables, expect=expect, **more
        )

    return run


@pytest.fixture
def by_pip(first_build, ready):
    """The real wheel, as an install that gpubuild did not make."""
    ready.pip("install", "--no-index", "--no-compile", next(first_build.wheels.glob("*.whl")))
    return ready


@pytest.fixture
def gpu(first_build, tmp_path):
    """A driver on which every call succeeds but those named."""

    def make(version=13000, architecture=90, without=(), **results):
        called = [
            name
            for name in symbols_of(first_build.environment.pycuda_extension, "undefined")
            if name not in without
        ]
        results = dict.fromkeys(called, 0) | results
        return stand_in_driver(tmp_path / "driver", version, architecture=architecture, results=results)

    return make


@pytest.fixture
def nvcc_on_path(first_build, tmp_path):
    """Unpatched, PyCUDA cannot use a toolkit whose path has a comma."""
    plain = tmp_path / "cuda"
    sh("cp", "-al", first_build.toolkit, plain)
    return plain / "bin"


def test_a_good_install_on_a_machine_with_no_gpu_has_no_error(first_build, doctor):
    before = first_build.environment.snapshot()
    report = doctor(first_build.environment, expect=0).json
    assert "PyCUDA compiles a kernel for sm_75" in report["packages"][1]["observations"]
    assert [(each["code"], each["severity"]) for each in report["findings"]] == [
        ("driver-library-missing", "info")
    ]
    assert first_build.environment.snapshot() == before


def unlinked(environment):
    if not shutil.which("patchelf"):
        pytest.skip("patchelf is not installed")
    sh("patchelf", "--remove-needed", "libcuda.so.1", environment.pycuda_extension)


def old_boost(environment):
    stand_in_library(environment.pycuda_extension, OLD_BOOST, "-I", sysconfig.get_path("include"))


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda environment: shutil.rmtree(environment.site / "pycuda/compyte"), "source-incomplete"),
        (lambda environment: environment.uv("uninstall", "pytools"), "python-deps-incompatible"),
        (unlinked, "cuda-link-lib-missing"),
        (old_boost, "pycuda-too-old-for-python"),
    ],
)
def test_a_faulty_install_is_named_and_the_fix_mends_it(by_pip, doctor, damage, code):
    damage(by_pip)
    assert doctor(by_pip).cause["code"] == code
    assert doctor(by_pip, "--fix", "--yes", expect=0).codes == ["driver-library-missing"]


def test_a_curand_that_is_gone(by_pip, doctor, tmp_path):
    elsewhere = {"CUDA_HOME": tmp_path}
    cause = doctor(by_pip, env=elsewhere).cause
    assert cause["code"] == "cuda-runtime-lib-missing" and "libcurand.so.10" in cause["evidence"]
    doctor(by_pip, "--fix", "--yes", env=elsewhere, expect=0)


def test_an_old_cxx_library(by_pip, doctor, tmp_path):
    old = make_conda(tmp_path / "old", "--no-deps", "libstdcxx-ng<10").root
    assert doctor(by_pip, env={"LD_LIBRARY_PATH": old / "lib"}).cause["code"] == "libstdcxx-too-old"


def test_a_checkout_in_the_current_folder(by_pip, doctor, tmp_path):
    cause = doctor(by_pip, cwd=write_tree(tmp_path / "checkout", {"pycuda/__init__.py": ""})).cause
    assert cause["code"] == "source-dir-shadows-install"


def test_no_host_compiler(by_pip, doctor, loadable, tmp_path):
    bare = loadable | {"PATH": tmp_path}
    doctor(by_pip, env=bare, expect=0)
    assert doctor(by_pip, env=bare | {"GPUBUILD_KERNELS": "nvcc"}).cause["code"] == "host-compiler-missing"


def test_a_host_compiler_that_is_too_new_is_passed_over_by_the_fix(by_pip, doctor, tmp_path):
    """A stand-in for a future GCC, as plain `gcc`, which is what nvcc runs."""
    write_tree(
        tmp_path, {"bin/gcc": f'#!/bin/sh\nexec {shutil.which("gcc")} -U__GNUC__ -D__GNUC__=99 "$@"\n'}
    )
    (tmp_path / "bin/gcc").chmod(0o755)
    path = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "GPUBUILD_KERNELS": "nvcc"}
    assert doctor(by_pip, env=path).cause["code"] == "host-compiler-too-new"
    doctor(by_pip, "--fix", "--yes", env=path, expect=0)


def test_a_kernel_that_the_driver_refuses(by_pip, doctor, gpu):
    assert doctor(by_pip, env=gpu(cuModuleLoadDataEx=200)).cause["code"] == "kernel-image-rejected"


def test_a_gpu_that_is_too_old_for_the_toolkit(by_pip, doctor, gpu):
    cause = doctor(by_pip, env=gpu(architecture=61)).cause
    assert cause["code"] == "gpu-arch-unsupported" and "sm_61" in cause["evidence"]


def test_every_symbol_that_an_old_driver_lacks_is_named(by_pip, doctor, gpu):
    cause = doctor(by_pip, env=gpu(12040, without=["cuCtxCreate_v4", "cuEventElapsedTime_v2"])).cause
    assert cause["code"] == "driver-older-than-headers"
    assert cause["evidence"].endswith("lacks cuCtxCreate_v4, cuEventElapsedTime_v2")


def test_a_display_that_is_drawn_in_software(by_pip, doctor, gpu):
    with x_display() as display:
        variables = gpu(cuGLCtxCreate_v2=304) | {"DISPLAY": display}
        finding = doctor(by_pip, env=variables).finding("gl-context-failed")
    assert (
        "drawn in software" in finding["summary"]
        and "through GLX: cuGLCtxCreate on GPU 0" in finding["evidence"]
    )


def no_nvcc(conda, nvcc, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("g++", "gcc", "as", "ld"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return str(tmp_path / "bin")


def linked_nvcc(conda, nvcc, tmp_path):
    (tmp_path / "nvcc").symlink_to(nvcc / "nvcc")
    return f"{tmp_path}:{os.environ['PATH']}"


def cuda_13(conda, nvcc, tmp_path):
    return f"{nvcc}:{os.environ['PATH']}"


def no_boost(conda, nvcc, tmp_path):
    for library in conda.root.glob("lib/libboost_python*"):
        library.unlink()
    return os.environ["PATH"]


@pytest.mark.parametrize(
    ("stage", "code"),
    [
        (no_nvcc, "nvcc-not-on-path"),
        (linked_nvcc, "cuda-headers-missing"),
        (cuda_13, "pycuda-too-old-for-cuda"),
        (no_boost, "boost-mismatch"),
    ],
)
@pytest.mark.extended
def test_condas_pycuda_is_diagnosed_and_the_fix_mends_it(
    conda_pycuda, doctor, nvcc_on_path, tmp_path, stage, code
):
    conda = conda_pycuda.clone(tmp_path / "env")
    path = {"PATH": stage(conda, nvcc_on_path, tmp_path)}
    result = doctor(conda, env=path)
    assert result.codes[:2] == [code, "gl-missing"]
    assert result.cause["remedy"].startswith("gpubuild pycuda --gl --version 2025.1.2")
    # The four share one compilation, and so all but the first find their wheel in the cache.
    doctor(conda, "--fix", "--yes", env={"PATH": os.environ["PATH"]}, expect=0)
    assert doctor(conda, env=path, expect=0).codes == ["driver-library-missing"]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("machine", "code"),
    [
        ({"version": 12040, "without": ["cuCtxCreate_v4"]}, "driver-older-than-headers"),
        ({"architecture": 61}, "gpu-arch-unsupported"),
    ],
)
def test_the_fix_for_an_old_driver_or_gpu_obtains_an_older_toolkit(by_pip, doctor, gpu, machine, code):
    """No kernel gives right values on a stand-in, so some error remains."""
    env = gpu(**machine, cuCtxCreate_v2=0, cuEventElapsedTime=0)
    assert doctor(by_pip, env=env).cause["code"] == code
    assert code not in doctor(by_pip, "--fix", "--yes", env=env).codes


def test_the_fix_for_an_empty_environment_installs_pycuda(ready, doctor):
    assert doctor(ready).cause["code"] == "not-installed-in-this-env"
    assert doctor(ready, "--fix", input=b"yes\n", expect=0).json["changed"]
