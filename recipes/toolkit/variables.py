"""The environment variables by which PyTorch, CMake, setuptools and others find the toolkit."""

from __future__ import annotations

import shlex
from pathlib import Path

from gpubuild.recipe import PlanContext

from . import layout
from .options import ToolkitOptions


def variables(ctx: PlanContext[ToolkitOptions]) -> dict[str, str | list[Path]]:
    home, toolkit = layout.cuda_home(ctx), ctx.toolkit
    found: dict[str, str | list[Path]] = {
        name: str(home) for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT")
    }
    found |= _architectures(ctx)
    if toolkit.nvcc:
        found["CUDACXX"] = str(home / "bin" / toolkit.nvcc.name)
    if ctx.system.is_windows:
        return found | {
            "PATH": list(dict.fromkeys([home / "bin", *(path.parent for path in toolkit.libraries)]))
        }
    if ctx.host_compiler:
        found["CUDAHOSTCXX"] = str(layout.compiler_links(ctx).get("g++", ctx.host_compiler.path))
    return found | (_for_links(ctx, home) if layout.uses_links(ctx) else {})


def _for_links(ctx: PlanContext[ToolkitOptions], home: Path) -> dict[str, str | list[Path]]:
    libraries, compiler = home / "lib64", ctx.host_compiler
    # With a run-time path, the built programs can load their libraries later without these variables. Both
    # LD_RUN_PATH and LDFLAGS are set: a linker ignores LD_RUN_PATH if it is given another run-time path, and
    # not every build reads LDFLAGS.
    link_flags = [f"-Wl,-rpath,{libraries}", *(compiler.link_flags if compiler else ())]
    found: dict[str, str | list[Path]] = {}
    if compiler and compiler.has_own_libc:
        # That C library is older than the machine's, and lacks functions that NVIDIA's libraries call.
        link_flags.append("-Wl,--allow-shlib-undefined")
        found["NVCC_APPEND_FLAGS"] = "-Xlinker=--allow-shlib-undefined"
    found |= {
        "PATH": [home / "bin"],
        "CPATH": [home / "include"],
        "LIBRARY_PATH": [libraries, libraries / "stubs"],
        "LD_LIBRARY_PATH": [libraries],
        "LD_RUN_PATH": [libraries],
        "LDFLAGS": shlex.join(link_flags),
    }
    if compiler and layout.compiler_links(ctx):
        found |= {"CC": "gcc", "CXX": "g++"}
        flags = [
            flag for flag in compiler.run_time_flags(ctx.python.multiarch_root) if flag not in link_flags
        ]
        if flags:
            found["CPPFLAGS"] = shlex.join(flags)
    return found


def _architectures(ctx: PlanContext[ToolkitOptions]) -> dict[str, str]:
    """Return the variables that name the GPU architectures to compile for.

    With no GPU, as in an image build, use the toolkit's oldest architecture. Its PTX runs on all later GPUs.
    """
    numbers = sorted({gpu.architecture for gpu in ctx.driver.gpus})
    for_torch = [f"{number // 10}.{number % 10}" for number in numbers or [ctx.toolkit.oldest_architecture]]
    return {
        "CUDAARCHS": ";".join(map(str, numbers or [ctx.toolkit.oldest_architecture])),
        "TORCH_CUDA_ARCH_LIST": ";".join(for_torch) + ("" if numbers else "+PTX"),
    }
