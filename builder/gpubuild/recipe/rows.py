"""The rows of a recipe's tables. Any row may have a condition."""

from __future__ import annotations

from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet

from gpubuild.core.findings import spelling_hint
from gpubuild.core.parts import PARTS
from gpubuild.platforms.system import System
from gpubuild.recipe.options import Options


@dataclass(frozen=True, kw_only=True)
class When:
    """All that is given must hold."""

    # The package's releases, as a PEP 440 range.
    version: str = ""
    # The name of an option, or of a property of the options, that must be true.
    option: str = ""
    # "linux" or "windows".
    system: str = ""

    def holds(self, version: str | None, options: Options, system: System) -> bool:
        return (
            (version is None or within(version, self.version))
            and (not self.option or bool(getattr(options, self.option)))
            and self.system in ("", system.name)
        )


ALWAYS = When()


@dataclass(frozen=True)
class Release:
    """By default, the source archive on the package index."""

    version: str
    sha256: str
    # The Pythons that it works on, as a PEP 440 range.
    python: str = ""
    url: str = ""
    # In place of an archive: conda-forge's files, by their paths in the channel, each with its sha256.
    conda_files: tuple[tuple[str, str], ...] = ()
    when: When = ALWAYS


@dataclass(frozen=True)
class Patch:
    """A .patch edits the sources. Any other file is added to them, as `adds`."""

    file: str
    adds: str = ""
    when: When = ALWAYS


@dataclass(frozen=True)
class KnownDefect:
    """A defect of every install that was built without a certain patch.

    `status` and `doctor` warn about such an install, and a repeated build replaces it.
    """

    description: str
    # The `file` of the patch.
    fixed_by: str
    when: When = ALWAYS


@dataclass(frozen=True)
class Requires:
    # As pip takes it.
    requirement: str
    when: When = ALWAYS


class Toolkit:
    """Parts of CUDA, by their names in core/parts.py.

    With `any_of`, one of them is enough, though all are obtained where they can be. `ptx` says that kernels
    reach the driver as PTX.
    """

    def __init__(self, *parts: str, any_of: bool = False, ptx: bool = False, when: When = ALWAYS) -> None:
        for part in parts:
            if part not in PARTS:
                raise ValueError(f"a toolkit has no part {part}: {spelling_hint(part, PARTS)}")
        self.parts, self.any_of, self.ptx, self.when = parts, any_of, ptx, when


def within(version: str, wanted: str) -> bool:
    """Whether a version is in a PEP 440 range."""
    return not wanted or SpecifierSet(wanted).contains(version, prereleases=True)


def cmake_tools(when: When = ALWAYS) -> tuple[Requires, ...]:
    """What `BuildContext.compile` needs."""
    on_linux = replace(when, system="linux")
    names = ("scikit-build-core>=0.10", "cmake>=3.19", "ninja")
    return *(Requires(each, on_linux) for each in names), Requires("setuptools", when)


def setuptools_tools(when: When = ALWAYS) -> tuple[Requires, ...]:
    return Requires("setuptools", when), Requires("wheel", when)


def pytest_tools() -> tuple[Requires, ...]:
    """What `TestContext.pytest` needs."""
    return tuple(map(Requires, ("pytest>=7", "pytest-xdist>=3.2", "pytest-timeout>=2.1")))
