"""`--create`: chooses a Python for a new venv, and gives the venv pip."""

from __future__ import annotations

import contextlib
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpubuild.commands.session import Session
from gpubuild.commands.venvs import VENV_ENTRIES, NewVenv, builds_of, is_free, new_venv, temporary_venv
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.request import Request, StrPath
from gpubuild.inspect.target import describe_target, interpreter_in
from gpubuild.plan.plan import require_system
from gpubuild.plan.release import python_to_create
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.wheels import unpack_wheel
from gpubuild.runtime.workspace import workspace

# The folder in the venv that holds a downloaded Python.
_BASE = ".python"


@contextlib.contextmanager
def new_environment(
    session: Session[Any],
    requests: Sequence[Request],
    *,
    temporary: bool = False,
    gather_in: StrPath | None = None,
) -> Iterator[None]:
    """Make the venv that the requests ask for, if any, and set `session.created` to its interpreter.

    With `temporary`, the venv is made in a scratch folder and lasts only for the block.
    """
    if not any(request.create for request in requests):
        yield
        return
    if len({(request.create, request.python_version) for request in requests}) > 1:
        raise UsageError(Code.BAD_USAGE, "the requests differ in `create`", remedy="give them all the same")
    request, folder = requests[0], Path(str(requests[0].create))
    version = python_to_create(_with_needs(session, requests), _own_version())
    _require_empty(folder, request)
    if temporary:
        session.monitor.say("would make", f"{folder}, with Python {version}")
        with temporary_venv() as venv:
            session.created = _set_up(session, request, venv, version, gather_in)
            yield
        return

    def all_are_installed() -> bool:
        return sum(bool(build.installed) for build in builds_of(session.result)) == len(requests)

    with new_venv(session, folder, is_worth_keeping=all_are_installed) as venv:
        session.created = _set_up(session, request, venv, version, None)
        yield
    session.monitor.say("made", f"{folder}; to use it: {host.activation(folder)}")


def _with_needs(session: Session[Any], requests: Sequence[Request]) -> list[tuple[Request, Variant]]:
    by_name, system = {each.package: each for each in requests}, host.system()
    recipes = [each for name in by_name for each in session.registry.with_needs(session.registry.get(name))]
    for recipe in recipes:
        require_system(recipe, system)
        for name in recipe.needs:
            by_name.setdefault(name, Request(name, recipe.first_builds(system).get(name, {})))
    return [
        (by_name[each.name], Variant(each, each.options.of(by_name[each.name]), system)) for each in recipes
    ]


def _own_version() -> str:
    """Empty if no package could be built for this Python."""
    is_usual = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
    return sysconfig.get_python_version() if is_usual and sys.maxsize > 2**32 else ""


def _require_empty(folder: Path, request: Request) -> None:
    if not is_free(folder):
        remedy = "name a new or empty folder"
        if folder.is_dir() and interpreter_in(folder):
            there = replace(request, create=None, python_version=None, python=folder)
            remedy += f"\nor, to use the environment that is there: {there}"
        raise UsageError(Code.FOLDER_NOT_EMPTY, f"--create {folder} is not an empty folder", remedy=remedy)


def _set_up(
    session: Session[Any], request: Request, venv: NewVenv, version: str, gather_in: StrPath | None
) -> Path:
    """Make the venv with this Python version and with pip, and return its interpreter."""
    from gpubuild.obtain.fetcher import Fetcher
    from gpubuild.obtain.python import install_python

    monitor, cache, base = session.monitor, Cache.locate(), Path(sys.executable)
    with cache.in_use(monitor), workspace(cache) as work, monitor.step("python") as step:
        fetcher = Fetcher(describe_target(base, ""), request.sources, cache, work)
        if version != _own_version():
            step.announce(f"obtaining conda-forge's Python {version}")
            with venv.recording(_BASE):
                install_python(version, venv.folder / _BASE, fetcher, step)
            base = interpreter_in(venv.folder / _BASE) or base
        target = describe_target(venv.create(base, step), "")
        scheme = {"purelib": target.purelib, "platlib": target.platlib, "scripts": target.scripts}
        pip = fetcher.downloader.package("pip", step, python=target.version)
        with venv.recording(*VENV_ENTRIES):
            unpack_wheel(pip, scheme, target.python, metadata={"INSTALLER": b"pip\n"})
        if gather_in:
            fetcher.downloader.gather(Path(gather_in).absolute())
        step.summary = f"a venv with Python {target.full_version} and pip"
    return target.python
