"""How a build of libgpuarray is verified, with no device."""

from __future__ import annotations

import os

from gpubuild.build.verification import Verification
from gpubuild.core import cuda
from gpubuild.core.findings import Finding
from gpubuild.platforms.elf import read_linkage

from . import layout, theano

_MODULES = ("gpuarray", "blas", "_elemwise", "collectives")
_WHAT_FAILED = {
    "load": "does not load",
    "release": "is not the release that was asked for",
    "library": "loads another libgpuarray than its own",
    "nvrtc": "cannot compile a kernel",
    "cublas": "cannot load cuBLAS",
}


def verify(verification: Verification) -> None:
    plan, version, package = verification.plan, verification.toolkit.version, verification.sites[0] / "pygpu"
    arguments = [str(package), plan.source.version]
    _check_linkage(verification)
    if verification.staged:
        _check_headers(verification)
        verification.step.summary = (
            "its own library and headers win" + ", and NVRTC compiles a kernel" * bool(version)
        )
    if version:
        arguments.append(f"compute_{cuda.oldest_architecture(version)}")
    verification.require_checks(layout.PROBES / "without_device.py", *arguments, meanings=_WHAT_FAILED)
    if not verification.staged:
        verification.notes.extend(
            theano.check_own_flags(plan.compiler, plan.facts.target, package, "warning")
        )
        if "theano" in plan.facts.distributions:
            summary = "if Theano has run here before, its cache holds modules for another libgpuarray"
            verification.notes.append(Finding("theano-cache", "info", summary, remedy="theano-cache purge"))


def _check_linkage(verification: Verification) -> None:
    def wrong(evidence: str) -> Exception:
        return verification.failure("gpuarray-version-skew", "is not linked as it must be", evidence)

    soname = layout.soname_of(verification.plan.source.version)
    path = verification.sites[0] / layout.LIBRARIES / soname
    if not path.is_file():
        found = ", ".join(each.name for each in path.parent.glob("libgpuarray*"))
        raise wrong(
            f"release {verification.plan.source.version} has the SONAME {soname}, and this has {found}"
        )
    library = read_linkage(path)
    if [os.path.normpath(folder) for folder in library.search_path] != ["$ORIGIN"]:
        raise wrong(
            f"the run-time path of {soname} is {':'.join(library.search_path) or 'empty'}, not $ORIGIN"
        )
    if library.runpath:
        raise wrong(f"{soname} has a RUNPATH, which would lose to LD_LIBRARY_PATH")
    for name in _MODULES:
        module = verification.extension(f"pygpu.{name}")
        if module.rpath[:1] != (layout.EXTENSION_RPATH,) or module.runpath:
            raise wrong(f"pygpu.{name} has no RPATH of {layout.EXTENSION_RPATH}")
        if others := [each for each in module.needed if each.startswith("libgpuarray") and each != soname]:
            raise wrong(f"pygpu.{name} needs {others[0]}, not {soname}")


def _check_headers(verification: Verification) -> None:
    plan, site = verification.plan, verification.sites[0]
    headers = theano.try_headers(plan.compiler, plan.facts.target, site / "pygpu", verification.sites)
    if headers.error or headers.folder != (site / layout.HEADERS).resolve():
        evidence = headers.error or f"they come from {headers.folder}"
        raise verification.failure("gpuarray-version-skew", "has headers that Theano could not use", evidence)
