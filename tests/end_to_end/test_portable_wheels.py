"""`gpubuild wheel`, and what its wheels do where there is no gpubuild. Drivers are stand-ins."""

import os
import shlex
import shutil
import sys
import zipfile

import pytest

from support.commands import attempt, gpubuild, sh
from support.environments import UV, make_conda, make_venv, write_tree
from support.stand_ins import stand_in_driver, symbols_of

pytestmark = pytest.mark.slow

COMPILE = """
import pycuda.compiler, pycuda.curandom, pycuda.gl
source = "#include <cuda_fp16.h>\\n#include <curand_kernel.h>\\n__global__ void k(__half *a) { *a += *a; }"
print(pycuda.compiler.compile(source, arch="sm_80", no_extern_c=True, cache_dir=False)[1:4].decode())
"""
MAPS = "print(open('/proc/self/maps').read())"
PROJECT = """[project]
name = "p"
version = "1"
requires-python = "=={python}.*"
dependencies = ["pycuda==2026.1"]

[tool.uv]
find-links = ["{wheels}"]
no-build-package = ["pycuda"]

[tool.gpubuild]
pycuda = true
"""


def make(out, *options, package="pycuda", **more):
    return gpubuild("wheel", package, "--out", out, "--json", *options, **more)


def driver_for(wheel, folder, version):
    with zipfile.ZipFile(wheel) as archive:
        extension = archive.extract(next(name for name in archive.namelist() if "/_driver." in name), folder)
    called = [*symbols_of(extension, "undefined"), "cuPointerGetAttribute"]
    return stand_in_driver(folder, version, symbols=called)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    make(folder, "--cuda", "13.0", env={"CXX": "absent"})
    return next(folder.glob("*.whl"))


@pytest.fixture
def stand_in(wheel, driver, tmp_path):
    return {} if driver.library else driver_for(wheel, tmp_path / "driver", 13000)


@pytest.mark.extended
def test_plain_pip_installs_it_and_gpubuild_knows_it(wheel, venv, stand_in):
    assert wheel.name.startswith("pycuda-2026.1+cu130.gl-") and "manylinux_2_17" in wheel.name
    venv.pip("install", "--find-links", wheel.parent, "pycuda==2026.1")
    no_programs = stand_in | {"PATH": "/nowhere"}
    assert venv.run(COMPILE, env=no_programs) == "ELF"
    found = venv.run(
        "import pycuda._toolkit as t; print(t.find_nvrtc(13))", env={"CUDA_HOME": "/usr/local/cuda"}
    )
    assert found.startswith(f"{venv.site}/nvidia/")

    status = gpubuild("status", "--python", venv, "--json", env=stand_in)
    assert status.codes == [] and status.json["packages"][1]["build"]["portable"]
    gpubuild("doctor", "--python", venv, env=no_programs)
    assert gpubuild("test", "--python", venv, "--test", "smoke", "--json", env=stand_in).json["tests"][
        "checks"
    ]
    assert not gpubuild("pycuda", "--gl", "--python", venv, "--json", env=stand_in).json["changed"]
    venv.pip("uninstall", "--yes", "nvidia-cuda-nvrtc")
    remedy = gpubuild("status", "--python", venv, "--json", expect=1).cause["remedy"]
    assert gpubuild("pycuda", "--python", venv, "--json", expect=3).cause["remedy"].startswith(remedy)
    sh(sys.executable, "-m", *shlex.split(remedy))
    assert gpubuild("pycuda", "--python", venv, "--dry-run", "--json").json["plan"]["remove"] == []


@pytest.mark.extended
def test_a_lock_records_it_and_sync_leaves_it_to_uv(wheel, tmp_path):
    python = f"{sys.version_info[0]}.{sys.version_info[1]}"
    write_tree(tmp_path, {"pyproject.toml": PROJECT.format(python=python, wheels=wheel.parent)})
    with_uv = {"PATH": f"{UV.parent}:{os.environ['PATH']}"}
    sh(UV, "lock", cwd=tmp_path)
    assert "2026.1+cu130.gl" in (tmp_path / "uv.lock").read_text()
    gpubuild("sync", "--dry-run", cwd=tmp_path, env=with_uv)
    assert "not changed" in gpubuild("sync", "--force", cwd=tmp_path, env=with_uv, expect=3).stderr
    assert not (tmp_path / ".venv").exists()
    assert "portable-wheel" in gpubuild("sync", "--json", cwd=tmp_path, env=with_uv).codes
    sh(UV, "sync", "--check", cwd=tmp_path)


def test_uv_refuses_to_compile_the_indexs_pycuda_where_there_is_no_wheel(tmp_path):
    python = f"{sys.version_info[0]}.{sys.version_info[1]}"
    write_tree(tmp_path, {"pyproject.toml": PROJECT.format(python=python, wheels=".")})
    result = attempt(UV, "sync", "--python", sys.executable, cwd=tmp_path)
    assert result.status != 0
    assert "no usable wheels" in " ".join(result.stderr.split())


