"""Translates nvcc's options into NVRTC's. gpubuild adds this module to PyCUDA.

An option is passed on only if it is known to mean the same to both compilers. Any other option is refused.
"""

from __future__ import annotations

import os
import re
import sys
from typing import Iterator, Sequence

from pycuda._nvrtc_source import Unsupported


def _spellings(*options: str) -> dict[str, str]:
    """Map each spelling of an option to the spelling that NVRTC accepts.

    Each argument lists one option's spellings, separated by spaces. The spelling for NVRTC comes first.
    """
    return {spelling: option.split()[0] for option in options for spelling in option.split()}


_SWITCHES = _spellings(
    "--use_fast_math -use_fast_math",
    "--generate-line-info -lineinfo",
    "--device-debug -G",
    "--disable-warnings -w",
    "--restrict -restrict",
    "--extra-device-vectorization -extra-device-vectorization",
)
_SETTINGS = _spellings(
    "--ftz -ftz",
    "--fmad -fmad",
    "--prec-div -prec-div",
    "--prec-sqrt -prec-sqrt",
    "--maxrregcount -maxrregcount",
    "--relocatable-device-code -rdc",
    "--std -std",
    "--gpu-architecture -arch",
    "--gpu-code -code",
)
_WITH_VALUE = {
    **_SETTINGS,
    **_spellings(
        "--define-macro -D",
        "--undefine-macro -U",
        "--include-path -I",
        "--pre-include -include",
        "--ptxas-options -Xptxas",
        "--diag-suppress -diag-suppress",
        "--compiler-bindir -ccbin",
        "--optimize -O",
        "--library -l",
        "--library-path -L",
    ),
}
# These options affect only host code or linking, and a kernel has neither.
_NO_EFFECT = ("--optimize", "--library", "--library-path", "-m64", "-g", "--debug")
_NVCC_ONLY_OPTIONS = re.compile(
    r"--compiler-bindir|--?allow-unsupported-compiler|--?Wno-deprecated-gpu-targets"
)
# nvcc splits a list at each comma that is not in double quotes or after a backslash.
_LIST_ITEM = re.compile(r'(?:\\.|"[^"]*"|[^,])+')
# The number of the warning about an unknown attribute. The check in _kernels_nvrtc.py needs this warning, so
# the caller cannot suppress it.
_UNKNOWN_ATTRIBUTE = "1097"


class Options:
    def __init__(self, options: Sequence[str], target: str) -> None:
        self.target = target
        self.folders: list[str] = []
        self.first_headers: list[str] = []
        # The -D and -U options, as #define and #undef directives.
        self.definitions = ""
        self.is_quiet = False
        self._passed: list[str] = []
        self._settings: dict[str, str] = {}
        if target not in ("cubin", "ptx"):
            raise Unsupported(f"NVRTC cannot produce a {target}")
        for name, value in _names_and_values(options):
            self._add(name, value)

    def for_nvrtc(self, version: tuple[int, int]) -> list[str]:
        # nvcc defaults to the host compiler's C++ standard, which is C++17 since GCC 11.
        settings = {"--std": "c++17", **self._settings}
        settings["--gpu-architecture"] = self._architecture(version)
        settings.pop("--gpu-code", None)
        return [*(f"{name}={value}" for name, value in settings.items()), *self._passed]

    def _architecture(self, version: tuple[int, int]) -> str:
        code = self._settings.get("--gpu-code")
        requested = self._settings.get("--gpu-architecture", "sm_75" if version >= (13, 0) else "sm_52")
        kind, _, number = requested.partition("_")
        if self.target == "ptx":
            is_supported = code is None or (kind == "compute" and code == requested)
        else:
            is_supported = (kind, code) in (("sm", None), ("compute", f"sm_{number}"))
        if not (is_supported and kind in ("sm", "compute")):
            raise Unsupported(f"NVRTC cannot produce a {self.target} for arch={requested} and code={code}")
        return f"{'compute' if self.target == 'ptx' else 'sm'}_{number}"

    def _add(self, name: str, value: str) -> None:
        if name in _SETTINGS:
            self._settings[name] = value
        elif name == "--disable-warnings":
            self.is_quiet = True
        elif name in _SWITCHES:
            if name not in self._passed:
                self._passed.append(name)
        elif name in ("--define-macro", "--undefine-macro"):
            for item in _LIST_ITEM.findall(value):
                self._add_macro(name, _shell_unescape(item))
        elif name == "--include-path":
            self.folders += [value] if os.path.isdir(value) else value.split(",")
        elif name == "--pre-include":
            self.first_headers += value.split(",")
        elif name in ("--ptxas-options", "--diag-suppress"):
            words = re.findall(r"[^,\s]+", value)
            self._passed += [f"{name}={word}" for word in words if word != _UNKNOWN_ATTRIBUTE]
        elif not (name in _NO_EFFECT or _NVCC_ONLY_OPTIONS.fullmatch(name)):
            raise Unsupported(f"the option {name} is not supported with NVRTC")

    def _add_macro(self, option: str, text: str) -> None:
        """Turn a -D or -U option into a #define or #undef line that precedes the kernel's text.

        The option is not simply passed to NVRTC, because the code that corrects macros and struct layouts
        reads only source text.
        """
        head, equals, body = text.partition("=")
        name = head.partition("(")[0].strip()
        if option == "--undefine-macro":
            self.definitions += f"#undef {name}\n"
        else:
            self.definitions += f"#define {head} {body if equals else 1}\n"
        if name == "NDEBUG":
            # NVRTC's built-in `assert` is defined before the kernel's text is read.
            self._passed.append(f"{option}={name}")


def _shell_unescape(definition: str) -> str:
    """Unescape a -D definition as a shell would.

    Except on Windows, nvcc passes each definition to a shell in double quotes.
    """
    if sys.platform == "win32":
        return definition
    if re.search(r"[$`\n]", definition):
        raise Unsupported(f"nvcc would let a shell expand the definition {definition!r}, but NVRTC cannot")
    return re.sub(r"\\(.)", r"\1", definition)


def _names_and_values(options: Sequence[str]) -> Iterator[tuple[str, str]]:
    words = iter(options)
    for word in words:
        name, equals, value = word.partition("=")
        if name in _WITH_VALUE:
            value = value if equals else next(words, "")
            if not value:
                raise Unsupported(f"the option {name} has no value")
            yield _WITH_VALUE[name], value
        elif word in _SWITCHES:
            yield _SWITCHES[word], ""
        elif re.match(r"-[DUIL]\S|-O[0-9]$|-lcuda(devrt|rt)?$", word):
            yield _WITH_VALUE[word[:2]], word[2:]
        else:
            yield word, ""
