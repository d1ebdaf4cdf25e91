"""Chooses the host compiler for nvcc, or the GCC version to download if no installed compiler works."""

from __future__ import annotations

from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.machine import Machine
from gpubuild.platforms.toolchain import Compiler

# conda-forge's GCC of this version works with most toolkits, and its sysroot works with every glibc in use.
_USUAL_GCC = 13
# The GCC version for cross-compiling to another architecture. nvcc never uses this compiler.
CROSS_GCC = 14


def host_compiler_for(version: CudaVersion, machine: Machine) -> Compiler | None:
    """Return the installed compiler to give to nvcc with -ccbin. Return None on Windows, or if none works.

    The default compiler is preferred. A compiler is skipped if this CUDA version does not support the
    compiler, or does not support the C library whose headers the compiler includes.
    """
    if machine.system.is_windows:
        return None
    accepts_glibc = cuda.accepts_glibc(version, machine.system.glibc)
    accepted = (
        compiler
        for compiler in machine.compilers.for_nvcc()
        if cuda.accepts_compiler(version, compiler.family, compiler.major)
    )
    return next((compiler for compiler in accepted if accepts_glibc or compiler.has_own_libc), None)


def lacks_host_compiler(version: CudaVersion | None, machine: Machine) -> bool:
    """Return whether a host compiler must be downloaded for the nvcc of this CUDA version.

    On Windows the answer is always False, because nvcc there accepts only Microsoft's compiler, which the
    user must install.
    """
    return not (machine.system.is_windows or (version and host_compiler_for(version, machine)))


def gcc_to_download(version: CudaVersion | None) -> int:
    """Return the major version of GCC to download.

    `version` is the CUDA version whose nvcc must accept that GCC, or None if nvcc will not be used.
    """
    return max(
        major
        for major in range(_USUAL_GCC + 1)
        if not version or cuda.accepts_compiler(version, "gcc", major)
    )


def why_no_host_compiler(version: CudaVersion, machine: Machine) -> tuple[str, str, str]:
    """Explain why no installed compiler works with the nvcc of this CUDA version.

    Return a finding code, a phrase that completes the sentence "the toolkit ...", and the evidence.
    """
    compiler = machine.compilers.default
    if compiler is None:
        return Code.HOST_COMPILER_MISSING, "has no C++ compiler for its nvcc", machine.compilers.trouble
    if cuda.accepts_glibc(version, machine.system.glibc):
        return Code.HOST_COMPILER_TOO_NEW, f"does not accept {compiler}", "no older compiler is installed"
    return (
        Code.GLIBC_TOO_NEW,
        f"is incompatible with the headers of {machine.system.libc}",
        f"{compiler} would include those headers",
    )


def no_compiler(machine: Machine, *evidence: str) -> UnsupportedError:
    fixes = [
        "sudo apt install g++",
        "or, on Fedora and RHEL: `sudo dnf install gcc-c++`",
        "or name a compiler with --compiler PATH",
    ]
    if machine.target.is_conda:
        fixes.insert(2, "or, without root: `conda install -c conda-forge cxx-compiler`")
    lines = "\n".join(filter(None, [machine.compilers.trouble, *evidence]))
    return UnsupportedError(Code.HOST_COMPILER_MISSING, "there is no C++ compiler", lines, "\n".join(fixes))
