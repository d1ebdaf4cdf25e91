"""Downloads the inputs of a build step, such as the source, the toolkit and the compiler.

A step has one or more candidates. A candidate is one way to build the package, for example with one
particular CUDA version. If a candidate's inputs are not available, `first_that_builds` tries the next
candidate.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, TypeVar

from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError, DownloadError, GpubuildError, NotOfferedError, UnsupportedError
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.toolkits import NO_TOOLKIT, CudaToolkit
from gpubuild.install.stage import Stage
from gpubuild.pipeline.run import Job
from gpubuild.plan import view
from gpubuild.plan.plan import Plan
from gpubuild.plan.steps import Build, Candidate
from gpubuild.runtime.tasks import Tasks

if TYPE_CHECKING:
    from gpubuild.build.wheel import BuildInputs
    from gpubuild.obtain.fetcher import Fetcher

T = TypeVar("T")
R = TypeVar("R")


class Input(Enum):
    """The kinds of input whose failure makes gpubuild try another way to build the package."""

    SOURCE = auto()
    TOOLKIT = auto()
    HOST_COMPILER = auto()


class UnavailableError(Exception):
    """Raised when one way to build the package fails, so that the next way can be tried.

    Either an input could not be downloaded, or the source did not build.
    """

    def __init__(self, what: Input, candidate: Candidate, cause: DownloadError | BuildError) -> None:
        super().__init__(str(cause))
        self.what, self.candidate, self.cause = what, candidate, cause

    @property
    def is_network_failure(self) -> bool:
        return not isinstance(self.cause, NotOfferedError)


@dataclass(frozen=True)
class Inputs:
    """The plan that was chosen for a build, together with everything that was downloaded for that plan."""

    # If a compiler was downloaded, this plan lists it among the machine's compilers.
    plan: Plan
    for_build: BuildInputs
    # The stage, in which the missing dependencies are already unpacked.
    stage: Stage
    is_installed: bool

    @property
    def toolkit(self) -> CudaToolkit:
        return self.for_build.toolkit


class Downloads:
    """Downloads the inputs of one build step. Build tools and test tools are downloaded in the background."""

    def __init__(self, job: Job, step: Build, background: Tasks) -> None:
        self._job, self._step, self._background = job, step, background
        # Most candidates have the same dependencies, which are then fetched only once.
        self._stages: dict[tuple[str, ...], Future[Stage]] = {}
        self._numbers = itertools.count()

    def inputs_for(self, candidate: Candidate) -> Inputs:
        """Download the candidate's inputs. Raise UnavailableError if another candidate might still work."""
        job, plan, missing = self._job, candidate.plan, candidate.plan.missing_requirements
        require_source(job, self._step, candidate)
        if missing not in self._stages:
            stage = Stage(plan.target, job.work / f"stage-{next(self._numbers)}")
            self._stages[missing] = self._background.start(lambda: _stage_dependencies(job, plan, stage))
            self._background.start(lambda: _prefetch_build_tools(job, candidate))
        toolkit = obtain_toolkit(job, candidate)
        stages = {requirements: future.result() for requirements, future in self._stages.items()}
        inputs = _with_compilers(job, candidate, toolkit, stages[missing])
        # The build adds its wheel to the stage, so no later candidate can share it.
        del self._stages[missing]
        if not inputs.is_installed:
            job.session.note(*view.notes(inputs.plan, inputs.toolkit))
            self._background.start(lambda: _prefetch_test_tools(job, inputs))
        return inputs


def first_available(job: Job, step: Build, download: Callable[[Candidate], T]) -> T:
    """Return `download(candidate)` for the first candidate for which it does not raise UnavailableError."""
    return first_that_builds(job, step, download, build=lambda inputs: inputs)


def first_that_builds(
    job: Job, step: Build, download: Callable[[Candidate], T], build: Callable[[T], R]
) -> R:
    """Download and build each candidate in turn, and return the result of the first `build` that succeeds.

    After a BuildError, the candidates that use the same source are skipped. Raise if no candidate succeeds.
    """
    cuda_used = job.run.cuda_used.items()
    candidates = [
        candidate
        for candidate in step.candidates
        if not candidate.shared_cuda or candidate.shared_cuda in cuda_used
    ]
    failures: list[UnavailableError] = []
    show_plan(job, candidates[0].plan)
    for candidate in candidates:
        if any(_rules_out(job, failure, candidate) for failure in failures):
            continue
        try:
            inputs = download(candidate)
        except UnavailableError as failure:
            failures.append(failure)
            continue
        _note_fallback(job, step, candidate, failures)
        record_choice(job, candidate)
        try:
            return build(inputs)
        except BuildError as error:
            failures.append(UnavailableError(Input.SOURCE, candidate, error))
    raise _error_for(job, step, failures)


