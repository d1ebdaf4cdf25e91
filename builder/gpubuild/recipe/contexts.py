"""The context objects that gpubuild passes to a recipe's hooks.

Several methods run a probe, which is a script that runs in the target's Python and reports its checks with
`gpubuild.probes.protocol`. A `probe` argument is the script's path, relative to the recipe's folder.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding
from gpubuild.core.outcome import Case, Device
from gpubuild.core.request import Depth, Request
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.platforms.binaries import Linkage
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
from gpubuild.recipe.options import Options
from gpubuild.recipe.project import Project
from gpubuild.runtime.probing import Answers
from gpubuild.runtime.process import Completed

T = TypeVar("T")
if TYPE_CHECKING:
    import typing_extensions

    # With a default, a recipe that has no options need not name a type for them.
    OptionsT_co = typing_extensions.TypeVar("OptionsT_co", bound=Options, covariant=True, default=Any)
else:
    OptionsT_co = TypeVar("OptionsT_co", bound=Options, covariant=True)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """One way to build a package, as `Recipe.select` returns it. `Selection()` builds what was requested."""

    # The options to build with, instead of the requested ones.
    options: Options | None = None
    # The version to build, instead of the default release.
    version: str | None = None
    # Why that version was chosen. The plan shows this after the version.
    reason: str = ""
    # Findings to show the user about this build on this machine.
    notes: tuple[Finding, ...] = ()
    # Set this to make the toolkit optional. gpubuild then downloads a toolkit only if the request names one,
    # and reports this finding if the build has no toolkit.
    without_toolkit: Finding | None = None
    # The warning to give if this selection is used instead of an earlier one.
    fallback_warning: Finding | None = None
    # Whether later builds try the earlier selections again. If not, this selection stays once installed.
    is_temporary: bool = False
    # Narrower requirements for dependencies that have to be installed, used unless something rules them out.
    preferred_requirements: tuple[str, ...] = ()
    # Options that select a second source of the same release, if the build also needs files from that source.
    # See `BuildContext.supplement_tree`.
    supplement: Options | None = None


class Context(Protocol):
    """Facts about the machine and the target environment. Every other context has these attributes too."""

    # The operating system and CPU architecture that the package is for.
    system: System
    # The target: the Python interpreter that receives the package, with its version and folders.
    python: Target
    # The version of each distribution in the environment, by its normalised name.
    installed: Mapping[str, str]
    # NVIDIA's driver and the GPUs. `driver.library` is None if no driver is installed.
    driver: Driver
    # The default C++ compiler, or None if there is no compiler.
    compiler: Compiler | None
    # Whether Python.h is installed for the target.
    has_python_headers: bool
    # Whether there is an OpenCL driver that is not NVIDIA's.
    has_opencl: bool
    # Every installed copy of the package, as found before gpubuild changed anything.
    copies: tuple[Copy, ...]


class SelectContext(Context, Protocol[OptionsT_co]):
    """The context of `Recipe.select`. The release and the toolkit have not been chosen yet."""

    # What the user asked for.
    request: Request

    @property
    def options(self) -> OptionsT_co:
        """The requested options, with defaults filled in."""

    @property
    def previous_options(self) -> OptionsT_co | None:
        """The options of gpubuild's last build in this environment, or None if there was no build."""


class PlanContext(Context, Protocol[OptionsT_co]):
    """The context of `configure`, `local_files`, `portable_files` and `variables`."""

    # The version of the package that is being built.
    version: str
    # The CUDA toolkit that was chosen for the build.
    toolkit: CudaToolkit
    # The C++ compiler to use at run time. If the package uses nvcc, this is a compiler that nvcc accepts.
    # Otherwise it is the default compiler if the recipe sets `compiles_at_run_time`, and None if not.
    host_compiler: Compiler | None

    @property
    def options(self) -> OptionsT_co:
        """The options of this build."""

    def toolkit_record(self, package_folder: str) -> dict[str, object]:
        """Return the content of a _toolkit.json file, which tells the installed package where CUDA is.

        `package_folder` is the folder in site-packages that will hold the file. At run time,
        patches/common/toolkit_record.py reads the file.
        """

    def portable_toolkit_record(self, nvidia_wheels: bool) -> dict[str, object]:
        """Return the content of a portable wheel's _toolkit.json, which has no path from this machine."""

    def locate(self, path: Path, folder: str) -> Path:
        """Return `path` as it should be written in a file that `Recipe.local_files` installs in `folder`.

        `folder` is a folder in site-packages. A path inside the environment is made relative to `folder`, so
        that the environment can be moved.
        """


