"""Implements `wheel`, which builds one portable wheel for each Python version and platform."""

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
_MACHINE_SPECIFIC_FIELDS = ("python", "create", "cuda_root", "compiler")


def wheel(
    request: Request,
    out: StrPath,
    *,
    python_versions: Sequence[str] = (),
    platforms: Sequence[str] = (),
    nvidia_wheels: bool = True,
    reporter: Reporter | None = None,
) -> BuildResult:
    """Build portable wheels, which pip can install on other machines: one for each Python and platform.

    No environment, driver or compiler is needed. The result's `wheels` lists the files. A package with no
    compiled code gets only one wheel. Errors are raised as in `install`.

    Args:
        request: The package and its options. It must not set `python`, `create`, `cuda_root` or `compiler`.
        out: The folder to write the wheels to.
        python_versions: Versions such as "3.12". The default is the version of the running Python.
        platforms: Names such as "linux-x86_64". The default is this machine's platform.
        nvidia_wheels: Whether the wheels depend on NVIDIA's wheels for CUDA's libraries. If false, the
            machine that installs them must have a CUDA toolkit.
        reporter: Receives progress, and the result so far.
    """
    from gpubuild.pipeline.portable import Platform, make_wheel

    with begin(BuildResult(package=request.package), reporter) as session:
        recipe = session.registry.get(request.package)
        recipe.options.of(request)
        host.require_builds()
        _require_valid_arguments(request, out, python_versions, platforms)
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
                package_session = for_package(pipeline_session, request.package)
                package_session.result = replace(
                    package_session.result, wheel=wheels[0], wheels=tuple(wheels), built_first=()
                )
                # A wheel with no compiled code works on every Python and platform.
                if wheels[-1].stem.endswith("-any"):
                    break
        session.note(*_warn_about_other_variants(session.result.wheels))
    return session.result


def _require_valid_arguments(
    request: Request, out: StrPath, versions: Sequence[str], platforms: Sequence[str]
) -> None:
    require_text("out", out or "")
    require_texts("python_versions", versions)
    require_texts("platforms", platforms)
    for name in _MACHINE_SPECIFIC_FIELDS:
        if getattr(request, name):
            summary = f"`{name}` cannot be set for a portable wheel, which does not depend on this machine"
            raise UsageError(Code.BAD_USAGE, summary, remedy="use `python_versions` and `cuda` instead")
    for version in versions:
        if not re.fullmatch(r"3\.[1-9][0-9]?", version) or int(version[2:]) < _OLDEST_PYTHON_MINOR:
            summary = f"--python-version {version} is not of the form 3.N, with N >= {_OLDEST_PYTHON_MINOR}"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --python-version 3.12")
    for name in platforms or [host.system().label]:
        if name not in PLATFORMS:
            summary = f"gpubuild makes no wheels for {name}"
            raise UsageError(Code.BAD_USAGE, summary, remedy=spelling_hint(name, list(PLATFORMS)))
        if host.system().is_windows and not PLATFORMS[name].is_windows:
            summary = f"a wheel for {name} cannot be built on Windows"
            raise UnsupportedError(Code.PLATFORM_UNSUPPORTED, summary, remedy="run the same command in WSL 2")


def _warn_about_other_variants(wheels: Sequence[Path]) -> list[Finding]:
    """Warn if the folder has wheels of the same release for another CUDA version or other options.

    Such a folder is a risk, because pip installs the wheel whose local version sorts last, even if that wheel
    does not work with the machine's driver.
    """
    name, version = wheels[0].name.split("-")[:2]
    release = version.partition("+")[0]
    others = {file.name.split("-")[1] for file in wheels[0].parent.glob(f"{name}-{release}+*.whl")} - {
        version
    }
    if not others:
        return []
    summary = (
        f"the folder also has wheels for {', '.join(sorted(others))}, "
        "and pip cannot tell which one a machine needs"
    )
    return [
        Finding(
            Code.RIVAL_WHEELS,
            "warning",
            summary,
            remedy=f"use one folder for each CUDA version and set of options\nor pin {name}=={version}",
        )
    ]
