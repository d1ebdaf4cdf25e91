"""Describes a plan as progress lines, findings and a `PlanSummary`."""

from __future__ import annotations

from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding, and_list
from gpubuild.core.redact import redact
from gpubuild.core.results import PlanSummary
from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit, obtained_folder
from gpubuild.plan.plan import Plan, same_version
from gpubuild.plan.toolkit import toolkit_notes
from gpubuild.recipe.rows import within


def expected_toolkit(plan: Plan) -> CudaToolkit:
    """Return the chosen toolkit. For a toolkit that is not downloaded yet, return what is known so far."""
    if plan.toolkit.installed and not plan.toolkit.orders:
        return plan.toolkit.installed
    order, needs = plan.toolkit.orders[0], plan.survey.needs
    missing = tuple(name for name in needs.parts if name not in order.needs.parts)
    return CudaToolkit(
        obtained_folder(plan.target, order.version, needs), OBTAINED, order.version, missing=missing
    )


def notes(plan: Plan, toolkit: CudaToolkit) -> list[Finding]:
    """Return the findings to report about building the plan with this toolkit."""
    if toolkit.version is None and plan.selection.without_toolkit:
        return [*plan.selection.notes, plan.selection.without_toolkit]
    findings = [*plan.selection.notes, *toolkit_notes(toolkit.version, plan.survey)]
    if absent := [name for name in toolkit.missing if name in plan.survey.needs.alternatives]:
        present = [name for name in plan.survey.needs.alternatives if name not in absent]
        summary = (
            f"{absent[0]} is not available for CUDA {toolkit.version} here, so only {present[0]} is used"
        )
        findings.append(Finding(Code.TOOLKIT_PART_MISSING, "info", summary))
    return findings


def release_change(plan: Plan) -> list[Finding]:
    """Return a finding if the plan replaces the installed copy with a different release."""
    versions = [copy.version for copy in plan.survey.copies if copy.place == "environment" and copy.version]
    old = versions[0].partition("+")[0] if versions else None
    if old is None or same_version(old, plan.source.version):
        return []
    summary = f"{plan.recipe.title} {plan.source.version} replaces {old}"
    fitting = [
        release.version
        for release in plan.variant.releases
        if within(plan.target.full_version, release.python)
    ]
    kept = next((version for version in fitting if same_version(version, old)), None)
    evidence = "" if kept else f"gpubuild cannot build {old} here"
    remedy = f"if you want {old}, run the build with --version {kept}" if kept else ""
    was_requested = plan.rebuild_request.version or plan.request.source
    return [Finding(Code.RELEASE_CHANGED, "info" if was_requested else "warning", summary, evidence, remedy)]


def headline(plan: Plan) -> list[tuple[str, str]]:
    """Return the (label, text) rows that tell the user what was chosen, at the start of every build."""
    toolkit, selection = expected_toolkit(plan), plan.selection
    origin, base = toolkit.found_by, None
    if orders := plan.toolkit.orders:
        base = orders[0].base
        origin = (
            f"symlinks to the files in {base.root}; gpubuild downloads the missing files of "
            + and_list(name.removesuffix("-dev") for name in base.missing)
            if base
            else "to be downloaded"
        )
    rows = [("release", f"{selection.version}, {selection.reason}")] if selection.reason else []
    if plan.survey.needs:
        rows.append(("driver", str(plan.machine.driver)))
        no_toolkit = f"none: {selection.without_toolkit.summary}" if selection.without_toolkit else "none"
        rows.append(("toolkit", f"{toolkit} ({origin})" if toolkit.version else no_toolkit))
        # The toolkit that a download completes is in use, so it is not listed as rejected.
        rejected = [line for line in plan.toolkit.passed_over if not (base and line.startswith(f"{base} ("))]
        rows += [("", f"not chosen: {reason}") for reason in rejected if toolkit.version]
    if plan.recipe.compiles:
        host_compiler = (
            "a compiler to be downloaded"
            if plan.lacks_host_compiler(toolkit)
            else plan.recipe_context(toolkit).host_compiler
        )
        for_nvcc = (
            f"; for nvcc, {host_compiler}"
            if host_compiler and plan.compiler and host_compiler != plan.compiler
            else ""
        )
        rows.append(("compiler", f"{plan.compiler or 'to be downloaded if needed'}{for_nvcc}"))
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
        obtains_toolkit=bool(plan.toolkit.orders),
        obtains_compiler=plan.lacks_host_compiler(toolkit) or (plan.recipe.compiles and not compiler),
        passed_over=plan.toolkit.passed_over,
        compiler=compiler.path if compiler else None,
        jobs=plan.jobs,
        add=plan.missing_requirements,
        remove=tuple(copy.summary for copy in plan.survey.copies if copy.place == "environment"),
        configuration=plan.recipe.configure(plan.recipe_context(toolkit)),
    )
