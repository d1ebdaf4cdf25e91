"""A description of compiled extensions, for `BuildContext.compile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

# Inputs from elsewhere on the machine are linked into the source tree under these names. Their real paths
# may contain characters that build tools misread, and would cause misses in a compiler cache.
INPUTS = "gpubuild-inputs"
CUDA_INCLUDE = f"{INPUTS}/cuda-include"
CUDA_LIBRARIES = f"{INPUTS}/lib"
PYTHON_INCLUDE = f"{INPUTS}/python-include"
NUMPY_LAYER = f"{INPUTS}/site"


@dataclass(frozen=True)
class Extension:
    """One extension module, described much as in setuptools. Paths are relative to the source tree."""

    # The module's dotted name, such as "pyopencl._cl".
    name: str
    # The C or C++ files to compile.
    sources: Sequence[str]
    # Preprocessor definitions, each written as NAME or NAME=VALUE.
    macros: Sequence[str] = ()
    # Folders to search for headers. gpubuild adds the folders of Python and NumPy.
    include_dirs: Sequence[str] = ()
    # Folders to search for libraries when linking.
    library_dirs: Sequence[str] = ()
    # The libraries to link against, named as for `-l`, such as "cuda".
    libraries: Sequence[str] = ()
    # Folders to load libraries from at run time, before all other folders. Linux only.
    rpath: Sequence[str] = ()
    # Extra flags for the compiler.
    extra_compile_args: Sequence[str] = ()
    # Extra flags for the link command.
    extra_link_args: Sequence[str] = ()


@dataclass(frozen=True)
class Project:
    """Everything that `BuildContext.compile` puts into a wheel."""

    # The folder of the toolkit's headers during a build, relative to the source tree.
    CUDA_INCLUDE: ClassVar[str] = CUDA_INCLUDE
    # The folder of the toolkit's libraries during a build, relative to the source tree.
    CUDA_LIBRARIES: ClassVar[str] = CUDA_LIBRARIES

    # The wheel's metadata: name and version, and optionally description, license and python_requires.
    metadata: Mapping[str, str]
    # The files to copy unchanged from the source tree to the same paths in site-packages.
    files: Sequence[str]
    # The extension modules to compile.
    extensions: Sequence[Extension]
    # The requirements that the wheel declares, in addition to the recipe's `requires`.
    requirements: Sequence[str] = ()
    # A folder whose content is installed into the environment's root. Linux only.
    data: Path | None = None
    # A regular expression for the paths of the sources that take longest to compile. They are started first.
    slowest_sources: str = ""
    # Regular expressions that each match a group of sources. Each group is compiled as one translation unit,
    # so that its headers are parsed only once.
    joined_sources: tuple[str, ...] = ()
