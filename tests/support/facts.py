"""Made-up machines, for testing decisions."""

from dataclasses import replace
from pathlib import Path

from gpubuild.core.cuda import CudaVersion
from gpubuild.core.parts import ToolkitNeeds
from gpubuild.core.results import Gpu
from gpubuild.inspect.compilers import Compilers
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.machine import Machine, Survey
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.steps import Facts, Goal, plan_builds, plans_for
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms.base import GIB, Resources
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
from gpubuild.registry import Registry

WITH_NVCC = ToolkitNeeds(("nvcc",))


def toolkit(version, faults=(), **more):
    root = Path(f"/opt/cuda-{version}")
    return CudaToolkit(root, "a usual place", CudaVersion.parse(version), faults=faults, **more)


def machine(
    driver=None,
    gpu=None,
    toolkits=(),
    gcc=(12,),
    python="3.11",
    jetson=False,
    distributions=None,
    copies=(),
    opencl=False,
    system="linux",
    glibc="2.36",
):
    compilers = tuple(Compiler(Path(f"/usr/bin/g++-{major}"), "gcc", major, f"g++ {major}") for major in gcc)
    root = Path("/env")
    version = (*map(int, python.split(".")), 0)
    folders = [root] * 7
    gpus = (Gpu("Some GPU", gpu, 8 * GIB),) if gpu else ()
    described = Machine(
        system=System(system, "x86_64", f"glibc {glibc}", is_jetson=jetson),
        target=Target(root / "bin/python", "", version, "cpython", False, True, *folders, ".so", (), None),
        has_python_headers=True,
        distributions=distributions or {},
        driver=Driver("libcuda.so.1", CudaVersion.parse(driver), gpus) if driver else Driver(),
        compilers=Compilers(compilers),
        resources=Resources(4, 16 * GIB),
        has_other_opencl=opencl,
    )
    return Survey(
        described,
        WITH_NVCC,
        tuple(toolkit(each) if isinstance(each, str) else each for each in toolkits),
        copies,
    )


def steps(request, survey, installed=(), goal=Goal.INSTALL):
    """Plan the request, and whatever it needs that is not `installed`, for the made-up machine."""
    packages = wanted_packages([request], Registry(), survey.machine.system, installed)
    facts = {each.recipe.name: Facts(replace(survey, needs=each.variant.toolkit_needs)) for each in packages}
    return plan_builds(packages, facts, goal)


def plan(request, survey):
    """Return the plan for the recipe's first selection, with every toolkit that it could use."""
    packages = wanted_packages([request], Registry(), survey.machine.system)
    plans, _ = plans_for(packages[-1], Facts(replace(survey, needs=packages[-1].variant.toolkit_needs)))
    return plans[0]
