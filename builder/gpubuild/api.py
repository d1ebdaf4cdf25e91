"""The Python API of gpubuild. No call prints anything or shares state with another. See docs/api.md."""

from gpubuild.commands.build import download, install, plan
from gpubuild.commands.cache import cache_folder, list_cache, prune_backups, prune_cache
from gpubuild.commands.doctor import doctor, repair
from gpubuild.commands.explain import explain
from gpubuild.commands.rollback import rollback
from gpubuild.commands.run import env, find_program, run
from gpubuild.commands.status import status
from gpubuild.commands.sync import sync
from gpubuild.commands.test import test
from gpubuild.commands.uninstall import uninstall
from gpubuild.commands.wheel import wheel
from gpubuild.core.errors import BuildError, Exit, GpubuildError, UnsupportedError, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.outcome import Case, Outcome
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, Rollback, Supply
from gpubuild.core.results import (
    BuildResult,
    CacheEntry,
    CacheResult,
    CopySummary,
    DoctorResult,
    EnvResult,
    ExplainResult,
    Gpu,
    Origin,
    PackageReport,
    PackageStatus,
    PlanSummary,
    Result,
    RollbackResult,
    RunResult,
    StatusResult,
    SyncResult,
    TestResult,
    ToolkitSummary,
    UninstallResult,
)
from gpubuild.pipeline.declared import declared_requests

__all__ = [
    "BuildError",
    "BuildResult",
    "CacheEntry",
    "CacheResult",
    "Case",
    "CopySummary",
    "DoctorResult",
    "EnvResult",
    "Exit",
    "ExplainResult",
    "Finding",
    "Gpu",
    "GpubuildError",
    "Origin",
    "Outcome",
    "PackageReport",
    "PackageStatus",
    "PlanSummary",
    "Reporter",
    "Request",
    "Result",
    "Rollback",
    "RollbackResult",
    "RunResult",
    "StatusResult",
    "Supply",
    "SyncResult",
    "TestResult",
    "ToolkitSummary",
    "UninstallResult",
    "UnsupportedError",
    "UsageError",
    "cache_folder",
    "declared_requests",
    "doctor",
    "download",
    "env",
    "explain",
    "find_program",
    "install",
    "list_cache",
    "plan",
    "prune_backups",
    "prune_cache",
    "repair",
    "rollback",
    "run",
    "status",
    "sync",
    "test",
    "uninstall",
    "wheel",
]
