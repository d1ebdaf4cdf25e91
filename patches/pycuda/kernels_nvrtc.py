"""Compiles a kernel with NVRTC, in this process. gpubuild adds this module to PyCUDA.

Each known difference from nvcc is corrected, or else the kernel is refused. docs/kernels.md lists them.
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
# NVRTC ignores an attribute that it does not know. These change no result, so that does no harm.
_HARMLESS_ATTRIBUTES = re.compile(
    r"(gnu::|clang::)?_*(always_inline|noinline|flatten|hot|cold|const|pure|likely|unlikely|unused|used"
    r"|maybe_unused|nodiscard|deprecated|fallthrough|noreturn|nonnull|returns_nonnull|visibility|artificial)_*"
)
# No option turns this line off in NVRTC 12.8 and 12.9, and it is not about the kernel.
_OLD_ARCHITECTURE = re.compile(r"nvrtc: warning: Architectures prior to .*\n?")


def compile(kernel: Kernel, library: str | None, entry: Entry) -> bytes:
    if library is None:
        raise Refusal("NVRTC is not installed")
    try:
        program = Program(kernel, library)
        nvrtc = _nvrtc_library.load(library)
        binary, said = _Compilation(nvrtc, program, kernel.target).run()
    except (Unsupported, OSError) as error:
        raise Refusal(str(error)) from None

    log.debug("nvrtc: %s", library)
    said = "" if program.options.is_quiet else _OLD_ARCHITECTURE.sub("", said)
    served = driver_version() if kernel.target == "ptx" else None
    if served and nvrtc.version > served:
        said += "\nthis driver, for CUDA {}.{}, cannot load PTX from NVRTC {}.{}".format(
            *served, *nvrtc.version
        )
    if said.strip():
        warnings.warn(f"The CUDA compiler succeeded, but said the following:\n{said}", stacklevel=5)
    if kernel.keep:
        _keep(kernel, binary)
    if program.can_be_cached:
        entry.store(binary, program.watched)
    return binary


class _Compilation:
    def __init__(self, nvrtc: _nvrtc_library.Nvrtc, program: Program, target: str) -> None:
        self._nvrtc, self._program, self._target = nvrtc, program, target
        self._options = _options(program, nvrtc.version)
        self._renames_calls_only = False

    def run(self) -> tuple[bytes, str]:
        """Return the binary and the compiler's warnings. Try again where an error has a known cure."""
        while True:
            binary, said = self._compile()
            if binary and not _shows_renaming(binary, self._program.renamed_functions.values()):
                self._require_known_attributes(said)
                self._require_natural_alignments()
                return binary, said
            if not self._adapt(said, compiled=bool(binary)):
                raise self._refusal(said, compiled=bool(binary))

    def _compile(self, for_check: bool = False) -> _nvrtc_library.Outcome:
        with self._program.inputs(for_check) as inputs:
            return self._nvrtc.compile(*inputs, self._options, self._target)

    def _adapt(self, said: str, compiled: bool) -> bool:
        """Change the options or the text so that NVRTC accepts what nvcc does. Return whether any changed."""
        cures = {
            "-default-device": _DEFAULT_DEVICE,
            "invalid redeclaration of type name": _LIBCUXX_TYPES,
            'redeclaration of type name "int_fast16_t"': _SHORT_FAST16,
        }
        new = [option for error, option in cures.items() if error in said and option not in self._options]
        self._options += new
        if _LIBCUXX_TYPES in new and sys.platform == "linux":
            self._program.keep_own_wide_types()
        names_a_function = any(name in said for name in self._program.renamed_functions.values())
        about_renaming = compiled or names_a_function or self._program.pastes_names
        if not new and about_renaming and not self._renames_calls_only:
            self._renames_calls_only = True
            self._program.rename_calls_only()
            return True
        return bool(new)

    def _refusal(self, said: str, compiled: bool) -> Refusal:
        if compiled:
            return Refusal("the kernel uses the name of a mathematical function for something else")
        guards = self._program.guards.items()
        reached = [
            f"{place}: {why}" for place, why in guards if f"{place}: {_nvrtc_macros.DIVISION_BY_ZERO}" in said
        ]
        if reached:
            return Refusal(reached[0], said)
        return Refusal("NVRTC refused it", said)

    def _require_known_attributes(self, said: str) -> None:
        for place, name in re.findall(r'(?m)^(.*\(\d+\)): warning.*: unknown attribute "(.+)"', said):
            if not _HARMLESS_ATTRIBUTES.fullmatch(name):
                raise Refusal(f"{place}: NVRTC ignores the attribute {name}, which nvcc may obey")

    def _require_natural_alignments(self) -> None:
        if self._program.needs_alignment_check:
            found = re.search(rf"(?m)^(.*\(\d+\)): error: {_nvrtc_layout.TOO_SMALL}", self._compile(True).log)
            if found:
                raise Refusal(
                    f"{found[1]}: this alignment is less than the type's own. nvcc ignores such an "
                    "alignment, and NVRTC obeys it. Remove it"
                )


def _options(program: Program, version: tuple[int, int]) -> list[str]:
    options = program.options.for_nvrtc(version)
    # libcu++ defines INT_MAX and its like again, in other words.
    options.append("--diag-suppress=47")
    if sys.platform == "linux":
        options.append("--device-int128")
    if version < (12, 0):
        # pycuda-helpers.hpp would draw a page of warnings that surface references are deprecated.
        options.append("--diag-suppress=1215")
    if version >= (12, 9):
        # NVRTC's own cache starts the driver, after which a forked child cannot use the GPU.
        options.append("--no-cache")
    # A kernel that names no wide type cannot tell which it is, and cuRAND's headers include libcu++.
    if not program.names_wide_types:
        options.append(_LIBCUXX_TYPES)
    return options


def _shows_renaming(binary: bytes, new_names: Iterable[str]) -> bool:
    """Return whether a function's new name got into a symbol or a string, as by pasting `sin` into a name."""
    for name in filter(binary.__contains__, map(str.encode, new_names)):
        # The functions themselves, and the libraries' overloads of them, show in debugging information.
        expected = re.compile(
            rb"(_Z\d+)?%b([fd]*|I\w+_pycuda_both\w+)(_param_\d)?|_ZN(6pycuda|4cuda)\w+" % name
        )
        if not all(expected.fullmatch(word) for word in re.findall(rb"\w+", binary) if name in word):
            return True
    return False


def _keep(kernel: Kernel, binary: bytes) -> None:
    folder = tempfile.mkdtemp()
    for suffix, data in (("cu", kernel.source.encode("utf-8", "surrogateescape")), (kernel.target, binary)):
        pathlib.Path(folder, f"kernel.{suffix}").write_bytes(data)
    print(f"*** compiler output in {folder}")
