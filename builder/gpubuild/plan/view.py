"""A plan as people and programs read it."""

from __future__ import annotations

from gpubuild.core.findings import Finding
from gpubuild.core.redact import redact
from gpubuild.core.results import PlanSummary
from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit, obtained_folder
from gpubuild.plan.plan import Plan
from gpubuild.plan.toolkit import toolkit_notes


def expected_toolkit(plan: Plan) -> CudaToolkit:
    """The chosen toolkit, or what is known so far of the one that is to be obtained."""
    if plan.toolkit.installed:
        return plan.toolkit.installed
    version = plan.toolkit.to_obtain[0]
    return CudaToolkit(obtained_folder(plan.target, version, plan.survey.needs), OBTAINED, version)


def notes(plan: Plan, toolkit: CudaToolkit) -> list[Finding]:
    if toolkit.version is None and plan.selection.without_toolkit:
        return [plan.selection.without_toolkit]
    return toolkit_notes(toolkit.version, plan.survey)


def headline(plan: Plan) -> list[tuple[str, str]]:
    """The choices that every build announces."""
    toolkit, selection = expected_toolkit(plan), plan.selection
    how = toolkit.found_by if plan.toolkit.installed else "to be obtained: no installed one fits"
    rows = [("release", f"{selection.version}, {selection.reason}")] if selection.reason else []
    if plan.survey.needs:
        rows.append(("driver", str(plan.machine.driver)))
        rows.append(("toolkit", f"{toolkit} ({how})" if toolkit.version else "none"))
        rows += [("", reason) for reason in plan.toolkit.passed_over]
    if plan.compiler:
        host = plan.values(toolkit).host_compiler
        rows.append(
            ("compiler", str(plan.compiler) + ("" if host == plan.compiler else f"; for kernels, {host}"))
        )
    return [*rows, ("package", plan.title)]


def summary(plan: Plan) -> PlanSummary:
    toolkit, release, compiler = expected_toolkit(plan), plan.source.release, plan.machine.compilers.default
    origin = release and (release.url or ("conda-forge" if release.conda_files else "the package index"))
    return PlanSummary(
        settings=plan.variant.options.stored(),
        origin=origin or redact(str(plan.request.source)),
        sha256=plan.source.sha256,
        patches=tuple(patch.file for patch in plan.variant.patches),
        driver=str(plan.machine.driver.version or "") or None,
        cuda=str(toolkit.version or "") or None,
        cuda_root=toolkit.root if toolkit.version else None,
        obtains_toolkit=plan.toolkit.installed is None,
        passed_over=plan.toolkit.passed_over,
        compiler=compiler.path if compiler else None,
        jobs=plan.jobs,
        add=plan.missing_requirements,
        remove=tuple(copy.summary for copy in plan.survey.copies if copy.place == "environment"),
        configuration=plan.recipe.configure(plan.values(toolkit)),
    )
