"""Describes one compilation: its folders, its environment variables, and the programs that it runs."""

from __future__ import annotations

import os
import re
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpubuild.build.failures import explained
from gpubuild.build.key import COMPILER_VARIABLES
from gpubuild.build.stub import TEMPLATES, make_driver_stub
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError
from gpubuild.inspect.target import multiarch_includes
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.obtain.fetcher import Tools
from gpubuild.plan.plan import Plan
from gpubuild.platforms import host
from gpubuild.platforms.system import library_of, link_name
from gpubuild.platforms.toolchain import Compiler
from gpubuild.recipe.project import CUDA_INCLUDE, CUDA_LIBRARIES, INPUTS, NUMPY_LAYER, PYTHON_INCLUDE
from gpubuild.runtime import probing, process
from gpubuild.runtime.monitor import Step

# These variables would make the binary depend on the user's shell. Recipes have options for passing flags.
_IGNORED_VARIABLES = (
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "LDCXXSHARED", "LD_RUN_PATH"),
    *("CMAKE_", "SKBUILD_", "NINJA_", "MAKEFLAGS", "DESTDIR", "_PYTHON_SYSCONFIGDATA_NAME"),
)
_MULTIARCH_INCLUDE = f"{INPUTS}/multiarch-include"
_TIMEOUT = 4 * 3600
_NINJA_PROGRESS = re.compile(r"\[([0-9]+)/([0-9]+)\] ")
# The last alternative matches a failure in the C test framework `check`.
_ERROR_LINE = re.compile(
    r"\berror\b[: ]|\w+Error: |CMake Error|cannot find -l|undefined reference|:[0-9]+:[EF]:"
)
_CMAKE_ERROR = re.compile(r"^CMake Error.*\n(?:(?:  .*)?\n){0,12}", re.MULTILINE)


