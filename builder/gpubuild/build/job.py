"""One compilation: its folders, its environment, and the running of a build backend."""

from __future__ import annotations

import os
import re
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpubuild.build.failures import explained
from gpubuild.build.inputs import CUDA_INCLUDE, GL_INCLUDE, LIBRARIES, NUMPY_LAYER, PYTHON_INCLUDE
from gpubuild.build.stub import TEMPLATES, make_driver_stub
from gpubuild.cli.output import Step
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.obtain.fetcher import Tools
from gpubuild.plan.plan import Plan
from gpubuild.runtime import probing, process

# These would make the binary depend on the shell that it was built from. Recipes have options for flags.
_IGNORED_VARIABLES = (
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "LDCXXSHARED", "LD_RUN_PATH"),
    *("CMAKE_", "SKBUILD_", "NINJA_", "MAKEFLAGS", "DESTDIR", "_PYTHON_SYSCONFIGDATA_NAME"),
)
_TIMEOUT = 4 * 3600
_NINJA_PROGRESS = re.compile(r"\[([0-9]+)/([0-9]+)\] ")
# The last form is a failure in the C test framework `check`.
_ERROR_LINE = re.compile(
    r"\berror\b[: ]|\w+Error: |CMake Error|cannot find -l|undefined reference|:[0-9]+:[EF]:"
)
_CMAKE_ERROR = re.compile(r"^CMake Error.*\n(?:(?:  .*)?\n){0,12}", re.MULTILINE)


