"""Defines how a probe script reports its results to gpubuild.

A probe prints each result immediately, as one line that has `MARK` followed by JSON. gpubuild can therefore
find the result even if an import prints other output, or if the probe crashes later.
"""

from __future__ import annotations

import json
import os
import sys
import time
import traceback
from typing import Any, Callable

MARK = "@gpubuild "
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_WSL_DRIVER = "/usr/lib/wsl/lib/libcuda.so.1"
# The variable that names a DLL to load in place of the driver.
DRIVER_STUB = "GPUBUILD_DRIVER_STUB"


def emit(**answer: object) -> None:
    sys.stdout.write("\n" + MARK + json.dumps(answer) + "\n")
    sys.stdout.flush()


def load_driver() -> Any:
    """Return NVIDIA's driver library, loaded with ctypes.

    WSL's driver folder is also tried, because on WSL the loader does not always search that folder.
    """
    import ctypes

    try:
        return ctypes.CDLL(DRIVER)
    except OSError:
        if not os.path.isfile(_WSL_DRIVER):
            raise
        return ctypes.CDLL(_WSL_DRIVER)


def mapped_libraries(stem: str) -> list[str]:
    """Return the paths of the loaded libraries with the given name, such as "libcuda". Linux only."""
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            return sorted({line.split(None, 5)[5].strip() for line in maps if f"/{stem}.so" in line})
    except OSError:
        return []


class NotRun(Exception):
    """The check cannot run on this machine. This does not mean that the build is broken."""


def run_checks(*checks: Callable[[], str | None]) -> None:
    """Call each function, and report its result as a check that is named after the function.

    The status is "passed" if the function returns, "not-run" if it raises `NotRun`, and "failed" if it raises
    any other exception.
    """
    for check in checks:
        name, started = check.__name__.replace("_", "-"), time.monotonic()
        emit(check=name)
        try:
            status, detail = "passed", check() or ""
        except NotRun as reason:
            status, detail = "not-run", str(reason)
        except Exception as error:
            traceback.print_exc()
            status, detail = "failed", f"{type(error).__name__}: {error}"
        emit(check=name, status=status, detail=detail, seconds=time.monotonic() - started)
