"""Implements `--create`: chooses a Python, makes a new venv, and installs pip in the venv."""

from __future__ import annotations

import contextlib
import functools
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import SyncResult
from gpubuild.inspect.target import describe_target, interpreter_in
from gpubuild.pipeline.project import ProjectFiles, require_buildable
from gpubuild.pipeline.results import Session, add_downloads, for_package
from gpubuild.pipeline.run import Mode
from gpubuild.pipeline.venvs import VENV_ENTRIES, NewVenv, is_free, new_venv, temporary_venv
from gpubuild.plan.release import python_to_create
from gpubuild.plan.wanted import wanted_packages
from gpubuild.plan.wheel_offers import Offer, names_to_look_up, python_for_project
from gpubuild.platforms import host
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.tasks import Tasks
from gpubuild.runtime.wheels import unpack_wheel
from gpubuild.runtime.workspace import workspace

# The folder in the venv that holds a downloaded Python.
_BASE_PYTHON_FOLDER = ".python"
# The number of packages whose files are looked up on the index at one time.
_PARALLEL_LOOKUPS = 4


@contextlib.contextmanager
def new_environment(
    session: Session[SyncResult], requests: Sequence[Request], mode: Mode, files: ProjectFiles
) -> Iterator[Path | None]:
    """Make the venv that --create asks for, and yield its interpreter. Without --create, yield None.

    If the command installs nothing, as with --dry-run, the venv is made in a temporary folder and is deleted
    when the `with` block ends.
    """
    if not any(request.create for request in requests):
        yield None
        return
    if len({(request.create, request.python_version) for request in requests}) > 1:
        raise UsageError(
            Code.BAD_USAGE,
            "the requests differ in `create` or `python_version`",
            remedy="give every request the same values",
        )
    request, folder = requests[0], Path(str(requests[0].create))
    _require_empty(folder, request)
    version = _choose_python(session, requests, files)
    if not mode.changes_environment(requests):
        session.monitor.say("would make", f"{folder}, with Python {version}")
        with temporary_venv() as venv:
            yield _set_up(session, request, venv, version, mode.download_to)
        return

    def all_are_installed() -> bool:
        return sum(bool(build.installed) for build in session.result.builds) == len(requests)

    with new_venv(session, folder, is_worth_keeping=all_are_installed) as venv:
        yield _set_up(session, request, venv, version, None)
    if all_are_installed():
        session.monitor.say("created", f"{folder}; to use it, run `{host.activation(folder)}`")


def _choose_python(session: Session[SyncResult], requests: Sequence[Request], files: ProjectFiles) -> str:
    from gpubuild.obtain.fetcher import Fetcher

    packages = wanted_packages(requests, session.registry, host.system())
    default, all_contents = (
        python_to_create(packages, _own_version()),
        [files.of(request) for request in requests],
    )
    contents = replace(
        all_contents[0], constraints=[line for found in all_contents for line in found.constraints]
    )
    if not contents.constraints:
        return default
    for package in packages:
        if not (package.request.version or package.request.source):
            require_buildable(package.recipe, contents.for_python(f"{default}.0"))
    names, cache = sorted(names_to_look_up(packages, contents)), Cache.locate()
    with cache.in_use(session.monitor), workspace(cache) as work, session.monitor.step("python") as step:
        step.progress("looking for wheels of the project's pins")
        target, options = describe_target(Path(sys.executable), ""), contents.index_options
        downloader = Fetcher(
            target, requests[0].sources, cache, work, index_options=options
        ).project_downloader

        def look_up(batch: Sequence[str]) -> dict[str, list[Offer]]:
            return {name: downloader.offers(name) for name in batch}

        with Tasks() as tasks:
            batches = [
                tasks.start(functools.partial(look_up, names[start::_PARALLEL_LOOKUPS]))
                for start in range(_PARALLEL_LOOKUPS)
            ]
            offers = {name: found for batch in batches for name, found in batch.result().items()}
    version = python_for_project(packages, contents, offers)
    if not requests[0].python_version:
        session.monitor.say(
            "python",
            f"chose Python {version}. Of the versions that the project allows, gpubuild takes the one for "
            "which the most requirements have wheels. If several tie, it takes the newest. To choose "
            "another, use --python-version",
        )
    return version


def _own_version() -> str:
    """Return the X.Y version of the running Python, or "" if it is not 64-bit CPython with a GIL."""
    is_standard_cpython = sys.implementation.name == "cpython" and not sysconfig.get_config_var(
        "Py_GIL_DISABLED"
    )
    return sysconfig.get_python_version() if is_standard_cpython and sys.maxsize > 2**32 else ""


def _require_empty(folder: Path, request: Request) -> None:
    if not is_free(folder):
        remedy = "name a new or empty folder"
        if folder.is_dir() and interpreter_in(folder):
            in_existing = replace(request, create=None, python_version=None, python=folder)
            remedy += f"\nor, to use the environment that is there: `{in_existing}`"
        raise UsageError(Code.FOLDER_NOT_EMPTY, f"--create {folder} is not an empty folder", remedy=remedy)


def _set_up(
    session: Session[SyncResult], request: Request, venv: NewVenv, version: str, download_to: StrPath | None
) -> Path:
    """Make the venv with this Python version and with pip, and return its interpreter."""
    from gpubuild.obtain.fetcher import Fetcher
    from gpubuild.obtain.python import install_python

    monitor, cache, base = session.monitor, Cache.locate(), Path(sys.executable)
    with cache.in_use(monitor), workspace(cache) as work, monitor.step("python") as step:
        fetcher = Fetcher(describe_target(base, ""), request.sources, cache, work)
        if version != _own_version():
            step.announce(f"downloading conda-forge's Python {version}")
            with venv.recording(_BASE_PYTHON_FOLDER):
                install_python(version, venv.folder / _BASE_PYTHON_FOLDER, fetcher, step)
            base = interpreter_in(venv.folder / _BASE_PYTHON_FOLDER) or base
        target = describe_target(venv.create(base, step), "")
        scheme = {"purelib": target.purelib, "platlib": target.platlib, "scripts": target.scripts}
        pip = fetcher.downloader.package("pip", step, python=target.version)
        with venv.recording(*VENV_ENTRIES):
            unpack_wheel(pip, scheme, target.python, metadata={"INSTALLER": b"pip\n"})
        if download_to:
            add_downloads(
                for_package(session, request.package), fetcher.downloader.gather(Path(download_to).absolute())
            )
        step.summary = f"set up Python {target.full_version} and pip in {venv.folder}"
    return target.python
