"""Runs a recipe's probes on its package, using a stub of the driver if the machine has no driver."""

from __future__ import annotations

import functools
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from gpubuild.build.stub import make_driver_stub
from gpubuild.core import cuda
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.target import Target
from gpubuild.platforms.binaries import try_read_linkage
from gpubuild.platforms.system import with_driver_stub
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry
from gpubuild.runtime import probing
from gpubuild.runtime.monitor import Step

_IMPORT = probing.PROBES / "imports.py"
_MAKING_STUB = threading.Lock()


@dataclass
class Prober:
    recipe: Recipe
    machine: Machine
    scratch: Path
    # Folders to import from, ahead of the environment's own.
    sites: tuple[Path, ...] = ()
    # Prefixes of the environment variables to hide from a probe.
    hidden: tuple[str, ...] = ()
    # Whether to also hide PYTHONPATH and the user site, which could mask an undeclared dependency.
    alone: bool = False

    def ask(
        self, probe: str | Path, *arguments: str | Path, step: Step, timeout: float = 600
    ) -> probing.Answers:
        return probing.ask(
            self.machine.target.python,
            self.recipe.folder / probe,
            *arguments,
            layers=self.sites,
            timeout=timeout,
            env=self._with_stub(self.env, step),
            cwd=self.scratch,
            log=step.log,
        )

    def imports(self, *more: str, step: Step, timeout: float = 600) -> probing.Answers:
        """Import each module in the recipe's `imports` and in `more`, and stop at the first failure.

        Return the probe's answers for the last module that was tried.

        Each module is imported in a separate process, because a library that one module has loaded could hide
        the fact that another module cannot find that library.
        """
        for module in (*self.recipe.imports, *more):
            answers = self.ask(_IMPORT, module, step=step, timeout=timeout)
            if any(check.status != "passed" for check in answers.checks):
                break
        return answers

    @property
    def env(self) -> dict[str, str]:
        env = probing.environment_without(*self.hidden, *(["PYTHON"] if self.alone else []))
        return env | probing.confined_to(self.scratch) | ({"PYTHONNOUSERSITE": "1"} if self.alone else {})

    @property
    def cannot_load(self) -> bool:
        """Whether the package cannot be imported on this machine for lack of a driver.

        This is true if the package needs the driver, and there is neither a driver nor a compiler to build a
        stub.
        """
        return self.machine.compilers.default is None and bool(self._symbols_to_stub)

    @functools.cached_property
    def _symbols_to_stub(self) -> list[str]:
        if self.machine.driver.library:
            return []
        target, symbols = self.machine.target, set()
        for recipe in Registry().with_needs(self.recipe):
            symbols |= set(recipe.driver_calls)
            for module in recipe.driver_modules:
                files = [extension_file(site, module, target) for site in (*self.sites, *target.sys_path)]
                if linkage := try_read_linkage(next(filter(os.path.isfile, files), None)):
                    symbols |= linkage.undefined
        return cuda.driver_symbols(symbols)

    def _with_stub(self, env: dict[str, str], step: Step) -> dict[str, str]:
        compiler = self.machine.compilers.default
        if not (compiler and self._symbols_to_stub):
            return env
        stub = self.scratch / "driver" / self.machine.system.driver_library
        with _MAKING_STUB:
            if not stub.exists():
                make_driver_stub(stub, self._symbols_to_stub, self.machine.system, compiler, step)
        return with_driver_stub(env, stub)


def extension_file(site: Path, module: str, target: Target) -> Path:
    return site / (module.replace(".", "/") + target.extension_suffix)
