"""Downloads what a plan needs besides the source: the toolkit, missing dependencies and build tools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, UnsupportedError
from gpubuild.inspect.compilers import OBTAIN
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.obtain.compiler import compiler_size, download_compiler, obtain_compiler
from gpubuild.obtain.fetcher import Fetcher, Tools
from gpubuild.obtain.python import download_python
from gpubuild.obtain.source import release_archives
from gpubuild.plan.compiler import CROSS_GCC, gcc_to_download, no_compiler, why_no_host_compiler
from gpubuild.plan.dependencies import with_preferences
from gpubuild.plan.plan import Plan
from gpubuild.plan.view import expected_toolkit
from gpubuild.platforms import host
from gpubuild.runtime.monitor import Monitor, Step


def download_dependencies(
    plan: Plan, fetcher: Fetcher, monitor: Monitor, add: Callable[[Path], None], pins: Sequence[str] = ()
) -> None:
    """Download the wheel of each missing dependency, and call `add` with its path.

    `pins` are `NAME==VERSION` requirements for the packages whose versions have already been chosen.
    """
    if plan.missing_requirements:
        with monitor.step("dependencies") as step:
            wheels = fetcher.wheels(plan.missing_requirements, step, beside_installed=True, pins=pins)
            for wheel in wheels:
                add(wheel)
            step.summary = ", ".join(" ".join(map(str, parse_wheel_filename(w.name)[:2])) for w in wheels)


def with_compiler(plan: Plan, toolkit: CudaToolkit, fetcher: Fetcher, monitor: Monitor) -> Plan:
    """Download a compiler that the toolkit's nvcc accepts, and return a plan that uses it."""
    with monitor.step("compiler") as step:
        return plan.with_compiler(
            obtain_compiler(_gcc_for(plan, toolkit), plan.machine.system, fetcher, step)
        )


def compiler_error(
    plan: Plan, toolkit: CudaToolkit, fetcher: Fetcher, failure: DownloadError
) -> UnsupportedError:
    """Return the error to raise when a compiler could not be downloaded.

    If installing a compiler by hand would help, the error's remedy names that compiler.
    """
    # If only a downloaded compiler can be used, it does not help to install another.
    if plan.request.compiler == OBTAIN or plan.machine.system.is_windows:
        return failure
    evidence = f"no compiler could be downloaded: {failure}"
    if plan.machine.compilers.default is None or toolkit.version is None:
        return no_compiler(plan.machine, evidence)
    code, reason, why = why_no_host_compiler(toolkit.version, plan.machine)
    remedy = (
        f"install g++-{_gcc_for(plan, toolkit)}, which gpubuild will then find"
        if code != Code.GLIBC_TOO_NEW
        else ""
    )
    remedy = "\nor ".join(filter(None, [remedy, fetcher.downloader.remedy]))
    return UnsupportedError(code, f"CUDA {toolkit.version} {reason}", f"{why}\n{evidence}", remedy)


def compiler_download_size(plan: Plan, fetcher: Fetcher, step: Step) -> int:
    return compiler_size(_gcc_for(plan, expected_toolkit(plan)), plan.machine.system, fetcher, step)


def _gcc_for(plan: Plan, toolkit: CudaToolkit) -> int:
    if plan.machine.system.machine != host.system().machine:
        return CROSS_GCC
    return gcc_to_download(
        toolkit.version if plan.survey.needs.nvcc and "nvcc" not in toolkit.missing else None
    )


def build_tools(plan: Plan, fetcher: Fetcher, monitor: Monitor) -> Tools:
    if not (plan.request.build_isolation and plan.variant.build_requires):
        return fetcher.tools_of_target(plan.variant.build_requires)
    with monitor.step("build tools") as step:
        return fetcher.private_tools("build", plan.variant.build_requires, step, precompiled=True)


def tools_for_tests(wanted: Sequence[str], fetcher: Fetcher, monitor: Monitor) -> Sequence[Path]:
    """Return the folders from which to import the `wanted` test tools, downloading the tools if necessary.

    The result is empty if the target already has all the tools.
    """
    if not fetcher.lacking_from_target(wanted):
        return ()
    with monitor.step("test tools") as step:
        return fetcher.private_tools("test", wanted, step, precompiled=True).layers


def download_everything(plan: Plan, fetcher: Fetcher, folder: Path, monitor: Monitor) -> list[Path]:
    """Download the plan's source, dependencies and tools for an offline build.

    Copy every file that `fetcher` has used into `folder`, and return the paths of the copies.
    """
    variant, toolkit = plan.variant, expected_toolkit(plan)
    with monitor.step("download") as step:
        for release in (plan.source.release, plan.supplement and plan.supplement.source.release):
            if release:
                release_archives(plan.recipe, release, fetcher, step)
        # --create installs pip into the new environment.
        fetcher.downloader.package("pip", step, python=fetcher.target.version)
        for fetch, wanted in (
            (fetcher.wheels, with_preferences(variant.requires, plan.selection.preferred_requirements)),
            (fetcher.tool_wheels, variant.build_requires),
            (fetcher.tool_wheels, variant.test_requires(plan.machine.distributions)),
        ):
            if wanted:
                fetch(wanted, step)
        # A compiler and headers are gathered only where this machine would need them itself.
        lacks_compiler = plan.recipe.compiles and (not plan.compiler or plan.compiler.root)
        if lacks_compiler or plan.lacks_host_compiler(toolkit):
            download_compiler(_gcc_for(plan, toolkit), plan.machine.system, fetcher, step)
        if plan.recipe.compiles and not plan.machine.has_python_headers:
            download_python(fetcher, step)
        files = fetcher.downloader.gather(folder)
        step.summary = f"gathered the files for {plan.title}"
    return files
