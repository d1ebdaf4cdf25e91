"""Holds what all the steps of one command share: the target environment, the cache and a scratch folder."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.core.codes import Code
from gpubuild.core.errors import contradiction
from gpubuild.core.findings import Finding
from gpubuild.core.flags import require_text
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult, SyncResult
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.known_gpus import driver_for_planning
from gpubuild.inspect.pytorch import cuda_of_pytorch
from gpubuild.inspect.target import Target, choose_interpreter, describe_target
from gpubuild.install.provenance import find_installed
from gpubuild.pipeline.project import ProjectFiles
from gpubuild.pipeline.results import Session, for_needed_package, for_package
from gpubuild.plan.wanted import Wanted
from gpubuild.project.model import Constraint
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor
from gpubuild.runtime.tasks import Tasks
from gpubuild.runtime.workspace import workspace

if TYPE_CHECKING:
    from gpubuild.obtain.fetcher import Fetcher


@dataclass(frozen=True)
class Mode:
    """Says whether to run the planned steps (the default), only show them, or only download their files."""

    dry_run: bool = False
    download_to: StrPath | None = None

    def changes_environment(self, requests: Sequence[Request]) -> bool:
        return not self.dry_run and self.download_to is None and any(request.install for request in requests)

    def require_valid_for(self, request: Request) -> None:
        require_text("download-only", self.download_to)
        if request.require_gpu and self.download_to is not None:
            raise contradiction("--require-gpu", "--download-only")
        if request.require_gpu and not request.install:
            raise contradiction("--require-gpu", "--no-install")


@dataclass
class Run:
    """The state of one command while it works on one target environment."""

    session: Session[SyncResult]
    target: Target
    cache: Cache
    work: Path
    project_files: ProjectFiles
    # The driver is slow to start, so it is queried in the background.
    driver: Future[Driver] | None = None
    # The CUDA version that each package has been built with so far.
    cuda_used: dict[str, str | None] = field(default_factory=dict)
    # Exact versions of dependencies, which were resolved together with the project's other requirements.
    pins: Sequence[str] = ()
    _jobs: dict[str, Job] = field(default_factory=dict)

    def job_for(self, package: Wanted) -> Job:
        name = package.recipe.name
        if name not in self._jobs:
            (self.work / name).mkdir()
            constraints = self.project_files.constraints_for(package, self.target)
            self._jobs[name] = Job(self, package, constraints, self.work / name)
        return self._jobs[name]

    def adjusted(self, request: Request) -> Request:
        """Return the request, with defaults filled in from the project and the environment.

        The default source is the source that the project names for the package. If the recipe sets
        `follows_environments_cuda`, the default CUDA version is the version that the installed PyTorch uses.
        Without such a PyTorch, it is the CUDA version of a package that gpubuild has installed.
        """
        request = self.project_files.with_source(request, self.target)
        recipe = self.session.registry.get(request.package)
        if not recipe.follows_environments_cuda or request.cuda or request.cuda_root:
            return request
        if cuda := cuda_of_pytorch(self.target):
            self.session.monitor.say("cuda", f"{cuda}, which the environment's PyTorch was built with")
            return replace(request, cuda=cuda)
        # Loading every recipe is slow, and is not needed once this recipe's own package is installed.
        is_installed = find_installed(self.target, recipe.distribution)
        for other in [recipe] if is_installed else self.session.registry.all():
            installed = find_installed(self.target, other.distribution)
            if installed and (cuda := installed.provenance.cuda):
                self.session.monitor.say(
                    "cuda", f"{cuda}, the CUDA version that the installed {other.title} uses"
                )
                return replace(request, cuda=cuda)
        return request


@dataclass
class Job:
    """The state of one package's build within a command."""

    run: Run
    wanted: Wanted
    constraints: tuple[Constraint, ...]
    work: Path

    @property
    def monitor(self) -> Monitor:
        return self.run.session.monitor

    @functools.cached_property
    def session(self) -> Session[BuildResult]:
        name, needed_by = self.wanted.recipe.name, self.wanted.needed_by
        requested = for_package(self.run.session, needed_by or name)
        return for_needed_package(requested, name) if needed_by else requested

    @functools.cached_property
    def fetcher(self) -> Fetcher:
        return self.fetcher_for(platforms=())

    def fetcher_for(self, platforms: Sequence[str]) -> Fetcher:
        """Return a new fetcher for wheels with these platform tags. With no tags, use this machine's tags."""
        # A run with nothing to do downloads nothing, and should not wait for an HTTP client to load.
        from gpubuild.obtain.fetcher import Fetcher

        request = self.wanted.request
        options = self.run.project_files.of(request).index_options
        return Fetcher(
            self.run.target, request.sources, self.run.cache, self.work, self.constraints, platforms, options
        )


@contextlib.contextmanager
def open_run(
    session: Session[SyncResult],
    request: Request,
    created: Path | None = None,
    files: ProjectFiles | None = None,
) -> Iterator[Run]:
    """Find the target environment of the request, and yield a `Run` for that environment.

    With --create, `created` is the Python of the new environment.
    """
    monitor, cache = session.monitor, Cache.locate()
    python, why = (created, "--create") if created else choose_interpreter(request.python)
    with Tasks() as tasks:
        driver = tasks.start(lambda: driver_for_planning(python, cache.gpus))
        target = describe_target(python, why)
        monitor.say("target", str(target))
        session.result = replace(session.result, environment=target.root)
        if request.install and target.is_global_by_default:
            summary = (
                "no environment is active, and none is in this folder or its parents, "
                f"so the target is a global Python, {target.python}"
            )
            remedy = (
                "to leave that Python unchanged, run `python3 -m venv .venv` and repeat this command\n"
                "or name the target with --python"
            )
            session.note(Finding(Code.GLOBAL_PYTHON, "warning", summary, remedy=remedy))
        with cache.in_use(monitor), workspace(cache) as work:
            monitor.log_folder = cache.new_log_folder(request.package)
            yield Run(session, target, cache, work, files or ProjectFiles(session, [request]), driver)
