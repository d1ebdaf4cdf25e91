"""Installs CUDA's DLLs for a package that gpubuild did not build.

Each DLL is installed under the file name that the package tries to load.
"""

from __future__ import annotations

import os
import re
import shutil
import string
from dataclasses import replace
from pathlib import Path

from gpubuild.build.packing import metadata_of, write_wheel
from gpubuild.build.stub import TEMPLATES
from gpubuild.core.request import Request, Supply
from gpubuild.core.results import SyncResult
from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.machine import Subject, survey_machine
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.apply import ChangeSet, apply
from gpubuild.install.journal import Heading
from gpubuild.install.stage import Stage, add_to_record
from gpubuild.pipeline.install import changing, now
from gpubuild.pipeline.obtain import first_available, obtain_toolkit
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import open_run
from gpubuild.plan.steps import plan_toolkit_only
from gpubuild.plan.variant import Variant
from gpubuild.plan.wanted import Wanted
from gpubuild.platforms import host
from gpubuild.platforms.system import library_of


def supply_dlls(session: Session[SyncResult], fix: Supply) -> None:
    """Install the DLLs that `fix` names, as a small Python distribution.

    The distribution has a .pth file, which appends the DLLs' folder to PATH when Python starts.
    """
    request, recipe = Request(fix.package, python=fix.python), session.registry.get(fix.package)
    module = f"{recipe.distribution}_dlls".replace("-", "_")
    names = PackageNames(module.replace("_", "-"), (module,))
    with open_run(session, request) as run, changing(session, run.target, False):
        wanted = Wanted(request, Variant(recipe, recipe.options(), host.system()))
        (survey,) = survey_machine(run.target, [Subject(names, wanted.variant.toolkit_needs)], run.driver)
        job, step = run.job_for(wanted), plan_toolkit_only(wanted, survey)
        toolkit = first_available(job, step, lambda candidate: obtain_toolkit(job, candidate))

        stage = Stage(run.target, run.work / "stage")
        stage.add_wheel(_wheel(module, f"NVIDIA's DLLs, for {recipe.distribution}", toolkit, run.work))
        copies = {stage.sites[0] / module / name: file for name, file in _files(toolkit, fix).items()}
        for copy, file in copies.items():
            shutil.copyfile(file, copy)
        add_to_record(stage.distributions()[names.distribution], copies)

        title = f"CUDA {toolkit.version}'s DLLs for {recipe.distribution}"
        change = ChangeSet(Heading(names.distribution, title, now(), (), {}), names, stage=stage)

        def record(_: object) -> None:
            job.session.result = replace(job.session.result, changed=True, title=title)

        session.note(*apply(run.target, change, run.work, session.monitor, lambda: None, record))


def _files(toolkit: CudaToolkit, fix: Supply) -> dict[str, Path]:
    """Return a mapping from the name of each DLL to install to the toolkit's file to copy.

    A library gets the name that the package tries to load. The DLLs that the library itself loads, such as
    nvrtc-builtins, keep their original names.
    """
    files: dict[str, Path] = {}
    for name in fix.names:
        library = toolkit.library(library_of(Path(name)))
        assert library
        companions = rf"{library_of(library)}[\w-]+64_[0-9]+\.dll"
        files |= {
            file_name: library.with_name(file_name)
            for file_name in os.listdir(library.parent)
            if re.fullmatch(companions, file_name)
        }
        files[name] = library
    return files


def _wheel(module: str, summary: str, toolkit: CudaToolkit, folder: Path) -> Path:
    stem, tag = f"{module}-{toolkit.version}", f"py3-none-{host.system().wheel_platform}"
    metadata = {"name": module, "version": str(toolkit.version), "description": summary}
    hook = string.Template((TEMPLATES / "on_path.pth.in").read_text("utf-8")).substitute(module=module)
    members = {f"{stem}.dist-info/{name}": data for name, data in metadata_of(metadata, (), tag).items()}
    members |= {f"{module}.pth": hook.encode(), f"{module}/__init__.py": b""}
    return write_wheel(folder / f"{stem}-{tag}.whl", members)
