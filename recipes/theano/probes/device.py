"""Reports OpenCL's first device, if there is one. The tests use it on a machine with no NVIDIA GPU."""

from __future__ import annotations

import contextlib
import importlib

from gpubuild.probes.protocol import emit

if __name__ == "__main__":
    gpuarray = importlib.import_module("pygpu.gpuarray")
    with contextlib.suppress(gpuarray.GpuArrayException):
        emit(address="opencl0:0", name=gpuarray.init("opencl0:0").devname)
