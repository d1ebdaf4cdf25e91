"""What each call returns. The command line's text and JSON are two views of these."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding
from gpubuild.core.outcome import Outcome
from gpubuild.core.request import Request, Rollback, Supply

NOT_REACHED = Outcome(reason="the command stopped before testing")


@dataclass(frozen=True, kw_only=True)
class Result:
    # Main cause first.
    findings: tuple[Finding, ...] = ()
    exit_code: Exit = Exit.OK
    # Whether the environment is other than it was before the call.
    changed: bool = False
    # Whether a change was left half made, for a rollback to undo.
    unfinished: bool = False
    # A new environment that a failed call could not remove, usually because another program uses it.
    kept_environment: Path | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == Exit.OK


@dataclass(frozen=True, kw_only=True)
class PlanSummary:
    settings: Mapping[str, Any]
    # Where the source comes from, and its hash.
    origin: str
    sha256: str
    patches: tuple[str, ...]
    # CUDA versions, such as "12.4".
    driver: str | None
    cuda: str | None
    cuda_root: Path | None
    obtains_toolkit: bool
    obtains_compiler: bool
    # The bytes to download for those two; None where that could not be learnt.
    download_size: int | None = 0
    # Each other toolkit, and why it lost.
    passed_over: tuple[str, ...]
    compiler: Path | None
    jobs: int
    add: tuple[str, ...]
    remove: tuple[CopySummary, ...]
    # Generated files, by name.
    configuration: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class BuildResult(Result):
    package: str
    version: str | None = None
    # The package, its release and its options, in words.
    title: str = ""
    environment: Path | None = None
    # "new" if this call installed it, and "already" if there was nothing to do.
    installed: Literal["new", "already"] | None = None
    cache: Literal["hit", "miss"] | None = None
    removed: tuple[Path, ...] = ()
    tests: Outcome = NOT_REACHED
    wheel: Path | None = None
    # From `wheel`: one for each Python and platform. The field above is the first.
    wheels: tuple[Path, ...] = ()
    downloaded: tuple[Path, ...] | None = None
    plan: PlanSummary | None = None
    # The packages that it needs, if this call had to build them.
    built_first: tuple[BuildResult, ...] = ()
    # The recipe's own, such as a route.
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class SyncResult(Result):
    environment: Path | None = None
    builds: tuple[BuildResult, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EnvResult(Result):
    environment: Path | None = None
    # The toolkit's CUDA version.
    cuda: str | None = None
    # The variables to set. Each already includes what this process has under the same name.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunResult(EnvResult):
    # The command's exit status, or the negative number of the signal that ended it.
    status: int = 0

    @property
    def ok(self) -> bool:
        return super().ok and self.status == 0


@dataclass(frozen=True, kw_only=True)
class TestResult(Result):
    __test__ = False

    # All together, and by package.
    tests: Outcome = NOT_REACHED
    packages: Mapping[str, Outcome] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RollbackResult(Result):
    package: str | None = None
    # A description of each change.
    undone: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class UninstallResult(Result):
    package: str
    # With `dry_run`, what would be.
    removed: tuple[Path, ...] = ()
    # The installed packages that need it.
    dependents: tuple[str, ...] = ()


@dataclass(frozen=True)
class CopySummary:
    form: str
    place: str
    location: Path
    version: str
    # Whether an import takes it.
    wins: bool

    def __str__(self) -> str:
        where = "" if self.place == "environment" else f", {self.place}"
        return f"{self.version} {self.location} ({self.form}{where})".strip()


@dataclass(frozen=True, kw_only=True)
class PackageStatus:
    package: str
    version: str | None
    copies: tuple[CopySummary, ...]
    # How many changes can be rolled back.
    backups: int
    # For a copy that gpubuild built: its gpubuild.json, its version and options in words, and what builds it.
    build: Mapping[str, Any] | None = None
    label: str = ""
    request: Request | None = None


@dataclass(frozen=True, kw_only=True)
class StatusResult(Result):
    python: Path | None = None
    # The environment, in words.
    target: str = ""
    packages: tuple[PackageStatus, ...] = ()


@dataclass(frozen=True)
class Gpu:
    name: str
    # 90 is sm_90.
    architecture: int
    memory: int
    exclusive: bool = False


@dataclass(frozen=True)
class ToolkitSummary:
    root: Path
    version: str | None
    found_by: str
    faults: tuple[str, ...]


@dataclass(frozen=True)
class PackageReport:
    package: str
    copies: tuple[CopySummary, ...]
    # What was seen to work.
    observations: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Result):
    python: Path | None = None
    target: str = ""
    driver_library: str | None = None
    driver_cuda: str | None = None
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[ToolkitSummary, ...] = ()
    compiler: str | None = None
    numpy: str | None = None
    packages: tuple[PackageReport, ...] = ()
    # What mends the errors and warnings, in the order in which `repair` runs it.
    fixes: tuple[Request | Rollback | Supply, ...] = ()


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    path: Path
    size: int
    last_use: float


@dataclass(frozen=True, kw_only=True)
class CacheResult(Result):
    folder: Path | None = None
    # What it holds; or, after pruning, what was removed.
    entries: tuple[CacheEntry, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Origin:
    """The machine that a log came from, as far as it tells."""

    # As in `System`.
    system: str | None = None
    machine: str | None = None
    is_jetson: bool = False
    is_wsl: bool = False
    python: str | None = None
    cuda: str | None = None
    # The newest CUDA that the driver serves, and the GPU's architecture, such as 86.
    driver: str | None = None
    architecture: int | None = None
    versions: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        system = "WSL" if self.is_wsl else (self.system or "").title().replace("Darwin", "macOS")
        numbered = {
            "Python ": self.python,
            "CUDA ": self.cuda,
            "a driver for CUDA ": self.driver,
            "sm_": self.architecture,
        }
        numbered |= {f"{name} ": version for name, version in self.versions.items()}
        told = [
            system,
            "a Jetson" if self.is_jetson else self.machine,
            *(f"{name}{value}" for name, value in numbered.items() if value),
        ]
        return ", ".join(filter(None, told))


@dataclass(frozen=True, kw_only=True)
class ExplainResult(Result):
    origin: Origin = Origin()
