"""The wheel for Windows, and the commands that need no build there. This is the part that CI runs."""

import contextlib
from pathlib import Path

import pytest

from support.commands import wait_for
from support.windows import contents, python_in, report_of

pytestmark = pytest.mark.slow
USE = Path(__file__).parent / "programs/use_pycuda.py"
WORKS = {"gl": True, "cubin": True, "cached": 1, "curand": 10, "error": "RuntimeError"}


@pytest.fixture(scope="module")
def by_pip(windows, made_wheel):
    root = windows.venv(windows.home / "Zoë Müller/by pip")
    windows.pip(root, "install", "--no-compile", made_wheel[0])
    return root


@contextlib.contextmanager
def imported_in(windows, root):
    code = "import pycuda.driver, sys; print('loaded', flush=True); sys.stdin.read()"
    child = windows.start(python_in(root), "-B", "-c", code)
    assert child.stdout.readline().strip() == b"loaded"
    try:
        yield
    finally:
        child.communicate()
        wait_for(lambda: child.poll() is not None)


def test_it_is_tagged_and_was_verified(made_wheel):
    wheel, result = made_wheel
    assert wheel.name == "pycuda-2026.1+cu130.gl-cp312-cp312-win_amd64.whl"
    assert (
        "has OpenGL interop, and compiles a kernel with nvrtc" in result.stderr
        and "not-verified" not in result.codes
    )


def test_plain_pip_gives_gl_and_a_kernel_whatever_cuda_path_says(windows, by_pip, set_driver, folder):
    result = windows.run(
        python_in(by_pip), "-B", "-W", "error", USE, folder, env={"CUDA_PATH": folder / "gone"}
    )
    assert report_of(result) == WORKS


@pytest.mark.extended
def test_a_loaded_dll_is_refused_and_then_uninstall_and_rollback_work(windows, by_pip, set_driver):
    before = contents(by_pip)
    with imported_in(windows, by_pip):
        refusal = windows.gpubuild("uninstall", "pycuda", "--python", by_pip, "--json", expect=3)
    assert refusal.codes == ["files-in-use"] and "_driver.cp312-win_amd64.pyd" in refusal.cause["evidence"]
    assert contents(by_pip) == before

    windows.gpubuild("uninstall", "pycuda", "--python", by_pip)
    assert not list(by_pip.glob("Lib/site-packages/pycuda*"))
    windows.gpubuild("rollback", "--python", by_pip)
    assert contents(by_pip) == before


@pytest.mark.extended
def test_doctor_names_the_driver_function_or_the_dll_that_is_missing(windows, by_pip, set_driver):
    set_driver(lacking=["cuCtxCreate_v4"])
    result = windows.gpubuild("doctor", "--python", by_pip, "--json", expect=1)
    assert "cuCtxCreate_v4" in result.finding("driver-older-than-headers")["evidence"]

    set_driver()
    curand = next(by_pip.rglob("curand64_10.dll"))
    away = curand.rename(curand.with_suffix(".away"))
    try:
        result = windows.gpubuild("doctor", "--python", by_pip, "--json", expect=1)
    finally:
        away.rename(curand)
    assert result.cause["summary"] == "PyCUDA cannot load curand64_10.dll"
    assert result.cause["remedy"].startswith("gpubuild pycuda --gl")
    assert f'--python "{windows.path(by_pip)}"' in result.cause["remedy"]


def test_explain_reads_what_powershell_saved(windows, folder):
    log = folder / "error.log"
    line = "ImportError: DLL load failed while importing _driver: The specified module could not be found."
    log.write_text(f'  File "C:\\Zoë\\site-packages\\pycuda\\driver.py", line 65\r\n{line}\r\n', "utf-16")
    assert windows.gpubuild("explain", log, "--json", expect=None).cause["code"] == "windows-dll-not-found"


def test_libgpuarray_is_refused_in_any_code_page(windows, folder):
    root = windows.venv(folder / "環境 %TEMP% ~")
    result = windows.gpubuild("libgpuarray", "--python", root, expect=3)
    assert (
        "cannot build libgpuarray for Windows" in result.stderr and "\\u74b0\\u5883 %TEMP% ~" in result.stderr
    )
