"""Makes an OpenGL context current without a window, using only ctypes."""

from __future__ import annotations

import ctypes
import os
import struct
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_ulong, c_void_p
from typing import Any, Callable

from gpubuild.probes.protocol import emit

EGL_NONE, EGL_OPENGL_API, EGL_PLATFORM_DEVICE = 0x3038, 0x30A2, 0x313F
EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT = 0x3033, 1, 0x3040, 8
GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, GLX_RGBA_TYPE = 0x8010, 4, 0x8014
GLX_PBUFFER_HEIGHT, GLX_PBUFFER_WIDTH = 0x8040, 0x8041
PFD_DOUBLEBUFFER_WINDOW_OPENGL = 0x25
GL_VENDOR, GL_RENDERER = 0x1F00, 0x1F01
MAX_DEVICES = 32
_IGNORE_ERRORS = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)(lambda display, event: 0)


class Unavailable(Exception):
    pass


class Context:
    """The current context, and the GL functions that go with it."""

    def __init__(self, route: str, find: Callable[[bytes], int]) -> None:
        self.route, self._find = route, find
        text = self.function("glGetString", c_char_p, c_uint)
        self.vendor = (text(GL_VENDOR) or b"").decode()
        self.description = f"{(text(GL_RENDERER) or b'').decode()}, through {route}"

    def function(self, name: str, result: Any, *arguments: Any) -> Any:
        return _look_up(self._find, name, result, *arguments)


def make_current(route: str) -> Context:
    """Create a context and make it current. `route` is GLX, WGL, or EGL:N for EGL's device N.

    Use only one route in each process. After an EGL query, NVIDIA's driver no longer shares buffers with GLX.
    """
    if route.startswith("EGL:"):
        return _egl_context(int(route.partition(":")[2]))
    return _wgl_context() if route == "WGL" else _glx_context()


def _library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise Unavailable(str(error)) from None


def _function_in(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def _look_up(find: Callable[[bytes], int], name: str, result: Any, *arguments: Any) -> Any:
    address = find(name.encode())
    if not address:
        raise Unavailable(f"no installed GL driver has {name}")
    return ctypes.CFUNCTYPE(result, *arguments)(address)


def _integers(*values: int) -> Any:
    return (c_int * len(values))(*values)


def _egl_context(number: int) -> Context:
    egl = _library("libEGL.so.1")
    find = _function_in(egl, "eglGetProcAddress", c_void_p, c_char_p)
    devices, count = (c_void_p * MAX_DEVICES)(), c_int()
    _look_up(find, "eglQueryDevicesEXT", c_uint, c_int, c_void_p, c_void_p)(
        MAX_DEVICES, devices, byref(count)
    )
    emit(egl_devices=count.value)
    if number >= count.value:
        raise Unavailable("EGL lists no device")
    open_display = _look_up(find, "eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    create = _function_in(egl, "eglCreateContext", c_void_p, c_void_p, c_void_p, c_void_p, c_void_p)
    wanted = _integers(EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_NONE)
    display = c_void_p(open_display(EGL_PLATFORM_DEVICE, devices[number], None))
    config, configs = c_void_p(), c_int()
    context = (
        egl.eglInitialize(display, None, None)
        and egl.eglBindAPI(EGL_OPENGL_API)
        and egl.eglChooseConfig(display, wanted, byref(config), 1, byref(configs))
        and create(display, config, None, None)
    )
    if not (context and egl.eglMakeCurrent(display, None, None, c_void_p(context))):
        raise Unavailable(f"EGL device {number} gives no OpenGL context (error {egl.eglGetError():#x})")
    return Context("EGL", find)


def _glx_context() -> Context:
    if not os.environ.get("DISPLAY"):
        raise Unavailable("DISPLAY is not set")
    x11, glx = _library("libX11.so.6"), _library("libGL.so.1")
    display = c_void_p(_function_in(x11, "XOpenDisplay", c_void_p, c_char_p)(None))
    if not display:
        raise Unavailable(f"the display {os.environ['DISPLAY']} cannot be opened")
    # Xlib's own handler would end the process.
    x11.XSetErrorHandler(_IGNORE_ERRORS)
    choose = _function_in(glx, "glXChooseFBConfig", POINTER(c_void_p), c_void_p, c_int, c_void_p, c_void_p)
    configs = choose(
        display, x11.XDefaultScreen(display), _integers(GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, 0), byref(c_int())
    )
    if not configs:
        raise Unavailable(f"the display {os.environ['DISPLAY']} has no OpenGL")
    size = _integers(GLX_PBUFFER_WIDTH, 1, GLX_PBUFFER_HEIGHT, 1, 0)
    surface = _function_in(glx, "glXCreatePbuffer", c_ulong, c_void_p, c_void_p, c_void_p)(
        display, configs[0], size
    )
    create = _function_in(glx, "glXCreateNewContext", c_void_p, c_void_p, c_void_p, c_int, c_void_p, c_int)
    context = create(display, configs[0], GLX_RGBA_TYPE, None, True)
    if not (
        context and glx.glXMakeContextCurrent(display, c_ulong(surface), c_ulong(surface), c_void_p(context))
    ):
        raise Unavailable(f"the display {os.environ['DISPLAY']} gives no OpenGL context")
    return Context("GLX", _function_in(glx, "glXGetProcAddressARB", c_void_p, c_char_p))


def _wgl_context() -> Context:
    """Create a WGL context. WGL needs a window, so this makes a hidden one."""
    user, gdi, wgl = map(_library, ("user32.dll", "gdi32.dll", "opengl32.dll"))
    user.CreateWindowExW.restype = user.GetDC.restype = wgl.wglCreateContext.restype = c_void_p
    window = c_void_p(user.CreateWindowExW(0, "STATIC", "", 0, 0, 0, 1, 1, None, None, None, None))
    if not window:
        raise Unavailable("a window cannot be created, which happens in a service or over SSH")
    surface = c_void_p(user.GetDC(window))
    # A PIXELFORMATDESCRIPTOR: its size, version and flags, then RGBA in 32 bits.
    wanted = struct.pack("HHIBB30x", 40, 1, PFD_DOUBLEBUFFER_WINDOW_OPENGL, 0, 32)
    gdi.SetPixelFormat(surface, gdi.ChoosePixelFormat(surface, wanted), wanted)
    context = c_void_p(wgl.wglCreateContext(surface))
    if not (context and wgl.wglMakeCurrent(surface, context)):
        raise Unavailable("the desktop gives no OpenGL context")
    newer = _function_in(wgl, "wglGetProcAddress", c_void_p, c_char_p)

    def find(name: bytes) -> int:
        """Return the address of an OpenGL function.

        wglGetProcAddress does not find the functions of OpenGL 1.1, so those are looked up in opengl32.dll.
        """
        oldest = getattr(wgl, name.decode(), None)
        return int((ctypes.cast(oldest, c_void_p).value if oldest else newer(name)) or 0)

    return Context("WGL", find)
