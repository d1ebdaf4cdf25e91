"""Reads pygpu's release without importing it, which a broken copy would not survive."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from gpubuild.recipe import Context, UnsupportedError, read_text

# By Theano's major and minor version.
_ACCEPTED_BY_THEANO = {"0.9": "0.6", "1.0": "0.7"}


def release_in(text: str) -> str | None:
    """0.7.6 for "0.7.6+5.g8786e0f", and nothing for versioneer's "0+unknown"."""
    found = re.search(r"(?<![0-9.])[0-9]+\.[0-9]+\.[0-9]+", text)
    return found[0] if found else None


def of_package(folder: Path) -> str | None:
    """From what versioneer, `git archive` or, before those, setup.py wrote into the pygpu folder."""
    text = read_text(folder / "_version.py") + read_text(folder / "version.py")
    stated = re.findall(
        r"""(?:"version": "|tag: v|^fullversion *= *["'])([0-9][^"',)]*)""", text, re.MULTILINE
    )
    return next(filter(None, map(release_in, stated)), None)


def of_copies(ctx: Context) -> tuple[str, Path] | None:
    """The winner's release if it tells one, else that of another copy in the environment."""
    candidates = [
        copy
        for copy in ctx.copies
        if copy.place != "current folder" and (copy.wins or copy.place == "environment")
    ]
    for copy in sorted(
        candidates, key=lambda copy: (not copy.wins, copy.location.name.startswith("libgpuarray"))
    ):
        if version := next(filter(None, map(of_package, copy.code)), None) or release_in(copy.version):
            return version, copy.location
    return None


def series_for_theano(version: str) -> str | None:
    return _ACCEPTED_BY_THEANO.get(".".join(version.split(".")[:2]))


def match(ctx: Context, known: Sequence[str], *, own_source: bool) -> tuple[str, str]:
    """`known` has the newest release first."""
    theano = ctx.installed.get("theano")
    series = theano and series_for_theano(theano)
    if installed := of_copies(ctx):
        version, why = installed[0], f"that of the installed pygpu ({installed[1]})"
    elif theano and series:
        version = next((each for each in known if each.startswith(series)), series)
        why = f"the newest that Theano {theano} accepts, as there is no pygpu to match"
    else:
        version, why = known[0], "the newest, as there is no pygpu to match"
    if version not in known and not own_source:
        upgrade = ", with Theano 1.0 (pip install theano==1.0.5)" if series == "0.6" else ""
        raise UnsupportedError(
            "unknown-version",
            f"gpubuild does not build libgpuarray {version}",
            f"that is {why}",
            f"use --version {known[0]} in place of --match-pygpu{upgrade}\n"
            "or try that release's tree, with --source",
        )
    return version, why
