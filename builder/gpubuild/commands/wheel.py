"""Makes portable wheels, one for each Python and platform. It needs no environment, driver or compiler."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.findings import Finding, spelling_hint
from gpubuild.core.flags import require_text, require_texts
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult
from gpubuild.pipeline.results import for_one_request, for_package
from gpubuild.plan.wanted import require_system
from gpubuild.platforms import host
from gpubuild.platforms.portable import PLATFORMS
from gpubuild.runtime.cache import Cache

_OLDEST_PYTHON_MINOR = 7
_ABOUT_THIS_MACHINE = ("python", "create", "cuda_root", "compiler")


def wheel(
    request: Request,
    out: StrPath,
    *,
    python_versions: Sequence[str] = (),
    platforms: Sequence[str] = (),
    nvidia_wheels: bool = True,
    reporter: Reporter | None = None,
) -> BuildResult:
    """By default, for the running Python's version and this machine's platform."""
    from gpubuild.pipeline.portable import Platform, make_wheel

    with begin(BuildResult(package=request.package), reporter) as session:
        recipe = session.registry.get(request.package)
        recipe.options.of(request)
        host.require_builds()
        _check(request, out, python_versions, platforms)
        versions = python_versions or [f"{sys.version_info[0]}.{sys.version_info[1]}"]
        targets = [
            Platform(version, PLATFORMS[name], nvidia_wheels)
            for name in dict.fromkeys(platforms or [host.system().label])
            for version in dict.fromkeys(versions)
        ]
        for target in targets:
            require_system(recipe, target.system)
        if not recipe.cross_compiles and any(target.is_cross for target in targets):
            summary = f"{recipe.title} cannot be built for another architecture"
            raise UnsupportedError(Code.PLATFORM_UNSUPPORTED, summary, remedy="leave out --platform")
        cache = Cache.locate()
        with cache.in_use(session.monitor):
            session.monitor.log_folder = cache.new_log_folder(request.package)
            pipeline_session, wheels = for_one_request(session), list[Path]()
            for target in targets:
                wheels.append(make_wheel(pipeline_session, request, target, out))
                own = for_package(pipeline_session, request.package)
                own.result = replace(own.result, wheel=wheels[0], wheels=tuple(wheels), built_first=())
                # A wheel with no compiled code serves every Python and platform.
                if wheels[-1].stem.endswith("-any"):
                    break
        session.note(*_rivals(session.result.wheels))
    return session.result


def _check(request: Request, out: StrPath, versions: Sequence[str], platforms: Sequence[str]) -> None:
    require_text("out", out or "")
    require_texts("python_versions", versions)
    require_texts("platforms", platforms)
    for name in _ABOUT_THIS_MACHINE:
        if getattr(request, name):
            summary = f"a portable wheel takes nothing from this machine, and so no {name}"
            raise UsageError(Code.BAD_USAGE, summary, remedy="choose with python_versions and cuda")
    for version in versions:
        if not re.fullmatch(r"3\.[1-9][0-9]?", version) or int(version[2:]) < _OLDEST_PYTHON_MINOR:
            summary = f"--python-version {version} is not of the form 3.N, from 3.{_OLDEST_PYTHON_MINOR} on"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --python-version 3.12")
    for name in platforms or [host.system().label]:
        if name not in PLATFORMS:
            summary = f"gpubuild makes no wheels for {name}"
            raise UsageError(Code.BAD_USAGE, summary, remedy=spelling_hint(name, list(PLATFORMS)))
        if host.system().is_windows and not PLATFORMS[name].is_windows:
            summary = f"a wheel for {name} cannot be built on Windows"
            raise UnsupportedError(Code.PLATFORM_UNSUPPORTED, summary, remedy="run the same command in WSL 2")


def _rivals(wheels: Sequence[Path]) -> list[Finding]:
    """An installer takes the last in the alphabet, whatever the driver."""
    name, version = wheels[0].name.split("-")[:2]
    release = version.partition("+")[0]
    others = {each.name.split("-")[1] for each in wheels[0].parent.glob(f"{name}-{release}+*.whl")} - {
        version
    }
    if not others:
        return []
    summary = f"the folder has {', '.join(sorted(others))} too, and pip cannot tell which suits a machine"
    return [
        Finding(
            Code.RIVAL_WHEELS, "warning", summary, remedy=f"keep a folder for each, or pin {name}=={version}"
        )
    ]
