"""Calls NVRTC, NVIDIA's compiler library, through ctypes. gpubuild adds this module to PyCUDA."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from pycuda import _toolkit


class Outcome(NamedTuple):
    # None if the compilation failed.
    binary: bytes | None
    log: str


@contextlib.contextmanager
def _locale_restored() -> Iterator[None]:
    """Restore the thread's locale when the block ends.

    NVRTC up to 12.4 leaves the thread in the C locale, after which Python opens files as ASCII.
    """
    if sys.platform == "win32":
        yield
        return
    uselocale = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(("uselocale", ctypes.CDLL(None)))
    before = uselocale(None)
    try:
        yield
    finally:
        uselocale(before)


class Nvrtc:
    @_locale_restored()
    def __init__(self, path: str) -> None:
        # NVRTC loads its builtins library by name. Outside the library search path, that works only if the
        # library is already loaded.
        self._builtins = list(map(ctypes.CDLL, _toolkit.nvrtc_builtins(path)))
        self._library = ctypes.CDLL(path)
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p
        major, minor = ctypes.c_int(), ctypes.c_int()
        self._call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        self.version = (major.value, minor.value)

    @_locale_restored()
    def compile(
        self,
        source: bytes,
        headers: Mapping[str, bytes],
        folders: Sequence[str],
        options: Sequence[str],
        target: str,
    ) -> Outcome:
        # NVRTC searches for headers in the folder part of the program's name, which defaults to the current
        # folder. nvcc compiles in an empty folder, so use a path that contains no files.
        name = os.path.join(_path_bytes(os.path.abspath(__file__)), b"kernel.cu")
        arguments = [
            *map(os.fsencode, options),
            *(b"--include-path=" + _path_bytes(folder) for folder in folders),
        ]
        program = ctypes.c_void_p()
        included = len(headers), _strings(headers.values()), _strings(headers)
        self._call("nvrtcCreateProgram", ctypes.byref(program), source, name, *included)
        try:
            status = self._library.nvrtcCompileProgram(program, len(arguments), _strings(arguments))
            log = (
                self._fetch(program, "ProgramLog")
                .replace(name, b"kernel.cu")
                .rstrip(b"\0")
                .decode("utf-8", "replace")
            )
            if status:
                # NVRTC does not say which architecture it refused.
                for option in options:
                    if option.startswith("--gpu-architecture="):
                        log = log.replace("--gpu-architecture (-arch)", option)
                return Outcome(None, log or self._error_string(status))
            if target == "ptx":
                return Outcome(self._fetch(program, "PTX").rstrip(b"\0"), log)
            return Outcome(self._fetch(program, "CUBIN"), log)
        finally:
            self._library.nvrtcDestroyProgram(ctypes.byref(program))

    def _fetch(self, program: ctypes.c_void_p, output_name: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"nvrtcGet{output_name}Size", program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self._call(f"nvrtcGet{output_name}", program, buffer)
        return buffer.raw

    def _call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._library, function)(*arguments)
        if status:
            raise OSError(f"{function} failed: {self._error_string(status)}")

    def _error_string(self, status: int) -> str:
        return str(self._library.nvrtcGetErrorString(status).decode())


@functools.lru_cache(maxsize=None)
def load(path: str) -> Nvrtc:
    return Nvrtc(path)


def _strings(texts: Iterable[str | bytes]) -> Any:
    encoded = list(map(os.fsencode, texts))
    return (ctypes.c_char_p * len(encoded))(*encoded)


def _path_bytes(path: str) -> bytes:
    """Encode a path for NVRTC.

    On Windows, NVRTC reads paths in the system code page. So a non-ASCII path is replaced with its short
    name, which is ASCII, if the disk has short names.
    """
    if sys.platform != "win32" or path.isascii():
        return os.fsencode(path)
    short = ctypes.create_unicode_buffer(32768)
    ctypes.windll.kernel32.GetShortPathNameW(path, short, len(short))
    try:
        return (short.value or path).encode("mbcs")
    except UnicodeEncodeError:
        raise OSError(
            f"NVRTC cannot open {path}: the path has characters outside the Windows code page. "
            "Move it to a path with only ASCII characters"
        ) from None
