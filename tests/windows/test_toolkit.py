"""`run` and `env` on Windows, and the batch file that `env` writes."""

import pytest

from gpubuild.cli.shells import assignments

pytestmark = [pytest.mark.slow, pytest.mark.extended]

LOAD_NVRTC = "import ctypes, sys; ctypes.CDLL('nvrtc64_130_0.dll', winmode=0); sys.exit(7)"


def test_run_puts_the_dlls_on_path_and_says_what_nvcc_needs(windows, compiler, folder):
    windows.venv(folder / "venv")
    options = ["--python", folder / "venv", "--cuda", "13.0", "--no-libraries"]
    assert (
        "Visual Studio"
        in windows.gpubuild("run", *options, "--", "python", "-c", LOAD_NVRTC, expect=7).stderr
    )
    assert "$env:CUDA_PATH = 'C:\\" in windows.gpubuild("env", *options).stdout


def test_cmd_reads_each_value_back(windows):
    value = 'a "b" %C% (d) ^e &f |g <h>'
    script = windows.home / "variables.bat"
    script.write_text("@echo off\n" + assignments({"VALUE": value}, "cmd") + "set VALUE\n", newline="\r\n")
    assert windows.run("cmd", "/c", script).stdout == f"VALUE={value}\n"
