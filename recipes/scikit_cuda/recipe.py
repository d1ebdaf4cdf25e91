"""scikit-cuda is pure Python, so this is patches alone. Only its fft and misc modules are looked after."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.core import cuda
from gpubuild.core.errors import GpubuildError, UnsupportedError, UsageError
from gpubuild.core.fs import read_text
from gpubuild.core.request import BuildRequest, command_line
from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.distributions import Distribution
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds
from gpubuild.platforms.elf import linkage_if_elf
from gpubuild.recipe import Patch, Recipe, Release, Settings

if TYPE_CHECKING:
    from gpubuild.build.job import BuildJob
    from gpubuild.build.verification import Verification
    from gpubuild.doctor.context import Examination
    from gpubuild.inspect.machine import Machine
    from gpubuild.inspect.target import Target
    from gpubuild.plan.plan import Plan
    from gpubuild.testing.runner import TestRun

_NO_PYCUDA = "scikit-cuda needs PyCUDA, which is not installed"
_CHECKS = Path(__file__).parent / "probes/checks.py"


class ScikitCuda(Recipe):
    name = "scikit-cuda"
    title = "scikit-cuda"
    names = PackageNames("scikit-cuda", modules=("skcuda",), conda_packages=("scikit-cuda",))
    suite_folder = "tests"
    releases = (
        Release("0.5.3", "46e05613d25bbc988c63bfbdbd6adf0e0fa2cdba0827f0c5595d77d9f45aa3ba", ">=3.7"),
    )
    patches = (
        Patch("no-pkg-resources.patch"),
        Patch("find-libraries.patch"),
        Patch("library_names.py", adds="skcuda/_toolkit.py"),
        Patch("numpy-aliases.patch"),
        Patch("current-pycuda.patch"),
        Patch("quiet-start-and-exit.patch"),
        Patch("test-tolerance.patch"),
        Patch("only_fft_and_misc.py", adds="tests/conftest.py"),
    )

    def refusal(self, request: BuildRequest, settings: Settings, facts: Machine) -> GpubuildError | None:
        """Listed as a requirement, PyCUDA would be left to pip, which cannot build it."""
        if "pycuda" in facts.distributions or request.download_only or request.dry_run:
            return None
        remedy = command_line("pycuda", python=request.python)
        return UnsupportedError("not-installed-in-this-env", _NO_PYCUDA, "", remedy)

    def toolkit_needs(self, settings: Settings) -> ToolkitNeeds:
        libraries = ("cudart", "cublas", "cufft")
        return ToolkitNeeds(
            libraries=libraries,
            wheel_extras=libraries,
            conda_packages=("cuda-cudart", "libcublas", "libcufft"),
        )

    def requirements(self, version: str) -> tuple[str, ...]:
        return ("numpy", "mako")

    def build_tools(self, settings: Settings) -> tuple[str, ...]:
        from gpubuild.build.setuptools_backend import TOOLS

        return TOOLS

    def test_tools(self, installed: Mapping[str, Distribution]) -> tuple[str, ...]:
        from gpubuild.testing.suite import PYTEST_TOOLS

        return PYTEST_TOOLS

    def version_of(self, tree: Path) -> str:
        version = re.search(r"^VERSION = +'(.+)'", read_text(tree / "setup.py"), re.MULTILINE)
        if not version or not (tree / "skcuda").is_dir():
            raise UsageError(
                "source-not-found", "--source is not scikit-cuda's source", remedy="give the top of the tree"
            )
        return version[1]

    def build(self, job: BuildJob) -> None:
        from gpubuild.build.setuptools_backend import build_with_setuptools

        build_with_setuptools(job)

    def machine_files(self, plan: Plan, toolkit: CudaToolkit) -> dict[str, str]:
        record = {"format": 1, "libraries": list(map(str, toolkit.libraries))}
        return {"skcuda/_toolkit.json": json.dumps(record, indent=1)}

    def verify(self, verification: Verification) -> None:
        symbols = _driver_symbols(verification.plan.facts.target)
        verification.require_checks(_CHECKS, meanings={"load": "does not load"}, driver_symbols=symbols)
        verification.step.summary = "skcuda.fft and skcuda.misc load" * verification.staged

    def test(self, run: TestRun) -> None:
        run.smoke(_CHECKS, "gpu")
        # Unpatched, the suite has tests of modules that do not import.
        if run.settings is not None:
            run.pytest_suite()

    def test_without_device(self, run: TestRun) -> None:
        run.smoke(_CHECKS, driver_symbols=_driver_symbols(run.target))

    def examine(self, examination: Examination) -> None:
        if "pycuda" in examination.facts.distributions:
            examination.judge(
                examination.ask(_CHECKS, driver_symbols=_driver_symbols(examination.facts.target))
            )
        else:
            remedy = command_line("pycuda", python=examination.facts.target.python)
            examination.note("not-installed-in-this-env", "", summary=_NO_PYCUDA, remedy=remedy)


def _driver_symbols(target: Target) -> list[str]:
    """Those that loading it asks for: PyCUDA's, and one of its own."""
    extensions = [path for site in target.sys_path for path in site.glob("pycuda/_driver*.so")]
    called = [name for linkage in map(linkage_if_elf, extensions) if linkage for name in linkage.undefined]
    return cuda.driver_symbols({*called, "cuPointerGetAttribute"})


RECIPE = ScikitCuda()
