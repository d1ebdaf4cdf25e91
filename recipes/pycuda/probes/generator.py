"""Usage: generator.py NAME

Compiles a cuRAND generator's kernels into the test suite's cache. A failure here can be ignored, because the
suite will hit the same failure and report it.
"""

from __future__ import annotations

import importlib
import sys

if __name__ == "__main__":
    importlib.import_module("pycuda.autoinit")
    getattr(importlib.import_module("pycuda.curandom"), f"{sys.argv[1]}RandomNumberGenerator")()
