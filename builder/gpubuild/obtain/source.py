"""A fresh, writable source tree: a pinned release, or whatever --source names."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from gpubuild.cli.output import Step
from gpubuild.core import fs
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.redact import hide_credentials_of
from gpubuild.core.request import BuildRequest
from gpubuild.obtain.archive import unpack
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.index import local_path
from gpubuild.plan.plan import Source
from gpubuild.recipe import Recipe, Release

# What an earlier build by hand left in a checkout, and which must not find its way into this one.
_LEFTOVERS = shutil.ignore_patterns(".git", "__pycache__", "*.so", "*.o", "*.egg-info", ".eggs", ".venv")
_LEFTOVERS_OF_CONDA = shutil.ignore_patterns("__pycache__", "*.cpython-*.so", "*.egg-info")
_LEFTOVER_FOLDERS = ("build", "dist")


def release_archives(recipe: Recipe, release: Release, fetcher: Fetcher, step: Step) -> list[Path]:
    if release.conda_files:
        return [fetcher.conda_forge.file(path, sha256, step) for path, sha256 in release.conda_files]
    try:
        if release.url:
            return [fetcher.downloader.file(release.url, release.sha256, step)]
        requirement = f"{recipe.names.distribution}=={release.version}"
        return [fetcher.downloader.package(requirement, step, sdist_sha256=release.sha256)]
    except UnsupportedError as failure:
        if failure.finding.code == "download-failed" and recipe.download_remedy:
            failure.finding = replace(failure.finding, remedy=recipe.download_remedy)
        raise


def release_tree(recipe: Recipe, release: Release, fetcher: Fetcher, folder: Path, step: Step) -> Path:
    archives = release_archives(recipe, release, fetcher, step)
    step.summary = f"{' and '.join(archive.name for archive in archives)}, with the expected sha256"
    if not release.conda_files:
        return unpack(archives[0], folder)
    # As in a source tree, the Python packages go at the top.
    for archive in archives:
        unpack(archive, folder / archive.name)
        shutil.copytree(
            folder / archive.name, folder / "tree", ignore=_LEFTOVERS_OF_CONDA, dirs_exist_ok=True
        )
    for package in folder.glob("tree/lib/python*/site-packages/*"):
        package.rename(folder / "tree" / package.name)
    return folder / "tree"


def own_source(
    request: BuildRequest, recipe: Recipe, downloader: Downloader, folder: Path, step: Step
) -> Source:
    assert request.source
    hide_credentials_of(request.source)
    path = local_path(request.source)
    if path and not os.path.exists(path):
        raise UsageError(
            "source-not-found",
            f"--source {path} does not exist",
            remedy="give an archive, a URL or a checkout",
        )
    if path and path.is_dir():
        if request.sha256:
            raise UsageError(
                "bad-usage", "--sha256 is for an archive, and --source is a folder", remedy="leave it out"
            )
        tree, version = folder / "checkout", recipe.version_of(path)
        _copy_checkout(path, tree)
        sha256 = str(fs.digest(tree))
    else:
        archive = downloader.file(request.source, request.sha256, step)
        tree, sha256 = unpack(archive, folder), fs.file_sha256(archive)
        version = recipe.version_of(tree)

    version = version or request.version
    if not version or not _same_version(version, version):
        raise UsageError(
            "bad-usage", "--source does not tell which release it holds", remedy="add --version V"
        )
    if request.version and not _same_version(request.version, version):
        raise UsageError(
            "bad-usage",
            f"--source holds {recipe.title} {version}, not {request.version}",
            remedy="leave out --version",
        )
    return Source(version, sha256, tree)


def _copy_checkout(checkout: Path, tree: Path) -> None:
    def ignored(folder: str, names: list[str]) -> set[str]:
        return _LEFTOVERS(folder, names) | set(_LEFTOVER_FOLDERS if folder == str(checkout) else ())

    # Links are followed, so that no patch or generated file can be written through one into the checkout.
    shutil.copytree(checkout, tree, ignore=ignored, ignore_dangling_symlinks=True)
    for _, path in fs.walk(tree):
        path.chmod(path.stat().st_mode | 0o200)


def _same_version(one: str, other: str) -> bool:
    try:
        return Version(one) == Version(other)
    except InvalidVersion:
        return False
