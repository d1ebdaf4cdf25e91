"""Chooses the release to build."""

from __future__ import annotations

from collections.abc import Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.target import Target
from gpubuild.plan.dependencies import conflict
from gpubuild.plan.variant import Variant
from gpubuild.recipe import Release
from gpubuild.recipe.rows import within


def choose_release(
    variant: Variant, wanted: str | None, target: Target, constraints: Sequence[Constraint] = ()
) -> Release:
    """`wanted` is a version or a range."""
    fitting = _fitting(variant, wanted, target)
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
        raise UsageError("unknown-version", f"{wanted} is not a range of versions", remedy=remedy) from None


def _fitting(variant: Variant, wanted: str | None, target: Target) -> list[Release]:
    """Never none."""
    recipe, releases = variant.recipe, variant.releases
    fitting = [release for release in releases if within(target.full_version, release.python)]
    if not fitting:
        newest = (releases or recipe.releases)[0]
        raise UnsupportedError(
            "python-unsupported",
            f"gpubuild has no release of {recipe.title} for Python {target.short_version}",
            f"{recipe.title} {newest.version} needs Python {newest.python}",
            "make an environment with such a Python, and name it with --python",
        )
    if wanted is None:
        return fitting
    if (versions := version_range(wanted)) is not None:
        if in_range := [release for release in fitting if release.version in versions]:
            return in_range
        summary = f"gpubuild builds no {recipe.title} {wanted} for Python {target.short_version}"
        known = ", ".join(release.version for release in fitting)
        raise UsageError(
            "unknown-version", summary, f"it builds {known}", f"use --version {fitting[0].version}"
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
            "unknown-version",
            f"gpubuild does not build {recipe.title} {wanted}",
            f"it builds {known}",
            remedy,
        )
    raise UnsupportedError(
        "python-unsupported",
        f"{recipe.title} {release.version} does not work on Python {target.short_version}",
        f"it needs Python {release.python}",
        remedy,
    )
