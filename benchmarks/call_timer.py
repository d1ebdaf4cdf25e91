"""Prints the names that PyCUDA exports, then the time in microseconds of each call named on stdin."""

import json
import os
import sys
import timeit

import pycuda.autoinit
from pycuda import _driver
from pycuda.compiler import SourceModule
from pycuda.tools import DeviceMemoryPool

BATCH = 5000

kernel = SourceModule("__global__ void nothing(int x) {}").get_function("nothing").prepare("i")
pool = DeviceMemoryPool()
calls = {
    "kernel launch": lambda: kernel.prepared_call((1, 1), (1, 1, 1), 0),
    "pool allocation": lambda: pool.allocate(4096).free(),
}
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
print(json.dumps({name: dir(value) for name, value in vars(_driver).items()}), flush=True)
for line in sys.stdin:
    seconds = timeit.timeit(calls[line.strip()], number=BATCH)
    pycuda.autoinit.context.synchronize()
    print(seconds / BATCH * 1e6, flush=True)
