"""Chooses the release to build."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.request import Request
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.target import Target
from gpubuild.plan.dependencies import conflict
from gpubuild.plan.variant import Variant
from gpubuild.plan.wanted import Wanted
from gpubuild.recipe import Release
from gpubuild.recipe.rows import within

_PYTHONS = ("3.14", "3.13", "3.12", "3.11", "3.10", "3.9", "3.8", "3.7")


def choose_release(
    variant: Variant, request: Request, target: Target, constraints: Sequence[Constraint] = ()
) -> Release:
    """The request's `version` may be a range."""
    wanted, fitting = request.version, _fitting(variant, request, target)
    # With nothing said, the recipe's order decides. Within a range, the newest does, as for pip.
    if wanted or any(each.name == variant.recipe.distribution for each in constraints):
        fitting.sort(key=lambda release: Version(release.version), reverse=True)
    allowed = allowed_by(constraints, variant, [release.version for release in fitting], wanted)
    return next(release for release in fitting if release.version == allowed)


def allowed_by(
    constraints: Sequence[Constraint], variant: Variant, versions: Sequence[str], wanted: str | None
) -> str:
    """The first of the versions that the project allows. A pin of a portable wheel allows its release."""
    own = [each for each in constraints if each.name == variant.recipe.distribution]
    parts = [
        part for each in own for part in each.specifier if part.operator != "!=" or "+" not in part.version
    ]
    public = SpecifierSet(",".join(str(part).partition("+")[0] for part in parts))
    for version in public.filter(versions, prereleases=True):
        return version
    title = variant.recipe.title
    if public.is_unsatisfiable():
        raise conflict(f"the constraints on {title} contradict each other", own)
    if wanted:
        raise conflict(f"the project rules out {title} {wanted}", own, "ask for no version")
    lines = [*own, f"for this Python, it can build {', '.join(versions)}"]
    raise conflict(f"the project allows no release of {title} that gpubuild can build here", lines)


def version_range(wanted: str) -> SpecifierSet | None:
    """None for a plain version."""
    if not set(wanted) & set("<>=!~*"):
        return None
    try:
        return SpecifierSet(f"=={wanted}" if wanted[0].isdigit() else wanted)
    except InvalidSpecifier:
        remedy = "write it as in --version '>=2022,<2025'"
        raise UsageError(
            Code.UNKNOWN_VERSION, f"{wanted} is not a range of versions", remedy=remedy
        ) from None


def _fitting(variant: Variant, request: Request, target: Target) -> list[Release]:
    """Return the releases that match the target's Python and `--version`. Raise if there are none."""
    recipe, releases, wanted = variant.recipe, variant.releases, request.version
    fitting = [release for release in releases if within(target.full_version, release.python)]
    if not fitting:
        newest = (releases or recipe.releases)[0]
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED,
            f"gpubuild has no release of {recipe.title} for Python {target.short_version}",
            f"{recipe.title} {newest.version} needs Python {newest.python}",
            f"{request.elsewhere()}\nor name such a Python with --python",
        )
    if wanted is None:
        return fitting
    if (versions := version_range(wanted)) is not None:
        if in_range := [release for release in fitting if release.version in versions]:
            return in_range
        summary = f"gpubuild builds no {recipe.title} {wanted} for Python {target.short_version}"
        known = ", ".join(release.version for release in fitting)
        raise UsageError(
            Code.UNKNOWN_VERSION, summary, f"it builds {known}", f"use --version {fitting[0].version}"
        )

    try:
        version = Version(Version(wanted).public)
    except InvalidVersion:
        version = Version(fitting[0].version + ".post999")
    release = next((release for release in releases if Version(release.version) == version), None)
    if release in fitting:
        return [release]
    newer = [each.version for each in fitting if Version(each.version) > version]
    remedy = f"use --version {min(newer, key=Version, default=fitting[0].version)}"
    if release is None:
        known = ", ".join(release.version for release in releases)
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

    The order of preference is: the requested version, a recipe's `best_python`, gpubuild's `own`, the newest.
    """
    # The requested packages come first, so that an error is about them.
    builds = [
        (package.request, package.variant) for package in sorted(packages, key=lambda p: bool(p.needed_by))
    ]

    def objection(python: str) -> str | None:
        for request, variant in builds:
            wanted = (version_range(request.version) or {request.version}) if request.version else None
            # An unknown release is refused later, in its own words.
            releases = [r for r in variant.releases if wanted and r.version in wanted] or variant.releases
            if not any(within(f"{python}.0", each.python) for each in releases):
                return f"{variant.recipe.title} {releases[0].version} needs Python {releases[0].python}"
        return None

    preferred = [*(variant.recipe.best_python for _, variant in builds), own, *_PYTHONS]
    fitting = [each for each in preferred if each and not objection(each)]
    first = builds[0][0]
    asked = first.python_version or next(iter(fitting), own)
    if reason := objection(asked):
        remedy = (
            str(replace(first, python_version=fitting[0], compiler=None))
            if fitting
            else "ask for other releases"
        )
        raise UnsupportedError(Code.PYTHON_UNSUPPORTED, f"Python {asked} will not do", reason, remedy)
    return asked
