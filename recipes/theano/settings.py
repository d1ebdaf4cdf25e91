"""Reads Theano's settings without importing Theano."""

from __future__ import annotations

import configparser
import contextlib
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from gpubuild.recipe import Context, read_text


@dataclass(frozen=True)
class Setting:
    value: str
    # Where the value was set: "THEANO_FLAGS", or the path of a configuration file.
    origin: str


def is_unpatched(ctx: Context) -> bool:
    """Return whether a Theano is installed that gpubuild did not build."""
    return "theano" in ctx.installed and not (ctx.python.purelib / "theano/_defaults.py").exists()


def read_settings() -> dict[str, Setting]:
    """Return the settings by dotted name.

    A later file overrides an earlier file, and THEANO_FLAGS overrides every file.
    """
    settings = {}
    for name in (os.environ.get("THEANORC") or f"~/.theanorc{os.pathsep}~/.theanorc.txt").split(os.pathsep):
        file, parser = Path(os.path.expanduser(name)), configparser.RawConfigParser(strict=False)
        with contextlib.suppress(configparser.Error):
            parser.read_string(read_text(file))
        for section in parser.sections():
            for key, value in parser.items(section):
                settings[key if section == "global" else f"{section}.{key}"] = Setting(str(value), str(file))
    flags = shlex.shlex(os.environ.get("THEANO_FLAGS", ""), posix=True)
    flags.whitespace, flags.whitespace_split, flags.commenters, flags.escape = ",", True, "", ""
    with contextlib.suppress(ValueError):
        for flag in flags:
            key, _, value = flag.strip().partition("=")
            settings[key] = Setting(value, "THEANO_FLAGS")
    return settings
