"""Usage: gl_round_trip.py ROUTE [FEATURE...]

Writes a GL buffer from a kernel, and reads the buffer back through GL. ROUTE is GLX, WGL or EGL:N. If the
machine cannot create a GL context, or the driver cannot use that context with a CUDA device, the result is
"not run" instead of a failure, because rebuilding PyCUDA would not help.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_int, c_ssize_t, c_uint, c_void_p

from gpubuild.probes.protocol import NotRun, load_driver, run_checks

from .gl_context import Context, Unavailable, make_current

GL_ARRAY_BUFFER, GL_DYNAMIC_COPY = 0x8892, 0x88EA
CU_GL_DEVICE_LIST_ALL = 1


def gl() -> str:
    from pycuda import driver

    if not driver.have_gl_ext() and "gl" not in sys.argv:
        raise NotRun("built without GL")
    import pycuda.gl  # noqa: F401

    driver.init()
    try:
        context = make_current(sys.argv[1])
    except Unavailable as reason:
        raise NotRun(str(reason)) from None
    return f"{round_trip(context, device_behind(context))}; {context.description}"


def device_behind(context: Context) -> int:
    """Return the CUDA device that renders this OpenGL context.

    The driver is called directly, so that the answer is right even if the PyCUDA build is broken.
    """
    if "NVIDIA" not in context.vendor:
        raise NotRun(f"{context.description}, does not use NVIDIA's driver")
    cuda = load_driver()
    count, device, name = c_uint(), c_int(), ctypes.c_char_p()
    status = cuda.cuGLGetDevices_v2(byref(count), byref(device), 1, CU_GL_DEVICE_LIST_ALL)
    if status == 0 and count.value:
        return device.value
    cuda.cuGetErrorName(status, byref(name))
    raise NotRun(f"the driver has no CUDA device for {context.description} ({(name.value or b'').decode()})")


def round_trip(context: Context, ordinal: int) -> str:
    import numpy
    import pycuda.gl
    from pycuda import driver

    from . import kernels

    values, buffer = numpy.zeros(kernels.COUNT, "int32"), c_uint()
    context.function("glGenBuffers", None, c_int, c_void_p)(1, byref(buffer))
    context.function("glBindBuffer", None, c_uint, c_uint)(GL_ARRAY_BUFFER, buffer)
    upload = context.function("glBufferData", None, c_uint, c_ssize_t, c_void_p, c_uint)
    upload(GL_ARRAY_BUFFER, values.nbytes, values.ctypes.data, GL_DYNAMIC_COPY)

    cuda_context = pycuda.gl.make_context(driver.Device(ordinal))
    try:
        registered = pycuda.gl.RegisteredBuffer(buffer.value)
        mapping = registered.map()
        kernels.fill(mapping.device_ptr_and_size()[0])
        mapping.unmap()
        registered.unregister()
    finally:
        cuda_context.pop()

    download = context.function("glGetBufferSubData", None, c_uint, c_ssize_t, c_ssize_t, c_void_p)
    download(GL_ARRAY_BUFFER, 0, values.nbytes, values.ctypes.data)
    return kernels.require_filled(values)


if __name__ == "__main__":
    run_checks(gl)
