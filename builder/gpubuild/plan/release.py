"""Chooses the release to build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.request import Request
from gpubuild.inspect.target import Target
from gpubuild.plan.dependencies import conflict
from gpubuild.plan.variant import Variant
from gpubuild.plan.wanted import Wanted
from gpubuild.project.model import Constraint
from gpubuild.recipe import Release
from gpubuild.recipe.rows import within

PYTHONS = ("3.14", "3.13", "3.12", "3.11", "3.10", "3.9", "3.8", "3.7")


def choose_release(
    variant: Variant, request: Request, target: Target, constraints: Sequence[Constraint] = ()
) -> Release:
    """Return the release that matches the Python, the project's pins and --version, which may be a range."""
    wanted, fitting = request.version, _matching_releases(variant, request, target)
    # If nothing limits the version, the recipe's order decides. Otherwise the newest match wins, as in pip.
    if wanted or any(line.name == variant.recipe.distribution for line in constraints):
        fitting.sort(key=lambda release: Version(release.version), reverse=True)
    if not wanted:
        _require_python_of_pin(variant, request, target, constraints)
    allowed = allowed_by(constraints, variant, [release.version for release in fitting], wanted)
    return next(release for release in fitting if release.version == allowed)


def allowed_by(
    constraints: Sequence[Constraint], variant: Variant, versions: Sequence[str], wanted: str | None
) -> str:
    """Return the first of `versions` that the project allows. Raise if the project allows none of them.

    A pin of a portable wheel, such as `==2026.1+cu129.gl`, allows the release that the wheel was built from.
    `wanted` is the value of --version, which is used only in the error.
    """
    pins = [line for line in constraints if line.name == variant.recipe.distribution]
    public = _public_versions(pins)
    for version in public.filter(versions, prereleases=True):
        return version
    title = variant.recipe.title
    if public.is_unsatisfiable():
        raise conflict(f"the constraints on {title} contradict each other", pins)
    if wanted:
        raise conflict(f"the project does not allow {title} {wanted}", pins, "leave out --version")
    lines = [*pins, f"for this Python, gpubuild can build {', '.join(versions)}"]
    summary = f"the project allows no release of {title} that gpubuild can build here"
    raise conflict(summary, lines, change_to=f"{variant.recipe.distribution}=={_nearest(versions, public)}")


def is_allowed(version: str, constraints: Sequence[Constraint]) -> bool:
    return _public_versions(constraints).contains(version, prereleases=True)


def _public_versions(constraints: Sequence[Constraint]) -> SpecifierSet:
    """Return the versions that the requirement lines allow, ignoring local labels such as `+cu129.gl`."""
    parts = [
        part
        for line in constraints
        for part in line.specifier
        if part.operator != "!=" or "+" not in part.version
    ]
    return SpecifierSet(",".join(str(part).partition("+")[0] for part in parts))


def _nearest(versions: Sequence[str], pinned: SpecifierSet) -> str:
    """Return the version to suggest when the project pins a version that gpubuild cannot build.

    The suggestion is the closest newer version in `versions`. If `versions` has no newer version, the
    suggestion is the newest that it has.
    """
    newer = [version for version in versions if (pinned & f">={version}").is_unsatisfiable()]
    return min(newer, key=Version, default=max(versions, key=Version))


def _require_python_of_pin(
    variant: Variant, request: Request, target: Target, constraints: Sequence[Constraint]
) -> None:
    """Raise if the project's pins allow only releases that need another Python version."""
    pins = [line for line in constraints if line.name == variant.recipe.distribution]
    pinned = [release for release in variant.releases if is_allowed(release.version, pins)]
    fitting = [release.version for release in variant.releases if within(target.full_version, release.python)]
    if pins and pinned and not any(release.version in fitting for release in pinned):
        title = f"{variant.recipe.title} {pinned[0].version}"
        raise conflict(
            f"the project asks for {title}, which does not work on Python {target.short_version}",
            [*pins, f"it needs Python {pinned[0].python}"],
            "use --create DIR to make a new environment with a supported Python",
            change_to=f"{variant.recipe.distribution}=={_nearest(fitting, _public_versions(pins))}",
        )


