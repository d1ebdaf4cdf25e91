"""`gpubuild sync`: runs the builds that a project declares."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gpubuild.cli.building import build_request, run_build, run_options
from gpubuild.cli.declarations import declared_builds
from gpubuild.cli.output import Console
from gpubuild.cli.reporting import UNCHANGED, reported
from gpubuild.core.errors import Exit
from gpubuild.core.report import Report
from gpubuild.registry import load_recipe


@click.command()
@run_options
@reported
def sync(console: Console, report: Report, **given: Any) -> None:
    """Build what [tool.gpubuild] in ./pyproject.toml lists."""
    builds: list[dict[str, Any]] = []
    report.fields.update(changed=False, packages=builds)
    report.aftermath = UNCHANGED
    overrides = {name: value for name, value in given.items() if value}
    declared = declared_builds(Path("pyproject.toml").absolute())
    # Every request is checked before the first build starts.
    requests = [build_request(package, options | overrides) for package, options in declared.items()]
    recipes = list(map(load_recipe, declared))
    constraints = tuple(text for each in recipes for text in each.requirements(each.releases[0].version))
    for request in requests:
        own = Report(findings=report.findings, outcomes=report.outcomes)
        builds.append(own.fields)
        try:
            run_build(replace(request, constraints=constraints), console, own)
        finally:
            if own.fields["changed"]:
                report.fields["changed"], report.aftermath = True, own.aftermath
        if own.exit_code != Exit.OK:
            report.exit_code = own.exit_code
            return
