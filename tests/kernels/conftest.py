"""These tests drive the installed PyCUDA, in processes of its own. Compiling takes no GPU."""

import contextlib
import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import environment, sh

HERE = Path(__file__).parent
_UNSET = dict.fromkeys(
    (
        *("GPUBUILD_KERNELS", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
        *("PYCUDA_CACHE_DIR", "PYCUDA_DISABLE_CACHE", "PYCUDA_DEFAULT_NVCC_FLAGS"),
    )
)


@dataclass
class Compiled:
    binary: bytes
    error: dict | None
    # What PyCUDA logged.
    steps: list
    processes: list
    warnings: list
    printed: str

    @property
    def by(self):
        """One of nvrtc, nvcc and cache."""
        assert not self.error, self.error["text"]
        return self.steps[-1].partition(":")[0]


class Compiler:
    """pycuda.compiler.compile, in a process that lasts. `mode` and `env` hold for one call."""

    def __init__(self, process):
        self._process = process
        self.defaults = {"arch": "sm_80", "no_extern_c": True}

    def ask(self, source, mode=None, env=None, **arguments):
        variables = {**({"GPUBUILD_KERNELS": mode} if mode else {}), **(env or {})}
        request = {"source": source, "env": {name: str(value) for name, value in variables.items()}}
        print(
            json.dumps(request | self.defaults | arguments, default=str), file=self._process.stdin, flush=True
        )

    def answer(self):
        fields = json.loads(self._process.stdout.readline())
        return Compiled(**fields | {"binary": bytes.fromhex(fields["binary"])})

    def __call__(self, source, mode=None, env=None, **arguments):
        self.ask(source, mode, env, **arguments)
        return self.answer()


@pytest.fixture(scope="session")
def _variables(loadable, tmp_path_factory):
    """Bytecode is kept, outside the environment, so that each process starts sooner."""
    bytecode = {"PYTHONDONTWRITEBYTECODE": None, "PYTHONPYCACHEPREFIX": tmp_path_factory.mktemp("bytecode")}
    return _UNSET | bytecode | loadable


@contextlib.contextmanager
def _compiler(python, env, cwd="/"):
    command = [python, HERE / "programs/compile_on_request.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(env), cwd=cwd, **pipes) as process:
        yield Compiler(process)


@pytest.fixture(scope="session")
def _lasting_compiler(first_build, _variables):
    with _compiler(first_build.environment.python, _variables) as compiler:
        yield compiler


@pytest.fixture
def compiler(_lasting_compiler, tmp_path):
    """With a cache of the test's own."""
    _lasting_compiler.defaults["cache_dir"] = tmp_path / "cache"
    return _lasting_compiler


@pytest.fixture
def new_compiler(first_build, _variables, tmp_path):
    """Starts another process, with the same cache as `compiler`."""
    with contextlib.ExitStack() as stack:

        def start(env=None, cwd="/"):
            started = _compiler(first_build.environment.python, _variables | (env or {}), cwd)
            compiler = stack.enter_context(started)
            compiler.defaults["cache_dir"] = tmp_path / "cache"
            return compiler

        yield start


@pytest.fixture
def run_program(first_build, _variables, tmp_path):
    """The output of a file in programs/."""

    def run(name, *arguments, env=None):
        variables = _variables | {"PYCUDA_CACHE_DIR": tmp_path} | (env or {})
        return sh(first_build.environment.python, HERE / "programs" / name, *arguments, env=variables)

    return run


@pytest.fixture(scope="session")
def record(first_build):
    """The first build's _toolkit.json, with whole paths."""
    package = first_build.environment.site / "pycuda"
    fields = json.loads((package / "_toolkit.json").read_text())
    paths = ("nvcc", "nvrtc", "include", "host_compiler", "library_folder")
    whole = {key: (package / fields[key]).resolve() for key in paths if fields.get(key)}
    return fields | whole | {"libraries": [package / each for each in fields["libraries"]]}


@pytest.fixture
def with_record(first_build, tmp_path):
    """Copies PyCUDA to tmp_path/site with another record, or none. Gives the variables that import it."""

    def copy(fields):
        (tmp_path / "site").mkdir(exist_ok=True)
        sh("cp", "-a", first_build.environment.site / "pycuda", tmp_path / "site")
        file = tmp_path / "site/pycuda/_toolkit.json"
        file.unlink()
        if fields is not None:
            file.write_text(json.dumps(fields, default=str))
        return {"PYTHONPATH": tmp_path / "site"}

    return copy


_NVRTC_WHEELS = {
    "11.8": "nvidia-cuda-nvrtc-cu11==11.8.89",
    "12.4": "nvidia-cuda-nvrtc-cu12==12.4.127",
    "12.9": "nvidia-cuda-nvrtc-cu12==12.9.86",
}


@pytest.fixture
def with_nvrtc(with_record, record, cache):
    """Return the variables that import a PyCUDA with no nvcc, and with NVRTC of a given version."""

    def variables(version):
        library = record["nvrtc"]
        if version in _NVRTC_WHEELS:
            folder = cache / f"nvrtc-{version}"
            if not folder.exists():
                sh(sys.executable, "-m", "pip", "download", "--no-deps", "-d", folder, _NVRTC_WHEELS[version])
                with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
                    wheel.extractall(folder)
            library = next(folder.glob("nvidia/cuda_nvrtc/lib/libnvrtc.so.*"))
        return with_record(record | {"nvrtc": library, "nvcc": None, "host_compiler": None})

    return variables
