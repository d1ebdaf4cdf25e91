"""Everything that a plan is made from."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.core.parts import ToolkitNeeds
from gpubuild.inspect.compilers import AUTO, Compilers, inspect_compilers
from gpubuild.inspect.copies import Copy, PackageNames, find_copies
from gpubuild.inspect.distributions import Distribution, visible_distributions
from gpubuild.inspect.driver import Driver, has_other_opencl, inspect_driver
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, find_toolkits
from gpubuild.platforms import host
from gpubuild.platforms.base import Resources
from gpubuild.platforms.system import System
from gpubuild.runtime.tasks import Tasks


@dataclass(frozen=True)
class Machine:
    system: System
    target: Target
    distributions: Mapping[str, Distribution]
    driver: Driver
    compilers: Compilers
    resources: Resources
    has_python_headers: bool = True
    has_other_opencl: bool = False


@dataclass(frozen=True)
class Survey:
    """What a search of the machine found, for one package's names and what it needs of a toolkit."""

    machine: Machine
    needs: ToolkitNeeds
    toolkits: tuple[CudaToolkit, ...]
    copies: tuple[Copy, ...] = ()

    def for_needs(self, needs: ToolkitNeeds) -> Survey:
        """Return the survey for a build that needs only some of the parts of CUDA that were looked for."""
        fewer = self.needs.only(needs.parts)
        if fewer == self.needs:
            return self
        return replace(
            self, needs=fewer, toolkits=tuple(toolkit.for_fewer_parts(fewer) for toolkit in self.toolkits)
        )


@dataclass(frozen=True)
class Subject:
    names: PackageNames
    needs: ToolkitNeeds
    # The only toolkit to look at; or else, the one to look at first.
    cuda_root: Path | None = None
    earlier_root: Path | None = None
    # As --compiler.
    compiler: str = AUTO


def survey_machine(
    target: Target, subjects: Sequence[Subject], driver: Future[Driver] | None = None
) -> list[Survey]:
    """Return a survey for each subject. The driver is asked only once, here or by the caller."""
    system = host.system()
    with Tasks() as tasks:
        driver = driver or tasks.start(lambda: inspect_driver(target.python))
        choices = {subject.compiler for subject in subjects}
        compilers = {
            name: tasks.start(functools.partial(inspect_compilers, target, name)) for name in choices
        }
        copies = [tasks.start(functools.partial(find_copies, target, each.names)) for each in subjects]
        toolkits = [
            find_toolkits(target, each.needs, each.cuda_root, each.earlier_root) if each.needs else ()
            for each in subjects
        ]
    machine = Machine(
        system=system,
        target=target,
        distributions=visible_distributions(target),
        driver=driver.result(),
        compilers=Compilers(),
        resources=host.resources(),
        has_python_headers=(target.include / "Python.h").exists(),
        has_other_opencl=has_other_opencl(target.prefix),
    )
    return [
        Survey(
            replace(machine, compilers=compilers[subject.compiler].result()),
            subject.needs,
            found,
            copy.result(),
        )
        for subject, found, copy in zip(subjects, toolkits, copies, strict=True)
    ]
