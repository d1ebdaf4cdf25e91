"""Finds CUDA's libraries without any environment variables. gpubuild adds this module to scikit-cuda."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import sys
from typing import Any

from . import _toolkit_record

# The libraries that each library depends on. They are loaded first, because the system's loader finds them by
# itself only in some of NVIDIA's folder layouts.
_DEPENDENCIES = {"cusparse": ("nvJitLink",), "cusolver": ("nvJitLink", "cusparse")}


def library_names(name: str) -> list[str]:
    """Return the paths and file names to try for a CUDA library, best first.

    The files that were recorded at install time, or that are in the required NVIDIA wheels, come first. The
    file names that CUDA 11 to 13 use come next.
    """
    recorded = _toolkit_record.library_files(f"lib{name}.so", f"{name}64_")
    for path in recorded[:1]:
        _load_dependencies(name, os.path.dirname(path))
    if sys.platform == "win32":
        return [*recorded, *(f"{name}64_{number}.dll" for number in ("13", "12", "11", "110", "10"))]
    return [*recorded, *(f"lib{name}.so.{number}" for number in ("13", "12", "11", "11.0", "10"))]


class Library:
    """Wraps a ctypes library so that looking up a function that CUDA has removed does not fail.

    scikit-cuda's modules declare such functions when they are imported. Calling a removed function raises
    NotImplementedError.
    """

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def has(self, name: str) -> bool:
        return hasattr(self._library, name)

    def require(self, name: str) -> None:
        if not self.has(name):
            file = os.path.basename(self._library._name)
            raise NotImplementedError(f"{name} is not in {file}: this version of CUDA has removed it")

    def __getattr__(self, name: str) -> Any:
        is_removed = name.startswith("cu") and not self.has(name)
        attribute = (lambda *_: self.require(name)) if is_removed else getattr(self._library, name)
        setattr(self, name, attribute)
        return attribute


def _load_dependencies(name: str, folder: str) -> None:
    component, subfolder = os.path.split(glob.escape(folder))
    for needed in _DEPENDENCIES.get(name, ()):
        # Before CUDA 13, each of NVIDIA's wheels has a folder of its own.
        places = [component, os.path.join(os.path.dirname(component), needed.lower())]
        pattern = f"{needed}*.dll" if sys.platform == "win32" else f"lib{needed}.so.*"
        for path in [path for place in places for path in glob.glob(os.path.join(place, subfolder, pattern))][
            :1
        ]:
            with contextlib.suppress(OSError):
                ctypes.CDLL(path)
