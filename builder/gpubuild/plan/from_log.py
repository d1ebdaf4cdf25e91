"""Checks whether a build is possible on a machine that is known only from a log.

Where the log gives no information, the machine is assumed to have what the build needs.
"""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.request import Request
from gpubuild.core.results import Gpu, Origin
from gpubuild.inspect.compilers import Compilers
from gpubuild.inspect.distributions import Distribution
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.machine import Machine, Survey
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.release import python_to_create
from gpubuild.plan.steps import Facts, plan_builds
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms.base import GIB, Resources
from gpubuild.platforms.system import System
from gpubuild.registry import Registry

_USUAL_JETPACK = CudaVersion(11, 4)


def require_possible(request: Request, origin: Origin, system: System, registry: Registry) -> None:
    """Raise the error that planning the request would raise on the machine that the log came from.

    The check covers the requested package and the packages that it needs.
    """
    packages = wanted_packages(
        [request], registry, system, installed=() if request.create else origin.versions
    )
    if request.create:
        origin = replace(origin, versions={}, python=None)
    machine = _machine(origin, system, origin.python or python_to_create(packages, ""))
    if not request.create and system.machine == "x86":
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED, "this Python is 32-bit, and CUDA is for 64-bit programs"
        )
    version = CudaVersion.parse(origin.cuda or "") or (_USUAL_JETPACK if system.is_jetson else None)
    toolkits = (CudaToolkit(Path("cuda"), "the log", version),) if version else ()
    surveys = {
        package.recipe.name: Survey(machine, package.variant.toolkit_needs, toolkits) for package in packages
    }
    plan_builds(packages, {name: Facts(survey) for name, survey in surveys.items()})


def _machine(origin: Origin, system: System, python: str) -> Machine:
    here = Path()
    version = (*map(int, python.split(".")), 0)
    target = Target(
        here, "", version, "cpython", False, True, here, here, here, here, here, here, here, "", (), None
    )
    gpus = (Gpu(f"GPU of sm_{origin.architecture}", origin.architecture, GIB),) if origin.architecture else ()
    numpy = origin.versions.get("numpy")
    driver_cuda = CudaVersion.parse(origin.driver or "") or cuda.DOWNLOADABLE[0]
    return Machine(
        system=system,
        target=target,
        has_python_headers=True,
        distributions={"numpy": Distribution("numpy", numpy, Path(os.devnull))} if numpy else {},
        driver=Driver(system.driver_library, driver_cuda, gpus),
        compilers=Compilers(),
        resources=Resources(1, GIB),
        has_other_opencl=False,
    )
