"""Usage: compute.py device|checks"""

import sys

import numpy
import pyopencl
import pyopencl.array

from gpubuild.probes.protocol import emit, run_checks

DEVICE = pyopencl.get_platforms()[0].get_devices()[0]


def kernel() -> str:
    host = numpy.arange(1000, dtype="float32")
    values = pyopencl.array.to_device(pyopencl.CommandQueue(pyopencl.Context([DEVICE])), host)
    numpy.testing.assert_array_equal((values * values).get(), host * host)
    return f"{host.size} values are correct"


if __name__ == "__main__":
    if sys.argv[1] == "device":
        emit(name=DEVICE.name, is_gpu=bool(DEVICE.type & pyopencl.device_type.GPU))
    else:
        run_checks(kernel)
