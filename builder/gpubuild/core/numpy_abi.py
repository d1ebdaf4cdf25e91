"""Which NumPy an extension works with."""

from __future__ import annotations

import re


def serves(built_with: str, installed: str) -> bool:
    """A build for NumPy 2 serves every 2.x, and 1.26. One for 1.x serves that and each later 1.x."""
    built, now = (tuple(map(int, re.findall(r"[0-9]+", each)[:2])) for each in (built_with, installed))
    if built[:1] == (2,):
        return (1, 26) <= now < (3,)
    return built[:1] == now[:1] and built <= now


def served_range(built_with: str) -> str:
    """The same, as a requirement."""
    major, minor = built_with.split(".")[:2]
    return "numpy>=1.26,<3" if major == "2" else f"numpy>={major}.{minor},<{int(major) + 1}"
