"""Machines that lack a compiler, a toolkit or a part of one."""

import json
import shutil
from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.environments import Environment, copy_of_checkout, make_conda, make_venv
from support.stand_ins import stand_in_driver, symbols_of

pytestmark = pytest.mark.slow

COMPILE = """
import logging, sys, pycuda.gl, pycuda.compiler
logging.basicConfig(level="DEBUG", stream=sys.stdout, format="%(message)s")
source = "#include <math.h>\\n__global__ void k(float *a) { a[0] = sinf(a[0]); }"
print(pycuda.compiler.compile(source, arch="sm_80", cache_dir=False)[1:4].decode())
"""


def record(environment):
    return json.loads((environment.site / "pycuda/_toolkit.json").read_text())


@pytest.mark.extended
def test_debian_13_needs_only_python_and_the_driver(bare_root, driver_12_4, tmp_path):
    assert bare_root.attempt("sh", "-c", "command -v gcc || command -v g++ || command -v nvcc").status
    driver = stand_in_driver(tmp_path / "driver", 12040, symbols=driver_12_4)
    for name in ("tool", "venv"):
        bare_root.sh("python3", "-m", "venv", name)
    bare_root.sh("tool/bin/pip", "install", copy_of_checkout(tmp_path / "checkout"))
    bare_root.sh("tool/bin/gpubuild", "pycuda", "--gl", "--python", "venv", env=driver)
    shutil.rmtree(tmp_path / ".cache/gpubuild")
    for mode in ("nvrtc", "nvcc"):
        said = bare_root.sh("venv/bin/python", "-c", COMPILE, env=driver | {"GPUBUILD_KERNELS": mode})
        assert said.endswith("ELF") and f"{mode}: {tmp_path}/venv/share/gpubuild/cuda-12.4/" in said


def test_a_cached_build_is_installed_with_no_compiler(first_build, ready, loadable, tmp_path):
    result = gpubuild(*first_build.again, "--python", ready, "--kernels", "nvrtc", env={"PATH": tmp_path})
    assert result.json["cache"] == "hit" and record(ready)["host_compiler"] is None
    assert ready.run(COMPILE, env=loadable | {"PATH": tmp_path}).endswith("ELF")


def test_a_copied_environment_uses_its_own_toolkit(first_build, loadable, tmp_path):
    copy = first_build.environment.clone(tmp_path / "copy")
    found = copy.run("import pycuda._toolkit as t; print(t.find_nvrtc(13))", env=loadable)
    assert found.startswith(str(tmp_path))
    assert gpubuild("status", "--python", copy, "--json").json["packages"][1]["build"]


def test_only_the_part_that_a_toolkit_lacks_is_obtained(first_build, ready, loadable, tmp_path):
    sh("cp", "-alL", first_build.toolkit, tmp_path / "cuda")
    for path in (tmp_path / "cuda").glob("lib/libnvrtc*"):
        path.unlink()
    options = ["pycuda", "--python", ready, "--cuda-root", tmp_path / "cuda", "--test", "none"]
    assert "MB for the toolkit" in gpubuild(*options, "--dry-run").stdout
    gpubuild(*options)
    (completed,) = ready.root.glob("share/gpubuild/cuda-*")
    assert (completed / "bin/nvcc").resolve() == tmp_path / "cuda/bin/nvcc"
    assert not next(completed.glob("lib/libnvrtc.so*")).is_symlink()
    assert ready.run(COMPILE, env=loadable | {"GPUBUILD_KERNELS": "nvrtc"}).endswith("ELF")


@pytest.mark.extended
def test_an_obtained_compiler_stays_with_a_moved_environment(first_build, ready, loadable, tmp_path):
    online = [word for word in first_build.again if word != "--offline"]
    gpubuild(*online, "--python", ready, "--compiler", "obtained")
    assert "libstdc++" not in sh("readelf", "-d", ready.pycuda_extension)
    moved = Environment(ready.root.rename(tmp_path / "moved"))
    assert moved.run(COMPILE, env=loadable | {"GPUBUILD_KERNELS": "nvcc", "PATH": tmp_path}).endswith("ELF")


@pytest.mark.extended
def test_an_obtained_compiler_finds_debians_python_headers(first_build, tmp_path):
    if not any(Path("/usr/include").glob("*-linux-gnu/python3*/pyconfig.h")):
        pytest.skip("needs Debian's python3-dev")
    environment = make_venv(tmp_path / "venv", python="/usr/bin/python3")
    online = [word for word in first_build.again if word != "--offline"]
    assert gpubuild(*online, "--python", environment, "--compiler", "obtained").json["changed"]


@pytest.mark.extended
def test_clang_20_builds_it(first_build, ready, loadable, tmp_path):
    clang = make_conda(tmp_path / "clang", "clangxx=20").root / "bin/clang++"
    online = [word for word in first_build.again if word != "--offline"]
    gpubuild(*online, "--python", ready, "--compiler", clang, "--kernels", "nvrtc")
    (provenance,) = ready.site.glob("pycuda-*.dist-info/gpubuild.json")
    assert json.loads(provenance.read_text())["compiler"].startswith("clang version 20")
    assert "libstdc++" not in sh("readelf", "-d", ready.pycuda_extension)
    shutil.rmtree(tmp_path / "clang")
    assert ready.run(COMPILE, env=loadable).endswith("ELF")


@pytest.mark.extended
@pytest.mark.usefixtures("without_driver")
def test_a_cuda_11_driver_gets_11_8_and_texture_references(driver_12_4, tmp_path):
    driver = stand_in_driver(tmp_path / "driver", 11040, symbols=driver_12_4)
    environment = make_venv(tmp_path / "venv")
    gpubuild("pycuda", "--python", environment, env=driver)
    texture = COMPILE.replace("__global__", "texture<float, 1> t; __global__").replace("sinf(", "tex1D(t, ")
    assert environment.run(texture, env=driver).endswith("ELF")
    assert set(symbols_of(environment.pycuda_extension, "undefined")) >= {"cuModuleGetTexRef"}
