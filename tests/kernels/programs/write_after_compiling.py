"""Usage: write_after_compiling.py FILE. Writes in the default encoding, after a kernel has been compiled."""

import sys

from pycuda import compiler

compiler.compile("__global__ void nothing() {}", arch="sm_80", cache_dir=False)
with open(sys.argv[1], "w") as file:
    file.write("µs")
