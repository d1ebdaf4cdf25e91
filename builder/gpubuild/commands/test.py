"""`gpubuild test`: tests what is installed, whoever installed it."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.cli.output import Console
from gpubuild.core.errors import Exit, UnsupportedError
from gpubuild.core.report import Report
from gpubuild.core.request import PackageSources, TestRequest, command_line
from gpubuild.doctor.drift import shadows
from gpubuild.inspect.copies import find_copies, usual_winner
from gpubuild.inspect.driver import inspect_driver
from gpubuild.inspect.target import find_target
from gpubuild.install.provenance import find_installed
from gpubuild.registry import load_recipe, recipe_names
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.workspace import workspace
from gpubuild.testing.outcome import Outcome
from gpubuild.testing.runner import TestRun, judge, run_tests


def test_installed(
    package: str | None,
    python: str | None,
    request: TestRequest,
    sources: PackageSources,
    console: Console,
    report: Report,
) -> None:
    report.fields["tests"] = Outcome(reason="the command stopped before testing").as_json()
    recipes = [load_recipe(name) for name in ([package] if package else recipe_names())]
    target = find_target(python)
    console.say("target", str(target))
    # Tests run from a folder of their own, so a checkout in the current one is not what they see.
    present = {
        recipe: copy for recipe in recipes if (copy := usual_winner(find_copies(target, recipe.names)))
    }
    if not present:
        what = f"{recipes[0].title} is not installed" if package else "there is nothing to test"
        first = (
            command_line(package, python=python) if package else "build a package first: see gpubuild --help"
        )
        raise UnsupportedError(
            "not-installed-in-this-env",
            f"{what} in {target.root}",
            remedy=f"{first}\nor use --python to name another environment",
        )

    cache, driver = Cache.locate(), inspect_driver(target.python)
    outcomes = report.outcomes
    runs = []
    with cache.in_use(console), workspace(cache) as work:
        console.log_folder = cache.new_log_folder("test")
        for recipe, copy in present.items():
            if find_installed(target, recipe) and (rivals := shadows(recipe, (copy,))):
                report.fail(Exit.PROBLEM, *rivals)
                outcomes[recipe.name] = Outcome(reason=rivals[0].summary)
                continue
            depth = request.depth or "suite"
            runs.append(
                TestRun(
                    recipe, target, copy.version, driver, depth, sources, cache, work / recipe.name, console
                )
            )
            outcomes[recipe.name] = run_tests(runs[-1])

    on_gpu = [outcomes[run.recipe.name] for run in runs if run.device and run.device.is_gpu]
    if any(outcome.status != "not-run" for outcome in on_gpu):
        request = replace(request, require_gpu=False)
    for run in runs:
        judge(run, outcomes[run.recipe.name], request, python, report)
    leading = max([*on_gpu, *outcomes.values()], key=lambda outcome: bool(outcome.cases))
    total = replace(
        leading,
        cases=tuple(case for outcome in outcomes.values() for case in outcome.cases),
        checks=tuple(
            replace(c, name=f"{name}: {c.name}") for name, each in outcomes.items() for c in each.checks
        ),
    )
    report.fields.update(
        tests=total.as_json(), packages={name: outcome.as_json() for name, outcome in outcomes.items()}
    )
