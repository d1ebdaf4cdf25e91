"""Usage: cudnn_version.py LIBRARY..."""

from __future__ import annotations

import contextlib
import ctypes
import sys

from gpubuild.probes.protocol import emit

if __name__ == "__main__":
    for library in sys.argv[1:]:
        with contextlib.suppress(OSError, AttributeError):
            emit(version=ctypes.CDLL(library).cudnnGetVersion(), library=library)
            break
