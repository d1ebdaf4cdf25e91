"""Runs other projects' own test suites, unmodified, on the PyCUDA that gpubuild builds. It needs a GPU.

Each suite runs once in each kernel compiler mode (nvcc, auto and nvrtc), with an empty kernel cache. The run
fails if a test that passes with nvcc does not pass in another mode, or if a test fails for a reason that this
script does not list as a known bug of the project.
"""

import argparse
import collections
import os
import re
import subprocess
import sys
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from dataclasses import dataclass, field
from pathlib import Path

from gpubuild import api
from gpubuild.core.request import PackageSources
from gpubuild.inspect.target import find_target
from gpubuild.obtain.archive import unpack
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor

MODES = ("nvcc", "auto", "nvrtc")
PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    # The hash of the source archive, which contains the tests.
    sha256: str
    # The packages that the project and its tests import, besides PyCUDA and scikit-cuda.
    requirements: tuple[str, ...]
    pytest_arguments: tuple[str, ...]
    runs_in_parallel: bool = True
    # Failures caused by the project's own bugs. Maps a pattern for the failure's text to the reason.
    own_failures: dict[str, str] = field(default_factory=dict)


PROJECTS = (
    Project(
        "reikna",
        "0.9.0",
        "bb322818290820d8263beaf4bc0ce68a14b5e065afe7281a90ccf7b4a206df30",
        ("funcsigs", "scipy"),
        ("test", "--api=cuda", "-m", "not perf"),
        own_failures={
            r"Thread.array\(\) got an unexpected keyword argument 'data'": (
                "reikna's test calls reikna with an argument that it has renamed"
            )
        },
    ),
    Project(
        "cuvarbase",
        "0.2.5",
        "d6f5252d1991825c0430ac6c5934e255e7bda15a58431a653e1b97d3c1cd10a0",
        # cuvarbase imports pkg_resources, which later releases of setuptools do not have.
        ("future", "scipy", "nfft", "astropy", "setuptools<81"),
        ("cuvarbase/tests",),
        # Each process sizes its buffers by the GPU's free memory.
        runs_in_parallel=False,
        own_failures={
            "'numpy' has no attribute 'int'": "cuvarbase's test uses np.int, which NumPy has removed"
        },
    ),
    Project(
        "katsdpsigproc",
        "1.10.0",
        "0b7562c764e75dcacf4ef2e7c0c460c91c006ad6ca04dd2e136aec4d03d84ff1",
        ("appdirs", "decorator", "numba", "pandas", "scipy", "graphviz", "pytest-asyncio<1"),
        ("test",),
        own_failures={
            r"percentile\(\) got an unexpected keyword argument 'interpolation'": (
                "katsdpsigproc's test passes np.percentile an argument that NumPy has removed"
            ),
            "ExecutableNotFound.*'dot'": "katsdpsigproc's test needs Graphviz, which is not installed",
        },
    ),
)


@dataclass(frozen=True)
class Result:
    outcome: str
    text: str


def prepare(folder: Path, projects: list[Project]) -> Path:
    """Install PyCUDA, scikit-cuda and the projects in the folder's venv, and return its Python."""
    venv = folder / "venv"
    if not venv.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    python = find_target(venv).python
    # Install the projects' requirements first, because they limit the version of NumPy.
    requirements = [requirement for project in projects for requirement in project.requirements]
    subprocess.run(
        [python, "-m", "pip", "install", "-q", "pytest", "pytest-xdist", *requirements], check=True
    )
    for package, options in (("pycuda", {}), ("scikit-cuda", {"linalg": False})):
        if not api.install(api.Request(package, options, python=python, test="smoke", require_gpu=True)).ok:
            sys.exit(f"{package} failed its smoke checks, or there is no GPU. Run `gpubuild doctor`")
    pins = [f"{project.name}=={project.version}" for project in projects]
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", *pins], check=True)
    return python


def fetch_source(project: Project, python: Path, scratch: Path) -> Path:
    cache, monitor = Cache.locate(), Monitor()
    with cache.in_use(monitor), monitor.step("source") as step:
        downloader = Fetcher(find_target(python), PackageSources(), cache, scratch).downloader
        archive = downloader.package(f"{project.name}=={project.version}", step, sdist_sha256=project.sha256)
        return unpack(archive, scratch / "source")


