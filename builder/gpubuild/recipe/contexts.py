"""What a recipe's hooks are given. A probe is named by its path, from the recipe's folder."""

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
    """One way to build a package. The default is the package as it was requested."""

    # The options to build with, in place of the requested ones.
    options: Options | None = None
    # The release to build, and why.
    version: str | None = None
    reason: str = ""
    # What to tell the user of this build on this machine.
    notes: tuple[Finding, ...] = ()
    # If given, no toolkit is obtained unless the request names one, and this is what to say then.
    without_toolkit: Finding | None = None
    # The warning to give if this selection is used in place of an earlier one.
    fallback_warning: Finding | None = None
    # Whether later builds try the earlier selections again. If not, this one stays once it is installed.
    is_temporary: bool = False
    # Narrower requirements to use for a dependency that has to be added, unless something rules them out.
    preferred_requirements: tuple[str, ...] = ()
    # Options under which the same release has another source, from which the build may also need files.
    supplement: Options | None = None


class Context(Protocol):
    """The machine and the target environment."""

    system: System
    python: Target
    # The version of each distribution in the environment, by its normalised name.
    installed: Mapping[str, str]
    driver: Driver
    compiler: Compiler | None
    has_python_headers: bool
    # Whether there is an OpenCL driver that is not NVIDIA's.
    has_opencl: bool
    # Every copy of the package, as found before any change.
    copies: tuple[Copy, ...]


class SelectContext(Context, Protocol[OptionsT_co]):
    request: Request

    @property
    def options(self) -> OptionsT_co: ...

    @property
    def previous_options(self) -> OptionsT_co | None:
        """The options of gpubuild's last build in this environment."""


class PlanContext(Context, Protocol[OptionsT_co]):
    version: str
    toolkit: CudaToolkit
    # The one for run time: that nvcc is to use, if there are both, or else that the package is.
    host_compiler: Compiler | None

    @property
    def options(self) -> OptionsT_co: ...

    def toolkit_record(self, package_folder: str) -> dict[str, object]:
        """Return the content of a _toolkit.json in that folder. patches/common/toolkit_record.py reads it."""

    def portable_toolkit_record(self, nvidia_wheels: bool) -> dict[str, object]:
        """Return the content of a portable wheel's _toolkit.json."""

    def locate(self, path: Path, folder: str) -> Path:
        """For a local file in that folder of site-packages: a path that survives moving the environment."""


