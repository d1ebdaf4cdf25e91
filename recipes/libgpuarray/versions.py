"""Reads pygpu's release without importing pygpu, because a broken copy cannot be imported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from gpubuild.recipe import Context, UnsupportedError, read_text

# The pygpu series that each Theano series accepts.
_ACCEPTED_BY_THEANO = {"0.9": "0.6", "1.0": "0.7"}


def release_in(text: str) -> str | None:
    """Return the release in `text`: "0.7.6" for "0.7.6+5.g8786e0f", or None for versioneer's "0+unknown"."""
    found = re.search(r"(?<![0-9.])[0-9]+\.[0-9]+\.[0-9]+", text)
    return found[0] if found else None


def release_of_package(folder: Path) -> str | None:
    """Return the release that is recorded in a pygpu folder.

    It was written there by versioneer, by `git archive` or, in older releases, by setup.py.
    """
    text = read_text(folder / "_version.py") + read_text(folder / "version.py")
    stated = re.findall(
        r"""(?:"version": "|tag: v|^fullversion *= *["'])([0-9][^"',)]*)""", text, re.MULTILINE
    )
    return next(filter(None, map(release_in, stated)), None)


def installed_release(ctx: Context) -> tuple[str, Path] | None:
    """Return the release and location of the installed pygpu.

    Prefer the copy that Python imports. If its release is unknown, use another copy in the environment.
    """
    candidates = [
        copy
        for copy in ctx.copies
        if copy.place != "current folder" and (copy.wins or copy.place == "environment")
    ]
    for copy in sorted(
        candidates, key=lambda copy: (not copy.wins, copy.location.name.startswith("libgpuarray"))
    ):
        if version := next(filter(None, map(release_of_package, copy.code)), None) or release_in(
            copy.version
        ):
            return version, copy.location
    return None


def series_for_theano(version: str) -> str | None:
    return _ACCEPTED_BY_THEANO.get(".".join(version.split(".")[:2]))


def match(ctx: Context, known: Sequence[str], *, own_source: bool) -> tuple[str, str]:
    """Return the release that --match-pygpu selects, and the reason for selecting it.

    `known` lists the releases that gpubuild can build, newest first. Raise if the selected release is not in
    `known`, unless the user supplied a source tree (`own_source`).
    """
    theano = ctx.installed.get("theano")
    series = theano and series_for_theano(theano)
    if installed := installed_release(ctx):
        version, why = installed[0], f"the release of the installed pygpu ({installed[1]})"
    elif theano and series:
        version = next((release for release in known if release.startswith(series)), series)
        why = f"the newest release that Theano {theano} accepts, because pygpu is not installed"
    else:
        version, why = known[0], "the newest release, because pygpu is not installed"
    if version not in known and not own_source:
        upgrade = ", with Theano 1.0 (`pip install theano==1.0.5`)" if series == "0.6" else ""
        raise UnsupportedError(
            "unknown-version",
            f"gpubuild does not build libgpuarray {version}",
            f"{version} is {why}",
            f"use --version {known[0]} instead of --match-pygpu{upgrade}\n"
            f"or pass the source tree of libgpuarray {version} to --source",
        )
    return version, why
