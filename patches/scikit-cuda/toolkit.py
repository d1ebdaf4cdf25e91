"""Finds CUDA's libraries with nothing exported. gpubuild adds this module to scikit-cuda."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import sys
from typing import Any

from . import _toolkit_record

# What each library asks the loader for, which looks beside it only in some of NVIDIA's layouts.
_NEEDS = {"cusparse": ("nvJitLink",), "cusolver": ("nvJitLink", "cusparse")}


def library_names(name: str) -> list[str]:
    """What the install recorded, or the wheels that it declared; then the names that CUDA 11 to 13 use."""
    own = _toolkit_record.library_files(f"lib{name}.so", f"{name}64_")
    for path in own[:1]:
        _load_needs(name, os.path.dirname(path))
    if sys.platform == "win32":
        return [*own, *(f"{name}64_{number}.dll" for number in ("13", "12", "11", "110", "10"))]
    return [*own, *(f"lib{name}.so.{number}" for number in ("13", "12", "11", "11.0", "10"))]


class Library:
    """One in which a function that CUDA has removed can be declared, and fails when it is called."""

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
        found = (lambda *_: self.require(name)) if is_removed else getattr(self._library, name)
        setattr(self, name, found)
        return found


def _load_needs(name: str, folder: str) -> None:
    component, kind = os.path.split(glob.escape(folder))
    for needed in _NEEDS.get(name, ()):
        # Before CUDA 13, each of NVIDIA's wheels has a folder of its own.
        places = [component, os.path.join(os.path.dirname(component), needed.lower())]
        file = f"{needed}*.dll" if sys.platform == "win32" else f"lib{needed}.so.*"
        for path in [path for place in places for path in glob.glob(os.path.join(place, kind, file))][:1]:
            with contextlib.suppress(OSError):
                ctypes.CDLL(path)