@dataclass(frozen=True)
class BuildJob:
    plan: Plan
    toolkit: CudaToolkit
    tools: Tools
    # The folder of the NumPy that the package will run with, or None if the package does not use NumPy.
    numpy: Path | None
    python_include: Path
    # A scratch folder, which contains the source tree.
    folder: Path
    output: Path
    step: Step

    @property
    def tree(self) -> Path:
        return self.folder / "source"

    @property
    def compiler(self) -> Compiler:
        assert self.plan.compiler, "a recipe that runs a compiler must set `compiles = True`"
        return self.plan.compiler

    @property
    def includes(self) -> list[str]:
        """The header folders of NumPy and Python, relative to the source tree."""
        numpy = [f"{NUMPY_LAYER}/numpy/{folder.parent.name}/include" for folder in numpy_includes(self.numpy)]
        return [*numpy, PYTHON_INCLUDE, *([_MULTIARCH_INCLUDE] if self._multiarch_includes else [])]

    @property
    def _multiarch_includes(self) -> list[Path]:
        return multiarch_includes(self.python_include)

    @property
    def layers(self) -> list[Path]:
        return [self.tree / NUMPY_LAYER, *self.tools.layers]

    def link_inputs(self) -> None:
        (self.tree / NUMPY_LAYER).mkdir(parents=True)
        if self.numpy:
            host.link(self.numpy, self.tree / NUMPY_LAYER / "numpy")
        if self.plan.compiler:
            host.link(self.python_include, self.tree / PYTHON_INCLUDE)
            for folder in self._multiarch_includes:
                link = self.tree / _MULTIARCH_INCLUDE / folder.parent.name / folder.name
                link.parent.mkdir(parents=True)
                host.link(folder, link)
        if not (self.toolkit.include and self.plan.survey.needs.headers and self.plan.compiler):
            return
        host.link(self.toolkit.include, self.tree / CUDA_INCLUDE)
        system = self.plan.machine.system
        if system.is_windows:
            return
        libraries = self.tree / CUDA_LIBRARIES
        # The stub needs one symbol that the code really uses, so that the linker records the dependency.
        make_driver_stub(libraries / link_name("cuda"), ["cuInit"], system, self.compiler, self.step)
        # The libraries in NVIDIA's wheels have only versioned names, which the linker does not look for.
        for library in self.toolkit.libraries:
            (libraries / link_name(library_of(library))).symlink_to(library)

    def attempt(self, command: process.Command, env: Mapping[str, str] | None = None) -> process.Completed:
        """Run a program in the source tree, and return its result even if the program fails.

        The program's PATH includes the build tools, and a `python` that can import those tools.
        """
        variables = self._with_tools() | dict(env or {})
        return process.run(command, timeout=_TIMEOUT, env=variables, cwd=self.tree, log=self._follow)

    def run_compiler(self, command: process.Command) -> process.Completed:
        return process.run(
            command, timeout=_TIMEOUT, env=self._environment(), cwd=self.tree, log=self.step.log
        )

    def ask(self, script: Path, *arguments: str | Path) -> dict[str, Any]:
        """Run a probe script in the source tree, and return its answers. It can import the build tools."""
        answers = probing.ask(
            self.plan.target.python,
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
        """Run the project's own build backend, which writes a wheel to `output`."""
        from pyproject_hooks import BuildBackendWarning

        from build import BuildBackendException, ProjectBuilder

        # The backend's warnings are meant for the package's authors, not for gpubuild's users.
        warnings.filterwarnings("ignore", category=BuildBackendWarning)

        python = self.plan.target.python

        def runner(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            command = probing.script_command(
                python, Path(cmd[1]), *cmd[2:], layers=self.layers, isolated=bool(self.tools.layers)
            )
            variables = {**self._with_tools(), **(env or {}), **(extra_environ or {})}
            result = process.run(command, timeout=_TIMEOUT, env=variables, cwd=project, log=self._follow)
            if not result.ok:
                raise self.failure(result, "did not compile")

        try:
            ProjectBuilder(project, str(python), runner).build("wheel", self.output, settings)
        except BuildBackendException as error:
            raise error.exception from None

    def _with_tools(self) -> dict[str, str]:
        """Return environment variables that let any Python started by the build import the build tools."""
        programs = self.folder / "bin"
        if not programs.exists():
            programs.mkdir()
            shutil.copyfile(TEMPLATES / "python.sh", programs / "python")
            (programs / "python").chmod(0o755)
            for number, layer in enumerate(self.layers):
                host.link(layer, programs / f"layer-{number}")
        variables = self._environment()
        return variables | {
            "PATH": f"{programs}{os.pathsep}{variables['PATH']}",
            "PYTHONPATH": os.pathsep.join(map(str, sorted(programs.glob("layer-*")))),
            "PYTHONDONTWRITEBYTECODE": "1",
            "GPUBUILD_PYTHON": str(self.plan.target.python),
        }

    def _environment(self) -> dict[str, str]:
        (self.folder / "tmp").mkdir(exist_ok=True)
        # CMake's wheel keeps its programs in its package, and has only entry points in bin/.
        cmake = [folder for layer in self.tools.layers for folder in layer.glob("cmake/data/bin")]
        ignored = (*_IGNORED_VARIABLES, *(COMPILER_VARIABLES if self.plan.portable else ()))
        return probing.environment_without(*ignored) | {
            "PATH": os.pathsep.join([*map(str, [*cmake, self.tools.programs]), *os.get_exec_path()]),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.folder / "tmp")),
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self.plan.jobs),
            "CMAKE_GENERATOR": "Ninja",
            "CCACHE_BASEDIR": str(self.folder),
            # This makes compilers report errors in English, so that gpubuild can recognise them.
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
        # CMake puts an error's location in a heading and its text in indented lines. Join them into one line.
        output = _CMAKE_ERROR.sub(lambda error: " ".join(error[0].split()) + "\n", result.output + "\n")
        errors = [line[:400] for line in output.splitlines() if _ERROR_LINE.search(line) and len(line) < 2000]
        evidence = self.step.with_log("\n".join(errors[:4]) or result.tail())
        if "Killed signal" in result.output or re.search(
            "virtual memory exhausted|LLVM ERROR: out of", result.output
        ):
            gigabytes = self.plan.recipe.job_memory[0]
            remedy = f"free some memory (one job needs about {gigabytes} GB), and use `--jobs 1`"
            return BuildError(Code.OUT_OF_MEMORY, "the compiler ran out of memory", evidence, remedy)
        remedy = self.plan.variant.options.build_remedy()
        failure = BuildError(Code.BUILD_FAILED, f"{self.plan.title} {what}", evidence, remedy)
        return explained(failure, result.output, self.plan, self.step)


def numpy_includes(numpy: Path | None) -> list[Path]:
    """Return a list with NumPy's header folder, or an empty list if there is no such folder."""
    return sorted(numpy.glob("*core/include"))[:1] if numpy else []
