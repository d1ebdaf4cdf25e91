"""What the engine asks of a recipe. A recipe is a subpackage of gpubuild.recipes with a `recipe` module."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding

if TYPE_CHECKING:
    import click

    from gpubuild.build.job import BuildJob
    from gpubuild.build.verification import Verification
    from gpubuild.core.request import BuildRequest
    from gpubuild.doctor.context import Examination
    from gpubuild.inspect.copies import Copy, PackageNames
    from gpubuild.inspect.distributions import Distribution
    from gpubuild.inspect.machine import Machine
    from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds
    from gpubuild.plan.plan import Plan
    from gpubuild.testing.outcome import Device
    from gpubuild.testing.runner import TestRun

# A recipe's options once defaults are filled in. They are stored and hashed, so they must suit JSON.
Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Release:
    """By default, the source archive on the package index."""

    version: str
    sha256: str
    # The Pythons that it works on, as a PEP 440 range.
    python: str
    url: str = ""
    # In place of an archive: conda-forge's files, by their paths in the channel, each with its sha256.
    conda_files: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Patch:
    # In the recipe's folder under patches/. A .patch edits sources; any other file is added as `adds`.
    file: str
    versions: str = ""
    adds: str = ""
    # If given, it applies only where this is true of the settings.
    when: Callable[[Settings], bool] | None = None


class Recipe(ABC):
    name: str
    title: str
    names: PackageNames
    # The first that suits the target is the default.
    releases: tuple[Release, ...]
    patches: tuple[Patch, ...]
    options: tuple[click.Option, ...] = ()
    # Where upstream's tests are in the source tree, if its wheel does not carry them.
    suite_folder: str | None = None
    # What to try when a release cannot be downloaded, beyond mending the network.
    download_remedy = ""

    def settle(self, options: Mapping[str, Any], previous: Settings) -> Settings:
        """Check the options and fill in defaults. `previous` is from the last build here, or empty.

        Among the options, `own_source` says whether --source was given.
        """
        return {}

    def fallback(self, request: BuildRequest, settings: Settings) -> tuple[Settings, Finding] | None:
        """The settings to go on with if the release cannot be downloaded, and the warning to give then."""
        return None

    def report_fields(self, settings: Settings) -> dict[str, Any]:
        """Further keys for a build's JSON."""
        return {}

    def check_request(self, request: BuildRequest) -> None:
        """Refuse an option of the recipe's that contradicts one of the engine's."""
        return

    def flags(self, settings: Settings) -> list[str]:
        """The command-line words that give these settings."""
        return []

    def describe(self, settings: Settings) -> str:
        """What follows the name and version in a sentence, such as "with GL"."""
        return ""

    def releases_for(self, settings: Settings) -> tuple[Release, ...]:
        return self.releases

    def match_version(self, request: BuildRequest, facts: Machine) -> tuple[str, str] | None:
        """The release that the options ask for by what is installed, and the reason."""
        return None

    def refusal(self, request: BuildRequest, settings: Settings, facts: Machine) -> GpubuildError | None:
        """Why no release can work here, if none can."""
        return None

    @abstractmethod
    def toolkit_needs(self, settings: Settings) -> ToolkitNeeds: ...

    @abstractmethod
    def requirements(self, version: str) -> tuple[str, ...]:
        """What the package imports at run time, declared by upstream or not."""

    @abstractmethod
    def build_tools(self, settings: Settings) -> tuple[str, ...]: ...

    def test_tools(self, installed: Mapping[str, Distribution]) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def version_of(self, tree: Path) -> str | None:
        """The release in a tree that the user supplied, if it tells. Refuses one that cannot be built."""

    def configuration(self, plan: Plan, toolkit: CudaToolkit) -> dict[str, str]:
        """Generated files, by their names in the source tree."""
        return {}

    @abstractmethod
    def build(self, job: BuildJob) -> None:
        """Turn the patched and configured tree into a wheel in `job.output`."""

    def build_remedy(self, settings: Settings) -> str:
        """What to try after a failed compilation whose cause is not recognised."""
        return "read the log"

    @abstractmethod
    def machine_files(self, plan: Plan, toolkit: CudaToolkit) -> Mapping[str, str | Path]:
        """What ties an install to this machine, and so is in no wheel, by name in site-packages.

        A string is a file's text, and a path is where a symbolic link leads.
        """

    @abstractmethod
    def verify(self, verification: Verification) -> None:
        """Raise BuildError unless the package is sound. There may be no GPU and no driver."""

    def test_device(self, run: TestRun) -> Device | None:
        return run.first_gpu

    @abstractmethod
    def test(self, run: TestRun) -> None:
        """Run the smoke checks and upstream's suite through `run`."""

    @abstractmethod
    def test_without_device(self, run: TestRun) -> None:
        """Run the smoke checks that need no device."""

    @abstractmethod
    def examine(self, examination: Examination) -> None:
        """For `doctor`. It may run on Windows, and on a copy that gpubuild did not build."""

    def repair_words(self, facts: Machine, copy: Copy | None) -> list[str]:
        """The words after `gpubuild` that replace someone else's copy with a working one."""
        return [self.name]

    def label(self, version: str, settings: Settings) -> str:
        return f"{version} {self.describe(settings)}".strip()
