"""Implements the context objects that a recipe's hooks receive during planning.

recipe/contexts.py documents their interfaces.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpubuild.core.request import Request
from gpubuild.inspect.machine import Survey
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.compiler import host_compiler_for
from gpubuild.plan.variant import Variant
from gpubuild.platforms.binaries import Linkage, read_linkage
from gpubuild.recipe.options import Options

TOOLKIT_RECORD_FORMAT = 2


class ContextImpl:
    def __init__(self, survey: Survey, options: Options | None) -> None:
        machine = survey.machine
        self.options: Any = options
        self.system = machine.system
        self.python = machine.target
        self.installed: Mapping[str, str] = {
            name: distribution.version for name, distribution in machine.distributions.items()
        }
        self.driver = machine.driver
        self.compiler = machine.compilers.default
        self.has_python_headers = machine.has_python_headers
        self.has_opencl = machine.has_other_opencl
        self.copies = survey.copies


class SelectContextImpl(ContextImpl):
    def __init__(self, survey: Survey, options: Options, request: Request, previous: Options | None) -> None:
        super().__init__(survey, options)
        self.request = request
        self.previous_options: Any = previous


class PlanContextImpl(ContextImpl):
    def __init__(self, survey: Survey, variant: Variant, toolkit: CudaToolkit, in_place: bool = True) -> None:
        super().__init__(survey, variant.options)
        self.version = str(variant.version)
        self.toolkit = toolkit
        uses_nvcc = survey.needs.nvcc and "nvcc" not in toolkit.missing
        self.host_compiler = self.compiler if variant.recipe.compiles_at_run_time else None
        if toolkit.version and uses_nvcc:
            self.host_compiler = host_compiler_for(toolkit.version, survey.machine)
        self._in_place = in_place

    def linkage(self, library: Path) -> Linkage:
        return read_linkage(library)

    def toolkit_record(self, package_folder: str) -> dict[str, object]:
        def location(path: Path | None) -> str | None:
            return str(self.locate(path, package_folder)) if path else None

        toolkit, compiler = self.toolkit, self.host_compiler
        nvrtc = toolkit.library("nvrtc")
        return {
            "format": TOOLKIT_RECORD_FORMAT,
            # On Windows, nvcc finds Visual Studio's compiler by itself.
            "nvcc": location(toolkit.nvcc if compiler or self.system.is_windows else None),
            "nvrtc": location(nvrtc),
            "host_compiler": location(compiler.path if compiler else None),
            "compiler_flags": compiler.run_time_flags(self.python.multiarch_root) if compiler else [],
            "include": location(toolkit.include),
            "libraries": [location(library) for library in toolkit.libraries if library != nvrtc],
            "library_folder": location(toolkit.library_folder),
        }

    def portable_toolkit_record(self, nvidia_wheels: bool) -> dict[str, object]:
        toolkit = self.toolkit
        return {
            "format": TOOLKIT_RECORD_FORMAT,
            "libraries": [
                library.name for library in toolkit.libraries if library != toolkit.library("nvrtc")
            ],
            "nvidia_wheels": toolkit.version.major if nvidia_wheels and toolkit.version else None,
        }

    def locate(self, path: Path, folder: str) -> Path:
        start = os.path.realpath(self.python.platlib / folder)
        return (
            Path(os.path.relpath(path, start))
            if self._in_place and path.is_relative_to(self.python.root)
            else path
        )
