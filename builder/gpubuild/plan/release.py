"""Chooses the release to build."""

from __future__ import annotations

from packaging.version import InvalidVersion, Version

from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.inspect.target import Target
from gpubuild.plan.variant import Variant
from gpubuild.recipe import Release
from gpubuild.recipe.rows import within


def choose_release(variant: Variant, wanted: str | None, target: Target) -> Release:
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
        return fitting[0]

    try:
        version = Version(wanted)
    except InvalidVersion:
        version = Version(fitting[0].version + ".post999")
    release = next((release for release in releases if Version(release.version) == version), None)
    if release in fitting:
        return release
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
