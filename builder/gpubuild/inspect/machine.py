"""Everything that a plan is made from."""

from __future__ import annotations

import functools
import platform
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.inspect.compilers import Compilers, inspect_compilers
from gpubuild.inspect.copies import Copy, PackageNames, find_copies
from gpubuild.inspect.distributions import Distribution, visible_distributions
from gpubuild.inspect.driver import Driver, has_other_opencl, inspect_driver
from gpubuild.inspect.resources import Resources, inspect_resources
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds, find_toolkits, is_jetson
from gpubuild.runtime.tasks import Tasks


@dataclass(frozen=True)
class Machine:
    target: Target
    has_python_headers: bool
    distributions: Mapping[str, Distribution]
    copies: tuple[Copy, ...]
    driver: Driver
    # The toolkits are described with these needs in mind.
    needs: ToolkitNeeds
    toolkits: tuple[CudaToolkit, ...]
    compilers: Compilers
    resources: Resources
    machine: str
    libc: str
    is_jetson: bool
    has_other_opencl: bool = False


def inspect_machine(
    target: Target,
    driver: Future[Driver],
    names: PackageNames,
    needs: ToolkitNeeds,
    cuda_root: Path | None = None,
    earlier_root: Path | None = None,
) -> Machine:
    with Tasks() as tasks:
        copies = tasks.start(lambda: find_copies(target, names))
        compilers = tasks.start(lambda: inspect_compilers(target))
        toolkits = find_toolkits(target, needs, cuda_root, earlier_root)
    return Machine(
        target=target,
        has_python_headers=(target.include / "Python.h").exists(),
        distributions=visible_distributions(target),
        copies=copies.result(),
        driver=driver.result(),
        needs=needs,
        toolkits=toolkits,
        compilers=compilers.result(),
        resources=inspect_resources(),
        machine=platform.machine(),
        libc=" ".join(platform.libc_ver()),
        is_jetson=is_jetson(),
        has_other_opencl=has_other_opencl(target.prefix),
    )


def inspect_for_each(target: Target, subjects: Sequence[tuple[PackageNames, ToolkitNeeds]]) -> list[Machine]:
    """The driver, which is slow to start, is asked once for all."""

    def own(names: PackageNames, needs: ToolkitNeeds) -> Callable[[Machine], Machine]:
        copies, toolkits = find_copies(target, names), find_toolkits(target, needs)
        return lambda shared: replace(shared, copies=copies, needs=needs, toolkits=toolkits)

    with Tasks() as tasks:
        driver = tasks.start(lambda: inspect_driver(target.python))
        others = [tasks.start(functools.partial(own, *subject)) for subject in subjects[1:]]
        first = inspect_machine(target, driver, *subjects[0])
    return [first, *(other.result()(first) for other in others)]
