"""The parts of PyCUDA's build that differ for Windows."""

from __future__ import annotations

import shutil
from dataclasses import replace

from gpubuild.recipe import BuildContext, Project, SelectContext, UnsupportedError

from .options import PyCudaOptions

_BOOST = "bpl-subset/bpl_subset"
_THREADS = f"{_BOOST}/libs/thread/src"
# Boost's own declarations of Windows' functions clash with MinGW's.
_MACROS = ("BOOST_USE_WINDOWS_H", "WIN32_LEAN_AND_MEAN")


def require_possible(ctx: SelectContext[PyCudaOptions]) -> None:
    if ctx.options.backend == "setuptools":
        summary = "on Windows, upstream's own build needs Visual Studio, which gpubuild does not support"
        raise UnsupportedError("platform-unsupported", summary, remedy="leave out --backend setuptools")
    if ctx.options.kernels == "nvcc" and not shutil.which("cl"):
        raise UnsupportedError(
            "host-compiler-missing",
            "on Windows nvcc needs Visual Studio's cl.exe, which is not on PATH",
            remedy="use --kernels auto, which needs neither nvcc nor cl.exe\n"
            "or use an x64 Native Tools Command Prompt",
        )


def project_of(ctx: BuildContext[PyCudaOptions]) -> Project:
    tree = ctx.tree
    # Copy this folder, or else setup.py would make a symbolic link to it.
    shutil.copytree(
        tree / _BOOST / "boost",
        tree / _BOOST / "pycudaboost",
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    project = ctx.read_setup_py()
    # setup.py chooses Boost's thread sources for the system that it runs on, which may be Linux.
    win32_sources = sorted([*tree.glob(f"{_THREADS}/win32/*.cpp"), *tree.glob(f"{_THREADS}/tss_null.cpp")])
    threads = [path.relative_to(tree).as_posix() for path in win32_sources]
    extensions = []
    for extension in project.extensions:
        sources = [path for path in extension.sources if _THREADS not in path.replace("\\", "/")]
        if len(sources) < len(extension.sources):
            extension = replace(extension, sources=[*sources, *threads], macros=[*extension.macros, *_MACROS])
        extensions.append(extension)
    return replace(project, extensions=extensions)