def version_range(wanted: str) -> SpecifierSet | None:
    """Parse a --version value as a range of versions. Return None if the value is a single version."""
    if not set(wanted) & set("<>=!~*"):
        return None
    try:
        return SpecifierSet(f"=={wanted}" if wanted[0].isdigit() else wanted)
    except InvalidSpecifier:
        remedy = "write the range like this: `--version '>=2022,<2025'`"
        raise UsageError(
            Code.UNKNOWN_VERSION, f"{wanted} is not a range of versions", remedy=remedy
        ) from None


def _matching_releases(variant: Variant, request: Request, target: Target) -> list[Release]:
    """Return the releases that match the target's Python and `--version`. Raise if there are none."""
    recipe, releases, wanted = variant.recipe, variant.releases, request.version
    fitting = [release for release in releases if within(target.full_version, release.python)]
    if not fitting:
        newest = (releases or recipe.releases)[0]
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED,
            f"gpubuild has no release of {recipe.title} for Python {target.short_version}",
            f"{recipe.title} {newest.version} needs Python {newest.python}",
            f"{request.elsewhere()}\nor name a supported Python with --python",
        )
    if wanted is None:
        return fitting
    if (versions := version_range(wanted)) is not None:
        if in_range := [release for release in fitting if release.version in versions]:
            return in_range
        summary = f"gpubuild cannot build {recipe.title} {wanted} for Python {target.short_version}"
        known = ", ".join(sorted((release.version for release in fitting), key=Version, reverse=True))
        raise UsageError(
            Code.UNKNOWN_VERSION, summary, f"it builds {known}", f"use --version {fitting[0].version}"
        )

    try:
        version = Version(Version(wanted).public)
    except InvalidVersion:
        # No release has this version, so the text is reported below as an unknown release.
        version = Version(fitting[0].version + ".post999")
    release = next((release for release in releases if Version(release.version) == version), None)
    if release in fitting:
        return [release]
    newer = [other.version for other in fitting if Version(other.version) > version]
    remedy = f"use --version {min(newer, key=Version, default=fitting[0].version)}"
    if release is None:
        known = ", ".join(sorted((release.version for release in releases), key=Version, reverse=True))
        raise UsageError(
            Code.UNKNOWN_VERSION,
            f"gpubuild does not build {recipe.title} {wanted}",
            f"it builds {known}",
            remedy,
        )
    raise UnsupportedError(
        Code.PYTHON_UNSUPPORTED,
        f"{recipe.title} {release.version} does not work on Python {target.short_version}",
        f"it needs Python {release.python}",
        f"{remedy}\nor {request.elsewhere()}",
    )


def python_to_create(packages: Sequence[Wanted], own: str) -> str:
    """Return a Python version that every package supports, for --create.

    The order of preference is: the requested version, a recipe's `best_python`, `own` (the version that
    gpubuild runs on), and then the newest version.
    """
    packages = sorted(packages, key=lambda package: bool(package.needed_by))
    preferred = [*(package.recipe.best_python for package in packages), own, *PYTHONS]
    fitting = [python for python in preferred if python and not why_unsupported(packages, python, {})]
    first = packages[0].request
    asked = first.python_version or next(iter(fitting), own)
    if reason := why_unsupported(packages, asked, {}):
        remedy = (
            str(replace(first, python_version=fitting[0], compiler=None))
            if fitting
            else "choose releases that support the same Python version"
        )
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED, f"this build does not support Python {asked}", reason, remedy
        )
    return asked


def why_unsupported(
    packages: Sequence[Wanted], python: str, pins: Mapping[str, Sequence[Constraint]]
) -> str | None:
    """Return a message that names a package that does not support this Python X.Y, or None if all support it.

    Only the releases that --version or the `pins` allow are considered.
    """
    for package in packages:
        version, releases = package.request.version, package.variant.releases
        if version:
            allowed = [
                release for release in releases if release.version in (version_range(version) or {version})
            ]
        else:
            allowed = [
                release
                for release in releases
                if is_allowed(release.version, pins.get(package.recipe.distribution, ()))
            ]
        # An unknown release is reported later, with a more specific error.
        allowed = allowed or list(releases)
        if not any(within(f"{python}.0", release.python) for release in allowed):
            return f"{package.recipe.title} {allowed[0].version} needs Python {allowed[0].python}"
    return None
