"""Chooses the release to build, and its patches."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.inspect.target import Target
from gpubuild.recipe import Patch, Recipe, Release, Settings


def within(version: str, wanted: str) -> bool:
    return SpecifierSet(wanted).contains(version, prereleases=True)


def fitting_releases(releases: Iterable[Release], target: Target) -> list[Release]:
    return [release for release in releases if within(target.full_version, release.python)]


def choose_release(recipe: Recipe, settings: Settings, wanted: str | None, target: Target) -> Release:
    releases = recipe.releases_for(settings)
    fitting = fitting_releases(releases, target)
    if not fitting:
        newest = releases[0]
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


def patches_for(recipe: Recipe, version: str, settings: Settings) -> tuple[Patch, ...]:
    return tuple(
        patch
        for patch in recipe.patches
        if within(version, patch.versions) and (not patch.when or patch.when(settings))
    )
