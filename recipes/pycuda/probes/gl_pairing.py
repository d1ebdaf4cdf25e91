"""Usage: gl_pairing.py ROUTE

Creates a GL context through ROUTE (GLX, WGL or EGL:N), and tries to create a CUDA context for GL interop on
each GPU. It reports the driver's errors, which PyCUDA's make_default_context() discards. It calls the driver
directly, so that the answer does not depend on the PyCUDA build.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_void_p

from gpubuild.probes.protocol import emit, load_driver

from .gl_context import Unavailable, make_current


def pair(cuda: ctypes.CDLL, device: int) -> str | None:
    context, text = c_void_p(), c_char_p()
    status = cuda.cuGLCtxCreate_v2(byref(context), 0, device)
    if status == 0:
        cuda.cuCtxDestroy_v2(context)
        return None
    cuda.cuGetErrorString(status, byref(text))
    return f"cuGLCtxCreate on GPU {device} failed: {(text.value or b'').decode(errors='replace')}"


def main() -> None:
    cuda, count = load_driver(), c_int()
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(byref(count))
    try:
        context = make_current(sys.argv[1])
    except Unavailable as reason:
        return emit(refusal=str(reason), without_context=pair(cuda, 0))
    errors = [pair(cuda, device) for device in range(count.value)]
    return emit(route=context.route, vendor=context.vendor, description=context.description, errors=errors)


if __name__ == "__main__":
    main()
