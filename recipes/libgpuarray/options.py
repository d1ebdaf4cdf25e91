"""libgpuarray's options, which choose between upstream's source and conda-forge's library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpubuild.recipe import Options, Request, UsageError, option

from . import cmake_options


@dataclass(frozen=True)
class LibGpuArrayOptions(Options):
    match_pygpu: bool = option(False, stored=False, help="Build the same release as the installed pygpu.")
    prebuilt: bool = option(False, sticky=True, help="Use conda-forge's library instead of compiling it.")
    from_source: bool = option(False, sticky=True, help="Never fall back to conda-forge's library.")
    define: Mapping[str, str] = option({}, short="-D", help="Set a CMake option.")
    # Whether conda-forge's library replaces a tarball that could not be downloaded or built.
    fallback: bool = option(False)

    @classmethod
    def normalise(cls, given: dict[str, Any], request: Request) -> dict[str, Any]:
        given["define"] = cmake_options.parse_definitions(given.get("define", {}))
        if given.get("match_pygpu") and request.version:
            raise _contradiction("--match-pygpu", "--version")
        for_source = {
            "-D": given.get("define"),
            "--from-source": given.get("from_source"),
            "--source": request.source,
        }
        flag = next((flag for flag, value in for_source.items() if value), None)
        if flag and given.get("prebuilt"):
            raise _contradiction(flag, "--prebuilt")
        # An explicit choice between source and prebuilt replaces the choice saved from the last build.
        return {"prebuilt": False, "from_source": False, **given} if flag or given.get("prebuilt") else given

    @property
    def uses_conda(self) -> bool:
        return self.prebuilt or self.fallback

    @property
    def may_fall_back(self) -> bool:
        return not (self.uses_conda or self.from_source or self.define)

    def describe(self) -> str:
        return "(prebuilt C library) with pygpu compiled by gpubuild" if self.uses_conda else "with pygpu"

    def build_remedy(self) -> str:
        if self.define:
            return "check the values given with -D, or build without them"
        return "read the log" + ("" if self.uses_conda else "\nor use --prebuilt for conda-forge's build")

    def details(self) -> Mapping[str, Any]:
        return {"route": "prebuilt" if self.uses_conda else "source"}


def _contradiction(flag: str, other_flag: str) -> UsageError:
    return UsageError("bad-usage", f"{flag} cannot be used with {other_flag}", remedy="leave one of them out")
