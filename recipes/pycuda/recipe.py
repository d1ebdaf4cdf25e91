"""What gets built for PyCUDA."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.fs import read_text
from gpubuild.inspect.copies import Copy, PackageNames
from gpubuild.inspect.distributions import Distribution
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds
from gpubuild.plan.release import fitting_releases, within
from gpubuild.recipe import Recipe, Settings

from . import siteconf
from .releases import PATCHES, RELEASES, REQUIREMENTS

if TYPE_CHECKING:
    from gpubuild.build.job import BuildJob
    from gpubuild.build.verification import Verification
    from gpubuild.doctor.context import Examination
    from gpubuild.inspect.machine import Machine
    from gpubuild.plan.plan import Plan
    from gpubuild.testing.runner import TestRun

# Git submodules, which GitHub's archives leave out.
_SUBMODULE_FILES = ("pycuda/compyte/dtypes.py", "bpl-subset/bpl_subset/boost/version.hpp")


class PyCuda(Recipe):
    name = "pycuda"
    title = "PyCUDA"
    names = PackageNames("pycuda", modules=("pycuda",), conda_packages=("pycuda",))
    suite_folder = "test"
    releases = RELEASES
    patches = PATCHES
    options = (
        click.Option(
            ["--gl/--no-gl"], default=None, help="OpenGL interop. On, unless the last build had --no-gl."
        ),
        click.Option(["--no-curand"], is_flag=True, help="Build without cuRAND."),
        click.Option(
            ["--set", "assignments"], metavar="KEY=VALUE", multiple=True, help="Set a key of siteconf.py."
        ),
        click.Option(
            ["--backend"],
            type=click.Choice(["cmake", "setuptools"]),
            default="cmake",
            help="setuptools runs upstream's own, serial, build.",
        ),
    )

    def settle(self, options: Mapping[str, Any], previous: Settings) -> Settings:
        values = siteconf.parse_assignments(options.get("assignments", ()))
        gl = _agreed(options.get("gl"), values.pop("CUDA_ENABLE_GL", None), "--gl or --no-gl")
        curand = _agreed(
            False if options.get("no_curand") else None, values.pop("CUDA_ENABLE_CURAND", None), "--no-curand"
        )
        return {
            "gl": previous.get("gl", True) if gl is None else gl,
            "curand": curand is not False,
            "backend": options.get("backend", "cmake"),
            "set": values,
        }

    def flags(self, settings: Settings) -> list[str]:
        words = ["--gl" if settings["gl"] else "--no-gl", *["--no-curand"] * (not settings["curand"])]
        words += ["--backend", "setuptools"] * (settings["backend"] == "setuptools")
        return words + [
            word for pair in settings["set"].items() for word in ("--set", siteconf.as_assignment(*pair))
        ]

    def describe(self, settings: Settings) -> str:
        return ("with GL" if settings["gl"] else "without GL") + (
            "" if settings["curand"] else ", without cuRAND"
        )

    def toolkit_needs(self, settings: Settings) -> ToolkitNeeds:
        curand = settings["curand"]
        headers = ("cudaProfiler.h", "cuda_runtime.h", "crt/host_config.h", *("cudaGL.h",) * settings["gl"])
        return ToolkitNeeds(
            headers=headers + ("curand.h", "curand_kernel.h") * curand,
            libraries=("curand",) * curand,
            nvcc=True,
            wheel_extras=("nvcc", "cudart", "crt", "nvvm", "cccl", "profiler") + ("curand",) * curand,
            conda_packages=("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-profiler-api")
            + ("libcurand-dev",) * curand,
        )

    def requirements(self, version: str) -> tuple[str, ...]:
        return tuple(name for name, versions in REQUIREMENTS.items() if within(version, versions))

    def build_tools(self, settings: Settings) -> tuple[str, ...]:
        from gpubuild.build import extensions, setuptools_backend

        return extensions.TOOLS if settings["backend"] == "cmake" else setuptools_backend.TOOLS

    def test_tools(self, installed: Mapping[str, Distribution]) -> tuple[str, ...]:
        from gpubuild.testing.suite import PYTEST_TOOLS

        return PYTEST_TOOLS

    def version_of(self, tree: Path) -> str:
        numbers = re.search(
            r"^VERSION = \(([0-9][0-9, ]*)\)", read_text(tree / "pycuda/__init__.py"), re.MULTILINE
        )
        if not numbers or not (tree / "setup.py").is_file():
            evidence = "it lacks setup.py, or a VERSION in pycuda/__init__.py"
            raise UsageError(
                "source-not-found", "--source is not PyCUDA's source", evidence, "give the top of the tree"
            )
        if lacking := [name for name in _SUBMODULE_FILES if not (tree / name).is_file()]:
            raise UnsupportedError(
                "source-incomplete",
                "this PyCUDA source lacks its git submodules, as every archive from GitHub does",
                "there is no " + " and no ".join(lacking),
                "in a clone: git submodule update --init\nor leave out --source, to build a release",
            )
        return ".".join(re.findall(r"[0-9]+", numbers[1]))

    def configuration(self, plan: Plan, toolkit: CudaToolkit) -> dict[str, str]:
        return {"siteconf.py": siteconf.render(plan.settings, toolkit)}

    def build(self, job: BuildJob) -> None:
        from gpubuild.build import extensions, setuptools_backend

        if job.plan.settings["backend"] == "setuptools":
            setuptools_backend.build_with_setuptools(job)
        else:
            together = (r"/libs/python/src/", r"/(cuda|mempool|wrap_cudagl|wrap_curand)\.cpp")
            schedule = extensions.Schedule(first=r"wrap_cudadrv\.cpp", together=together)
            extensions.build_project(job, extensions.project_of_setup_py(job), schedule)

    def build_remedy(self, settings: Settings) -> str:
        if settings["set"]:
            return "check the values given with --set, or build without them"
        fast = bool(settings["backend"] == "cmake")
        return "read the log" + ("; --backend setuptools runs upstream's own build" * fast)

    def machine_files(self, plan: Plan, toolkit: CudaToolkit) -> dict[str, str]:
        record = {
            "format": 1,
            "nvcc": str(toolkit.nvcc),
            "host_compiler": str(plan.host_compiler(toolkit.version).path),
            "libraries": list(map(str, toolkit.libraries)),
            "library_folder": toolkit.library_folder and str(toolkit.library_folder),
        }
        return {"pycuda/_toolkit.json": json.dumps(record, indent=1)}

    def verify(self, verification: Verification) -> None:
        from .checks import verify

        verify(verification)

    def test(self, run: TestRun) -> None:
        from .checks import test

        test(run)

    def test_without_device(self, run: TestRun) -> None:
        from .checks import test_without_device

        test_without_device(run)

    def examine(self, examination: Examination) -> None:
        from .examining import examine

        examine(examination)

    def repair_words(self, facts: Machine, copy: Copy | None) -> list[str]:
        """A project that pinned a release keeps it."""
        fitting = [each.version for each in fitting_releases(RELEASES, facts.target)]
        return [
            self.name,
            "--gl",
            *(["--version", copy.version] if copy and copy.version in fitting[1:] else []),
        ]


def _agreed(by_flag: bool | None, by_key: bool | None, flag: str) -> bool | None:
    if None not in (by_flag, by_key) and by_flag != by_key:
        raise UsageError("bad-setting", f"--set contradicts {flag}", remedy="leave out that --set")
    return by_key if by_flag is None else by_flag


RECIPE = PyCuda()