def run_suite(
    project: Project, mode: str, python: Path, folder: Path, extra_arguments: list[str]
) -> dict[str, Result]:
    report = folder / f"{project.name}-{mode}.xml"
    report.unlink(missing_ok=True)
    workers = ["-n", "auto", "--dist", "worksteal"] if project.runs_in_parallel else []
    command = [
        python,
        "-m",
        "pytest",
        "-q",
        f"--junitxml={report}",
        *workers,
        *project.pytest_arguments,
        *extra_arguments,
    ]
    with tempfile.TemporaryDirectory() as scratch, report.with_suffix(".log").open("w") as log:
        # XDG_CACHE_HOME holds PyCUDA's kernel cache and katsdpsigproc's tuning results.
        variables = {"GPUBUILD_KERNELS": mode, "XDG_CACHE_HOME": scratch, "OMP_NUM_THREADS": "1"}
        tree = fetch_source(project, python, Path(scratch))
        subprocess.run(command, cwd=tree, env=os.environ | variables, stdout=log, stderr=log, check=False)
    return read_report(report) if report.exists() else {}


def read_report(report: Path) -> dict[str, Result]:
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        failures = [part for part in case if part.tag in ("failure", "error")]
        outcome = FAILED if failures else PASSED if case.find("skipped") is None else SKIPPED
        text = "\n".join(f"{part.get('message')}\n{part.text}" for part in failures)
        results[f"{case.get('classname')}::{case.get('name')}"] = Result(outcome, text)
    return results


def find_problems(project: Project, by_mode: dict[str, dict[str, Result]]) -> list[str]:
    problems = []
    passed_with_nvcc = [name for name, result in by_mode.get("nvcc", {}).items() if result.outcome == PASSED]
    for mode, results in by_mode.items():
        passed = {name for name, result in results.items() if result.outcome == PASSED}
        if not passed:
            problems.append(f"{project.name}, {mode}: no test passed")
            continue
        problems += [
            f"{name} passes with nvcc, but not in {mode}" for name in passed_with_nvcc if name not in passed
        ]
        problems += [
            f"{name} fails in {mode}: {result.text.splitlines()[0]}"
            for name, result in results.items()
            if result.outcome == FAILED and not own_defect(project, result)
        ]
    return problems


def own_defect(project: Project, result: Result) -> str | None:
    return next(
        (reason for pattern, reason in project.own_failures.items() if re.search(pattern, result.text)), None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are passed to pytest.")
    parser.add_argument(
        "--folder", type=Path, default=Path(".downstream"), help="where to put the venv and the logs"
    )
    parser.add_argument("--project", action="append", choices=[project.name for project in PROJECTS])
    parser.add_argument("--mode", action="append", choices=MODES)
    arguments, pytest_arguments = parser.parse_known_args()
    projects = [project for project in PROJECTS if project.name in (arguments.project or [project.name])]
    folder = arguments.folder.absolute()
    try:
        python = prepare(folder, projects)
    except (api.GpubuildError, subprocess.CalledProcessError) as error:
        sys.exit(f"the environment could not be prepared: {error}")

    print("| Project | Mode | Passed | Failed | Skipped | Seconds |\n" + "| --- " * 6 + "|")
    problems, defects = [], collections.Counter()
    for project in projects:
        by_mode = {}
        for mode in arguments.mode or MODES:
            started = time.monotonic()
            results = by_mode[mode] = run_suite(project, mode, python, folder, pytest_arguments)
            counts = collections.Counter(result.outcome for result in results.values())
            figures = [counts[PASSED], counts[FAILED], counts[SKIPPED], round(time.monotonic() - started)]
            print(f"| {project.name} {project.version} | {mode} |", *(f"{n} |" for n in figures), flush=True)
        defects.update(own_defect(project, result) for result in results.values() if result.outcome == FAILED)
        problems += find_problems(project, by_mode)
    print(
        *(f"{count} failed because {reason}" for reason, count in defects.items() if reason),
        *problems,
        sep="\n",
    )
    sys.exit(f"{len(problems)} problems; the logs are in {folder}" if problems else 0)


if __name__ == "__main__":
    main()
