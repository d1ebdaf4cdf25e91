"""Provides a fresh, writable source tree, from a pinned release or from `--source`."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, UsageError
from gpubuild.core.redact import hide_credentials_of
from gpubuild.core.request import Request
from gpubuild.obtain import git
from gpubuild.obtain.archive import unpack
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.index import local_path
from gpubuild.plan.plan import Source
from gpubuild.platforms.system import EXTENSION_SUFFIXES
from gpubuild.recipe import Recipe, Release
from gpubuild.runtime.monitor import Step

_BUILT = [f"*{suffix}" for suffix in EXTENSION_SUFFIXES]
# Files that an earlier manual build may have left in a checkout. They must not get into this build.
_LEFTOVERS = shutil.ignore_patterns(".git", "__pycache__", *_BUILT, "*.o", "*.egg-info", ".eggs", ".venv")
_LEFTOVERS_OF_CONDA = shutil.ignore_patterns(
    "__pycache__", *(f"*.cpython-{pattern}" for pattern in _BUILT), "*.egg-info"
)
_LEFTOVER_FOLDERS = ("build", "dist")


def release_archives(recipe: Recipe, release: Release, fetcher: Fetcher, step: Step) -> list[Path]:
    if release.conda_files or not release.sha256:
        return [fetcher.conda_forge.file(path, sha256, step) for path, sha256 in release.conda_files]
    try:
        if release.url:
            return [fetcher.downloader.file(release.url, release.sha256, step)]
        requirement = f"{recipe.distribution}=={release.version}"
        return [fetcher.project_downloader.package(requirement, step, sdist_sha256=release.sha256)]
    except DownloadError as failure:
        if recipe.download_remedy:
            failure.finding = replace(failure.finding, remedy=recipe.download_remedy)
        raise


def release_tree(recipe: Recipe, release: Release, fetcher: Fetcher, folder: Path, step: Step) -> Path:
    archives = release_archives(recipe, release, fetcher, step)
    if not archives:
        folder.mkdir()
        return folder
    step.summary = f"{' and '.join(archive.name for archive in archives)}, with the expected sha256"
    if not release.conda_files:
        return unpack(archives[0], folder)
    # Move the Python packages to the top, where a source tree has them.
    for archive in archives:
        unpack(archive, folder / archive.name)
        shutil.copytree(
            folder / archive.name, folder / "tree", ignore=_LEFTOVERS_OF_CONDA, dirs_exist_ok=True
        )
    for package in folder.glob("tree/lib/python*/site-packages/*"):
        package.rename(folder / "tree" / package.name)
    return folder / "tree"


def own_source(request: Request, recipe: Recipe, downloader: Downloader, folder: Path, step: Step) -> Source:
    source = str(request.source)
    hide_credentials_of(source)
    path = local_path(source)
    if git.is_address(source):
        path = git.clone(source, folder.with_name("clone"), downloader.index.offline, step)
    if path and not os.path.exists(path):
        raise UsageError(
            Code.SOURCE_NOT_FOUND,
            f"--source {path} does not exist",
            remedy="give an archive, a URL or a checkout",
        )
    if path and path.is_dir():
        if request.sha256:
            raise UsageError(
                Code.BAD_USAGE,
                "--sha256 is for an archive, but --source is not an archive",
                remedy="leave out --sha256",
            )
        tree, version = folder / "checkout", _version_in(path, recipe)
        _copy_checkout(path, tree)
        sha256 = str(fs.digest(tree))
    else:
        archive = downloader.file(source, request.sha256, step)
        tree, sha256 = unpack(archive, folder), fs.file_sha256(archive)
        version = _version_in(tree, recipe)

    return Source(version or "", sha256, tree)


def _version_in(tree: Path, recipe: Recipe) -> str | None:
    version = recipe.source_version(tree)
    if not version and not any(
        next(tree.glob(f"{top}{name}*"), None) for top in ("", "*/") for name in recipe.modules
    ):
        summary = f"--source is not {recipe.title}'s source"
        remedy = "give the top folder of the source tree"
        raise UsageError(Code.SOURCE_NOT_FOUND, summary, f"it has no {recipe.modules[0]}", remedy)
    return version


def _copy_checkout(checkout: Path, tree: Path) -> None:
    def ignored(folder: str, names: list[str]) -> set[str]:
        return _LEFTOVERS(folder, names) | set(_LEFTOVER_FOLDERS if folder == str(checkout) else ())

    # Symbolic links are replaced by copies. Otherwise a patch or a generated file could be written through a
    # link into the user's checkout.
    shutil.copytree(checkout, tree, ignore=ignored, ignore_dangling_symlinks=True)
    for _, path in fs.walk(tree):
        path.chmod(path.stat().st_mode | 0o200)
