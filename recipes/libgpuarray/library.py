"""The source route: upstream's CMake project, its C tests, and Cython."""

from __future__ import annotations

import json
import os
import re
import string
from pathlib import Path

from gpubuild.build.job import BuildJob
from gpubuild.core.findings import Finding
from gpubuild.core.fs import read_text

from . import cmake_options, layout
from .bindings import make_forwarders

# The other C tests open a device.
_TESTS_WITH_NO_DEVICE = "types|util|error"


def build_from_source(job: BuildJob) -> Path:
    """Returns a folder that has the library in lib/ and its headers in include/."""
    objects, prefix = job.folder / "library", job.folder / "prefix"
    configure = ["cmake", "-C", cmake_options.FILE_NAME, "-S", ".", "-B", str(objects)]
    defined = job.plan.settings["define"]
    # RPATH, since a RUNPATH would lose to any libnvrtc.so or stub libcuda.so on LD_LIBRARY_PATH.
    link_flags = [defined.get("CMAKE_SHARED_LINKER_FLAGS", ""), "-Wl,--disable-new-dtags"]
    if "CMAKE_C_COMPILER" not in defined:
        configure.append(f"-DCMAKE_C_COMPILER={job.plan.compiler.for_c}")
        link_flags += job.plan.compiler.link_flags
    configure.append(f"-DCMAKE_SHARED_LINKER_FLAGS={' '.join(link_flags).strip()}")
    if launcher := job.plan.facts.compilers.launcher:
        configure.append(f"-DCMAKE_C_COMPILER_LAUNCHER={launcher}")
    job.run(*configure, or_else="could not be configured")
    # One after the other, since both depend on the same generated files.
    for target in ("gpuarray", "gpuarray-static"):
        job.run("cmake", "--build", objects, "--target", target, or_else="did not compile")
    job.run("cmake", "--install", objects, "--prefix", prefix, or_else="could not be staged")
    _run_c_tests(job, objects)

    for module in sorted(job.tree.glob("pygpu/*.pyx")):
        name = module.relative_to(job.tree)
        job.run("python", "-m", "cython", "-2", "--force", name, or_else="was refused by Cython")
    _state_version(job)
    return prefix


def _run_c_tests(job: BuildJob, objects: Path) -> None:
    def note(summary: str, evidence: str = "", remedy: str = "") -> None:
        job.notes.append(Finding("c-tests", "warning" if evidence else "info", summary, evidence, remedy))

    ctest = ["ctest", "--test-dir", str(objects), "--output-on-failure", "--timeout", "600"]
    if not re.search(r"Test +#[0-9]+", job.attempt([*ctest, "-N"]).output):
        return note(
            "upstream's C tests were not run: CMake found none",
            remedy="sudo apt install check pkg-config, then --force",
        )
    if not (built := job.attempt(["cmake", "--build", objects])).ok:
        return note("upstream's C tests were not run: they did not compile", built.tail(3))
    job.run(*ctest, "-R", _TESTS_WITH_NO_DEVICE, or_else="fails upstream's C tests")

    device = os.environ.get("GPUARRAY_TEST_DEVICE") or ("cuda0" if job.plan.facts.driver.gpus else None)
    if device is None:
        return note("upstream's C tests passed, less those that need a device")
    forwarders = make_forwarders(job, job.folder / "forwarders")[0].parent
    for library in job.toolkit.libraries:
        (forwarders / layout.link_to(library.name)).symlink_to(library.parent)
    path = os.pathsep.join(filter(None, [str(forwarders), os.environ.get("LD_LIBRARY_PATH")]))
    ran = job.attempt(
        [*ctest, "-E", _TESTS_WITH_NO_DEVICE], {"GPUARRAY_TEST_DEVICE": device, "LD_LIBRARY_PATH": path}
    )
    return note(
        f"upstream's C tests {'passed' if ran.ok else 'did not all pass'} on {device}",
        "" if ran.ok else ran.tail(),
    )


def _state_version(job: BuildJob) -> None:
    """In a checkout or a generated archive, versioneer would ask git, and Theano would refuse "0+unknown"."""
    file = job.tree / "pygpu/_version.py"
    if not re.search(r"^version_json", read_text(file), re.MULTILINE):
        template = string.Template((layout.TEMPLATES / "_version.py.in").read_text())
        file.write_text(template.substitute(version=json.dumps(job.plan.source.version)))
