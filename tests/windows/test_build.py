"""gpubuild itself on Windows, from nothing."""

import shutil
from pathlib import Path

import pytest

from support.stand_ins import stand_in_wheel
from support.windows import IS_REAL, contents, python_in, report_of

pytestmark = [pytest.mark.slow, pytest.mark.extended]
USE = Path(__file__).parent / "programs/use_pycuda.py"
WORKS = {"gl": True, "cubin": True, "cached": 1, "curand": 10, "error": "RuntimeError"}
BUILD = ("pycuda", "--gl", "--json", "--python")


def works(windows, root, folder):
    return report_of(windows.run(python_in(root), "-B", "-W", "error", USE, folder)) == WORKS


@pytest.fixture(scope="module")
def built(windows, compiler, tmp_path_factory):
    """With no driver at all, over an old copy that pip installed. That copy is a stand-in."""
    root = windows.venv(windows.home / "Zoë Müller/my env")
    windows.pip(
        root, "install", "--no-index", stand_in_wheel(tmp_path_factory.mktemp("old"), "pycuda", "2020.1")
    )
    before = contents(root)
    return root, windows.gpubuild(*BUILD, root, "--cuda", "13.0"), before


def test_a_first_build_replaces_pips_copy_has_gl_and_compiles(windows, built, set_driver, folder):
    root, result, _ = built
    assert result.json["cache"] == "miss" and "in place of the driver, has OpenGL interop" in result.stderr
    assert works(windows, root, folder)
    assert [line.split() for line in windows.pip(root, "list").splitlines() if "pycuda" in line] == [
        ["pycuda", "2026.1"]
    ]
    assert "--cflags" in windows.run(root / "Scripts/numpy-config.exe", "--help").stdout


def test_the_other_commands_agree_with_it(windows, built, set_driver):
    root = built[0]
    # Windows ignores case.
    assert windows.gpubuild(*BUILD, windows.path(root).upper()).json["changed"] is False
    status = windows.gpubuild("status", "--python", root, "--json").json
    assert [each["build"]["cuda"] for each in status["packages"] if each["package"] == "pycuda"] == ["13.0"]
    doctor = windows.gpubuild("doctor", "--python", root)
    assert "PyCUDA compiles a kernel" in doctor.stdout
    assert (
        "no-gpu-visible"
        in windows.gpubuild("test", "--python", root, "--require-gpu", "--json", expect=6).codes
    )
    assert "wheels" in windows.gpubuild("cache", "list").stdout


def test_a_moved_venv_uses_its_own_toolkit(windows, built, set_driver, folder):
    moved = built[0].rename(folder / "moved")
    try:
        assert works(windows, moved, folder)
    finally:
        moved.rename(built[0])


@pytest.mark.skipif(IS_REAL, reason="its answer depends on the machine's graphics")
def test_doctor_tries_wgl(windows, built, set_driver):
    set_driver(architecture=86)
    result = windows.gpubuild("doctor", "--python", built[0], "--json", expect=1)
    finding = result.finding("gl-context-failed")
    assert "drawn in software" in finding["summary"] and "llvmpipe" in finding["evidence"]
    assert "through WGL" in finding["evidence"]


@pytest.mark.parametrize("layout", ["conda", "plain"])
def test_other_layouts_and_an_installed_toolkit(windows, built, set_driver, folder, layout):
    """NVIDIA's installer cannot be had, so the files of its wheels are laid out as it does."""
    toolkit = shutil.copytree(built[0] / "share/gpubuild/cuda-13.0", folder / "CUDA/v13.0")
    (toolkit / "bin/x86_64").rename(toolkit / "bin/x64")
    if layout == "conda":
        root = windows.conda(folder / "env", "python=3.12")
    else:
        root = windows.plain_python(folder / "env", "3.12")
    set_driver(python=root)
    before = contents(root)
    result = windows.gpubuild(*BUILD, root, env={"CUDA_PATH": toolkit})
    assert result.json["cache"] == "hit" and "(CUDA_PATH)" in result.stderr
    assert works(windows, root, folder) and not (root / "share/gpubuild/cuda-13.0").exists()
    windows.gpubuild("rollback", "--python", root)
    assert contents(root) == before


def test_too_long_a_path_is_refused_with_nothing_changed(windows, built, set_driver, folder):
    code = "from gpubuild.platforms import win32; print(win32.allows_long_paths())"
    if windows.python(windows.home / "tool", code) == "True":
        pytest.skip("this Windows allows long paths")
    root = windows.venv(folder / ("long" * 35))
    before = contents(root)
    assert windows.gpubuild(*BUILD, root, expect=3).cause["code"] == "path-too-long"
    assert contents(root) == before


def test_scikit_cuda_loads_nvidias_dlls(windows, built, set_driver):
    root = built[0]
    windows.gpubuild("scikit-cuda", "--python", root)
    code = "import skcuda.linalg; from skcuda import cublas, cufft; print(cublas._cublas_version // 1000)"
    assert windows.python(root, code) == "13"
    windows.gpubuild("rollback", "--python", root)


def test_uninstall_and_two_rollbacks_bring_back_pips_copy(windows, built, set_driver):
    root, _, before = built
    installed = contents(root / "Lib")
    windows.gpubuild("uninstall", "pycuda", "--python", root)
    assert not [*root.glob("Lib/site-packages/pycuda*"), *root.glob("share/gpubuild/cuda-*")]
    windows.gpubuild("rollback", "--python", root)
    assert contents(root / "Lib") == installed
    windows.gpubuild("rollback", "--python", root)
    assert contents(root) == before
