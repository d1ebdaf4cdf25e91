"""Obtains what a plan needs beyond the source: the toolkit, the missing dependencies and the build tools."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from gpubuild.cli.output import Console
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit
from gpubuild.install.stage import Stage
from gpubuild.obtain.fetcher import Fetcher, Tools
from gpubuild.obtain.source import release_archives
from gpubuild.obtain.toolkit import gather_toolkit, obtain_toolkit
from gpubuild.plan.plan import Plan
from gpubuild.plan.toolkit import obtainable_versions
from gpubuild.runtime.tasks import Tasks


@dataclass(frozen=True)
class NumPy:
    version: str
    folder: Path


@dataclass(frozen=True)
class BuildInputs:
    fetcher: Fetcher
    # One that was obtained for this run is still in the cache.
    toolkit: CudaToolkit
    numpy: NumPy


def obtain_inputs(plan: Plan, fetcher: Fetcher, stage: Stage, console: Console) -> BuildInputs:
    """The missing dependencies are unpacked into the stage."""

    def toolkit() -> CudaToolkit:
        if plan.toolkit.installed:
            return plan.toolkit.installed
        with console.step("toolkit") as step:
            return obtain_toolkit(plan, fetcher, step)

    with Tasks() as tasks:
        chosen = tasks.start(toolkit)
        if plan.missing_requirements:
            with console.step("dependencies") as step:
                wheels = fetcher.wheels(plan.missing_requirements, step, beside_installed=True)
                for wheel in wheels:
                    stage.add_wheel(wheel)
                step.summary = ", ".join(" ".join(wheel.name.split("-")[:2]) for wheel in wheels)
    return BuildInputs(fetcher, chosen.result(), _numpy(plan, stage))


def build_tools(plan: Plan, fetcher: Fetcher, console: Console) -> Tools:
    requirements = plan.recipe.build_tools(plan.settings)
    if not plan.request.build_isolation:
        return fetcher.tools_of_target(requirements)
    with console.step("build tools") as step:
        return fetcher.private_tools("build", requirements, step, precompiled=True)


def download_everything(plan: Plan, fetcher: Fetcher, folder: Path, console: Console) -> list[Path]:
    """Gather what the same build needs in a bare environment with no network."""
    recipe, installed = plan.recipe, plan.toolkit.installed
    with console.step("download") as step:
        if plan.source.release:
            release_archives(recipe, plan.source.release, fetcher, step)
        fetcher.resolver.pip_wheel(step)
        for fetch, wanted in (
            (fetcher.wheels, recipe.requirements(plan.source.version)),
            (fetcher.tool_wheels, recipe.build_tools(plan.settings)),
            (fetcher.tool_wheels, recipe.test_tools(plan.facts.distributions)),
        ):
            if wanted:
                fetch(wanted, step)
        # The other machine may have no toolkit, whatever this one has, unless the user says that it does.
        if not plan.request.cuda_root:
            obtained = [installed.version] if installed and installed.found_by == OBTAINED else []
            asked = (
                [plan.request.cuda] if plan.request.cuda else [*obtained, *obtainable_versions(plan.facts)]
            )
            gather_toolkit(plan, tuple(filter(None, asked)), fetcher, step)
        folder.mkdir(parents=True, exist_ok=True)
        files = sorted(fetcher.downloader.used)
        for file in files:
            if not (folder / file.name).exists() or not file.samefile(folder / file.name):
                shutil.copyfile(file, folder / file.name)
        step.summary = f"{len(files)} files are in {folder}"
    return [folder / file.name for file in files]


def _numpy(plan: Plan, stage: Stage) -> NumPy:
    found = {**plan.facts.distributions, **stage.distributions()}["numpy"]
    folder = (found.metadata if found.metadata.suffix == ".egg" else found.metadata.parent) / "numpy"
    if not any(folder.glob("*core/include/numpy/arrayobject.h")):
        raise UnsupportedError(
            "numpy-mismatch",
            f"NumPy {found.version} is listed as installed, but its headers are missing",
            f"there is no arrayobject.h below {folder}",
            f"pip install --force-reinstall numpy=={found.version}",
        )
    return NumPy(found.version, folder)
