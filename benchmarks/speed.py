"""Times how long gpubuild and pip take to build and install PyCUDA.

For a fair comparison, downloads are done before the timing starts, and pip is given a correct siteconf.py.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from call_overhead import compare_calls
from measuring import GPUBUILD, Sample, describe_machine, measure, median, sh

from gpubuild.build.stub import TEMPLATES
from gpubuild.registry import Registry
from gpubuild.runtime.cache import Cache

NO_LAUNCHER = {"CCACHE_DISABLE": "1"}


class Bench:
    def __init__(self, folder: Path, runs: int, options: list[str]) -> None:
        self.folder, self.runs, self.numbers = folder, runs, itertools.count()
        self.first = folder / "first"
        sh(sys.executable, "-m", "venv", "--without-pip", self.first)
        sh(*GPUBUILD, "pycuda", "--gl", "--python", self.first, "--test", "none", *options, env=NO_LAUNCHER)
        packages = json.loads(sh(*GPUBUILD, "status", "--python", self.first, "--json"))["packages"]
        self.built = next(entry["build"] for entry in packages if entry["package"] == "pycuda")
        self.pip_seconds = 0.0
        # pip would have byte-compiled the dependencies.
        sh(sys.executable, "-m", "compileall", "-qj0", "-x", "pycuda|tests", site(self.first))

    def environment(self) -> Path:
        """Return a new venv that has PyCUDA's dependencies."""
        venv = self.folder / f"venv-{next(self.numbers)}"
        sh(sys.executable, "-m", "venv", "--without-pip", venv)
        installed = [path for path in site(self.first).iterdir() if not path.name.startswith("pycuda")]
        sh("cp", "-al", *installed, site(venv))
        return venv

    def build(self, *options: object, venv: Path | None = None, env: dict[str, str] = NO_LAUNCHER) -> Sample:
        target = ["--python", venv or self.environment(), "--cuda-root", self.built["cuda_root"]]
        return measure(*GPUBUILD, "pycuda", "--gl", *target, "--test", "none", *options, env=env)

    def whole_command(self) -> Sample:
        """Time all of `gpubuild pycuda --gl`, including its tests, with a new venv and an empty cache.

        The files that the command needs are downloaded before the timing starts.
        """
        folder, files = self.folder / f"whole-{next(self.numbers)}", self.folder / "files"
        sh(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        command, toolkit = [*GPUBUILD, "pycuda", "--gl", "--python", folder / "venv"], self.built["cuda_root"]
        if not files.exists():
            sh(*command, "--cuda-root", toolkit, "--download-only", files)
        variables = {**NO_LAUNCHER, "CUDA_HOME": toolkit, "GPUBUILD_CACHE_DIR": str(folder / "cache")}
        return measure(*command, "--offline", "--find-links", files, env=variables)

    def as_after_a_boot(self) -> Sample:
        shutil.rmtree(Cache.locate().gpus)
        return self.build(venv=self.first)

    def row(
        self, case: str, take: Callable[[], Sample], runs: int | None = None, compare: bool = True
    ) -> None:
        found = median([take() for _ in range(runs or self.runs)])
        self.pip_seconds = self.pip_seconds or found.wall
        ratio = f"{self.pip_seconds / found.wall:.1f}" if compare else ""
        memory = f"{found.memory:.0f} | {found.own_memory:.0f}" if found.wall > 1 else " | "
        print(f"| {case} | {found.wall:.2f} | {found.cpu:.1f} | {memory} | {ratio} |", flush=True)

    def pip(self, venv: Path) -> Sample:
        """Time pip's build. Its build tools are installed beforehand, as gpubuild's are."""
        version, toolkit = self.built["version"], Path(self.built["cuda_root"])
        sh("tar", "xf", self.archive(f"pycuda-{version}.tar.gz"), "-C", self.folder)
        stub = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-DGPUBUILD_SYMBOLS=STUB(cuInit)"]
        sh("g++", *stub, TEMPLATES / "driver_stub.cpp", "-o", self.folder / "libcuda.so")
        package = site(self.first) / "pycuda"
        curand = Path(
            os.path.normpath(package / json.loads((package / "_toolkit.json").read_text())["libraries"][0])
        )
        settings = {
            "CUDA_ROOT": str(toolkit),
            "CUDA_ENABLE_GL": True,
            "CUDA_INC_DIR": [
                str(Registry().get("pycuda").folder / "templates"),
                str(curand.parent.with_name("include")),
            ],
            "CUDADRV_LIB_DIR": [str(self.folder)],
            "CURAND_LIB_DIR": [str(curand.parent)],
            "CURAND_LIBNAME": [f":{curand.name}"],
            "LDFLAGS": [f"-Wl,-rpath,{curand.parent}"],
        }
        tree = self.folder / f"pycuda-{version}"
        (tree / "siteconf.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
        install = [sys.executable, "-m", "pip", "--python", venv, "install"]
        sh(*install, "setuptools", "wheel", "pip")
        return measure(*install, "--no-build-isolation", "--no-deps", "--no-cache-dir", tree)

    def pip_again(self, venv: Path) -> Sample:
        """Time the venv's own pip when PyCUDA is already installed."""
        return measure(
            venv / "bin/python", "-m", "pip", "install", "--no-index", "--disable-pip-version-check", "pycuda"
        )

    def archive(self, name: str) -> Path:
        folders = [Cache.locate().downloads, *map(Path, os.environ.get("PIP_FIND_LINKS", "").split())]
        return next(folder / name for folder in folders if (folder / name).exists())


def site(venv: Path) -> Path:
    return next(venv.glob("lib/python*/site-packages"))


@contextlib.contextmanager
def redis_on_loopback(folder: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder) as server:
        time.sleep(1)
        try:
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to gpubuild, such as --cuda."
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="how often to run each gpubuild case; pip runs once"
    )
    parser.add_argument(
        "--skip-one-job", action="store_true", help="leave out the slow run that measures memory"
    )
    arguments, options = parser.parse_known_args()
    # An installed gpubuild is byte-compiled. Let the first build do the same for a checkout.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(prefix="gpubuild-bench-") as folder:
        bench = Bench(Path(folder), arguments.runs, options)
        print(f"{describe_machine()}; CUDA {bench.built['cuda']}; medians of {arguments.runs}\n")
        print(
            "| Case | Wall s | CPU s | Peak MB | Of that, the command's own | Times pip's speed |\n"
            + "|---" * 6
            + "|"
        )
        by_pip = bench.environment()
        bench.row("pip", lambda: bench.pip(by_pip), runs=1)
        bench.row("cold build and install", lambda: bench.build("--force"))
        if not arguments.skip_one_job:
            bench.row("the same with one job", lambda: bench.build("--force", "--jobs", 1), runs=1)
        bench.row("cached wheel, another environment", bench.build, runs=9)
        if shutil.which("ccache") and shutil.which("redis-server"):
            with redis_on_loopback(Path(folder)) as address:
                remote = {
                    "CCACHE_REMOTE_STORAGE": address,
                    "CCACHE_REMOTE_ONLY": "1",
                    "CCACHE_DIR": f"{folder}/ccache",
                }
                bench.build("--force", env=remote)
                bench.row("no cached wheel, warm ccache in Redis", lambda: bench.build("--force", env=remote))
        bench.row("pip, with nothing to do", lambda: bench.pip_again(by_pip), runs=9, compare=False)
        run = [*GPUBUILD, "run", "--python", bench.first, "--", "true"]
        sh(*run)
        # These two take turns, because they differ by less than the machine's speed drifts.
        builds, runs = zip(*((bench.build(venv=bench.first), measure(*run)) for _ in range(25)), strict=True)
        bench.row("nothing to do", lambda: median(list(builds)), runs=1, compare=False)
        bench.row("`run -- true`", lambda: median(list(runs)), runs=1, compare=False)
        if bench.built["driver"]:
            bench.row("nothing to do, with no GPUs remembered", bench.as_after_a_boot, runs=9, compare=False)
        bench.row("`--help`", lambda: measure(*GPUBUILD, "--help"), runs=9, compare=False)
        if bench.built["driver"]:
            bench.row("the whole command, with its tests", bench.whole_command, compare=False)
            compare_calls(bench.first, by_pip)


if __name__ == "__main__":
    main()
