"""Usage: driver.py symbols|version|devices [SYMBOL...]

Loads the CUDA driver library and reports which of the symbols are missing. `version` also reports the
driver's version. `devices` does both, and then initialises the driver and lists the GPUs.
"""

from __future__ import annotations

import ctypes
import sys

from gpubuild.probes.protocol import DRIVER, emit, load_driver, mapped_libraries

COMPUTE_MODE, CAPABILITY_MAJOR, CAPABILITY_MINOR = 20, 75, 76


def describe_device(cuda: ctypes.CDLL, ordinal: int) -> dict[str, object]:
    device, memory, name = ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), device)

    def attribute(number: int) -> int:
        value = ctypes.c_int()
        cuda.cuDeviceGetAttribute(ctypes.byref(value), number, device)
        return value.value

    return {
        "name": name.value.decode(errors="replace"),
        "architecture": 10 * attribute(CAPABILITY_MAJOR) + attribute(CAPABILITY_MINOR),
        "memory": memory.value,
        "exclusive": attribute(COMPUTE_MODE) != 0,
    }


def main() -> None:
    try:
        cuda = load_driver()
    except OSError as error:
        emit(load_error=str(error))
        return
    library = [*mapped_libraries("libcuda"), DRIVER][0]
    emit(library=library, missing=[symbol for symbol in sys.argv[2:] if not hasattr(cuda, symbol)])
    if sys.argv[1] == "symbols":
        return
    version, count = ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    emit(version=version.value)
    if sys.argv[1] == "version":
        return
    status = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    emit(status=status, devices=[describe_device(cuda, i) for i in range(0 if status else count.value)])


if __name__ == "__main__":
    main()
