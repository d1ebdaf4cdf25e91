"""What gets built for libgpuarray: its library, headers and bindings, in one wheel from one release."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.core.errors import GpubuildError, UnsupportedError, UsageError, contradiction
from gpubuild.core.findings import Finding
from gpubuild.core.request import BuildRequest
from gpubuild.inspect.copies import Copy, PackageNames
from gpubuild.inspect.distributions import Distribution
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds
from gpubuild.plan.release import fitting_releases, within
from gpubuild.recipe import Patch, Recipe, Release, Settings

from . import cmake_options, layout, versions

if TYPE_CHECKING:
    from gpubuild.build.job import BuildJob
    from gpubuild.build.verification import Verification
    from gpubuild.doctor.context import Examination
    from gpubuild.inspect.machine import Machine
    from gpubuild.plan.plan import Plan
    from gpubuild.testing.outcome import Device
    from gpubuild.testing.runner import TestRun

# It cuts an architecture's name to two digits, so that sm_100 and sm_120 become sm_10 and sm_12.
FIRST_UNUSABLE_ARCHITECTURE = 100
_ROUTE_FLAGS = {"prebuilt": "--prebuilt", "from_source": "--from-source"}
WORKING_ENVIRONMENT = (
    "make an environment where it, and Theano, work:\n"
    "conda create -n theano -c conda-forge python=3.9 numpy=1.21 && conda activate theano\n"
    "gpubuild libgpuarray --prebuilt"
)


def is_prebuilt(settings: Settings) -> bool:
    return bool(settings["prebuilt"] or settings.get("fallback"))


def suits_numpy(version: str) -> bool:
    return version.startswith("1.")


def _tarball(version: str, sha256: str) -> Release:
    # An uploaded file: the archives that GitHub makes on demand can change their bytes.
    url = f"https://github.com/Theano/libgpuarray/releases/download/v{version}/libgpuarray-{version}.tar.gz"
    return Release(version, sha256, ">=3.7,<3.13", url=url)


def _packages(version: str, python: str, files: Mapping[str, str]) -> Release:
    paths = tuple((f"linux-64/{name}.tar.bz2", sha256) for name, sha256 in files.items())
    return Release(version, paths[0][1], python, conda_files=paths)


class LibGpuArray(Recipe):
    name = "libgpuarray"
    title = "libgpuarray"
    names = PackageNames(
        "pygpu",
        modules=("pygpu",),
        conda_packages=("pygpu", "libgpuarray"),
        prefix_patterns=("lib/libgpuarray[.-]*", "lib64/libgpuarray[.-]*", "include/gpuarray"),
    )
    releases = (
        _tarball("0.7.6", "887b6433a30282cb002117da89b05812c770fd9469f93950ff3866ddd02bfc64"),
        _tarball("0.7.5", "d802299cd97bc1831416e64e23a7711cff4895348f45acba345840c4de461bb8"),
    )
    # Which Pythons each suits depends on the Cython that wrote its C, not on the one that it was made for.
    prebuilt_releases = (
        _packages(
            "0.7.6",
            ">=3.8,<3.12",
            {
                "libgpuarray-0.7.6-h7f98852_1003": "ff5204660a8e26e59c3d29bb3a4a98d8e86e633023fafe692abb8738a45948d0",  # noqa: E501
                "pygpu-0.7.6-py39hce5d2b2_1003": "98980316f8aef8b82165a2b3370c8af96b941071d54ab4c5b897eda047f394b8",  # noqa: E501
            },
        ),
        _packages(
            "0.7.5",
            "==3.8.*",
            {
                "libgpuarray-0.7.5-0": "d73a4896ac561a9bded03fc06907aa70af0ceb18ff9465b80ef76aafa9e24ad6",
                "pygpu-0.7.5-py36_0": "80e8e80438b4d5ef3183be2ce897986bab21f1b33540ea5b4d0835fe4ab998c5",
            },
        ),
    )
    patches = (
        Patch("numpy-bool.patch"),
        Patch("working-test.patch"),
        Patch("run_suite.py", adds="pygpu/tests/run_suite.py"),
        Patch("old_cython_on_311.h", adds=layout.OLD_CYTHON_HEADER),
        Patch("generators-on-311.patch", "==0.7.6", when=is_prebuilt),
    )
    options = (
        click.Option(["--match-pygpu"], is_flag=True, help="Build the release of the installed pygpu."),
        click.Option(
            ["--prebuilt"], is_flag=True, help="Take the library from conda-forge, not from source."
        ),
        click.Option(["--from-source"], is_flag=True, help="Never fall back to conda-forge's library."),
        click.Option(
            ["-D", "--define", "definitions"], metavar="NAME=VALUE", multiple=True, help="Set a CMake option."
        ),
    )
    download_remedy = (
        "the tarball is on GitHub alone; without that, use --prebuilt for conda-forge's build\n"
        "or fetch the tarball elsewhere, and add --source FILE"
    )

    def settle(self, options: Mapping[str, Any], previous: Settings) -> Settings:
        definitions = cmake_options.parse_definitions(options.get("definitions", ()))
        for_source = {
            "-D": definitions,
            "--from-source": options.get("from_source"),
            "--source": options.get("own_source"),
        }
        flag = next((flag for flag, given in for_source.items() if given), None)
        if flag and options.get("prebuilt"):
            raise contradiction(flag, "--prebuilt")
        route = options if flag or options.get("prebuilt") else previous
        chosen = {key: bool(route.get(key)) for key in ("prebuilt", "from_source")}
        return {**chosen, "define": definitions, "fallback": False}

    def fallback(self, request: BuildRequest, settings: Settings) -> tuple[Settings, Finding] | None:
        if request.source or any(settings.values()):
            return None
        summary = (
            "libgpuarray's source could not be fetched, so this is conda-forge's library of the same release"
        )
        remedy = "to build it from source, add --from-source where GitHub can be reached, or --source FILE"
        return {**settings, "fallback": True}, Finding("prebuilt-fallback", "warning", summary, remedy=remedy)

    def report_fields(self, settings: Settings) -> dict[str, Any]:
        return {"route": "prebuilt" if is_prebuilt(settings) else "source"}

    def check_request(self, request: BuildRequest) -> None:
        if request.options.get("prebuilt") and request.source:
            raise contradiction("--prebuilt", "--source")
        if request.options.get("match_pygpu") and request.version:
            raise contradiction("--match-pygpu", "--version")

    def flags(self, settings: Settings) -> list[str]:
        defines = [word for name, value in settings["define"].items() for word in ("-D", f"{name}={value}")]
        return [*(flag for key, flag in _ROUTE_FLAGS.items() if settings.get(key)), *defines]

    def describe(self, settings: Settings) -> str:
        return "(prebuilt) with pygpu" if is_prebuilt(settings) else "with pygpu"

    def releases_for(self, settings: Settings) -> tuple[Release, ...]:
        return self.prebuilt_releases if is_prebuilt(settings) else self.releases

    def match_version(self, request: BuildRequest, facts: Machine) -> tuple[str, str] | None:
        if not request.options.get("match_pygpu"):
            return None
        known = [release.version for release in self.releases]
        return versions.match(facts, known, own_source=bool(request.source))

    def refusal(self, request: BuildRequest, settings: Settings, facts: Machine) -> GpubuildError | None:
        target, numpy = facts.target, facts.distributions.get("numpy")
        if not within(target.full_version, self.releases_for(settings)[0].python):
            what = "conda-forge's pygpu" if is_prebuilt(settings) else "pygpu"
            summary = f"{what} does not compile for Python {target.short_version}"
            return UnsupportedError("python-unsupported", summary, remedy=WORKING_ENVIRONMENT)
        if numpy and not suits_numpy(numpy.version):
            return UnsupportedError(
                "numpy-mismatch",
                f"pygpu does not work with NumPy {numpy.version}, and gpubuild will not downgrade it",
                remedy=f"if nothing here needs NumPy 2: pip install 'numpy<2'\nor {WORKING_ENVIRONMENT}",
            )
        gpus = facts.driver.gpus
        if gpus and all(gpu.architecture >= FIRST_UNUSABLE_ARCHITECTURE for gpu in gpus):
            return UnsupportedError(
                "gpu-arch-unsupported",
                f"libgpuarray cannot compile kernels for the {gpus[0].name}",
                f"it would ask NVRTC for compute_{gpus[0].architecture // 10}, in any environment",
                "use a GPU of sm_90 or older\n"
                "or build for OpenCL alone: CUDA_VISIBLE_DEVICES= gpubuild libgpuarray",
            )
        if is_prebuilt(settings) and platform.machine() != "x86_64":
            summary = f"--prebuilt is for x86-64, and this is {platform.machine()}"
            return UnsupportedError("platform-unsupported", summary, remedy="leave out --prebuilt")
        return None

    def toolkit_needs(self, settings: Settings) -> ToolkitNeeds:
        return ToolkitNeeds(
            libraries=("nvrtc", "cublas"),
            wheel_extras=("nvrtc", "cublas"),
            conda_packages=("cuda-nvrtc", "libcublas"),
            or_opencl=True,
        )

    def requirements(self, version: str) -> tuple[str, ...]:
        return ("numpy<2", "mako>=0.7", "six")

    def build_tools(self, settings: Settings) -> tuple[str, ...]:
        from gpubuild.build.extensions import TOOLS

        if is_prebuilt(settings):
            return TOOLS
        # CMake 4 rejects upstream's policies, and Cython 3 its integer division.
        return (*TOOLS, "cmake<4", "Cython>=0.29.37,<3", "mako")

    def test_tools(self, installed: Mapping[str, Distribution]) -> tuple[str, ...]:
        """The BLAS cases compare with SciPy, which has to suit the environment's NumPy."""
        return ("scipy", f"numpy=={installed['numpy'].version}" if "numpy" in installed else "numpy<2")

    def version_of(self, tree: Path) -> str | None:
        if not ((tree / "CMakeLists.txt").is_file() and (tree / "pygpu/__init__.py").is_file()):
            evidence = "it lacks CMakeLists.txt or pygpu/__init__.py"
            raise UsageError(
                "source-not-found",
                "--source is not libgpuarray's source",
                evidence,
                "give the top of the tree",
            )
        return versions.of_package(tree / "pygpu") or versions.release_in(tree.name)

    def configuration(self, plan: Plan, toolkit: CudaToolkit) -> dict[str, str]:
        return (
            {}
            if is_prebuilt(plan.settings)
            else {cmake_options.FILE_NAME: cmake_options.render(plan.settings)}
        )

    def build(self, job: BuildJob) -> None:
        from . import bindings, library

        prefix = job.tree if is_prebuilt(job.plan.settings) else library.build_from_source(job)
        bindings.build_wheel(job, prefix)

    def build_remedy(self, settings: Settings) -> str:
        if settings["define"]:
            return "check the values given with -D, or build without them"
        return "read the log" + "; --prebuilt takes conda-forge's build instead" * (not is_prebuilt(settings))

    def machine_files(self, plan: Plan, toolkit: CudaToolkit) -> Mapping[str, str | Path]:
        return {f"{layout.LIBRARIES}/{layout.link_to(each.name)}": each.parent for each in toolkit.libraries}

    def verify(self, verification: Verification) -> None:
        from .verifying import verify

        verify(verification)

    def test_device(self, run: TestRun) -> Device | None:
        from .testing import choose_device

        return choose_device(run)

    def test(self, run: TestRun) -> None:
        from .testing import test

        test(run)

    def test_without_device(self, run: TestRun) -> None:
        run.smoke(layout.PROBES / "health.py", "load")

    def examine(self, examination: Examination) -> None:
        from .examining import examine

        examine(examination)

    def repair_words(self, facts: Machine, copy: Copy | None) -> list[str]:
        """The same release where conda-forge's build of it suits this Python, since that needs no GitHub."""
        installed = versions.of_copies(facts.copies)
        fitting = [each.version for each in fitting_releases(self.prebuilt_releases, facts.target)]
        matched = installed and installed[0] in (fitting or [each.version for each in self.releases])
        return [self.name, *["--match-pygpu"] * bool(matched), *["--prebuilt"] * bool(fitting)]


RECIPE = LibGpuArray()
