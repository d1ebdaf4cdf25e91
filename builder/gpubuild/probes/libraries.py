"""Usage: libraries.py MODULE LIBRARY...

If the module fails to import, reports which of the libraries cannot be loaded. This is needed because the
import error on Windows does not name the missing library.
"""

from __future__ import annotations

import ctypes
import importlib
import sys

from gpubuild.probes.protocol import emit


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    try:
        importlib.import_module(sys.argv[1])
    except (ImportError, OSError):
        emit(missing=[library for library in sys.argv[2:] if not loads(library)])