@dataclass(frozen=True)
class BuildJob:
    plan: Plan
    toolkit: CudaToolkit
    tools: Tools
    # The folder of the NumPy that the result will run with.
    numpy: Path
    # Scratch space, with the source in it.
    folder: Path
    output: Path
    step: Step
    # Kept with the wheel, and shown whenever it is used.
    notes: list[Finding] = field(default_factory=list)

    @property
    def tree(self) -> Path:
        return self.folder / "source"

    @property
    def numpy_include(self) -> str:
        core = "_core" if (self.numpy / "_core/include").is_dir() else "core"
        return f"{NUMPY_LAYER}/numpy/{core}/include"

    @property
    def layers(self) -> list[Path]:
        return [self.tree / NUMPY_LAYER, *self.tools.layers]

    def link_inputs(self) -> None:
        (self.tree / NUMPY_LAYER).mkdir(parents=True)
        (self.tree / NUMPY_LAYER / "numpy").symlink_to(self.numpy)
        (self.tree / PYTHON_INCLUDE).symlink_to(self.plan.facts.target.include)
        if not (self.toolkit.include and self.plan.facts.needs.headers):
            return
        (self.tree / CUDA_INCLUDE).symlink_to(self.toolkit.include)
        shutil.copytree(TEMPLATES / "GL", self.tree / GL_INCLUDE / "GL")
        # One symbol that is really used makes the linker record the driver library as needed.
        make_driver_stub(self.tree / LIBRARIES / "libcuda.so", ["cuInit"], self.plan.compiler, self.step)
        # NVIDIA's wheels have only versioned names, which the linker does not look for.
        for library in self.toolkit.libraries:
            (self.tree / LIBRARIES / f"{library.name.partition('.')[0]}.so").symlink_to(library)

    def attempt(self, command: process.Command, env: Mapping[str, str] | None = None) -> process.Completed:
        """Run a program in the source tree, with the build tools, and a `python` that has them, on PATH."""
        programs = self.folder / "bin"
        if not programs.exists():
            programs.mkdir()
            shutil.copyfile(TEMPLATES / "python.sh", programs / "python")
            (programs / "python").chmod(0o755)
            for number, layer in enumerate(self.layers):
                (programs / f"layer-{number}").symlink_to(layer)
        variables = self._environment()
        variables["PATH"] = f"{programs}{os.pathsep}{variables['PATH']}"
        variables["PYTHONPATH"] = os.pathsep.join(map(str, sorted(programs.glob("layer-*"))))
        variables["GPUBUILD_PYTHON"] = str(self.plan.facts.target.python)
        variables |= env or {}
        return process.run(command, timeout=_TIMEOUT, env=variables, cwd=self.tree, log=self._follow)

    def run(self, *command: str | Path, or_else: str) -> None:
        """`or_else` completes "the package ..." if the program fails."""
        result = self.attempt(command)
        if not result.ok:
            raise self.failure(result, or_else)

    def ask(self, script: Path, *arguments: str | Path) -> dict[str, Any]:
        """Run a probe in the source tree, with the build tools importable."""
        answers = probing.ask(
            self.plan.facts.target.python,
            script,
            *arguments,
            layers=self.layers,
            isolated=bool(self.tools.layers),
            timeout=300,
            env=self._environment(),
            cwd=self.tree,
            log=self.step.log,
        )
        if not answers.child.ok:
            raise self.failure(answers.child, "could not be configured")
        return answers.merged

    def run_backend(
        self, project: Path, settings: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        """Have the project's own build backend put a wheel in `output`."""
        from build import BuildBackendException, ProjectBuilder

        python = self.plan.facts.target.python

        def runner(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            command = probing.script_command(
                python, Path(cmd[1]), *cmd[2:], layers=self.layers, isolated=bool(self.tools.layers)
            )
            variables = {**self._environment(), **(env or {}), **(extra_environ or {})}
            result = process.run(command, timeout=_TIMEOUT, env=variables, cwd=project, log=self._follow)
            if not result.ok:
                raise self.failure(result, "did not compile")

        try:
            # The backend's warnings are for upstream's authors.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ProjectBuilder(project, str(python), runner).build("wheel", self.output, settings)
        except BuildBackendException as error:
            raise error.exception from None

    def _environment(self) -> dict[str, str]:
        (self.folder / "tmp").mkdir(exist_ok=True)
        # CMake's wheel keeps its programs in its package, and has only entry points in bin/.
        cmake = [folder for layer in self.tools.layers for folder in layer.glob("cmake/data/bin")]
        return probing.environment_without(*_IGNORED_VARIABLES) | {
            "PATH": os.pathsep.join([*map(str, [*cmake, self.tools.programs]), *os.get_exec_path()]),
            "TMPDIR": str(self.folder / "tmp"),
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self.plan.jobs),
            "CMAKE_GENERATOR": "Ninja",
            "CCACHE_BASEDIR": str(self.folder),
            # Compilers then speak English, in which their errors are recognised.
            "LANGUAGE": "C",
        }

    def _follow(self, line: str) -> None:
        self.step.log(line)
        if counts := _NINJA_PROGRESS.match(line):
            self.step.progress(f"{counts[1]} of {counts[2]} compiled", int(counts[1]), int(counts[2]))
        elif line.startswith("building '"):
            self.step.announce(line)

    def failure(self, result: process.Completed, what: str) -> BuildError:
        result.raise_if_disk_full(self.folder)
        # CMake's heading says where, and the indented lines below it say what.
        output = _CMAKE_ERROR.sub(lambda error: " ".join(error[0].split()) + "\n", result.output + "\n")
        errors = [line[:400] for line in output.splitlines() if _ERROR_LINE.search(line) and len(line) < 2000]
        evidence = self.step.with_log("\n".join(errors[:4]) or result.tail())
        if "Killed signal" in result.output or "virtual memory exhausted" in result.output:
            remedy = "free some memory (one job needs about 1.2 GB), and use --jobs 1"
            return BuildError("out-of-memory", "the compiler ran out of memory", evidence, remedy)
        remedy = self.plan.recipe.build_remedy(self.plan.settings)
        failure = BuildError("build-failed", f"{self.plan.title} {what}", evidence, remedy)
        return explained(failure, result.output, self.plan, self.step)
