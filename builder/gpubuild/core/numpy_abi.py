"""Decides which NumPy versions a compiled extension works with."""

from __future__ import annotations

import re


def is_compatible(built_with: str, installed: str) -> bool:
    """Return whether an extension built with one NumPy version works with the installed version.

    A build with NumPy 2 works with every 2.x, and with 1.26. A build with 1.x works with that version and
    every later 1.x.
    """
    built, now = (tuple(map(int, re.findall(r"[0-9]+", text)[:2])) for text in (built_with, installed))
    if built[:1] == (2,):
        return (1, 26) <= now < (3,)
    return built[:1] == now[:1] and built <= now


def compatible_range(built_with: str) -> str:
    """Return the requirement for the NumPy versions that work with an extension built with `built_with`."""
    major, minor = built_with.split(".")[:2]
    return "numpy>=1.26,<3" if major == "2" else f"numpy>={major}.{minor},<{int(major) + 1}"
