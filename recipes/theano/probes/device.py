"""Reports the first OpenCL device, if there is one. Theano is tested on it if there is no NVIDIA GPU."""

from __future__ import annotations

import contextlib
import importlib

from gpubuild.probes.protocol import emit

if __name__ == "__main__":
    gpuarray = importlib.import_module("pygpu.gpuarray")
    with contextlib.suppress(gpuarray.GpuArrayException):
        emit(address="opencl0:0", name=gpuarray.init("opencl0:0").devname)