class BuildContext(PlanContext[OptionsT_co], Protocol[OptionsT_co]):
    """The context of `Recipe.build`, which must make the wheel by calling `run_backend` or `compile`."""

    # The patched source tree.
    tree: Path
    # A temporary folder for any other files.
    scratch: Path
    # The folder that holds Python.h.
    python_include: Path
    # The path of ccache or sccache, or None if neither is used.
    launcher: Path | None
    # The number of parallel compile jobs to plan for. It is always 1 for a portable wheel, because the
    # wheel's bytes must not depend on the number of jobs.
    jobs: int
    # True for one of the recipe's releases, and False for a source given with `--source`.
    is_release: bool
    # The version of the NumPy that the package is built against, or "" if the package does not use NumPy.
    numpy_version: str

    def supplement_tree(self) -> Path:
        """Download, unpack and patch another source of the same release, and return its folder.

        For example, a recipe can take generated C files from conda-forge's package while it builds the rest
        from upstream's archive. `Selection.supplement` holds the options that select the other source.
        """

    def attempt(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Completed:
        """Run a program in the source tree and return its result, even if the program fails.

        PATH has the build tools and a `python` that can import them. `env` adds environment variables.
        """

    def run(self, *command: str | Path, or_else: str) -> None:
        """Run a program as `attempt` does, and raise BuildError if the program fails.

        The error's summary is the package's title followed by `or_else`, such as "did not compile".
        """

    def run_backend(self, settings: Mapping[str, str] | None = None) -> None:
        """Make the wheel with the project's own build backend, as pip would.

        `settings` are passed to the backend, like pip's `--config-settings`.
        """

    def read_setup_py(self) -> Project:
        """Return a description of what the tree's setup.py would build, without building anything."""

    def compile(self, project: Project) -> None:
        """Compile the project's extensions in parallel, and make the wheel.

        A recipe that calls this method must have `cmake_tools()` in its `build_requires`.
        """

    def linkage(self, library: Path) -> Linkage:
        """Return a shared library's dependencies, run-time search path and undefined symbols."""

    def note(self, finding: Finding) -> None:
        """Report a finding. It is cached with the wheel, and shown whenever the wheel is used."""

    def failure(self, summary: str) -> BuildError:
        """Return an error to raise for a failed build. Its remedy comes from `Options.build_remedy`."""


class CheckContext(PlanContext[OptionsT_co], Protocol[OptionsT_co]):
    """The context of `Recipe.verify`."""

    # Folders that probes import from before the environment's own. The package is in the first folder.
    sites: tuple[Path, ...]
    # True before the install, and False after it. The install does not change the files, so the second run
    # only needs to check what depends on their paths.
    staged: bool
    # Whether this wheel passed its checks within the last day, with the same toolkit, compiler and GPU.
    # If so, the hook may skip slow checks.
    passed_recently: bool

    def check(self, probe: str, *arguments: str, meanings: Mapping[str, str] | None = None) -> None:
        """Run a probe, and raise BuildError unless all its checks pass.

        `meanings` maps the name of a check to words that describe its failure. For example, "does not load"
        gives the error summary "the new PACKAGE does not load".
        """

    def check_each(
        self, probe: str, runs: Sequence[Sequence[str]], meanings: Mapping[str, str] | None = None
    ) -> None:
        """Run `check` once for each list of arguments in `runs`, in parallel."""

    def check_imports(self, *more: str) -> None:
        """Import the recipe's `imports` and the `more` modules, and raise BuildError if an import fails.

        Each module is imported in a process of its own.
        """

    def linkage(self, library: Path) -> Linkage:
        """Return a shared library's dependencies, run-time search path and undefined symbols."""

    def extension(self, module: str) -> Linkage:
        """Return the linkage of the extension module with this dotted name. Raise if it was not built."""

    def summarise(self, text: str) -> None:
        """Set the line of output that tells the user what was verified.

        `Recipe.verify` runs before and after the install. A call during the second run has no effect.
        """

    def note(self, finding: Finding) -> None:
        """Report a problem that does not fail the build, because the package itself works."""

    def failure(self, code: str, what: str, evidence: str, remedy: str = "") -> BuildError:
        """Return an error to raise for a failed check. Its summary is "the new PACKAGE" followed by `what`.

        The default remedy comes from `Options.build_remedy`.
        """


class TestContext(Context, Protocol[OptionsT_co]):
    """The context of `Recipe.test`. The package is already installed."""

    # The device to test on. It is the first GPU, unless the hook assigns another device. If it is None,
    # `smoke` and `pytest` run no tests.
    device: Device | None
    # How much to test: "smoke", "suite" or "full".
    depth: Depth
    # A temporary folder, which is the working directory of probes.
    scratch: Path
    # The number of tests that may run in parallel.
    workers: int
    # The environment variables to run tests with.
    env: Mapping[str, str]

    @property
    def options(self) -> OptionsT_co | None:
        """The options that the installed copy was built with, or None if gpubuild did not build it."""

    @property
    def wants_suite(self) -> bool:
        """Whether the package's own test suite should run.

        This is true if there is a device, the test depth is not "smoke", and no smoke check has failed.
        """

    def ask(self, probe: str, *arguments: str) -> Answers:
        """Run a probe and return its answers, without adding them to the test results."""

    def together(self, *work: Callable[[], T]) -> list[T]:
        """Call the functions and return their results. They run in parallel if there are enough `workers`."""

    def check(self, probe: str, *arguments: str) -> None:
        """Test the package with a probe that needs no device.

        The probe runs only if the machine has no device and the package has not just been verified. The
        probe's checks replace the default check, which imports the recipe's `imports`.
        """

    def smoke(self, probe: str, *arguments: str) -> list[Case]:
        """Run a probe on the device, add its checks to the results as smoke checks, and return them."""

    def add_smoke(self, answers: Answers) -> list[Case]:
        """Add the checks in `answers` to the results as smoke checks, and return those checks.

        `answers` is the result of `ask`.
        """

    def pytest(
        self, *, heavy: Sequence[str] = (), conftest: str = "", smoke: Callable[[], object] = ...
    ) -> None:
        """Run the recipe's `suite`. Tests named in `heavy` run only at depth "full", and one at a time.

        `conftest` is a file in the recipe's folder to use as conftest.py, if the suite has none.

        The `smoke` function is called at every depth. It runs in parallel with the suite if there is enough
        memory, and otherwise before the suite. If it adds a failed check, the suite is stopped and the
        suite's results are discarded.
        """

    def tools(self) -> Sequence[Path]:
        """Return the folders from which to import the packages in the recipe's `test_requires`.

        The result is empty if the environment already has all the packages. Raise UnsupportedError if the
        packages cannot be downloaded.
        """

    def run_suite(self, script: Path, *arguments: str) -> Completed:
        """Run the recipe's own test runner with the target's Python, and return the finished process.

        An output line that starts like "3/40 " updates the progress display. Record the results with `add`.
        """

    def add(self, *cases: Case) -> None:
        """Add test cases to the results."""

    def note(self, finding: Finding) -> None:
        """Report a finding together with the test results."""


class DoctorContext(Context, Protocol[OptionsT_co]):
    """The context of `Recipe.diagnose`."""

    # The copy of the package that Python imports, whoever installed it.
    copy: Copy
    # The folder of that copy's code.
    folder: Path
    # The CUDA toolkits that were found on the machine.
    toolkits: tuple[CudaToolkit, ...]
    # The request that rebuilds the package. Pass it to `Finding.fixed_by` if a rebuild fixes a problem.
    repair: Request

    @property
    def options(self) -> OptionsT_co | None:
        """The options that the installed copy was built with, or None if gpubuild did not build it."""

    def together(self, *work: Callable[[], T]) -> list[T]:
        """Call the functions in parallel, and return their results."""

    def linkage(self, library: Path) -> Linkage | None:
        """Return a shared library's dependencies, run-time search path and undefined symbols.

        Return None if the file is damaged or is for another system.
        """

    def ask(self, probe: str, *arguments: str | Path) -> Answers:
        """Run a probe with the same variables and import path as the user's programs. Return its answers."""

    def passed(self, answers: Answers) -> bool:
        """Return True if no check in a probe's answers failed.

        Also show the user the details of each check before the first failure, and report the cause of that
        failure.
        """

    def check_imports(self) -> bool:
        """Return whether all the recipe's `imports` can be imported. Report the cause if an import fails."""

    def missing_from_driver(self, symbols: Iterable[str]) -> list[str]:
        """Return the symbols that NVIDIA's driver lacks. The list is empty if no driver is installed."""

    def missing_libraries(self, module: str, names: Iterable[str]) -> list[str]:
        """If importing `module` fails, return the shared libraries in `names` that cannot be loaded.

        The libraries are loaded after the failed import, so that any search path that the module set up is
        used.
        """

    def observe(self, text: str) -> None:
        """Show the user a fact about the package that is not a problem."""

    def note(self, finding: Finding) -> None:
        """Report a finding about the package."""

    def known(self, code: str, evidence: str, **better: Any) -> Finding:
        """Return the finding that a rules.toml defines for `code`. Pass it to `note` to report it.

        Keyword arguments, such as `summary` or `remedy`, override the finding's fields.
        """
