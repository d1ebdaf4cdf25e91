"""The class that a recipe extends."""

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
    """Facts are attributes, and every hook has a default. The docstring is the command's help."""

    name: str
    # What it installs in site-packages.
    modules: tuple[str, ...]
    # The first that suits the target is the default.
    releases: tuple[Release, ...]

    # Each of these is the name, unless it is given.
    title = ""
    distribution = ""
    conda_packages: tuple[str, ...] = ()
    # What has to load for the package to be sound. By default, its modules.
    imports: tuple[str, ...] = ()
    # Libraries and headers of older copies, as patterns below the environment's root.
    prefix_patterns: tuple[str, ...] = ()

    options: type[OptionsT] = cast("type[OptionsT]", Options)
    patches: tuple[Patch, ...] = ()
    # The meaning of each finding code that only this recipe reports, and that its rules.toml lacks.
    finding_codes: Mapping[str, str] = MappingProxyType({})
    known_defects: tuple[KnownDefect, ...] = ()
    needs: tuple[Needs, ...] = ()
    companions: tuple[Companion, ...] = ()
    # What to do instead, for each old release or fork that a project may ask for. The keys are requirements.
    not_built: Mapping[str, str] = MappingProxyType({})
    # What it imports at run time, declared by upstream or not. With NumPy here, it is built against that.
    requires: tuple[Requires, ...] = ()
    build_requires: tuple[Requires, ...] = (Requires("setuptools"), Requires("wheel"))
    # One that is in `requires` too is held at the environment's version.
    test_requires: tuple[Requires, ...] = tuple(
        map(Requires, ("pytest>=7", "pytest-xdist>=3.2", "pytest-timeout>=2.1"))
    )
    toolkit: Toolkit | tuple[Toolkit, ...] = ()
    # Whether it needs a C++ compiler and Python's headers; and the GiB for the first job, and for each other.
    compiles = False
    job_memory = (0.5, 0.5)
    # Whether it needs them once installed too. The compiler is then `host_compiler`.
    compiles_at_run_time = False
    # The Python for `--create`, where some that it allows serve less well.
    best_python = ""
    # Its extension modules that link with NVIDIA's driver, and other functions that it asks the driver for.
    driver_modules: tuple[str, ...] = ()
    driver_calls: tuple[str, ...] = ()
    # Libraries that it opens only where a machine has them. A portable wheel may name these, and CUDA's.
    optional_libraries: tuple[str, ...] = ()
    # Those that it can be built for, and what to do on any other.
    systems: tuple[str, ...] = ("linux",)
    system_remedy = "use Linux, or WSL 2"
    # Whether its wheel can be built for another architecture than the machine's.
    cross_compiles = True
    # Whether its CUDA is by default that of the environment's PyTorch, or else of gpubuild's builds there.
    follows_environments_cuda = False
    # The folder of upstream's tests in the source tree, if its wheel does not carry them.
    suite = ""
    # What to try when a release cannot be downloaded, beyond mending the network.
    download_remedy = ""
    # Whether `doctor` proposes it for an environment that has no package.
    suggested = False

    def __init__(self) -> None:
        self.title = self.title or self.name
        self.distribution = canonicalize_name(self.distribution or self.name)
        self.imports = self.imports or self.modules
        conda = self.conda_packages or (self.distribution,)
        self.names = PackageNames(self.distribution, self.modules, conda, self.prefix_patterns)
        self.folder = Path(str(sys.modules[type(self).__module__].__file__)).parent
        self.patch_folder = self.folder / "patches"
        if type(self).__module__.startswith(_BUILT_IN):
            self.patch_folder = Path(importlib.import_module("gpubuild.patches").__path__[0], self.name)

    def select(self, ctx: SelectContext[OptionsT]) -> Sequence[Selection]:
        """Return the ways to build the package, best first. Raise UnsupportedError if none can work here.

        A later selection is used only if an earlier one cannot work here, or if its source or its parts of
        CUDA cannot be downloaded. A selection with another source is also used if the build fails.
        """
        return [Selection()]

    def source_version(self, tree: Path) -> str | None:
        """The release in a tree that the user supplied, if it tells. Raise if the tree cannot be built."""
        return next(iter(header_values(tree, "Version")), None)

    def configure(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str]:
        """Generated files, by their names in the source tree. --dry-run shows them."""
        return {}

    def build(self, ctx: BuildContext[OptionsT]) -> None:
        ctx.run_backend()

    def local_files(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str | Path]:
        """What ties an install to this machine, and so is in no wheel, by name in site-packages.

        A string is a file's text, and a path is where a symbolic link leads.
        """
        return {}

    def portable_files(self, ctx: PlanContext[OptionsT], nvidia_wheels: bool) -> Mapping[str, str]:
        """What a portable wheel has in their place. With `nvidia_wheels`, it declares those that it needs."""
        return {}

    def variables(self, ctx: PlanContext[OptionsT]) -> Mapping[str, str | Sequence[Path]]:
        """Return the variables for `run` and `env`, which ask only the toolkit. A list is a search path."""
        return {}

    def verify(self, ctx: CheckContext[OptionsT]) -> None:
        """Runs before the install, and again after it. There may be no GPU and no driver."""
        ctx.check_imports()

    def test(self, ctx: TestContext[OptionsT]) -> None:
        if self.suite:
            ctx.pytest()

    def diagnose(self, ctx: DoctorContext[OptionsT]) -> None:
        """For `doctor`. It may run on any system, and on a copy that gpubuild did not build."""
        ctx.check_imports()

    def replacement(self, ctx: Context, copy: Copy | None) -> Request:
        """What replaces someone else's copy with a working one. A project that pinned a release keeps it."""
        fitting = [each.version for each in self.releases if within(ctx.python.full_version, each.python)]
        version = copy.version if copy and copy.version in fitting[1:] else None
        return Request(self.name, self.options().given(), version=version)
