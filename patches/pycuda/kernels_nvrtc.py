"""Compiles a kernel with NVRTC, in this process. gpubuild adds this module to PyCUDA.

Where NVRTC is known to behave differently from nvcc, this module corrects the difference. If it cannot, it
refuses the kernel by raising Refusal, so that nvcc can be tried. docs/kernels.md lists the differences.
"""

from __future__ import annotations

import pathlib
import re
import sys
import tempfile
import warnings
from typing import Iterable

from pycuda import _nvrtc_layout, _nvrtc_library, _nvrtc_macros
from pycuda._kernel_cache import Entry
from pycuda._kernels import Kernel, Refusal, driver_version, log
from pycuda._nvrtc_program import Program
from pycuda._nvrtc_source import Unsupported

_DEFAULT_DEVICE = "--device-as-default-execution-space"
_LIBCUXX_TYPES = "--define-macro=_PYCUDA_LIBCUXX_TYPES"
_SHORT_FAST16 = "--define-macro=_PYCUDA_SHORT_FAST16"
# NVRTC ignores attributes that it does not know. Ignoring these attributes does not change any result.
_HARMLESS_ATTRIBUTES = re.compile(
    r"(gnu::|clang::)?_*(always_inline|noinline|flatten|hot|cold|const|pure|likely|unlikely|unused|used"
    r"|maybe_unused|nodiscard|deprecated|fallthrough|noreturn|nonnull|returns_nonnull|visibility|artificial)_*"
)
# NVRTC 12.8 and 12.9 print this warning, which is not about the kernel. No option disables it.
_OLD_ARCHITECTURE = re.compile(r"nvrtc: warning: Architectures prior to .*\n?")


def compile(kernel: Kernel, library: str | None, entry: Entry) -> bytes:
    if library is None:
        raise Refusal("NVRTC is not installed")
    try:
        program = Program(kernel, library)
        nvrtc = _nvrtc_library.load(library)
        binary, messages = _Compilation(nvrtc, program, kernel.target).run()
    except (Unsupported, OSError) as error:
        raise Refusal(str(error)) from None

    log.debug("nvrtc: %s", library)
    messages = "" if program.options.is_quiet else _OLD_ARCHITECTURE.sub("", messages)
    driver_cuda = driver_version() if kernel.target == "ptx" else None
    if driver_cuda and nvrtc.version > driver_cuda:
        messages += "\nthis driver, for CUDA {}.{}, cannot load PTX from NVRTC {}.{}".format(
            *driver_cuda, *nvrtc.version
        )
    if messages.strip():
        warnings.warn(f"The CUDA compiler succeeded, but said the following:\n{messages}", stacklevel=5)
    if kernel.keep:
        _write_kept_files(kernel, binary)
    if program.can_be_cached:
        entry.store(binary, program.watched)
    return binary