@pytest.mark.extended
def test_a_wheel_for_jetson_declares_none_of_nvidias_and_its_rival_is_named(wheel, tmp_path):
    shutil.copy(wheel, tmp_path)
    result = make(tmp_path, "--cuda", "13.0", "--no-nvidia-wheels")
    assert result.json["cache"] == "hit" and "rival-wheels" in result.codes
    with zipfile.ZipFile(result.json["wheel"]) as archive:
        assert b"nvidia-" not in archive.read("pycuda-2026.1+cu130.gl.system.dist-info/METADATA")


@pytest.mark.parametrize(
    ("options", "status"),
    [(["--python-version", "3"], 2), (["--platform", "linux-arm64"], 2), (["--kernels", "nvcc"], 3)],
)
def test_what_cannot_be_made_is_refused(tmp_path, options, status):
    assert make(tmp_path / "out", *options, expect=status).cause["remedy"] and not (tmp_path / "out").exists()


@pytest.mark.extended
def test_another_build_has_the_same_bytes(wheel, tmp_path):
    elsewhere = {"TMPDIR": tmp_path, "TZ": "Asia/Tokyo", "CPATH": "/usr/include"}
    make(tmp_path / "out", "--cuda", "13.0", "--force", "--jobs", "6", env=elsewhere)
    assert (tmp_path / "out" / wheel.name).read_bytes() == wheel.read_bytes()


@pytest.mark.extended
def test_a_library_that_other_machines_may_lack_is_refused(tmp_path):
    (tmp_path / "empty.c").touch()
    sh(
        "gcc",
        "-shared",
        "-nostdlib",
        "-Wl,-soname,libodd.so",
        tmp_path / "empty.c",
        "-o",
        tmp_path / "libodd.so",
    )
    flags = f"LDFLAGS=-Wl,--no-as-needed {tmp_path}/libodd.so"
    cause = make(tmp_path / "out", "--cuda", "13.0", "--set", flags, expect=4).cause
    assert (cause["code"], cause["evidence"]) == ("wheel-not-portable", "libodd.so")


@pytest.mark.extended
@pytest.mark.parametrize("cuda", ["12.9", "13.0"])
def test_in_a_bare_root_pip_and_uv_each_give_a_working_pycuda(bare_root, tmp_path, cuda):
    made = make(tmp_path / "wheels", "--cuda", cuda, "--python-version", "3.13").json["wheel"]
    driver = driver_for(made, tmp_path / "driver", 13000)
    project = PROJECT.format(python="3.13", wheels="wheels")
    write_tree(
        tmp_path, {"pyproject.toml": project, "requirements.txt": "--find-links wheels\npycuda==2026.1\n"}
    )
    bare_root.sh("python3", "-m", "venv", "by-pip")
    bare_root.sh("by-pip/bin/pip", "install", "-r", "requirements.txt")
    bare_root.sh(shutil.copy(UV, tmp_path), "sync")
    for name in ("by-pip", ".venv"):
        assert bare_root.sh(f"{name}/bin/python", "-c", COMPILE, env=driver) == "ELF"


@pytest.mark.extended
def test_the_wheel_for_arm_is_verified_under_qemu(tmp_path):
    if not shutil.which("qemu-aarch64-static"):
        pytest.skip("qemu is not installed")
    result = make(tmp_path, "--cuda", "13.0", "--python-version", "3.12", "--platform", "linux-aarch64")
    assert result.json["wheel"].endswith("manylinux_2_17_aarch64.whl") and "not-verified" not in result.codes
    assert "compiles a kernel with nvrtc" in result.stderr


@pytest.mark.extended
def test_scikit_cudas_wheel_serves_every_python(wheel, venv, stand_in, tmp_path):
    made = make(tmp_path / "out", "--cuda", "13.0", package="scikit-cuda").json["wheel"]
    assert made.endswith("-none-any.whl")
    venv.pip("install", wheel, made)
    library = venv.run("import skcuda.fft, skcuda.cufft as c; print(c._libcufft._name)", env=stand_in)
    assert library.startswith(f"{venv.site}/nvidia/")
    gpubuild("status", "--python", venv)


@pytest.mark.extended
def test_pygpus_wheel_brings_its_library(tmp_path):
    options = ["--prebuilt", "--python-version", "3.10"]
    made = make(tmp_path / "out", *options, package="libgpuarray").json["wheel"]
    environment = make_venv(tmp_path / "venv", python=make_conda(tmp_path / "python", "python=3.10").python)
    environment.pip("install", made)
    tests = gpubuild("test", "--python", environment, "--test", "smoke", "--json").json["tests"]
    assert {check["status"] for check in (tests["checks"] or tests["smoke"]).values()} == {"passed"}
    loaded = environment.run(
        f"import ctypes; ctypes.CDLL('{environment.site}/pygpu/.libs/libnvrtc.so'); {MAPS}"
    )
    assert f"{environment.site}/nvidia/cuda_nvrtc/lib/libnvrtc.so.12" in loaded
    gpubuild("status", "--python", environment)