class BuildContext(PlanContext[OptionsT_co], Protocol[OptionsT_co]):
    # The patched source, and a folder for anything else.
    tree: Path
    scratch: Path
    python_include: Path
    # ccache or sccache.
    launcher: Path | None
    # How many units to plan for at once. It is 1 for a portable wheel, whose bytes must not depend on it.
    jobs: int
    # False for the user's own --source.
    is_release: bool
    # The version of the NumPy that the package is built against, or "" if it uses none.
    numpy_version: str

    def supplement_tree(self) -> Path:
        """Download, unpack and patch the source of the selection's `supplement`, and return its folder."""

    def attempt(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Completed:
        """Run a program in the tree, with the build tools, and a `python` that has them, on PATH."""

    def run(self, *command: str | Path, or_else: str) -> None:
        """The same, but it must succeed. `or_else` completes "the package ..." if it does not."""

    def run_backend(self, settings: Mapping[str, str] | None = None) -> None:
        """Make the wheel with the tree's own build backend, as pip would."""

    def read_setup_py(self) -> Project:
        """What the tree's setup.py would build."""

    def compile(self, project: Project) -> None:
        """Make the wheel, compiling in parallel."""

    def linkage(self, library: Path) -> Linkage:
        """Return what the library asks of the loader."""

    def note(self, finding: Finding) -> None:
        """It is kept with the wheel, and shown whenever that is used."""

    def failure(self, summary: str) -> BuildError: ...


class CheckContext(PlanContext[OptionsT_co], Protocol[OptionsT_co]):
    # Folders to import from, ahead of the environment's own. The package is in the first.
    sites: tuple[Path, ...]
    # True before the install. After it the files are the same, so only their paths need checking.
    staged: bool
    # Whether this wheel has passed within a day, with the same toolkit, compiler and GPU.
    passed_lately: bool

    def check(self, probe: str, *arguments: str, meanings: Mapping[str, str] | None = None) -> None:
        """A probe's checks must pass. For each, `meanings` completes "the new package ..." should it fail."""

    def check_each(
        self, probe: str, runs: Sequence[Sequence[str]], meanings: Mapping[str, str] | None = None
    ) -> None:
        """The same with each of these lists of arguments, all at once."""

    def check_imports(self, *more: str) -> None:
        """The recipe's `imports` must load, and any more modules; each with no other before it."""

    def linkage(self, library: Path) -> Linkage:
        """Return what the library asks of the loader."""

    def extension(self, module: str) -> Linkage:
        """What an extension module asks of the loader. It must exist."""

    def summarise(self, text: str) -> None:
        """Say what was seen to hold."""

    def note(self, finding: Finding) -> None:
        """For what is amiss around a package that is itself sound."""

    def failure(self, code: str, what: str, evidence: str, remedy: str = "") -> BuildError: ...


class TestContext(Context, Protocol[OptionsT_co]):
    # The first GPU, unless the recipe sets another device. With none, `smoke` and `pytest` do nothing.
    device: Device | None
    depth: Depth
    scratch: Path
    # How many tests may run at once, and the variables to run them with.
    workers: int
    env: Mapping[str, str]

    @property
    def options(self) -> OptionsT_co | None:
        """None for an installed copy that gpubuild did not build."""

    @property
    def wants_suite(self) -> bool:
        """Whether there is a device, the depth asks for upstream's suite, and no smoke check has failed."""

    def ask(self, probe: str, *arguments: str) -> Answers: ...

    def together(self, *work: Callable[[], T]) -> list[T]:
        """Do these at once if there are that many `workers`, and otherwise in turn."""

    def check(self, probe: str, *arguments: str) -> None:
        """Checks for a machine with no device, in place of the usual one, which is the recipe's `imports`."""

    def smoke(self, probe: str, *arguments: str) -> list[Case]: ...

    def add_smoke(self, answers: Answers) -> list[Case]:
        """Do as `smoke`, for a probe that has been run already."""

    def pytest(
        self, *, heavy: Sequence[str] = (), conftest: str = "", smoke: Callable[[], object] = ...
    ) -> None:
        """Run the recipe's `suite`. Tests named in `heavy` run only at depth "full", and one at a time.

        `smoke` is called at any depth: beside the suite if there is memory for both, and otherwise first. If
        it adds a check that failed, the suite is stopped, and does not count.
        """

    def tools(self) -> Sequence[Path]:
        """The test tools' folders, unless the environment has them. It may raise UnsupportedError."""

    def run_suite(self, script: Path, *arguments: str) -> Completed:
        """Run a test runner of the recipe's own. A line that starts "3/40 " is taken for its progress."""

    def add(self, *cases: Case) -> None: ...

    def note(self, finding: Finding) -> None: ...


class DoctorContext(Context, Protocol[OptionsT_co]):
    # The one that wins the import, whoever installed it, and its folder.
    copy: Copy
    folder: Path
    toolkits: tuple[CudaToolkit, ...]
    # What builds it again.
    repair: Request

    @property
    def options(self) -> OptionsT_co | None:
        """None for an installed copy that gpubuild did not build."""

    def together(self, *work: Callable[[], T]) -> list[T]:
        """Do these at the same time."""

    def linkage(self, library: Path) -> Linkage | None:
        """Return what the library asks of the loader, or None if it is damaged or for another system."""

    def ask(self, probe: str, *arguments: str | Path) -> Answers:
        """Run a probe as the user's programs run."""

    def passed(self, answers: Answers) -> bool:
        """Note what passed, and the cause of the first check that failed. Returns whether none did."""

    def check_imports(self) -> bool: ...

    def missing_from_driver(self, symbols: Iterable[str]) -> list[str]: ...

    def missing_libraries(self, module: str, names: Iterable[str]) -> list[str]:
        """If the module does not import: those of the libraries that do not load, as it has set things up."""

    def observe(self, text: str) -> None:
        """Something that was seen, for the screen."""

    def note(self, finding: Finding) -> None: ...

    def known(self, code: str, evidence: str, **better: Any) -> Finding:
        """A finding of a kind in a rules.toml, in its words unless better ones are given."""