def show_plan(job: Job, plan: Plan) -> None:
    """Tell the user which package, toolkit and compiler the job starts with."""
    _set_result_title(job, plan)
    for label, text in view.headline(plan):
        job.monitor.say(label, text)


def record_choice(job: Job, candidate: Candidate) -> None:
    """Record the chosen candidate in the job's result, and record its CUDA version in `job.run`.

    The CUDA version is needed later, because a package that depends on this package may have to match it.
    """
    job.run.cuda_used[candidate.plan.recipe.name] = candidate.cuda
    _set_result_title(job, candidate.plan)
    job.session.note(*candidate.notes)
    if candidate.is_installed:
        job.session.result = replace(job.session.result, installed="already", cache="hit")


def _set_result_title(job: Job, plan: Plan) -> None:
    session, details = job.session, plan.variant.options.details()
    session.result = replace(session.result, version=plan.source.version, title=plan.title, details=details)


@contextlib.contextmanager
def downloading(what: Input, candidate: Candidate) -> Iterator[None]:
    try:
        yield
    except DownloadError as error:
        raise UnavailableError(what, candidate, error) from None


def require_source(job: Job, step: Build, candidate: Candidate) -> None:
    """Download the source early, so that gpubuild can switch to another source if the download fails.

    Do nothing if the recipe has only one source. That source is downloaded later, and only if the cache has
    no wheel.
    """
    from gpubuild.obtain.source import release_archives

    release = candidate.plan.source.release
    has_fallback = step.refusals or any(other.plan.source.release != release for other in step.candidates)
    if release and has_fallback and not candidate.is_installed:
        with downloading(Input.SOURCE, candidate), job.monitor.step("source") as progress:
            release_archives(candidate.plan.recipe, release, job.fetcher, progress)


def obtain_toolkit(job: Job, candidate: Candidate, fetcher: Fetcher | None = None) -> CudaToolkit:
    """Return the candidate's toolkit, after downloading it into the cache if necessary.

    A downloaded toolkit is not put in the environment until the package is installed.
    """
    from gpubuild.obtain.toolkit import download_toolkit

    if candidate.order is None or candidate.is_installed:
        return candidate.plan.toolkit.installed or NO_TOOLKIT
    with downloading(Input.TOOLKIT, candidate), job.monitor.step("toolkit") as progress:
        return download_toolkit(candidate.order, candidate.plan.survey, fetcher or job.fetcher, progress)


def _stage_dependencies(job: Job, plan: Plan, stage: Stage) -> Stage:
    from gpubuild.obtain.build_inputs import download_dependencies

    download_dependencies(plan, job.fetcher, job.monitor, stage.add_wheel, job.run.pins)
    return stage


def _with_compilers(job: Job, candidate: Candidate, toolkit: CudaToolkit, stage: Stage) -> Inputs:
    """Download a compiler for the build and a host compiler for nvcc, if they are needed and missing."""
    from gpubuild.build.wheel import BuildInputs, cached_key
    from gpubuild.obtain.build_inputs import compiler_error, with_compiler

    plan, recipe = candidate.plan, candidate.plan.recipe
    # An earlier step may have added NumPy since the machine was surveyed.
    present = {**visible_distributions(plan.target), **stage.distributions()}
    inputs = BuildInputs(job.fetcher, toolkit, present["numpy"] if plan.variant.uses_numpy else None)
    if candidate.is_installed and not plan.request.wheel_dir:
        return Inputs(plan, inputs, stage, is_installed=True)
    inputs = replace(inputs, cached_key=cached_key(plan, inputs))
    if recipe.compiles and not plan.compiler and (recipe.compiles_at_run_time or not inputs.cached_key):
        try:
            plan = with_compiler(plan, toolkit, job.fetcher, job.monitor)
        except DownloadError as error:
            raise compiler_error(plan, toolkit, job.fetcher, error) from None
        inputs = replace(inputs, cached_key=cached_key(plan, inputs))
    if plan.lacks_host_compiler(toolkit) and not candidate.skips_host_compiler:
        with downloading(Input.HOST_COMPILER, candidate):
            plan = with_compiler(plan, toolkit, job.fetcher, job.monitor)
    return Inputs(plan, inputs, stage, candidate.is_installed)


