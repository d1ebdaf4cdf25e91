"""Wheels for the target, and private sets of tools that never enter it."""

from __future__ import annotations

import hashlib
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.request import PackageSources
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.distributions import fits, unmet, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.obtain.conda_forge import CondaForge
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.index import read_index_settings
from gpubuild.obtain.resolve import Resolver
from gpubuild.runtime import probing, process
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import flat_scheme, unpack_wheel

# Wheels that only deliver a program, for which the one on PATH will do.
_PROGRAMS = ("cmake", "ninja")
# More than half of the build tools' files, which only `cmake --help-*` reads.
_MANUALS = re.compile(r"cmake/data/share/cmake-[0-9.]+/Help/")


@dataclass(frozen=True)
class Tools:
    # Folders to import from. With none, the tools are the target's own.
    layers: tuple[Path, ...]
    programs: Path


class Fetcher:
    def __init__(
        self,
        target: Target,
        sources: PackageSources,
        cache: Cache,
        scratch: Path,
        constraints: Sequence[Constraint] = (),
        platforms: Sequence[str] = (),
    ) -> None:
        """`platforms` are the tags of the wheels to take, where those are not for this machine."""
        self.target = target
        self.cache = cache
        self.scratch = scratch
        self.downloader = Downloader(read_index_settings(target.prefix, sources), cache, scratch, platforms)
        self.resolver = Resolver(target, self.downloader, scratch, constraints)
        self.conda_forge = CondaForge(self.downloader, target.prefix, scratch)

    def wheels(
        self, requirements: Sequence[str], step: Step, *, beside_installed: bool = False
    ) -> list[Path]:
        """For the environment, and so within the user's constraints."""
        pins = self.resolver.resolve(requirements, step, beside_installed=beside_installed)
        return self._pinned_wheels(pins, step)

    def tool_wheels(self, requirements: Sequence[str], step: Step) -> list[Path]:
        """For tools that never enter the environment, which the user's constraints do not concern."""
        pins = self.resolver.resolve(requirements, step, beside_installed=False, constrained=False)
        return self._pinned_wheels(pins, step)

    def _pinned_wheels(self, pins: Sequence[str], step: Step) -> list[Path]:
        files = [self.downloader.package(pin, step, python=self.target.version) for pin in pins]
        wheels = [file if file.suffix == ".whl" else self.resolver.wheel_from(file, step) for file in files]
        self.downloader.used.update(wheels)
        return wheels

    def private_tools(
        self, label: str, requirements: Sequence[str], step: Step, *, precompiled: bool = False
    ) -> Tools:
        def fill(folder: Path) -> None:
            for wheel in self.tool_wheels(requirements, step):
                unpack_wheel(wheel, flat_scheme(folder), self.target.python, without=_MANUALS)
            # Entry points name one interpreter, while the entry serves every environment of this version.
            for program in fs.children(folder / "bin"):
                with program.open("rb") as file:
                    if file.read(2) == b"#!":
                        program.unlink()
            if precompiled:
                probing.precompile(self.target.python, folder / "site")
            step.summary = "fetched " + ", ".join(Requirement(text).name for text in requirements)

        identity = repr((sorted(requirements), platform.machine(), platform.libc_ver()))
        name = f"{label}-py{self.target.short_version}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        with self.cache.entry("tools", name, fill, step) as folder:
            return Tools((folder / "site",), folder / "bin")

    def lacking_from_target(self, requirements: Sequence[str]) -> list[str]:
        lacking = unmet(requirements, visible_distributions(self.target), self.target)
        return [text for text in lacking if not _is_on_path(Requirement(text))]

    def tools_of_target(self, requirements: Sequence[str]) -> Tools:
        if lacking := self.lacking_from_target(requirements):
            raise UnsupportedError(
                Code.BUILD_TOOLS_MISSING,
                "with --no-build-isolation the build tools must be in the environment, and some are not",
                "it lacks " + ", ".join(lacking),
                "install them there, or leave out --no-build-isolation",
            )
        return Tools((), self.target.scripts)


def _is_on_path(requirement: Requirement) -> bool:
    if requirement.name not in _PROGRAMS:
        return False
    answer = process.run([requirement.name, "--version"], timeout=30)
    version = re.search(r"[0-9]+(\.[0-9]+)+", answer.output)
    return bool(answer.ok and version and fits(version[0], requirement))
