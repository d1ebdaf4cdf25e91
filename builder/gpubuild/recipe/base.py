"""The base class of all recipes."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from packaging.utils import canonicalize_name

from gpubuild.core.request import Request
from gpubuild.inspect.copies import Copy, PackageNames
from gpubuild.inspect.distributions import header_values
from gpubuild.recipe.contexts import (
    BuildContext,
    CheckContext,
    Context,
    DoctorContext,
    PlanContext,
    SelectContext,
    Selection,
    TestContext,
)
from gpubuild.recipe.options import Options
from gpubuild.recipe.rows import (
    Companion,
    KnownDefect,
    Needs,
    Patch,
    Release,
    Requires,
    Toolkit,
    within,
)

_BUILT_IN = "gpubuild.recipes."


if TYPE_CHECKING:
    import typing_extensions

    OptionsT = typing_extensions.TypeVar("OptionsT", bound=Options, default=Any)
else:
    OptionsT = TypeVar("OptionsT", bound=Options)


class Recipe(Generic[OptionsT]):
    """Describes how to build, check and test one package.

    A subclass must set `name`, `modules` and `releases`. Every other attribute and every hook has a default.
    The subclass's docstring becomes the help text of its command.
    """

    # The name of the command, as in `gpubuild NAME`. A plug-in's entry point must have the same name.
    name: str
    # The top-level packages and modules that are installed in site-packages.
    modules: tuple[str, ...]
    # The versions that can be built. The default is the first release that supports the target.
    releases: tuple[Release, ...]

    # The package's name in messages, such as "PyOpenCL". The default is `name`.
    title = ""
    # The package's name on the package index. The default is `name`.
    distribution = ""
    # The names of the conda packages that contain this package. The default is `distribution`.
    conda_packages: tuple[str, ...] = ()
    # The modules that must import without an error if the package works. The default is `modules`.
    imports: tuple[str, ...] = ()
    # Glob patterns for the libraries and headers that older copies put outside site-packages, such as
    # "include/NAME". They are relative to the environment's root.
    prefix_patterns: tuple[str, ...] = ()

    # The subclass of `Options` that declares the recipe's build options.
    options: type[OptionsT] = cast("type[OptionsT]", Options)
    # The changes to make to the source before the build, in order. The files are in `patch_folder`.
    patches: tuple[Patch, ...] = ()
    # The meaning of each finding code that only this recipe reports and that is not in its rules.toml.
    finding_codes: Mapping[str, str] = MappingProxyType({})
    # The bugs of installed copies that were built before one of the patches existed.
    known_defects: tuple[KnownDefect, ...] = ()
    # The other recipes that this package depends on.
    needs: tuple[Needs, ...] = ()
    # Libraries that people use with this package and that need certain versions of other packages.
    companions: tuple[Companion, ...] = ()
    # Old releases and forks that a project may ask for but that gpubuild does not build. Each key is a
    # requirement, and its value tells the user what to do instead.
    not_built: Mapping[str, str] = MappingProxyType({})
    # The packages that are imported at run time, whether or not upstream declares them. They are installed
    # in the environment. If NumPy is listed, the package is built against the NumPy that it will run with.
    requires: tuple[Requires, ...] = ()
    # The tools that the build needs. They are not installed in the environment.
    build_requires: tuple[Requires, ...] = (Requires("setuptools"), Requires("wheel"))
    # The packages that the tests need. They are not installed in the environment. A package that is also in
    # `requires` is pinned to the version that the environment has.
    test_requires: tuple[Requires, ...] = tuple(
        map(Requires, ("pytest>=7", "pytest-xdist>=3.2", "pytest-timeout>=2.1"))
    )
    # The parts of CUDA that the package needs. gpubuild finds them on the machine or downloads them.
    toolkit: Toolkit | tuple[Toolkit, ...] = ()
    # Whether the build needs a C++ compiler and Python's headers.
    compiles = False
    # The memory, in GiB, for the first compile job and for each further job. It limits the number of jobs.
    job_memory = (0.5, 0.5)
    # Whether the installed package also needs a C++ compiler and Python's headers when it runs. The hooks get
    # that compiler as `ctx.host_compiler`.
    compiles_at_run_time = False
    # The Python version that `--create` prefers, such as "3.11". Set it if the package works less well on
    # some of the versions that it supports.
    best_python = ""
    # The extension modules that link against NVIDIA's driver. gpubuild checks how they are linked, and loads
    # them with a stub of the driver on a machine that has no driver.
    driver_modules: tuple[str, ...] = ()
    # Other driver functions that the package looks up, for example with ctypes. The stub defines these too.
    driver_calls: tuple[str, ...] = ()
    # Shared libraries that the package loads only on machines that have them. A portable wheel may depend on
    # these libraries and on CUDA's without including them.
    optional_libraries: tuple[str, ...] = ()
    # The systems that the package can be built for: "linux", "windows" or both.
    systems: tuple[str, ...] = ("linux",)
    # What to tell the user to do on any other system.
    system_remedy = "use Linux, or WSL 2"
    # Whether the wheel can be built for a CPU architecture other than this machine's.
    cross_compiles = True
    # Whether the default CUDA version follows the environment. If so, it is the version of the installed
    # PyTorch, or else the version of a package that gpubuild has already built there.
    follows_environments_cuda = False
    # The folder of upstream's tests in the source tree. Set it if the wheel does not include the tests.
    suite = ""
    # What to tell the user to do when a release cannot be downloaded. It replaces the usual network advice.
    download_remedy = ""
    # Whether `doctor` suggests this package for an environment that has none of gpubuild's packages.
    suggested = False
    # The flags of the first example in the command's help, such as "--gl".
    example_flags = ""

    def __init__(self) -> None:
        self.title = self.title or self.name
        self.distribution = canonicalize_name(self.distribution or self.name)
        self.imports = self.imports or self.modules
        conda = self.conda_packages or (self.distribution,)
        # The names by which gpubuild recognises installed copies of the package.
        self.names = PackageNames(self.distribution, self.modules, conda, self.prefix_patterns)
        # The folder of the module that defines the recipe. The paths of probes are relative to it.
        self.folder = Path(str(sys.modules[type(self).__module__].__file__)).parent
        # The folder that holds the files of `patches`.
        self.patch_folder = self.folder / "patches"
        if type(self).__module__.startswith(_BUILT_IN):
            self.patch_folder = Path(importlib.import_module("gpubuild.patches").__path__[0], self.name)

    def select(self, ctx: SelectContext[OptionsT]) -> Sequence[Selection]:
        """Return the ways to build the package, best first. Raise UnsupportedError if no way can work here.

        gpubuild tries the next selection only if a selection cannot work on this machine, or if its source or
        its toolkit parts cannot be downloaded. If the build itself fails, gpubuild tries a later selection
        only if that selection has a different source.
        """
        return [Selection()]

    def source_version(self, tree: Path) -> str | None:
        """Return the version of a source tree given with `--source`, or None if the tree does not state it.

        Raise an error if the tree cannot be built. The default reads PKG-INFO.
        """
        return next(iter(header_values(tree, "Version")), None)

    def configure(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str]:
        """Return the files to generate before the build, as a mapping from path in the source tree to text.

        `--dry-run` shows these files to the user.
        """
        return {}

    def build(self, ctx: BuildContext[OptionsT]) -> None:
        """Build the wheel from the patched source. The default runs the project's own build backend."""
        ctx.run_backend()

    def local_files(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str | Path]:
        """Return the files that are specific to this machine. They are installed, but are not in the wheel.

        Each key is a path in site-packages. A str value is the text of a file, and a Path value is the target
        of a symbolic link.
        """
        return {}

    def portable_files(self, ctx: PlanContext[OptionsT], nvidia_wheels: bool) -> Mapping[str, str]:
        """Return the files that a portable wheel has instead of `local_files`, by path in site-packages.

        `nvidia_wheels` is true if the wheel declares dependencies on the NVIDIA wheels that it needs.
        """
        return {}

    def variables(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str | Sequence[Path]]:
        """Return the environment variables that `gpubuild run` and `gpubuild env` set.

        A value that is a sequence of paths is a search path, like PATH. gpubuild calls this hook only on the
        built-in recipe for the CUDA toolkit.
        """
        return {}

    def verify(self, ctx: CheckContext[OptionsT]) -> None:
        """Check that the built package works. The default imports the modules in `imports`.

        This hook runs before the install and again after it. The machine may have no GPU and no driver.
        """
        ctx.check_imports()

    def test(self, ctx: TestContext[OptionsT]) -> None:
        """Test the installed package on a device. The default runs `suite` with pytest, if there is one."""
        if self.suite:
            ctx.pytest()

    def diagnose(self, ctx: DoctorContext[OptionsT]) -> None:
        """Examine an installed copy for `gpubuild doctor`. The default imports the modules in `imports`.

        This hook may run on any system, and on a copy that gpubuild did not build.
        """
        ctx.check_imports()

    def replacement(self, ctx: Context, copy: Copy | None) -> Request:
        """Return the build request that `doctor --fix` uses to replace a copy that gpubuild did not build.

        `copy` is None if the package is not installed. By default, if the copy is an older release that
        supports this Python, the request asks for the same version, because the project may have pinned that
        version.
        """
        supported = [
            release.version for release in self.releases if within(ctx.python.full_version, release.python)
        ]
        version = copy.version if copy and copy.version in supported[1:] else None
        return Request(self.name, self.options().given(), version=version)