def _prefetch_build_tools(job: Job, candidate: Candidate) -> None:
    """Download the build tools into the cache in advance.

    Errors are ignored here, because the build tries the download again and reports any error.
    """
    from gpubuild.obtain.build_inputs import build_tools

    plan = candidate.plan
    has_wheels = job.run.cache.names("wheels", f"{plan.recipe.name}-{plan.source.version}-")
    if plan.request.force or not (has_wheels or candidate.is_installed):
        with contextlib.suppress(GpubuildError):
            build_tools(plan, job.fetcher, job.monitor)


def _prefetch_test_tools(job: Job, inputs: Inputs) -> None:
    """Fill the cache with the test tools while the package compiles."""
    from gpubuild.obtain.build_inputs import tools_for_tests

    plan = inputs.plan
    if plan.request.install and plan.machine.driver.gpus and plan.request.test not in ("none", "smoke"):
        present = {**visible_distributions(plan.target), **inputs.stage.distributions()}
        with contextlib.suppress(GpubuildError):
            tools_for_tests(plan.variant.test_requires(present), job.fetcher, job.monitor)


def _rules_out(job: Job, failure: UnavailableError, candidate: Candidate) -> bool:
    """Return whether `candidate` should be skipped because of the `failure` of an earlier candidate.

    For example, a candidate is skipped if it needs the same source that could not be downloaded.
    """
    from gpubuild.obtain.toolkit import is_cached

    failed, plan = failure.candidate, candidate.plan
    if candidate.is_installed and not isinstance(failure.cause, BuildError):
        return False
    if failure.what is Input.SOURCE:
        return plan.source.release == failed.plan.source.release
    if failure.what is Input.HOST_COMPILER:
        return not (candidate.skips_host_compiler and candidate.order == failed.order)
    if not failure.is_network_failure:
        return candidate.order == failed.order
    # A network failure may be temporary, so it is no reason to build with fewer options.
    needs_network = candidate.order and not is_cached(candidate.order, plan.machine.system, job.run.cache)
    return bool(needs_network) or plan.variant.options != failed.plan.variant.options


def _note_fallback(job: Job, step: Build, chosen: Candidate, failures: Sequence[UnavailableError]) -> None:
    """If the preferred way to build was not possible, tell the user why, and what the chosen way lacks."""
    plan = chosen.plan
    if warning := plan.selection.fallback_warning:
        # If a source failed, report that as the reason for the fallback, whatever else failed earlier.
        relevant = [failure for failure in failures if failure.what is Input.SOURCE] or failures
        reasons = [failure.cause.finding for failure in relevant] or step.refusals
        if reasons:
            job.session.note(
                replace(warning, evidence=f"{reasons[0].summary}\n{reasons[0].evidence}".strip())
            )
            job.monitor.say("package", f"{reasons[0].summary}, so gpubuild falls back to {plan.title}")
    if chosen.skips_host_compiler:
        about_compiler = [failure for failure in failures if failure.what is Input.HOST_COMPILER]
        reason = _error_for(job, step, about_compiler or failures).finding
        others = " and ".join(name for name in plan.survey.needs.alternatives if name != "nvcc")
        summary = (
            f"kernels will be compiled only with {others}, because nvcc cannot be used: {reason.summary}"
        )
        job.session.note(replace(reason, severity="warning", summary=summary))


def _error_for(job: Job, step: Build, failures: Sequence[UnavailableError]) -> GpubuildError:
    """Return the error to report when every way to build the package has failed."""
    from gpubuild.obtain.build_inputs import compiler_error

    for failure in reversed(failures):
        if isinstance(failure.cause, BuildError):
            return failure.cause
    last, plan = failures[-1], failures[-1].candidate.plan
    assert isinstance(last.cause, DownloadError)
    if last.what is Input.HOST_COMPILER:
        return compiler_error(plan, view.expected_toolkit(plan), job.fetcher, last.cause)
    if last.what is Input.SOURCE and step.refusals:
        failed, refusal = last.cause.finding, step.refusals[0]
        evidence = f"{failed.evidence}\nthe fallback cannot be used either: {refusal.summary}".strip()
        return DownloadError(failed.summary, evidence, refusal.remedy)
    if last.what is Input.SOURCE or last.is_network_failure:
        return last.cause
    reasons = dict.fromkeys(str(failure) for failure in failures if failure.what is Input.TOOLKIT)
    return UnsupportedError(
        Code.TOOLKIT_UNOBTAINABLE,
        "no installed CUDA toolkit works for this build, and none could be downloaded",
        "\n".join([*plan.toolkit.passed_over, *list(reasons)[:2]]),
        "choose another version with --cuda, or an installed toolkit with --cuda-root\n"
        f"or {job.fetcher.downloader.remedy}",
    )
