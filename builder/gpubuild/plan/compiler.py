"""Chooses the compilers, for extensions and for nvcc, or the one to obtain."""

from __future__ import annotations

from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.machine import Machine
from gpubuild.platforms.toolchain import Compiler

# conda-forge's GCC of this version suits most toolkits, and its sysroot every glibc in use.
_USUAL_GCC = 13
# For another architecture. No nvcc uses it.
CROSS_GCC = 14


def host_compiler_for(version: CudaVersion, machine: Machine) -> Compiler | None:
    """The compiler for nvcc's -ccbin: the default one, unless that, or the C library it sees, is too new."""
    if machine.system.is_windows:
        return None
    suits_libc = cuda.accepts_glibc(version, machine.system.glibc)
    fitting = (
        each
        for each in machine.compilers.for_nvcc()
        if cuda.accepts_compiler(version, each.family, each.major)
    )
    return next((each for each in fitting if suits_libc or each.has_own_libc), None)


def lacks_host_compiler(version: CudaVersion | None, machine: Machine) -> bool:
    """On Windows nvcc takes only Microsoft's, which is the user's to provide."""
    return not (machine.system.is_windows or (version and host_compiler_for(version, machine)))


def gcc_to_obtain(version: CudaVersion | None) -> int:
    """`version` is that of the nvcc that is to use it, if any is."""
    return max(
        each for each in range(_USUAL_GCC + 1) if not version or cuda.accepts_compiler(version, "gcc", each)
    )


def why_no_host_compiler(version: CudaVersion, machine: Machine) -> tuple[str, str, str]:
    """A code, what completes "the toolkit ...", and evidence."""
    compiler = machine.compilers.default
    if compiler is None:
        return Code.HOST_COMPILER_MISSING, "has no C++ compiler for its nvcc", machine.compilers.trouble
    if cuda.accepts_glibc(version, machine.system.glibc):
        return Code.HOST_COMPILER_TOO_NEW, f"does not accept {compiler}", "no older compiler is installed"
    return (
        Code.GLIBC_TOO_NEW,
        f"clashes with the headers of {machine.system.libc}",
        f"{compiler} would include them",
    )


def no_compiler(machine: Machine, *evidence: str) -> UnsupportedError:
    fixes = [
        "sudo apt install g++   (Fedora, RHEL: sudo dnf install gcc-c++)",
        "or name one with --compiler PATH",
    ]
    if machine.target.is_conda:
        fixes.insert(1, "or, without root: conda install -c conda-forge cxx-compiler")
    lines = "\n".join(filter(None, [machine.compilers.trouble, *evidence]))
    return UnsupportedError(Code.HOST_COMPILER_MISSING, "there is no C++ compiler", lines, "\n".join(fixes))
