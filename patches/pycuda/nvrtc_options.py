"""Turns nvcc's options into NVRTC's. gpubuild adds this module to PyCUDA.

Only options known to mean the same to both are passed on, so one that is new to us goes to nvcc.
"""

from __future__ import annotations

import os
import re
from typing import Iterator, Sequence


def _spellings(*options: str) -> dict[str, str]:
    """From each spelling to the first one, which NVRTC knows too."""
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
# These shape host code, or linking, and a kernel has neither.
_NO_EFFECT = ("--optimize", "--library", "--library-path", "-m64", "-g", "--debug")
_ABOUT_NVCC_ITSELF = re.compile(
    r"--compiler-bindir|--?allow-unsupported-compiler|--?Wno-deprecated-gpu-targets"
)
# nvcc splits a value at commas, and hands it to a shell.
_PLAIN_DEFINITION = re.compile(r"[\w=.+\-*/()]+")


class Unsupported(Exception):
    """NVRTC cannot do what was asked."""


class Options:
    def __init__(self, options: Sequence[str], target: str) -> None:
        self.target = target
        self.folders: list[str] = []
        self.first_headers: list[str] = []
        self.definitions: list[str] = []
        # Why nvcc might give another result, although NVRTC can go on.
        self.differences: list[str] = []
        self._passed: list[str] = []
        self._settings: dict[str, str] = {}
        if target not in ("cubin", "ptx"):
            raise Unsupported(f"it does not write a {target}")
        for name, value in _pairs(options):
            self._add(name, value)

    def for_nvrtc(self, version: tuple[int, int]) -> list[str]:
        # nvcc takes the host compiler's dialect, which is this one from GCC 11 on.
        settings = {"--std": "c++17", **self._settings}
        settings["--gpu-architecture"] = self._architecture(version)
        settings.pop("--gpu-code", None)
        return [*(f"{name}={value}" for name, value in settings.items()), *self._passed]

    def _architecture(self, version: tuple[int, int]) -> str:
        code = self._settings.get("--gpu-code")
        asked = self._settings.get("--gpu-architecture", "sm_75" if version >= (13, 0) else "sm_52")
        kind, _, number = asked.partition("_")
        if self.target == "ptx":
            fits = code is None or (kind == "compute" and code == asked)
        else:
            fits = (kind, code) in (("sm", None), ("compute", f"sm_{number}"))
        if not (fits and kind in ("sm", "compute")):
            raise Unsupported(f"it does not write a {self.target} for arch={asked} and code={code}")
        return f"{'compute' if self.target == 'ptx' else 'sm'}_{number}"

    def _add(self, name: str, value: str) -> None:
        if name in _SETTINGS:
            if self._settings.get(name, value) != value or value == "c++03":
                self.differences.append(f"the option {name}={value}")
            self._settings[name] = value
        elif name in _SWITCHES:
            if name == "--device-debug":
                self.differences.append("a debugger needs nvcc's files")
            if name not in self._passed:
                self._passed.append(name)
        elif name in ("--define-macro", "--undefine-macro"):
            if name == "--undefine-macro" or not _PLAIN_DEFINITION.fullmatch(value):
                self.differences.append(f"the option {name}={value}")
            self.definitions.append(value)
            self._passed.append(f"{name}={value}")
        elif name == "--include-path":
            self.folders += map(self._absolute, [value] if os.path.isdir(value) else value.split(","))
        elif name == "--pre-include":
            self.first_headers += value.split(",")
        elif name in ("--ptxas-options", "--diag-suppress"):
            self._passed += [f"{name}={word}" for word in re.findall(r"[^,\s]+", value)]
        elif _ABOUT_NVCC_ITSELF.fullmatch(name):
            if "compiler" in name:
                self.differences.append("a host compiler was chosen")
        elif name not in _NO_EFFECT:
            raise Unsupported(f"it has no option {name}")

    def _absolute(self, folder: str) -> str:
        if os.path.isabs(folder):
            return folder
        self.differences.append(f"nvcc runs in a folder of its own, and -I{folder} is relative")
        return os.path.join(os.getcwd(), folder)


def _pairs(options: Sequence[str]) -> Iterator[tuple[str, str]]:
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
