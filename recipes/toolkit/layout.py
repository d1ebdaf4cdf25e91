"""Plans a CUDA_HOME folder that has the layout of NVIDIA's installer, and consists of symbolic links.

The links point to the real files, which may be in a toolkit's folder or in several of NVIDIA's wheels.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
from pathlib import Path

from gpubuild.recipe import PlanContext

from .options import ToolkitOptions
from .wheels import wheel_folders

# The folder in site-packages that becomes CUDA_HOME.
HOME = "gpubuild_toolkit"
# A conda environment has its other programs and libraries in the same folders as CUDA's.
_CUDA_PROGRAM = re.compile(
    r"nvcc(\.profile)?|crt|ptxas|fatbinary|bin2c|cicc|tileiras|nv(link|disasm|prune)|cu(dafe\+\+|objdump|\+\+filt)|__nvcc.*"
)
_CUDA_LIBRARY = re.compile(
    r"lib(cu(da(?!\.so)|blas|fft|rand|solver|sparse|libos|pti|file|dnn|filt)|npp|nv(?!idia)).*\.(so|a)\b.*"
)
_DEBIANS_ROOT = Path("/usr")


def cuda_home(ctx: PlanContext[ToolkitOptions]) -> Path:
    return ctx.python.platlib / HOME if uses_links(ctx) else ctx.toolkit.root


def uses_links(ctx: PlanContext[ToolkitOptions]) -> bool:
    """Return whether to build CUDA_HOME out of symbolic links, instead of using the toolkit where it is.

    Links are not used on Windows, because only administrators can create them there. They are not used for
    Debian's toolkit either, because it is installed in folders that programs already search.
    """
    return not ctx.system.is_windows and ctx.toolkit.root != _DEBIANS_ROOT


def links(ctx: PlanContext[ToolkitOptions]) -> dict[str, Path]:
    """Return the symbolic links that form CUDA_HOME.

    Each key is a link's path relative to site-packages. Each value is the path that the link points to.
    """
    toolkit = ctx.toolkit
    if not uses_links(ctx) or toolkit.include is None:
        return {}
    wheels = wheel_folders(ctx, str(toolkit.version))
    own_libraries = [path.parent for path in toolkit.libraries] + list(filter(None, [toolkit.library_folder]))
    # The first file with each name is used. The wheels' libraries come first, because a program must load the
    # same libraries as PyTorch.
    sources = {
        "bin": [toolkit.root / "bin"],
        "include": [toolkit.include, *(folder / "include" for folder in wheels)],
        "lib64": [*(folder / "lib" for folder in wheels), *dict.fromkeys(own_libraries)],
    }
    wanted = {
        "bin": _CUDA_PROGRAM,
        "include": re.compile(r"(?!__init__|__pycache__).*"),
        "lib64": _CUDA_LIBRARY,
    }
    found = {"nvvm": toolkit.root / "nvvm"}
    for top, folders in sources.items():
        for file in (file for folder in folders for file in toolkit.files_in(folder)):
            if wanted[top].fullmatch(file.name):
                found.setdefault(f"{top}/{file.name}", file)
    # A linker looks for names with no version, which the wheels do not have.
    for name in sorted(found, key=len):
        if versioned := re.fullmatch(r"(lib64/.*\.so)\.[0-9.]+", name):
            found.setdefault(versioned[1], found[name])
    found |= {f"bin/{name}": path for name, path in compiler_links(ctx).items()}
    # There are hundreds of files, but only a few folders.
    locate = functools.cache(ctx.locate)
    located = {
        f"{HOME}/{name}": locate(path.parent, os.path.dirname(f"{HOME}/{name}")) / path.name
        for name, path in found.items()
    }
    # The nvcc of NVIDIA's wheels and of conda's packages looks in `lib`.
    return {**located, f"{HOME}/lib": Path("lib64")}


def compiler_links(ctx: PlanContext[ToolkitOptions]) -> dict[str, Path]:
    """Map the link names g++, c++, gcc and cc to the programs of nvcc's host compiler.

    Return {} if there is no host compiler, or if the host compiler is already the g++ on PATH.
    """
    compiler, home = ctx.host_compiler, ctx.python.platlib / HOME
    others = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != home / "bin")
    if compiler is None or str(compiler.path) == shutil.which("g++", path=others):
        return {}
    # Under `gpubuild run`, the compiler that is found may be one of these links.
    for_cxx, for_c = (
        _link_target(path) if path.parent == home / "bin" else path
        for path in (compiler.path, compiler.for_c)
    )
    return {"g++": for_cxx, "c++": for_cxx, "gcc": for_c, "cc": for_c}


def _link_target(link: Path) -> Path:
    return Path(os.path.normpath(link.parent / link.readlink()))
