"""`gpubuild run` and `gpubuild env`, with a real nvcc."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from gpubuild import api
from support import CHECKOUT
from support.commands import UNPRIVILEGED, attempt, finish, gpubuild, sh, start, wait_for
from support.environments import copy_of_checkout, make_venv, write_tree
from support.stand_ins import stand_in_driver, symbols_of

pytestmark = pytest.mark.slow

MISMATCH = (
    "RuntimeError: The detected CUDA version (12.4) mismatches the version that was used to compile PyTorch"
)
MODES = pytest.mark.parametrize("mode", [[], ["--explain"]], ids=["plain", "explain"])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    venv = make_venv(tmp_path_factory.mktemp("toolkit") / "my venv é")
    gpubuild("env", "--python", venv, "--cuda", "13.0", "--no-libraries")
    return venv


@pytest.fixture
def run(prepared):
    return lambda *words, **options: gpubuild("run", "--python", prepared, *words, **options)


def with_pytorch(environment, cuda):
    """Add a stand-in for PyTorch, which fails if it is imported."""
    files = {
        "torch/__init__.py": "raise SystemExit(9)",
        "torch/version.py": f"cuda: Optional[str] = {cuda!r}\n",
    }
    write_tree(environment.site, files)


@MODES
def test_the_command_keeps_its_arguments_streams_and_status(run, prepared, mode):
    program = "import sys; print(sys.prefix, sys.argv[1:], input()); sys.exit(42)"
    result = run(*mode, "--", "python", "-c", program, "", "--json", "$A *", input=b"typed\n", expect=42)
    assert result.stdout == f"{prepared} ['', '--json', '$A *'] typed\n"


@MODES
def test_the_command_keeps_its_terminal(prepared, mode):
    reader, terminal = pty.openpty()
    program = "import os; assert all(map(os.isatty, (0, 1, 2))); print('a terminal')"
    command = [
        sys.executable,
        "-m",
        "gpubuild",
        "run",
        "--python",
        str(prepared),
        *mode,
        "python",
        "-c",
        program,
    ]
    assert subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal).returncode == 0
    assert os.read(reader, 1000) == b"a terminal\r\n"


@MODES
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_and_ends_gpubuild_too(prepared, tmp_path, mode, number):
    child = start(
        "run", "--python", prepared, *mode, "sh", "-c", 'touch "$0"; exec sleep 60', tmp_path / "started"
    )
    wait_for((tmp_path / "started").exists)
    child.send_signal(number)
    finish(child, expect=-number)


@MODES
def test_only_the_signals_that_were_ignored_before_stay_ignored(run, mode):
    # The last digits are for the ordinary signals. The C library keeps two others for itself.
    ignored = ["grep", "SigIgn", "/proc/self/status"]
    expected = sh("env", "--default-signal=INT", "nohup", *ignored)
    assert run(*mode, *ignored, under=["nohup"]).stdout.strip()[-7:] == expected[-7:]


def test_explain_names_the_cause_and_runs_the_command_once(run, tmp_path):
    result = run(
        "--explain", "sh", "-c", f'echo x >> "$0"; echo "{MISMATCH}" >&2; exit 3', tmp_path / "runs", expect=3
    )
    assert MISMATCH in result.stderr
    assert "[torch-cuda-mismatch]" in result.stderr
    assert (tmp_path / "runs").read_text() == "x\n"


@pytest.mark.parametrize("command", ["no-such-program", "pip"])
def test_a_command_that_the_environment_lacks_is_refused(run, command):
    assert "[command-not-found]" in run(command, expect=127).stderr


def test_nothing_is_printed_or_written_when_all_is_there(run, prepared):
    mode = prepared.root.stat().st_mode
    prepared.root.chmod(0o555)
    try:
        result = run("true", under=UNPRIVILEGED)
    finally:
        prepared.root.chmod(mode)
    assert (result.stdout, result.stderr) == ("", "")


def test_the_users_variables_win_with_a_warning(prepared, tmp_path):
    own = {"CUDA_HOME": tmp_path, "TORCH_CUDA_ARCH_LIST": "8.6", "LDFLAGS": "-s", "LD_LIBRARY_PATH": "/mine"}
    result = gpubuild("env", "--python", prepared, "--json", env=own)
    variables = result.json["variables"]
    assert (variables["CUDA_HOME"], variables["TORCH_CUDA_ARCH_LIST"]) == (str(tmp_path), "8.6")
    assert variables["LDFLAGS"].startswith("-s ")
    assert variables["LD_LIBRARY_PATH"].startswith("/mine:")
    assert result.finding("variable-kept")["remedy"] == "unset CUDA_HOME"


def test_the_architectures_are_the_machines_and_no_stub_is_on_a_run_time_path(
    prepared, tmp_path, without_driver
):
    driver = stand_in_driver(tmp_path, 13000, architecture=86)
    variables = gpubuild("env", "--python", prepared, "--json", env=driver).json["variables"]
    assert (variables["CUDAARCHS"], variables["TORCH_CUDA_ARCH_LIST"]) == ("86", "8.6")
    assert [name for name, value in variables.items() if "stubs" in value] == ["LIBRARY_PATH"]


def test_run_inside_run_changes_nothing(run, prepared):
    inner = run(sys.executable, "-m", "gpubuild", "env", "--json")
    assert (inner.json["changed"], inner.json["findings"]) == (False, [])
    assert inner.json["variables"] == dict(api.env(api.Request("toolkit", python=prepared.root)).variables)


def test_the_api_returns_the_status(prepared):
    result = api.run(
        ["sh", "-c", "nvcc --version >/dev/null && exit 7"], api.Request("toolkit", python=prepared.root)
    )
    assert (result.status, result.ok, result.cuda) == (7, False, "13.0")


def test_a_cmake_project_builds_and_then_loads_without_run(run, prepared, tmp_path):
    tools = make_venv(tmp_path / "tools")
    tools.uv("install", "cmake")
    cmake = tools.root / "bin/cmake"
    run(cmake, "-S", CHECKOUT / "examples/cmake_cuda", "-B", tmp_path / "build", "-G", "Ninja")
    run(cmake, "--build", tmp_path / "build")
    assert attempt(tmp_path / "build/squares").stdout.startswith("NVRTC 13.0\n")


def test_status_uninstall_and_rollback_know_it(prepared):
    def built():
        packages = gpubuild("status", "--python", prepared, "--json").json["packages"]
        return next(package["build"] for package in packages if package["package"] == "toolkit")

    assert built()["cuda"] == "13.0"
    gpubuild("uninstall", "toolkit", "--python", prepared)
    assert built() is None
    assert not list(prepared.root.glob("share/gpubuild/cuda-*"))
    gpubuild("rollback", "--python", prepared)
    assert not gpubuild("env", "--python", prepared, "--json").json["changed"]


def test_it_follows_pytorch_unless_cuda_is_given(venv):
    with_pytorch(venv, "12.6")
    plan = ["toolkit", "--python", venv, "--no-libraries", "--dry-run", "--json", "--offline"]
    assert gpubuild(*plan).json["plan"]["toolkit"]["version"] == "12.6"
    assert gpubuild(*plan, "--cuda", "12.4").json["plan"]["toolkit"]["version"] == "12.4"


def test_it_follows_gpubuilds_own_builds(installed, first_build):
    result = gpubuild("toolkit", "--python", installed, "--no-libraries", "--dry-run", "--offline")
    assert "the CUDA version that the installed PyCUDA uses" in result.stderr


def test_for_cuda_11_it_says_what_would_work(venv):
    with_pytorch(venv, "11.8")
    cause = gpubuild("env", "--python", venv, "--json", expect=3).cause
    assert "PyTorch was built with CUDA 11.8" in cause["evidence"]
    assert "--cuda-root" in cause["remedy"]


@pytest.mark.extended
def test_installed_wheels_are_reused_and_only_nvcc_is_downloaded(venv, tmp_path):
    with_pytorch(venv, "12.4")
    venv.uv("install", "cuda-toolkit[cudart,nvrtc,cublas,cufft,curand,cusolver,cusparse,nvjitlink]==12.4.*")
    assert "release 12.4" in gpubuild("run", "--python", venv, "nvcc", "--version").stdout
    assert (venv.site / "gpubuild_toolkit/lib64/libcufft.so").resolve().is_relative_to(venv.site / "nvidia")
    assert not list(venv.root.glob("share/gpubuild/**/libcublas*"))


@pytest.mark.extended
@pytest.mark.parametrize("cuda", ["12.9", "13.0"])
def test_pyvkfft_and_cmake_build_on_a_machine_with_only_python(bare_root, tmp_path, cuda):
    for name in ("tool", "env"):
        bare_root.sh("python3", "-m", "venv", name)
    bare_root.sh("tool/bin/pip", "install", copy_of_checkout(tmp_path / "checkout"))
    run = ["tool/bin/gpubuild", "run", "--python", "env", "--cuda", cuda, "--"]
    bare_root.sh(*run, "pip", "install", "cmake", "pyvkfft", env={"VKFFT_BACKEND": "cuda"})
    bare_root.sh(*run, "cmake", "-S", "checkout/examples/cmake_cuda", "-B", "build", "-G", "Ninja")
    bare_root.sh(*run, "cmake", "--build", "build")
    shutil.rmtree(tmp_path / ".cache")
    # Only the driver stands in. It has every function that the back end calls.
    (library,) = tmp_path.glob("env/lib/*/site-packages/pyvkfft/_vkfft_cuda*.so")
    driver = stand_in_driver(tmp_path / "driver", 13000, symbols=symbols_of(library, "undefined"))
    load = "from pyvkfft.base import load_library; print(load_library('_vkfft_cuda').cuda_compile_version())"
    assert bare_root.sh("env/bin/python", "-c", load, env=driver) == cuda.replace(".", "0") + "0"
    assert bare_root.attempt("build/squares").stdout.startswith(f"NVRTC {cuda}\n")


@pytest.mark.gpu
def test_a_pytorch_extension_gives_right_values(venv):
    venv.uv("install", "torch", "setuptools")
    assert (
        "correct values"
        in gpubuild("run", "--python", venv, "python", CHECKOUT / "examples/torch_extension.py").stdout
    )
