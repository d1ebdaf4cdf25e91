"""Tests installed packages, including those that gpubuild did not install."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit, UnsupportedError
from gpubuild.core.outcome import Outcome
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Depth, Request, StrPath, package_sources, require_depth
from gpubuild.core.results import TestResult
from gpubuild.doctor.drift import shadows
from gpubuild.doctor.package import find_packages
from gpubuild.inspect.target import Target, find_target
from gpubuild.pipeline.results import Session
from gpubuild.platforms import host
from gpubuild.recipe.base import Recipe
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.workspace import workspace

if TYPE_CHECKING:
    from gpubuild.testing.runner import TestContextImpl


def test(
    package: str | None = None,
    *,
    python: StrPath | None = None,
    depth: Depth = "suite",
    require_gpu: bool = False,
    offline: bool = False,
    find_links: Sequence[StrPath] = (),
    reporter: Reporter | None = None,
) -> TestResult:
    """Test one installed package, or all of them. Without a device, run only the checks that need none.

    The result's `packages` has an outcome for each package, and `tests` combines them. If a test fails, the
    result is not `ok`.

    Args:
        package: The package to test. The default is every installed package that gpubuild has a recipe for.
        python: The target interpreter or environment folder. The default is the active environment.
        depth: How much to test: "smoke" runs quick checks, "suite" runs the package's test suite, and "full"
            adds the cases that need several gigabytes of memory.
        require_gpu: Make the result not `ok` if no test could run on a GPU.
        offline: Take the test tools only from the cache and `find_links`, not from the network.
        find_links: Folders in which to look for the test tools first.
        reporter: Receives progress, and the result so far.

    Raises:
        UnsupportedError: The package is not installed, or there is nothing to test.
    """
    from gpubuild.obtain.fetcher import Fetcher
    from gpubuild.testing.runner import TestContextImpl

    with begin(TestResult(), reporter) as session:
        require_depth(depth, require_gpu)
        sources, monitor, cache = package_sources(offline, find_links), session.monitor, Cache.locate()
        host.require_builds()
        recipes = session.registry.all() if package is None else [session.registry.get(package)]
        session.note(*session.registry.problems)
        target = find_target(python)
        monitor.say("target", str(target))
        # Tests run in their own folder, so they do not import a checkout that is in the current folder.
        present = [
            (found, found.imported_copy) for found in find_packages(target, recipes) if found.imported_copy
        ]
        if not present:
            raise _nothing_to_test(recipes[0] if package else None, target, python)

        runs = []
        with cache.in_use(monitor), workspace(cache) as work:
            monitor.log_folder = cache.new_log_folder("test")
            fetcher = functools.cache(lambda: Fetcher(target, sources, cache, work))
            for found, copy in present:
                name = found.recipe.name
                monitor.say("package", f"{found.recipe.title} {copy.version}".strip())
                if found.installed and (shadowing := shadows(found.recipe, (copy,))):
                    session.note(*shadowing)
                    session.result = replace(session.result, exit_code=Exit.PROBLEM)
                    outcome = Outcome(reason=shadowing[0].summary)
                else:
                    variant = replace(found.variant, version=copy.version or None)
                    runs.append(TestContextImpl(variant, found.survey, depth, work / name, monitor, fetcher))
                    outcome = runs[-1].run()
                session.result = replace(session.result, packages={**session.result.packages, name: outcome})
        _conclude(session, runs, require_gpu, python)
    return session.result


# Keep pytest from collecting this function as a test in modules that import it.
test.__test__ = False  # type: ignore[attr-defined]


def _nothing_to_test(recipe: Recipe | None, target: Target, python: StrPath | None) -> UnsupportedError:
    problem = f"{recipe.title} is not installed" if recipe else "there is nothing to test"
    first_fix = (
        Request(recipe.name, python=python) if recipe else "build a package first: see `gpubuild --help`"
    )
    remedy = f"{first_fix}\nor use --python to name another environment"
    return UnsupportedError(Code.NOT_INSTALLED_IN_THIS_ENV, f"{problem} in {target.root}", remedy=remedy)


def _conclude(
    session: Session[TestResult], runs: list[TestContextImpl], require_gpu: bool, python: StrPath | None
) -> None:
    """Set the result's exit code, findings and combined outcome from the outcomes of all the packages."""
    from gpubuild.testing.verdict import verdict

    outcomes = session.result.packages
    on_gpu = [outcomes[run.recipe.name] for run in runs if run.device and run.device.is_gpu]
    require_gpu = require_gpu and all(outcome.status == "not-run" for outcome in on_gpu)
    for run in runs:
        exit_code, findings = verdict(
            run, outcomes[run.recipe.name], require_gpu, python, session.monitor.log_folder
        )
        session.note(*findings)
        if exit_code == Exit.TESTS_FAILED or session.result.ok:
            session.result = replace(session.result, exit_code=exit_code)
    main_outcome = max([*on_gpu, *outcomes.values()], key=lambda outcome: bool(outcome.cases))
    cases = tuple(case for outcome in outcomes.values() for case in outcome.cases)
    checks = tuple(
        replace(check, name=f"{name}: {check.name}")
        for name, outcome in outcomes.items()
        for check in outcome.checks
    )
    session.result = replace(session.result, tests=replace(main_outcome, cases=cases, checks=checks))
