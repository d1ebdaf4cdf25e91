"""Finds NVIDIA's wheels that are already installed, so that their libraries need not be downloaded again."""

from __future__ import annotations

from pathlib import Path

from gpubuild.recipe import Context

from .options import MATH_LIBRARIES

# From CUDA 13 on, the wheels' names have no suffix, and they share one folder.
_FIRST_IN_ONE_FOLDER = 13
_FOLDERS_BEFORE_13 = ("cuda_runtime", "cuda_nvrtc", "nvjitlink", *MATH_LIBRARIES)


def reusable_libraries(ctx: Context, cuda: str) -> list[str]:
    wheels = {"nvrtc": "cuda-nvrtc", **{name: name for name in MATH_LIBRARIES}}
    if not wheel_folders(ctx, cuda):
        return []
    return [library for library, wheel in wheels.items() if _distribution(wheel, cuda) in ctx.installed]


def wheel_folders(ctx: Context, cuda: str) -> list[Path]:
    """Return the folders of the installed NVIDIA wheels. Each folder is the parent of `include` and `lib`.

    Return [] on Windows, or if the installed CUDA runtime wheel is not for the CUDA version `cuda`.
    """
    if not cuda or ctx.system.is_windows:
        return []
    # Each library has its own version number. Only the runtime's number is the CUDA version.
    if not ctx.installed.get(_distribution("cuda-runtime", cuda), "").startswith(f"{cuda}."):
        return []
    major = int(cuda.partition(".")[0])
    names = [f"cu{major}"] if major >= _FIRST_IN_ONE_FOLDER else _FOLDERS_BEFORE_13
    folders = [site / "nvidia" / name for site in ctx.python.sys_path for name in names]
    return [folder for folder in folders if folder.is_dir()]


def _distribution(part: str, cuda: str) -> str:
    major = int(cuda.partition(".")[0])
    return f"nvidia-{part}" if major >= _FIRST_IN_ONE_FOLDER else f"nvidia-{part}-cu{major}"
