"""The values that a recipe's hooks are given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gpubuild.core.request import Request
from gpubuild.inspect.machine import Survey
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.toolkit import host_compiler_for
from gpubuild.plan.variant import Variant
from gpubuild.recipe.options import Options


class MachineValues:
    """What every context has."""

    def __init__(self, survey: Survey, options: Options | None) -> None:
        machine = survey.machine
        self.options: Any = options
        self.system = machine.system
        self.python = machine.target
        self.installed: Mapping[str, str] = {
            name: each.version for name, each in machine.distributions.items()
        }
        self.driver = machine.driver
        self.compiler = machine.compilers.default
        self.has_python_headers = machine.has_python_headers
        self.has_opencl = machine.has_other_opencl
        self.copies = survey.copies


class RequestValues(MachineValues):
    def __init__(self, survey: Survey, options: Options, request: Request) -> None:
        super().__init__(survey, options)
        self.request = request


class PlanValues(MachineValues):
    def __init__(self, survey: Survey, variant: Variant, toolkit: CudaToolkit) -> None:
        super().__init__(survey, variant.options)
        self.version = str(variant.version)
        self.toolkit = toolkit
        compilers, needs_nvcc = survey.machine.compilers, survey.needs.nvcc
        for_nvcc = host_compiler_for(toolkit.version, compilers) if toolkit.version and needs_nvcc else None
        self.host_compiler = for_nvcc or compilers.default
