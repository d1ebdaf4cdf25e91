"""Usage: imports.py MODULE

Reports whether the module can be imported. An empty folder with the module's name counts as a failure.
"""

from __future__ import annotations

import importlib
import sys

from gpubuild.probes.protocol import run_checks


def load() -> None:
    if getattr(importlib.import_module(sys.argv[1]), "__file__", None) is None:
        raise ImportError(f"{sys.argv[1]} is only an empty folder")


if __name__ == "__main__":
    run_checks(load)
