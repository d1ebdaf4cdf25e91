"""Usage: imports.py MODULE..."""

from __future__ import annotations

import importlib
import sys

from gpubuild.probes.protocol import run_checks


def load() -> None:
    for name in sys.argv[1:]:
        if getattr(importlib.import_module(name), "__file__", None) is None:
            raise ImportError(f"{name} is only an empty folder")


if __name__ == "__main__":
    run_checks(load)
