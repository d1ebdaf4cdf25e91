"""Runs the layer tests of Keras and Lasagne, unmodified, in environments that `gpubuild sync` makes.

They run on Theano's default device: the GPU, or the CPU on a machine with none. The run fails if a test fails
for a reason that is not listed here.
"""

import argparse
import collections
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from downstream import FAILED, PASSED, SKIPPED, Project, Result, fetch_source, own_defect, read_report

from gpubuild import api
from gpubuild.inspect.target import find_target

_TEST_TOOLS = ("pytest<7", "flaky", "mock", "pynose")
_KERAS_LAYERS = ("core", "merge", "normalization", "embeddings", "noise", "advanced_activations")
_KERAS_TESTS = tuple(f"tests/keras/layers/{name}_test.py" for name in _KERAS_LAYERS)
PROJECTS = (
    Project(
        "keras", "2.2.4", "90b610a3dbbf6d257b20a079eba3fdf2eed2158f64066a7c6f7227023fd60bc9", (), _KERAS_TESTS
    ),
    Project(
        "keras", "2.3.1", "321d43772006a25a1d58eea17401ef2a34d388b588c9f7646c34796151ebc8cc", (), _KERAS_TESTS
    ),
    Project(
        "lasagne",
        "0.1",
        "3c634ecab67e43e4f18520932bfd88bd3c678ec723c48177f18799dab2411233",
        (),
        ("lasagne/tests/layers",),
    ),
)


def prepare(project: Project, folder: Path) -> Path:
    """Make the project's environment if it is missing, and return its Python."""
    if not (folder / "env").exists():
        folder.mkdir(parents=True, exist_ok=True)
        requirements = folder / "requirements.txt"
        requirements.write_text("\n".join(["theano", f"{project.name}=={project.version}", *_TEST_TOOLS]))
        requests = api.declared_requests(requirements=[requirements])
        api.sync([replace(request, create=folder / "env", test="smoke") for request in requests])
    return find_target(folder / "env").python


def run_suite(project: Project, folder: Path, extra_arguments: list[str]) -> dict[str, Result]:
    python, report = prepare(project, folder), folder / "results.xml"
    report.unlink(missing_ok=True)
    # Ignore the projects' own pytest settings, which need old plug-ins or an older pytest.
    command = [
        python,
        "-m",
        "pytest",
        "-q",
        "-c",
        os.devnull,
        "--rootdir=.",
        f"--junitxml={report}",
        *project.pytest_arguments,
        *extra_arguments,
    ]
    variables = {"THEANO_FLAGS": f"base_compiledir={folder}/compiled", "KERAS_HOME": str(folder)}
    with tempfile.TemporaryDirectory() as scratch, report.with_suffix(".log").open("w") as log:
        tree = fetch_source(project, python, Path(scratch))
        subprocess.run(command, cwd=tree, env=os.environ | variables, stdout=log, stderr=log, check=False)
    return read_report(report) if report.exists() else {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments are passed to pytest.")
    parser.add_argument(
        "--folder", type=Path, default=Path(".downstream"), help="where to put the venvs and the logs"
    )
    parser.add_argument("--project", action="append", choices=sorted({project.name for project in PROJECTS}))
    arguments, pytest_arguments = parser.parse_known_args()
    print("| Project | Passed | Failed | Skipped |\n" + "| --- " * 4 + "|")
    problems, defects = [], collections.Counter()
    for project in PROJECTS:
        if project.name not in (arguments.project or [project.name]):
            continue
        title = f"{project.name} {project.version}"
        try:
            results = run_suite(
                project, arguments.folder.absolute() / title.replace(" ", "-"), pytest_arguments
            )
        except api.GpubuildError as error:
            sys.exit(f"the environment for {title} could not be prepared: {error}")
        counts = collections.Counter(result.outcome for result in results.values())
        print(f"| {title} | {counts[PASSED]} | {counts[FAILED]} | {counts[SKIPPED]} |", flush=True)
        failed = {name: result for name, result in results.items() if result.outcome == FAILED}
        defects.update(own_defect(project, result) for result in failed.values())
        problems += [
            f"{name}: {result.text.splitlines()[0]}"
            for name, result in failed.items()
            if not own_defect(project, result)
        ]
        if not counts[PASSED]:
            problems.append(f"{title}: no test passed")
    print(
        *(f"{count} failed because {reason}" for reason, count in defects.items() if reason),
        *problems,
        sep="\n",
    )
    sys.exit(f"{len(problems)} problems; the logs are in {arguments.folder}" if problems else 0)


if __name__ == "__main__":
    main()
