"""Patches scikit-cuda, which is pure Python, and provides the CUDA libraries that it loads."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.recipe import (
    CheckContext,
    Finding,
    KnownDefect,
    Needs,
    Options,
    Patch,
    PlanContext,
    Recipe,
    Release,
    Requires,
    SelectContext,
    Selection,
    TestContext,
    Toolkit,
    When,
    option,
    read_text,
)

_RECORD = "skcuda/_toolkit.json"
_WITHOUT_LINALG = Finding(
    "toolkit-part-missing",
    "warning",
    "linalg is left out, because cuSOLVER and cuSPARSE are not available",
    remedy="to add linalg, run the same command when cuSOLVER and cuSPARSE can be downloaded\n"
    "or use a toolkit that has them",
)


@dataclass(frozen=True)
class ScikitCudaOptions(Options):
    linalg: bool = option(
        True,
        sticky=True,
        earlier=False,
        help="Install cuSOLVER and cuSPARSE, which linalg, rlinalg and cusparse need.",
    )

    # True if linalg's libraries were unavailable. Unlike --no-linalg, this is not kept for the next build.
    linalg_unavailable: bool = option(False)

    @property
    def has_linalg(self) -> bool:
        return self.linalg and not self.linalg_unavailable

    def describe(self) -> str:
        return "" if self.has_linalg else "without linalg"

    def local_version(self) -> tuple[str, ...]:
        return () if self.has_linalg else ("nolinalg",)


class ScikitCuda(Recipe[ScikitCudaOptions]):
    name, modules, imports = "scikit-cuda", ("skcuda",), ("skcuda.fft", "skcuda.misc")
    releases = (Release("0.5.3", "46e05613d25bbc988c63bfbdbd6adf0e0fa2cdba0827f0c5595d77d9f45aa3ba"),)
    needs = (Needs("pycuda"),)
    requires = (Requires("numpy"), Requires("mako"))
    test_requires = (*Recipe.test_requires, Requires("scipy"), Requires("numpy"))
    options = ScikitCudaOptions
    toolkit = (
        Toolkit("cudart", "cublas", "cufft"),
        Toolkit("cusolver", "cusparse", when=When(has_linalg=True)),
    )
    systems = ("linux", "windows")
    driver_calls = ("cuPointerGetAttribute",)
    suite = "tests"
    patches = (
        Patch("no-pkg-resources.patch"),
        Patch("find-libraries.patch"),
        Patch("../common/toolkit_record.py", adds="skcuda/_toolkit_record.py"),
        Patch("toolkit.py", adds="skcuda/_toolkit.py"),
        Patch("cusparse.patch"),
        Patch("runtime-interface.patch"),
        Patch("without-cula.patch"),
        Patch("without_cula.py", adds="skcuda/_without_cula.py"),
        Patch("numpy-aliases.patch"),
        Patch("current-pycuda.patch"),
        Patch("quiet-start-and-exit.patch"),
        Patch("test-tolerance.patch"),
        Patch("suite_conftest.py", adds="tests/conftest.py"),
    )
    known_defects = (
        KnownDefect(
            "cudaPointerGetAttributes overwrites memory, and CUDA's errors raise the wrong exceptions",
            "runtime-interface.patch",
        ),
    )

    def select(self, ctx: SelectContext[ScikitCudaOptions]) -> list[Selection]:
        """Return the builds to try: the requested build, and then a fallback build without skcuda.linalg.

        There is no fallback if the user gave --linalg or --no-linalg, or if the installed copy has linalg.
        """
        had_linalg = ctx.previous_options and ctx.previous_options.has_linalg
        if "linalg" in ctx.request.options or had_linalg or not ctx.options.linalg:
            return [Selection()]
        without = replace(ctx.options, linalg_unavailable=True)
        return [Selection(), Selection(options=without, fallback_warning=_WITHOUT_LINALG, is_temporary=True)]

    def source_version(self, tree: Path) -> str | None:
        return next(iter(re.findall(r"(?m)^VERSION = +'(.+)'", read_text(tree / "setup.py"))), None)

    def local_files(self, ctx: PlanContext[ScikitCudaOptions]) -> dict[str, str]:
        return {_RECORD: json.dumps(ctx.toolkit_record("skcuda"), indent=1)}

    def portable_files(self, ctx: PlanContext[ScikitCudaOptions], nvidia_wheels: bool) -> dict[str, str]:
        return {_RECORD: json.dumps(ctx.portable_toolkit_record(nvidia_wheels), indent=1)}

    def verify(self, ctx: CheckContext[ScikitCudaOptions]) -> None:
        # rlinalg is not checked, because importing it needs a CUDA context.
        more = ("linalg", "special", "integrate", "cusparse") if ctx.options.has_linalg and ctx.staged else ()
        ctx.check_imports(*(f"skcuda.{name}" for name in more))

    def test(self, ctx: TestContext[ScikitCudaOptions]) -> None:
        ctx.smoke("probes/checks.py")
        if ctx.options and ctx.options.has_linalg:
            ctx.smoke("probes/linear_algebra.py")
        if ctx.options:  # Without gpubuild's patches, the suite tests modules that fail to import.
            ctx.pytest()


RECIPE = ScikitCuda
