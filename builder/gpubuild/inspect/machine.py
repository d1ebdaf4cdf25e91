"""Collects the facts about the machine and the target that are needed to plan a build."""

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
    """The facts for planning one package: the machine, the package's installed copies, and the CUDA toolkits.

    Each toolkit has been checked for the toolkit parts in `needs`.
    """

    machine: Machine
    needs: ToolkitNeeds
    toolkits: tuple[CudaToolkit, ...]
    copies: tuple[Copy, ...] = ()

    def for_needs(self, needs: ToolkitNeeds) -> Survey:
        """Return a copy of this survey that considers only the toolkit parts in `needs`.

        Use it when a build needs fewer toolkit parts than the survey searched for.
        """
        fewer = self.needs.only(needs.parts)
        if fewer == self.needs:
            return self
        return replace(
            self, needs=fewer, toolkits=tuple(toolkit.for_fewer_parts(fewer) for toolkit in self.toolkits)
        )


@dataclass(frozen=True)
class Subject:
    """Tells `survey_machine` what to look for: one package's copies, toolkit parts and compiler."""

    names: PackageNames
    needs: ToolkitNeeds
    # The value of --cuda-root. If it is set, no other toolkit is considered.
    cuda_root: Path | None = None
    # The toolkit of the last build, which is considered first.
    earlier_root: Path | None = None
    # The value of --compiler.
    compiler: str = AUTO


def survey_machine(
    target: Target, subjects: Sequence[Subject], driver: Future[Driver] | None = None
) -> list[Survey]:
    """Inspect the machine, and return one `Survey` for each subject.

    If `inspect_driver` is already running in another thread, pass its future as `driver` to reuse the result.
    """
    system = host.system()
    with Tasks() as tasks:
        driver = driver or tasks.start(lambda: inspect_driver(target.python))
        choices = {subject.compiler for subject in subjects}
        compilers = {
            name: tasks.start(functools.partial(inspect_compilers, target, name)) for name in choices
        }
        copies = [tasks.start(functools.partial(find_copies, target, subject.names)) for subject in subjects]
        toolkits = [
            find_toolkits(target, subject.needs, subject.cuda_root, subject.earlier_root)
            if subject.needs
            else ()
            for subject in subjects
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
