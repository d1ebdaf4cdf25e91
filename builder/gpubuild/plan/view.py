"""A plan as people and programs read it."""

from __future__ import annotations

from typing import Any

from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit, obtained_folder
from gpubuild.plan.plan import Plan


def expected_toolkit(plan: Plan) -> CudaToolkit:
    """The chosen toolkit, or what is known so far of the one that is to be obtained."""
    if plan.toolkit.installed:
        return plan.toolkit.installed
    version = plan.toolkit.to_obtain[0]
    return CudaToolkit(obtained_folder(plan.facts.target, version, plan.facts.needs), OBTAINED, version)


def headline(plan: Plan) -> list[tuple[str, str]]:
    """The choices that every build announces."""
    toolkit = expected_toolkit(plan)
    how = toolkit.found_by if plan.toolkit.installed else "to be obtained: no installed one fits"
    compiler = plan.facts.compilers.default
    host = compiler and plan.host_compiler(toolkit.version)
    return [
        ("driver", str(plan.facts.driver)),
        ("toolkit", f"{toolkit} ({how})" if toolkit.version else "none"),
        *(("", reason) for reason in plan.toolkit.passed_over),
        ("compiler", str(compiler or "none") + ("" if host == compiler else f"; for kernels, {host}")),
        ("package", plan.title),
    ]


def details(plan: Plan) -> list[tuple[str, str]]:
    """What --dry-run adds to the headline."""
    return [
        ("source", f"{_origin(plan)}, sha256 {plan.source.sha256}"),
        *(("patch", patch.file) for patch in plan.patches),
        ("jobs", str(plan.jobs)),
        *(("would add", requirement) for requirement in plan.missing_requirements),
        *(("would remove", str(copy)) for copy in plan.facts.copies if copy.place == "environment"),
    ]


def _origin(plan: Plan) -> str:
    release = plan.source.release
    if release is None:
        return str(plan.request.source)
    return release.url or ("conda-forge" if release.conda_files else "the package index")


def as_json(plan: Plan) -> dict[str, Any]:
    toolkit = expected_toolkit(plan)
    return {
        "settings": plan.settings,
        "sha256": plan.source.sha256,
        "patches": [patch.file for patch in plan.patches],
        "driver": str(plan.facts.driver.version or "") or None,
        "toolkit": {
            "version": toolkit.version and str(toolkit.version),
            "root": toolkit.version and toolkit.root,
            "obtain": plan.toolkit.installed is None,
            "passed_over": plan.toolkit.passed_over,
        },
        "compiler": plan.facts.compilers.default and plan.compiler.path,
        "jobs": plan.jobs,
        "add": plan.missing_requirements,
        "remove": [copy.location for copy in plan.facts.copies if copy.place == "environment"],
    }
