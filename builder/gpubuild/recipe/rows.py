"""The entries, or rows, in a recipe's `releases`, `patches`, `requires` and similar attributes.

A row with a `when` field applies only to the builds that meet its condition. By default it always applies.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from gpubuild.core.findings import spelling_hint
from gpubuild.core.parts import PARTS
from gpubuild.platforms.system import System
from gpubuild.recipe.options import Options


class When:
    """A condition on a row, such as `When(version="<2022", kernels="auto")`. All its parts must be true.

    `version` is a PEP 440 range of the package's releases. `system` is "linux" or "windows", and `machine` is
    "x86_64" or "aarch64". Any other keyword names one of the recipe's options, or a property of its options
    class. The option must equal the given value or, if the value is a tuple, one of the tuple's items.
    """

    def __init__(self, *, version: str = "", system: str = "", machine: str = "", **options: object) -> None:
        self.version, self.system, self.machine, self.options = version, system, machine, options

    def holds(self, version: str | None, options: Options, system: System) -> bool:
        """Return whether a build meets the condition. If `version` is None, the version range is ignored."""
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
    """One version of the package, and where to download it.

    By default, gpubuild downloads the source archive from the package index.
    """

    # The version number, such as "1.17.0".
    version: str
    # The SHA-256 hash of the archive. Leave it empty for a package that has no source. The recipe then writes
    # all the package's files into an empty tree.
    sha256: str = ""
    # The Python versions that this release supports, as a PEP 440 range. An empty range allows all versions.
    python: str = ""
    # The URL of the archive, if it does not come from the package index.
    url: str = ""
    # Packages from conda-forge to use instead of an archive, as pairs of a path in the channel and a SHA-256.
    conda_files: tuple[tuple[str, str], ...] = ()
    # The condition under which this release can be used.
    when: When = ALWAYS


@dataclass(frozen=True)
class Patch:
    """A change to the source tree: either a unified diff to apply, or a file to add."""

    # The name of the file in the recipe's `patch_folder`.
    file: str
    # The path in the source tree to copy the file to. Leave it empty to apply the file as a diff.
    adds: str = ""
    # The condition under which the change is made.
    when: When = ALWAYS


@dataclass(frozen=True)
class KnownDefect:
    """A defect of every install that was built without a certain patch.

    `status` and `doctor` warn about an install that has the defect. Running the build again replaces that
    install.
    """

    # What goes wrong, in words for the user.
    description: str
    # The `file` of the patch that fixes the defect.
    fixed_by: str
    # The condition under which an install has the defect.
    when: When = ALWAYS


@dataclass(frozen=True)
class Needs:
    """A dependency on the package of another recipe.

    If that package is missing, gpubuild builds it first with its recipe, instead of installing it from an
    index.
    """

    # The name of the other recipe.
    name: str
    # The options for the first build of the other package.
    options: Mapping[str, object] = field(default_factory=dict)
    # Set this if both packages load CUDA's libraries into one process. Then an installed copy is used only if
    # gpubuild built it, and both always have the same CUDA version.
    shares_cuda: bool = False
    # The condition under which the dependency applies. If several rows with one name apply, the first wins.
    when: When = ALWAYS


@dataclass(frozen=True)
class Requires:
    """A dependency on a package from the package index."""

    # The requirement in pip's syntax, such as "numpy>=1.17".
    requirement: str
    # The condition under which the package is needed.
    when: When = ALWAYS


@dataclass(frozen=True)
class Companion:
    """A library that is often used with the package, and the version limits under which the two work.

    If the project depends on the library, `sync --create` applies these limits. A version that the project
    itself pins has priority over them.
    """

    # The library's releases that work with the package, as a requirement.
    library: str
    # The requirements that `sync --create` applies along with the library. One of them may limit `python`.
    requires: tuple[str, ...] = ()


class Toolkit:
    """The toolkit parts (components of CUDA) that a package needs, as in `Toolkit("cudart", "cublas")`.

    gpubuild/core/parts.py lists the names of the toolkit parts.

    With `any_of`, the package works if any one of the listed parts is present, although gpubuild downloads
    all of them if it can. Set `ptx` if the package passes its kernels to the driver as PTX, which needs a
    driver at least as new as the toolkit. `when` is the condition under which the parts are needed.
    """

    def __init__(self, *parts: str, any_of: bool = False, ptx: bool = False, when: When = ALWAYS) -> None:
        for part in parts:
            if part not in PARTS:
                raise ValueError(f"a toolkit has no part {part}: {spelling_hint(part, PARTS)}")
        self.parts, self.any_of, self.ptx, self.when = parts, any_of, ptx, when


def within(version: str, wanted: str) -> bool:
    """Return whether a version is in a PEP 440 range. An empty range contains every version."""
    return not wanted or SpecifierSet(wanted).contains(version, prereleases=True)


def cmake_tools(**options: object) -> tuple[Requires, ...]:
    """Return the `build_requires` rows that `BuildContext.compile` needs.

    Keyword arguments limit the rows to builds with those option values, as in `When`.
    """
    on_linux = When(version="", system="linux", machine="", **options)
    names = ("scikit-build-core>=0.10", "cmake>=3.19", "ninja")
    anywhere = When(version="", system="", machine="", **options)
    return *(Requires(name, on_linux) for name in names), Requires("setuptools", anywhere)
