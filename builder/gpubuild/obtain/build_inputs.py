"""Obtains what a plan needs beyond the source: the toolkit, the missing dependencies and the build tools."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit
from gpubuild.obtain.fetcher import Fetcher, Tools
from gpubuild.obtain.source import release_archives
from gpubuild.obtain.toolkit import gather_toolkit, obtain_toolkit
from gpubuild.plan.plan import Plan
from gpubuild.plan.toolkit import obtainable_versions
from gpubuild.runtime.monitor import Monitor
from gpubuild.runtime.tasks import Tasks


def obtain_inputs(plan: Plan, fetcher: Fetcher, monitor: Monitor, add: Callable[[Path], None]) -> CudaToolkit:
    """The wheel of each missing dependency is handed to `add`. An obtained toolkit is still in the cache."""

    def toolkit() -> CudaToolkit:
        if plan.toolkit.installed:
            return plan.toolkit.installed
        with monitor.step("toolkit") as step:
            return obtain_toolkit(plan, fetcher, step)

    with Tasks() as tasks:
        chosen = tasks.start(toolkit)
        if plan.missing_requirements:
            with monitor.step("dependencies") as step:
                wheels = fetcher.wheels(plan.missing_requirements, step, beside_installed=True)
                for wheel in wheels:
                    add(wheel)
                step.summary = ", ".join(" ".join(map(str, parse_wheel_filename(w.name)[:2])) for w in wheels)
    return chosen.result()


def build_tools(plan: Plan, fetcher: Fetcher, monitor: Monitor) -> Tools:
    if not (plan.request.build_isolation and plan.variant.build_requires):
        return fetcher.tools_of_target(plan.variant.build_requires)
    with monitor.step("build tools") as step:
        return fetcher.private_tools("build", plan.variant.build_requires, step, precompiled=True)


def download_everything(plan: Plan, fetcher: Fetcher, folder: Path, monitor: Monitor) -> list[Path]:
    """Gather what the same build needs in a bare environment with no network."""
    variant, installed = plan.variant, plan.toolkit.installed
    with monitor.step("download") as step:
        if plan.source.release:
            release_archives(plan.recipe, plan.source.release, fetcher, step)
        fetcher.resolver.pip_wheel(step)
        for fetch, wanted in (
            (fetcher.wheels, variant.requires),
            (fetcher.tool_wheels, variant.build_requires),
            (fetcher.tool_wheels, variant.test_requires(plan.machine.distributions)),
        ):
            if wanted:
                fetch(wanted, step)
        # The other machine may have no toolkit, whatever this one has, unless the user says that it does.
        if plan.survey.needs and not plan.request.cuda_root:
            obtained = [installed.version] if installed and installed.found_by == OBTAINED else []
            asked = plan.request.cuda_version
            versions = [asked] if asked else [*obtained, *obtainable_versions(plan.survey)]
            gather_toolkit(plan, tuple(filter(None, versions)), fetcher, step)
        folder.mkdir(parents=True, exist_ok=True)
        files = sorted(fetcher.downloader.used)
        for file in files:
            if not (folder / file.name).exists() or not file.samefile(folder / file.name):
                shutil.copyfile(file, folder / file.name)
        step.summary = f"{len(files)} files are in {folder}"
    return [folder / file.name for file in files]
