"""The rows of a recipe's tables. Any row may have a condition."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from gpubuild.core.findings import spelling_hint
from gpubuild.core.parts import PARTS
from gpubuild.platforms.system import System
from gpubuild.recipe.options import Options


class When:
    """A condition on a row, such as `When(version="<2022", kernels="auto")`. All its parts must hold.

    `version` is a PEP 440 range of the package's releases. `system` is "linux" or "windows", and `machine` is
    "x86_64" or "aarch64". Any other name is an option of the recipe, or a property of its options. Its value
    must equal the given one, or be among the given tuple.
    """

    def __init__(self, *, version: str = "", system: str = "", machine: str = "", **options: object) -> None:
        self.version, self.system, self.machine, self.options = version, system, machine, options

    def holds(self, version: str | None, options: Options, system: System) -> bool:
        """With no `version`, every range of versions holds."""
        return (
            (version is None or within(version, self.version))
            and self.system in ("", system.name)
            and self.machine in ("", system.machine)
            and all(
                getattr(options, name) in (wanted if isinstance(wanted, tuple) else (wanted,))
                for name, wanted in self.options.items()
            )
        )


ALWAYS = When()


@dataclass(frozen=True)
class Release:
    """By default, the source archive on the package index."""

    version: str
    # Empty for a package that has no source: the recipe then writes all its files into an empty tree.
    sha256: str = ""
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
class Needs:
    """Another recipe, whose package is never left to pip. If that is missing, it is built first."""

    name: str
    # The options for its first build.
    options: Mapping[str, object] = field(default_factory=dict)
    # Set this if both packages load CUDA's libraries into one process. Then an installed copy is used only if
    # gpubuild built it, and both always have the same CUDA version.
    shares_cuda: bool = False
    # Of several rows with one name, the first that applies is used.
    when: When = ALWAYS


@dataclass(frozen=True)
class Requires:
    # As pip takes it.
    requirement: str
    when: When = ALWAYS


@dataclass(frozen=True)
class Companion:
    """A library that people use with the package, and the versions of other packages that it then needs.

    `--create` applies these limits if the project names the library. The project's own pins win.
    """

    # The library's releases that work with the package, as a requirement.
    library: str
    # What `sync --create` installs with it, as requirements. One may be on `python`.
    requires: tuple[str, ...] = ()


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


def cmake_tools(**options: object) -> tuple[Requires, ...]:
    """Return the build requirements of `BuildContext.compile`, for when the options have these values."""
    on_linux = When(version="", system="linux", machine="", **options)
    names = ("scikit-build-core>=0.10", "cmake>=3.19", "ninja")
    anywhere = When(version="", system="", machine="", **options)
    return *(Requires(name, on_linux) for name in names), Requires("setuptools", anywhere)