class _Compilation:
    def __init__(self, nvrtc: _nvrtc_library.Nvrtc, program: Program, target: str) -> None:
        self._nvrtc, self._program, self._target = nvrtc, program, target
        self._options = _options(program, nvrtc.version)
        self._renames_calls_only = False

    def run(self) -> tuple[bytes, str]:
        """Return the binary and the compiler's warnings. Retry after an error that has a known workaround."""
        while True:
            binary, messages = self._compile()
            if binary and not _leaks_new_names(binary, self._program.renamed_functions.values()):
                self._require_known_attributes(messages)
                self._require_natural_alignments()
                return binary, messages
            if not self._apply_workaround(messages, compiled=bool(binary)):
                raise self._refusal(messages, compiled=bool(binary))

    def _compile(self, for_check: bool = False) -> _nvrtc_library.Outcome:
        with self._program.inputs(for_check) as inputs:
            return self._nvrtc.compile(*inputs, self._options, self._target)

    def _apply_workaround(self, messages: str, compiled: bool) -> bool:
        """Apply a workaround for the error to the options or the text. Return whether anything changed."""
        workarounds = {
            "-default-device": _DEFAULT_DEVICE,
            "invalid redeclaration of type name": _LIBCUXX_TYPES,
            'redeclaration of type name "int_fast16_t"': _SHORT_FAST16,
        }
        new_options = [
            option
            for error, option in workarounds.items()
            if error in messages and option not in self._options
        ]
        self._options += new_options
        if _LIBCUXX_TYPES in new_options and sys.platform == "linux":
            self._program.keep_own_wide_types()
        names_a_function = any(name in messages for name in self._program.renamed_functions.values())
        may_be_caused_by_renaming = compiled or names_a_function or self._program.pastes_names
        if not new_options and may_be_caused_by_renaming and not self._renames_calls_only:
            self._renames_calls_only = True
            self._program.rename_calls_only()
            return True
        return bool(new_options)

    def _refusal(self, messages: str, compiled: bool) -> Refusal:
        if compiled:
            return Refusal("the kernel uses the name of a mathematical function for something else")
        guards = self._program.guards.items()
        reached = [
            f"{place}: {reason}"
            for place, reason in guards
            if f"{place}: {_nvrtc_macros.DIVISION_BY_ZERO}" in messages
        ]
        if reached:
            return Refusal(reached[0], messages)
        return Refusal("NVRTC reported errors", messages)

    def _require_known_attributes(self, messages: str) -> None:
        for place, name in re.findall(r'(?m)^(.*\(\d+\)): warning.*: unknown attribute "(.+)"', messages):
            if not _HARMLESS_ATTRIBUTES.fullmatch(name):
                raise Refusal(f"{place}: NVRTC ignores the attribute {name}, which nvcc may obey")

    def _require_natural_alignments(self) -> None:
        if self._program.needs_alignment_check:
            found = re.search(rf"(?m)^(.*\(\d+\)): error: {_nvrtc_layout.TOO_SMALL}", self._compile(True).log)
            if found:
                raise Refusal(
                    f"{found[1]}: this alignment is less than the type's own. nvcc ignores such an "
                    "alignment, but NVRTC applies it. Remove the alignment"
                )


def _options(program: Program, version: tuple[int, int]) -> list[str]:
    options = program.options.for_nvrtc(version)
    # libcu++ redefines INT_MAX and similar macros with different text, which causes a warning.
    options.append("--diag-suppress=47")
    if sys.platform == "linux":
        options.append("--device-int128")
    if version < (12, 0):
        # pycuda-helpers.hpp would cause many warnings that surface references are deprecated.
        options.append("--diag-suppress=1215")
    if version >= (12, 9):
        # NVRTC's own cache initializes the driver, after which a forked child cannot use the GPU.
        options.append("--no-cache")
    # cuRAND's headers include libcu++, which defines int64_t and similar types differently. A kernel that
    # uses none of those types is not affected, so it gets libcu++'s definitions from the start.
    if not program.names_wide_types:
        options.append(_LIBCUXX_TYPES)
    return options


def _leaks_new_names(binary: bytes, new_names: Iterable[str]) -> bool:
    """Return whether renaming the math functions accidentally changed a symbol or a string in the binary.

    nvrtc-overloads.hpp uses macros to rename functions such as `sin` to `new_names`. If the kernel builds a
    name from such a macro, as in `PASTE(sin, _kernel)`, the result contains the new name instead of `sin`.
    """
    for name in filter(binary.__contains__, map(str.encode, new_names)):
        # The names of the functions themselves, and of the libraries' overloads, are expected in debugging
        # information.
        expected = re.compile(
            rb"(_Z\d+)?%b([fd]*|I\w+_pycuda_both\w+)(_param_\d)?|_ZN(6pycuda|4cuda)\w+" % name
        )
        if not all(expected.fullmatch(word) for word in re.findall(rb"\w+", binary) if name in word):
            return True
    return False


def _write_kept_files(kernel: Kernel, binary: bytes) -> None:
    folder = tempfile.mkdtemp()
    for suffix, data in (("cu", kernel.source.encode("utf-8", "surrogateescape")), (kernel.target, binary)):
        pathlib.Path(folder, f"kernel.{suffix}").write_bytes(data)
    print(f"*** compiler output in {folder}")
