"""Usage: cudnn_version.py LIBRARY...

Reports the cuDNN version of the first LIBRARY that can be loaded as cuDNN.
"""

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
