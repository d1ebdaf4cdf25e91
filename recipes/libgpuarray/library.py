"""Builds libgpuarray from source: runs upstream's CMake project, its C tests, and Cython."""

from __future__ import annotations

import json
import os
import re
import shutil
import string
from pathlib import Path

from gpubuild.recipe import BuildContext, Finding, read_text

from . import cmake_options, layout
from .bindings import make_forwarders
from .options import LibGpuArrayOptions

# The other C tests open a device.
_TESTS_WITH_NO_DEVICE = "types|util|error"


def build_from_source(ctx: BuildContext[LibGpuArrayOptions]) -> Path:
    """Build the library, and return a folder that has the library in lib/ and its headers in include/."""
    objects, prefix = ctx.scratch / "library", ctx.scratch / "prefix"
    configure = ["cmake", "-C", cmake_options.FILE_NAME, "-S", ".", "-B", str(objects)]
    assert ctx.compiler
    defined = ctx.options.define
    # Use an RPATH. With a RUNPATH, any libnvrtc.so or stub libcuda.so on LD_LIBRARY_PATH would load first.
    link_flags = [defined.get("CMAKE_SHARED_LINKER_FLAGS", ""), "-Wl,--disable-new-dtags"]
    if "CMAKE_C_COMPILER" not in defined:
        configure.append(f"-DCMAKE_C_COMPILER={ctx.compiler.for_c}")
        link_flags += ctx.compiler.link_flags
    configure.append(f"-DCMAKE_SHARED_LINKER_FLAGS={' '.join(link_flags).strip()}")
    if launcher := ctx.launcher:
        configure.append(f"-DCMAKE_C_COMPILER_LAUNCHER={launcher}")
    ctx.run(*configure, or_else="could not be configured")
    # Build the targets one at a time, because both depend on the same generated files.
    for target in ("gpuarray", "gpuarray-static"):
        ctx.run("cmake", "--build", objects, "--target", target, or_else="did not compile")
    ctx.run("cmake", "--install", objects, "--prefix", prefix, or_else="could not be staged")
    _run_c_tests(ctx, objects)

    # Cython 0.29 supports neither NumPy 2 nor Python 3.13, and Cython 3 rejects upstream's code.
    if ctx.numpy_version.startswith("1.") and ctx.python.version < (3, 13):
        _run_cython(ctx)
    else:
        _copy_conda_bindings(ctx)
    _write_version_file(ctx)
    return prefix


def _run_cython(ctx: BuildContext[LibGpuArrayOptions]) -> None:
    for module in sorted(ctx.tree.glob("pygpu/*.pyx")):
        name = module.relative_to(ctx.tree)
        ctx.run("python", "-m", "cython", "-2", "--force", name, or_else="could not be compiled by Cython")


def _copy_conda_bindings(ctx: BuildContext[LibGpuArrayOptions]) -> None:
    """Copy pygpu's Cython-generated C files and headers from conda-forge's package into the source tree."""
    for file in (ctx.supplement_tree() / "pygpu").glob("*.[ch]"):
        if file.suffix == ".c" or not (ctx.tree / "pygpu" / file.name).exists():
            shutil.copyfile(file, ctx.tree / "pygpu" / file.name)
    if not ctx.is_release:
        ctx.note(
            Finding(
                "bindings-from-conda",
                "warning",
                f"the .pyx files in your source were not compiled: the bindings come from {ctx.version}",
                f"the .pyx files need Cython 0.29, which cannot build for Python {ctx.python.short_version} "
                f"with NumPy {ctx.numpy_version}",
                "if you have changed a .pyx file, build with NumPy 1 and Python 3.12 or older",
            )
        )


def _run_c_tests(ctx: BuildContext[LibGpuArrayOptions], objects: Path) -> None:
    def note(summary: str, evidence: str = "", remedy: str = "") -> None:
        ctx.note(Finding("c-tests", "warning" if evidence else "info", summary, evidence, remedy))

    ctest = ["ctest", "--test-dir", str(objects), "--output-on-failure", "--timeout", "600"]
    if not re.search(r"Test +#[0-9]+", ctx.attempt([*ctest, "-N"]).output):
        return note(
            "upstream's C tests were not run: CMake found none",
            remedy="run `sudo apt install check pkg-config`, then build again with --force",
        )
    if not (built := ctx.attempt(["cmake", "--build", objects])).ok:
        return note("upstream's C tests were not run: they did not compile", built.tail(3))
    ctx.run(*ctest, "-R", _TESTS_WITH_NO_DEVICE, or_else="fails upstream's C tests")

    device = os.environ.get("GPUARRAY_TEST_DEVICE") or ("cuda0" if ctx.driver.gpus else None)
    if device is None:
        return note("upstream's C tests passed, except those that need a device, which were not run")
    forwarders = make_forwarders(ctx, ctx.scratch / "forwarders")[0].parent
    for library in ctx.toolkit.libraries:
        (forwarders / layout.link_to(library.name)).symlink_to(library.parent)
    path = os.pathsep.join(filter(None, [str(forwarders), os.environ.get("LD_LIBRARY_PATH")]))
    result = ctx.attempt(
        [*ctest, "-E", _TESTS_WITH_NO_DEVICE], {"GPUARRAY_TEST_DEVICE": device, "LD_LIBRARY_PATH": path}
    )
    return note(
        f"upstream's C tests {'passed' if result.ok else 'did not all pass'} on {device}",
        "" if result.ok else result.tail(),
    )


def _write_version_file(ctx: BuildContext[LibGpuArrayOptions]) -> None:
    """Write the version into pygpu/_version.py, unless the file already has a fixed version.

    In a checkout or a generated archive, versioneer would ask git and report "0+unknown", which Theano
    rejects.
    """
    file = ctx.tree / "pygpu/_version.py"
    if not re.search(r"^version_json", read_text(file), re.MULTILINE):
        template = string.Template((layout.TEMPLATES / "_version.py.in").read_text())
        file.write_text(template.substitute(version=json.dumps(ctx.version)))
