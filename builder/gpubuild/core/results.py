"""The results that gpubuild's API functions return. The command line prints them as text or as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding, and_list
from gpubuild.core.outcome import Outcome
from gpubuild.core.request import Request, Rollback, Supply

NOT_REACHED = Outcome(reason="the command stopped before testing")


@dataclass(frozen=True, kw_only=True)
class Result:
    """The fields that every result has."""

    # The findings, with the main cause first.
    findings: tuple[Finding, ...] = ()
    exit_code: Exit = Exit.OK
    # Whether the call changed the environment.
    changed: bool = False
    # Whether a change was left unfinished, and needs a rollback.
    unfinished: bool = False
    # A new environment that a failed call could not remove, usually because another program uses it.
    kept_environment: Path | None = None

    @property
    def ok(self) -> bool:
        """Whether the call succeeded."""
        return self.exit_code == Exit.OK


@dataclass(frozen=True, kw_only=True)
class PlanSummary:
    """How a package is built, or would be built in a dry run."""

    settings: Mapping[str, Any]
    # Where the source comes from, and its hash.
    origin: str
    sha256: str
    patches: tuple[str, ...]
    # The CUDA versions of the driver and of the toolkit, such as "12.4".
    driver: str | None
    cuda: str | None
    cuda_root: Path | None
    obtains_toolkit: bool
    obtains_compiler: bool
    # The number of bytes to download for the toolkit and the compiler, or None if it is unknown.
    download_size: int | None = 0
    # The toolkits that were not chosen, each with the reason.
    passed_over: tuple[str, ...]
    compiler: Path | None
    jobs: int
    add: tuple[str, ...]
    remove: tuple[CopySummary, ...]
    # The contents of the generated configuration files, by file name.
    configuration: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class BuildResult(Result):
    """The result of building one package."""

    package: str
    version: str | None = None
    # A readable description of the package, its release and its options.
    title: str = ""
    environment: Path | None = None
    # "new" if this call installed it, and "already" if there was nothing to do.
    installed: Literal["new", "already"] | None = None
    cache: Literal["hit", "miss"] | None = None
    removed: tuple[Path, ...] = ()
    tests: Outcome = NOT_REACHED
    wheel: Path | None = None
    # The wheels that `gpubuild wheel` built, one for each Python and platform. `wheel` is the first of them.
    wheels: tuple[Path, ...] = ()
    downloaded: tuple[Path, ...] | None = None
    plan: PlanSummary | None = None
    # The results for the dependencies that this call had to build first.
    built_first: tuple[BuildResult, ...] = ()
    # Details that are specific to the recipe, such as the route by which the package was built.
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SyncResult(Result):
    """The result of `sync`, with one build for each package."""

    environment: Path | None = None
    builds: tuple[BuildResult, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EnvResult(Result):
    """The result of `env`: the environment variables for using the CUDA toolkit."""

    environment: Path | None = None
    # The toolkit's CUDA version.
    cuda: str | None = None
    # The variables to set. Each value already includes the variable's current value in this process.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunResult(EnvResult):
    """The result of `run`."""

    # The command's exit status, or the negative number of the signal that ended it.
    status: int = 0

    @property
    def ok(self) -> bool:
        """Whether the call succeeded and the command exited with status 0."""
        return super().ok and self.status == 0


@dataclass(frozen=True, kw_only=True)
class TestResult(Result):
    """The result of `test`."""

    __test__ = False

    # The combined outcome, and the outcome for each package.
    tests: Outcome = NOT_REACHED
    packages: Mapping[str, Outcome] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RollbackResult(Result):
    """The result of `rollback`."""

    package: str | None = None
    # A description of each change that was undone.
    undone: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class UninstallResult(Result):
    """The result of `uninstall`."""

    package: str
    # The paths that were removed or, with `dry_run`, that would be removed.
    removed: tuple[Path, ...] = ()
    # The installed packages that depend on the removed package.
    dependents: tuple[str, ...] = ()


@dataclass(frozen=True)
class CopySummary:
    """One installed copy of a package."""

    form: str
    place: str
    location: Path
    version: str
    # Whether this is the copy that Python imports.
    wins: bool

    def __str__(self) -> str:
        if self.place == "environment":
            name = (
                self.location.name
                if self.form in self.location.name
                else f"{self.location.name}, {self.form}"
            )
            return f"version {self.version} ({name})" if self.version else name
        version = f"version {self.version} in " if self.version else ""
        return f"{version}{self.location} ({self.form}, {self.place})"


@dataclass(frozen=True, kw_only=True)
class PackageStatus:
    """What `status` reports about one package."""

    package: str
    version: str | None
    copies: tuple[CopySummary, ...]
    # How many changes can be rolled back.
    backups: int
    # These are set only for a copy that gpubuild built: the contents of its gpubuild.json, a readable
    # description of its version and options, and the request that rebuilds it.
    build: Mapping[str, Any] | None = None
    label: str = ""
    request: Request | None = None


@dataclass(frozen=True, kw_only=True)
class StatusResult(Result):
    """The result of `status`."""

    python: Path | None = None
    # A readable description of the environment.
    target: str = ""
    packages: tuple[PackageStatus, ...] = ()


@dataclass(frozen=True)
class Gpu:
    """A GPU, as the driver reports it."""

    name: str
    # The compute capability: 90 means sm_90.
    architecture: int
    memory: int
    exclusive: bool = False


@dataclass(frozen=True)
class ToolkitSummary:
    """A CUDA toolkit that was found on this machine."""

    root: Path
    version: str | None
    found_by: str
    faults: tuple[str, ...]


@dataclass(frozen=True)
class PackageReport:
    """What `doctor` reports about one package."""

    package: str
    copies: tuple[CopySummary, ...]
    # Descriptions of what `doctor` checked and found working.
    observations: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    """The result of `doctor`."""

    python: Path | None = None
    target: str = ""
    driver_library: str | None = None
    driver_cuda: str | None = None
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[ToolkitSummary, ...] = ()
    compiler: str | None = None
    numpy: str | None = None
    packages: tuple[PackageReport, ...] = ()
    # The fixes for the errors and warnings, in the order in which `repair` runs them.
    fixes: tuple[Request | Rollback | Supply, ...] = ()


@dataclass(frozen=True)
class CacheEntry:
    """One file or folder in the cache."""

    kind: str
    path: Path
    size: int
    last_use: float


@dataclass(frozen=True, kw_only=True)
class CacheResult(Result):
    """The result of listing or pruning the cache."""

    folder: Path | None = None
    # The entries in the cache or, after pruning, the entries that were removed.
    entries: tuple[CacheEntry, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The facts that a log reveals about the machine on which the log was written."""

    # These four fields mean the same as in `System`, where `system` is called `name`.
    system: str | None = None
    machine: str | None = None
    is_jetson: bool = False
    is_wsl: bool = False
    python: str | None = None
    cuda: str | None = None
    # The newest CUDA that the driver supports, and the GPU's architecture, such as 86.
    driver: str | None = None
    architecture: int | None = None
    versions: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        system = "WSL" if self.is_wsl else (self.system or "").title().replace("Darwin", "macOS")
        numbered = {
            "Python ": self.python,
            "CUDA ": self.cuda,
            "a driver for CUDA ": self.driver,
            "a GPU of architecture sm_": self.architecture,
        }
        numbered |= {f"{name} ": version for name, version in self.versions.items()}
        parts = [
            system,
            "a Jetson" if self.is_jetson else self.machine,
            *(f"{name}{value}" for name, value in numbered.items() if value),
        ]
        return and_list(filter(None, parts))


@dataclass(frozen=True, kw_only=True)
class ExplainResult(Result):
    """The result of `explain`."""

    origin: Origin = Origin()
