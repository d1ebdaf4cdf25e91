"""The checks that a recipe can ask for, on a package that is staged or has just been installed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild.build import inputs
from gpubuild.build.failures import explained
from gpubuild.build.stub import with_driver_stub
from gpubuild.cli.output import Step
from gpubuild.core import cuda
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding, first_few
from gpubuild.inspect.driver import symbols_missing_from_driver
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.plan import Plan
from gpubuild.plan.toolkit import obtainable_versions
from gpubuild.platforms.elf import Linkage, read_linkage
from gpubuild.runtime import probing

# The result has to work in a shell where none of these was exported.
_IGNORED_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")


@dataclass(frozen=True)
class Verification:
    plan: Plan
    toolkit: CudaToolkit
    # Folders to import from, ahead of the environment's own. The package is in the first.
    sites: tuple[Path, ...]
    scratch: Path
    step: Step
    # Once installed, the bytes are those that passed when staged, and only their place is new.
    staged: bool
    # For what is amiss around a package that is itself sound.
    notes: list[Finding]

    def failure(self, code: str, what: str, evidence: str, remedy: str = "") -> BuildError:
        remedy = remedy or self.plan.recipe.build_remedy(self.plan.settings)
        return BuildError(
            code, f"the new {self.plan.recipe.title} {what}", self.step.with_log(evidence), remedy
        )

    def extension(self, module: str) -> Linkage:
        path = self.sites[0] / (module.replace(".", "/") + self.plan.facts.target.extension_suffix)
        if not path.is_file():
            raise self.failure("build-failed", f"has no {module} for this Python", f"there is no {path.name}")
        linkage = read_linkage(path)
        self.step.log(f"{module} needs {', '.join(linkage.needed)}; run-time path: {linkage.search_path}")
        return linkage

    def driver_extension(self, module: str) -> Linkage:
        """Check what an extension module that calls the driver asks of the loader."""
        linkage = self.extension(module)
        for library in (cuda.DRIVER_LIBRARY, *(library.name for library in self.toolkit.libraries)):
            if library not in linkage.needed:
                evidence = f"{module} needs only {', '.join(linkage.needed)}"
                raise self.failure("cuda-link-lib-missing", f"is not linked against {library}", evidence)
        for folder in map(Path, linkage.search_path):
            if (
                folder.name == "stubs"
                or folder.is_relative_to(self.scratch.parent)
                or inputs.FOLDER in folder.parts
            ):
                evidence = f"the run-time path of {module} has {folder}"
                raise self.failure(
                    "stub-on-runtime-path", "could load a stub in place of the driver", evidence
                )
        self._check_driver_symbols(linkage)
        return linkage

    def require_checks(
        self, script: Path, *arguments: str, meanings: Mapping[str, str], driver_symbols: Sequence[str] = ()
    ) -> None:
        """Run a probe's checks in the target; with no driver, against a stub that has `driver_symbols`.

        For each check, `meanings` completes "the new package ..." should it fail.
        """
        target = self.plan.facts.target
        env = probing.environment_without(*_IGNORED_VARIABLES) | probing.confined_to(self.scratch)
        if driver_symbols and self.plan.facts.driver.library is None:
            env = with_driver_stub(env, self.scratch, driver_symbols, self.plan.compiler, self.step)
        answers = probing.ask(
            target.python,
            script,
            *arguments,
            layers=self.sites,
            timeout=600,
            env=env,
            cwd=self.scratch,
            log=self.step.log,
        )
        for check in answers.checks:
            if check.status != "passed":
                answers.child.raise_if_disk_full(self.scratch)
                what = meanings.get(check.name, "crashes")
                failure = self.failure("verification-failed", what, check.detail)
                raise explained(failure, f"{answers.child.output}\n{check.detail}", self.plan, self.step)

    def _check_driver_symbols(self, linkage: Linkage) -> None:
        facts = self.plan.facts
        if facts.driver.library is None:
            return
        if missing := symbols_missing_from_driver(
            facts.target.python, cuda.driver_symbols(linkage.undefined)
        ):
            older = [
                v for v in obtainable_versions(facts) if self.toolkit.version and v < self.toolkit.version
            ]
            raise self.failure(
                "driver-older-than-headers",
                "calls functions that this driver lacks",
                f"{facts.driver.library} lacks {first_few(missing, ', ')}",
                f"use --cuda {older[0]}, or update the driver" if older else "update the driver",
            )
