"""A description of compiled extensions, for `BuildContext.compile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

# Inputs from elsewhere on the machine are linked into the source tree under these names. Their real paths
# may hold characters that build tools misread, and would keep a compiler cache from hitting.
INPUTS = "gpubuild-inputs"
CUDA_INCLUDE = f"{INPUTS}/cuda-include"
CUDA_LIBRARIES = f"{INPUTS}/lib"
PYTHON_INCLUDE = f"{INPUTS}/python-include"
NUMPY_LAYER = f"{INPUTS}/site"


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
    # Where a build finds the toolkit's headers and libraries, from the top of the source tree.
    CUDA_INCLUDE: ClassVar[str] = CUDA_INCLUDE
    CUDA_LIBRARIES: ClassVar[str] = CUDA_LIBRARIES

    # name, version, description, license and python_requires.
    metadata: Mapping[str, str]
    # What goes into site-packages as it is.
    files: Sequence[str]
    extensions: Sequence[Extension]
    requirements: Sequence[str] = ()
    # A folder whose content goes into the environment's root.
    data: Path | None = None
    # A pattern for the paths of the sources that take longest to compile. They are started first.
    slowest_sources: str = ""
    # Patterns for groups of sources. Each group is compiled as one unit, so that its headers are read once.
    joined_sources: tuple[str, ...] = ()
