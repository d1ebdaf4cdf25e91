"""Lists the OpenCL devices, by the names that libgpuarray gives them. It queries OpenCL without pygpu."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p

from gpubuild.probes.protocol import emit

MAX_COUNT, EVERY_TYPE, GPU, DEVICE_TYPE, DEVICE_NAME = 64, 0xFFFFFFFF, 4, 0x1000, 0x102B


def main() -> None:
    opencl = ctypes.CDLL("libOpenCL.so.1")
    platforms, count = (c_void_p * MAX_COUNT)(), c_uint()
    opencl.clGetPlatformIDs(MAX_COUNT, platforms, byref(count))
    for platform_index, platform in enumerate(platforms[: count.value]):
        devices, count = (c_void_p * MAX_COUNT)(), c_uint()
        opencl.clGetDeviceIDs(c_void_p(platform), c_uint64(EVERY_TYPE), MAX_COUNT, devices, byref(count))
        for device_index, device in enumerate(devices[: count.value]):
            kind, name = c_uint64(), ctypes.create_string_buffer(1024)
            opencl.clGetDeviceInfo(c_void_p(device), DEVICE_TYPE, c_size_t(8), byref(kind), None)
            opencl.clGetDeviceInfo(c_void_p(device), DEVICE_NAME, c_size_t(len(name)), name, None)
            emit(
                address=f"opencl{platform_index}:{device_index}",
                name=name.value.decode(errors="replace"),
                is_gpu=bool(kind.value & GPU),
            )


if __name__ == "__main__":
    main()
