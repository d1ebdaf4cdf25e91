"""A description of compiled extensions, for `BuildContext.compile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# Inputs from elsewhere on the machine are linked into the source tree under these names. Their real paths
# may hold characters that build tools misread, and would keep a compiler cache from hitting.
INPUTS = "gpubuild-inputs"
CUDA_INCLUDE = f"{INPUTS}/cuda-include"
CUDA_LIBRARIES = f"{INPUTS}/lib"
PYTHON_INCLUDE = f"{INPUTS}/python-include"
NUMPY_LAYER = f"{INPUTS}/site"


@dataclass(frozen=True)
class Schedule:
    """How to order and group a package's sources, by patterns that match their paths."""

    # Started before all others, since they take the longest.
    first: str = ""
    # Each group is compiled as one unit, since its files spend most of their time on the same headers.
    together: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extension:
    """As setuptools describes one. Paths are relative to the source tree."""

    name: str
    sources: Sequence[str]
    macros: Sequence[str] = ()
    include_dirs: Sequence[str] = ()
    library_dirs: Sequence[str] = ()
    libraries: Sequence[str] = ()
    # Folders to load libraries from, ahead of all others.
    rpath: Sequence[str] = ()
    extra_compile_args: Sequence[str] = ()
    extra_link_args: Sequence[str] = ()


@dataclass(frozen=True)
class Project:
    # name, version, description, license and python_requires.
    metadata: Mapping[str, str]
    # What goes into site-packages as it is.
    files: Sequence[str]
    extensions: Sequence[Extension]
    requirements: Sequence[str] = ()
    # A folder whose content goes into the environment's root.
    data: Path | None = None
