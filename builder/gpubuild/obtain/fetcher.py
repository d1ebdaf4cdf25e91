"""Downloads wheels for the target environment.

Also unpacks tools, such as CMake, into the cache, so that they need not be installed in the target.
"""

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
from gpubuild.core.errors import ConflictError, NotOfferedError, UnsupportedError
from gpubuild.core.request import PackageSources
from gpubuild.inspect.distributions import fits, unmet, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.obtain.conda_forge import CondaForge
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.index import read_index_settings, with_project_indexes, with_project_links
from gpubuild.obtain.integrity import has_any_hash
from gpubuild.obtain.resolve import Resolver
from gpubuild.plan.dependencies import require_readable
from gpubuild.plan.wheel_offers import CHANGE_THE_LINES, advice_on_pin
from gpubuild.project.model import Constraint, IndexOptions, by_name, source_of
from gpubuild.runtime import probing, process
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import flat_scheme, unpack_wheel

# These wheels only provide a program, so the same program on PATH can be used instead.
_PROGRAMS = ("cmake", "ninja")
# CMake's manuals are more than half of the build tools' files, and only `cmake --help-*` reads them.
_MANUALS = re.compile(r"cmake/data/share/cmake-[0-9.]+/Help/")


@dataclass(frozen=True)
class Tools:
    # The folders to import the tools from. If this is empty, the tools are installed in the target.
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
        index_options: IndexOptions | None = None,
    ) -> None:
        """Set up the downloaders. Give wheel tags in `platforms` to get wheels for another platform."""
        self.target = target
        self.cache = cache
        self.scratch = scratch
        self._constraints = by_name(constraints)
        self._options = options = index_options or IndexOptions()
        settings = with_project_links(read_index_settings(target.prefix, sources), options)
        # This pair gets gpubuild's own tools and CUDA, which a project's index may not have.
        self.downloader = Downloader(settings, cache, scratch, platforms)
        self.resolver = Resolver(target, self.downloader, scratch)
        # This pair gets the Python packages that are installed in the environment.
        self.project_downloader = Downloader(
            with_project_indexes(settings, options), cache, scratch, platforms
        )
        self.project_downloader.used = self.downloader.used
        self.project_resolver = Resolver(target, self.project_downloader, scratch, constraints)
        self.conda_forge = CondaForge(self.downloader, target.prefix, scratch)

    def wheels(
        self,
        requirements: Sequence[str],
        step: Step,
        *,
        beside_installed: bool = False,
        pins: Sequence[str] = (),
    ) -> list[Path]:
        """Return wheels of the requirements and their dependencies, within the project's constraints."""
        return [self.wheel(pin, step) for pin in self.pins(requirements, step, beside_installed, pins)]

    def pins(
        self, requirements: Sequence[str], step: Step, beside_installed: bool = True, pins: Sequence[str] = ()
    ) -> list[str]:
        """Return `NAME==VERSION` for the requirements and their dependencies.

        The versions meet the project's constraints. If the constraints make that impossible, raise an error
        that shows the conflicting constraints.
        """
        try:
            found = self.project_resolver.resolve_for_project(
                requirements, step, beside_installed=beside_installed, pins=pins
            )
        except NotOfferedError as failure:
            if not self._constraints:
                raise
            raise self._conflict(requirements, failure, step, beside_installed) from None
        for pin in found:
            self._require_from_index(pin.partition("==")[0])
        return found

    def wheel(self, pin: str, step: Step) -> Path:
        """Return a wheel for `pin`, which is `NAME==VERSION`. Build the wheel from source if necessary.

        Raise if the downloaded file does not match the hashes that the project gives for the package.
        """
        name = pin.partition("==")[0]
        lines = self._constraints.get(name, [])
        self._require_from_index(name)
        file = self.project_downloader.package(pin, step, python=self.target.version)
        self.require_hash(lines, file)
        try:
            return self._as_wheel(file, step)
        except NotOfferedError as failure:
            if advice := self.advice_on(lines):
                raise ConflictError(
                    str(failure), "\n".join([*advice, failure.finding.evidence]), CHANGE_THE_LINES
                ) from None
            raise

    def tool_wheels(self, requirements: Sequence[str], step: Step) -> list[Path]:
        """Return wheels of tools. No constraints apply, since tools are not installed in the environment."""
        pins = self.resolver.resolve_tools(requirements, step)
        files = [self.downloader.package(pin, step, python=self.target.version) for pin in pins]
        return [self._as_wheel(file, step) for file in files]

    def advice_on(self, lines: Sequence[Constraint]) -> list[str]:
        """Return advice for each package that the project pins to a version with no usable wheel."""
        python = self.target.short_version
        advice = (
            advice_on_pin(found, self.project_downloader.offers(name), python)
            for name, found in by_name(lines).items()
            if name and not source_of(found)
        )
        return list(filter(None, advice))

    def require_hash(self, lines: Sequence[Constraint], file: Path) -> None:
        """Raise unless the file matches the hashes in the project's requirement lines.

        If a requirement line has hashes, the file must match one of them. If the project requires hashes, at
        least one requirement line must have a hash.
        """
        if self._options.require_hashes and not any(line.hashes for line in lines):
            summary = f"the project requires hashes, and gives none for {file.name}"
            remedy = "add that package and its hashes to the project's requirements"
            raise ConflictError(summary, "\n".join(self._options.places), remedy)
        for line in (line for line in lines if line.hashes):
            if not has_any_hash(file, line.hashes):
                raise UnsupportedError(
                    Code.HASH_MISMATCH,
                    f"{file.name} has none of the hashes that the project gives for it",
                    f"{line}\nthe file has sha256:{fs.file_sha256(file)}",
                    "if the project's hashes are for another platform or index, add this file's hash\n"
                    "or create the lock file again",
                )

    def _require_from_index(self, name: str) -> None:
        """Raise if the project takes the package from a source other than the indexes that gpubuild uses.

        Also raise if one of the project's requirement lines for the package could not be parsed.
        """
        lines = self._constraints.get(name, [])
        require_readable([name], lines)
        indexes = {url.rstrip("/") for url in self.project_downloader.index_urls} if lines else set()
        # With a hash, any index is acceptable: the hash shows whether the file is the same.
        has_hash = any(line.hashes for line in lines)
        for line in lines:
            if line.source or (line.index and line.index.rstrip("/") not in indexes and not has_hash):
                summary = (
                    f"the project gets {name} from {line.source or line.index}, not from the package index"
                )
                raise ConflictError(
                    summary, str(line), f"install {name} from there with pip first, and run this again"
                )

    def _conflict(
        self, requirements: Sequence[str], failure: NotOfferedError, step: Step, beside_installed: bool
    ) -> UnsupportedError:
        # If resolving without the project's constraints fails too, they are not the cause, and this raises.
        names = [Requirement(text).name for text in requirements]
        pins = self.project_resolver.resolve(names, step, beside_installed=beside_installed)
        violated = [
            line
            for name, _, version in (pin.partition("==") for pin in pins)
            for line in self._constraints.get(name, ())
            if not line.specifier.contains(version)
        ]
        summary = f"{', '.join(requirements)} cannot be installed within the project's constraints"
        evidence = self.advice_on(violated) or [*map(str, violated), failure.finding.evidence]
        return ConflictError(summary, "\n".join(evidence), CHANGE_THE_LINES)

    def _as_wheel(self, file: Path, step: Step) -> Path:
        wheel = file if file.suffix == ".whl" else self.resolver.wheel_from(file, step)
        self.downloader.used.add(wheel)
        return wheel

    def private_tools(
        self, label: str, requirements: Sequence[str], step: Step, *, precompiled: bool = False
    ) -> Tools:
        def fill(folder: Path) -> None:
            for wheel in self.tool_wheels(requirements, step):
                unpack_wheel(wheel, flat_scheme(folder), self.target.python, without=_MANUALS)
            # Remove entry-point scripts. Each names one interpreter, but the cache entry is shared by every
            # environment with this Python version.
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
                "--no-build-isolation needs the build tools in the environment, but some are missing",
                "it lacks " + ", ".join(lacking),
                "install them in the environment\nor leave out --no-build-isolation",
            )
        return Tools((), self.target.scripts)


def _is_on_path(requirement: Requirement) -> bool:
    if requirement.name not in _PROGRAMS:
        return False
    answer = process.run([requirement.name, "--version"], timeout=30)
    version = re.search(r"[0-9]+(\.[0-9]+)+", answer.output)
    return bool(answer.ok and version and fits(version[0], requirement))
