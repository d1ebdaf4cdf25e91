"""Prepares a kernel for NVRTC: its options, its corrected text, and its headers.

gpubuild adds this module to PyCUDA.
"""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import re
import shlex
import tempfile
from typing import Iterator, NamedTuple

from pycuda import _nvrtc_layout, _nvrtc_macros, _toolkit
from pycuda._kernel_cache import Watched
from pycuda._kernel_headers import Headers, read_text
from pycuda._kernels import NVCC_VARIABLES, PREPROCESSOR_VARIABLES, Kernel
from pycuda._nvrtc_options import Options
from pycuda._nvrtc_source import Macros, Source, Unsupported, header_names

_PYCUDA_HEADER_FOLDER = os.path.join(os.path.dirname(os.path.realpath(__file__)), "cuda")
_OVERLOADS = "nvrtc-overloads.hpp"
_FIRST_HEADERS = ("nvrtc-prelude.hpp", "nvrtc-limits.hpp", "nvrtc-math.hpp", _OVERLOADS)
# Maps each C header to the file that replaces it. None means that the prelude already provides everything
# that the header would.
_C_HEADERS = {
    **{name: f"nvrtc-{name}.hpp" for name in ("assert", "float", "inttypes", "stdint")},
    **dict.fromkeys(("limits", "math", "stdarg", "stdbool", "stddef", "stdio", "stdlib", "string", "time")),
}
_C_NAMES = {
    **{spelling: file for name, file in _C_HEADERS.items() for spelling in (f"{name}.h", f"c{name}")},
    "memory.h": None,
}
_STAND_INS = {**_C_NAMES, **{name: name for name in _FIRST_HEADERS}}
_WIDE_TYPES = [
    f"{sign}int{width}_t"
    for sign in ("", "u")
    for width in ("64", "ptr", "max", "_least64", "_fast16", "_fast32", "_fast64")
]


class Inputs(NamedTuple):
    source: bytes
    headers_in_memory: dict[str, bytes]
    folders: list[str]


class Program:
    def __init__(self, kernel: Kernel, library: str) -> None:
        """Read the kernel's options and headers, and correct its text for NVRTC.

        Raise Unsupported if NVRTC would treat the kernel differently from nvcc in a way that cannot be
        corrected.
        """
        if kernel.nvcc != "nvcc":
            raise Unsupported(f"the caller asked for {kernel.nvcc}")
        if "\0" in kernel.source:
            raise Unsupported("the source has a zero byte")
        self.options = Options(_with_environment_flags(kernel.options), kernel.target)
        self.watched = Watched()
        self._find_folders(library)
        self._stand_ins = {name: self._own_header(file) if file else b"" for name, file in _STAND_INS.items()}
        overloads = re.findall(r"(?m)^#define ([a-z]\w*) (\w+)$", self._stand_ins[_OVERLOADS].decode())
        # Maps each function that nvrtc-overloads.hpp replaces to its new name.
        self.renamed_functions = dict(overloads)

        self._definitions = Source("<options>", self.options.definitions)
        first = "".join(f'#include "{name}"\n' for name in self.options.first_headers)
        self._first, self._kernel = Source("<options>", first), Source("kernel.cu", kernel.source)
        self._headers = Headers(self._folders, self._has_replacement, self.watched)
        self._files: dict[str, Source] = {}
        self._read_headers()

        self._preamble = ""
        macros = Macros(self._sources)
        self._correct_macros(macros)
        self.needs_alignment_check = _nvrtc_layout.correct_layouts(self._sources, macros)

    @property
    def can_be_cached(self) -> bool:
        """Whether every file that the kernel could read is known."""
        texts = [read_text(_encode(source.original)) for source in (self._definitions, self._kernel)]
        return not any(text.unsure for text in (*texts, *self._headers.texts.values()))

    @property
    def names_wide_types(self) -> bool:
        pattern = r"int(64|ptr|max|_fast\d+|_least64)_t|INT(64|PTR|MAX)_|SIZE_MAX|PTRDIFF_|##\s*_t\b"
        return any(re.search(pattern, source.original) for source in self._sources)

    @property
    def pastes_names(self) -> bool:
        return any("##" in source.original for source in self._sources)

    def keep_own_wide_types(self) -> None:
        """Make int64_t and similar types mean `long` or `unsigned long` in the user's source, as under nvcc.

        The types are renamed and declared again, because libcu++ declares them differently under NVRTC.
        """
        used = _nvrtc_macros.rename(self._sources, {name: f"_pycuda_{name}" for name in _WIDE_TYPES})
        for name in used:
            declaration = f"typedef {'unsigned ' if name[0] == 'u' else ''}long _pycuda_{name};"
            # libcu++ keeps its names in an inline namespace of cuda::std, so these do not clash with them.
            self._preamble += f"{declaration} namespace std {{ {declaration} }}\n"
            self._preamble += f"namespace cuda {{ namespace std {{ {declaration} }} }}\n"

    def rename_calls_only(self) -> None:
        """Limit the macros that rename math functions, such as `sin`, to places where the function is called.

        Other uses of the name, as in `PASTE(sin, _kernel)`, then keep the original name.
        """
        for name, new_name in self.renamed_functions.items():
            self._preamble += f"#undef {name}\nnamespace std {{ using ::{name}; }}\n"
            self._preamble += f"#define {name}(...) {new_name}(__VA_ARGS__)\n"

    @contextlib.contextmanager
    def inputs(self, for_check: bool = False) -> Iterator[Inputs]:
        """Yield the source text, the in-memory headers and the include folders to pass to NVRTC.

        With `for_check`, the text is for the alignment check that `_nvrtc_layout` describes.

        gpubuild's replacements for the C headers are normally passed in memory. But an in-memory header hides
        every file of the same name, even when a libcu++ header includes "cstddef" from its own folder. So a
        replacement is written to a temporary folder instead if a real header has the same name.

        If any of the user's headers was corrected, all of the user's headers are copied to that folder
        too.
        """
        clashing = self._headers.found.intersection(_C_NAMES)
        in_memory = {name: data for name, data in self._stand_ins.items() if name not in clashing}
        copies_headers = any(source.is_changed for source in self._files.values())
        with (
            tempfile.TemporaryDirectory() if clashing or copies_headers else contextlib.nullcontext("")
        ) as scratch:
            for name in clashing:
                pathlib.Path(scratch, name).write_bytes(self._stand_ins[name])
            folders = self._folders
            if copies_headers:
                self._copy_headers(scratch, for_check)
                folders = [
                    _copy_of(folder, scratch) if self._belongs_to_caller(folder) else folder
                    for folder in folders
                ]
            position = self._toolkit_position
            folders = [*folders[:position], *([scratch] if clashing else []), *folders[position:]]
            yield Inputs(_encode(self._text(for_check)), in_memory, folders)

    @property
    def _sources(self) -> list[Source]:
        return [self._definitions, self._first, self._kernel, *self._files.values()]

    def _text(self, for_check: bool) -> str:
        definitions, first, kernel = (source.render(for_check) for source in self._sources[:3])
        start, end = (_nvrtc_layout.CHECK_START, _nvrtc_layout.CHECK_END) if for_check else ("", "")
        prelude = f"#include <{_FIRST_HEADERS[0]}>\n{self._preamble}{start}"
        return f'{self._platform_macros}{definitions}{prelude}{first}#line 1 "kernel.cu"\n{kernel}\n\n{end}'

    def _find_folders(self, library: str) -> None:
        """Store the include folders in `_folders`, in the order in which nvcc searches them.

        Relative folders come last, so that they cannot hide a header that nvcc would use. nvcc finds nothing
        in a relative folder, because it runs in a temporary folder. Each folder's real path is recorded in
        `watched`, so that the cache notices when a relative path or a symbolic link points somewhere else.
        """
        given = [folder for folder in self.options.folders if os.path.isabs(folder)]
        relative = [folder for folder in self.options.folders if not os.path.isabs(folder)]
        toolkit = list(_toolkit.include_folders(library))
        from_environment = [
            folder for name in PREPROCESSOR_VARIABLES for folder in os.environ.get(name, "").split(os.pathsep)
        ]
        folders = [*given, *toolkit, *filter(os.path.isabs, from_environment), *relative]
        self._folders = list(map(self.watched.resolve, folders))
        self._toolkit_position = len(given)
        self._toolkit = tuple(os.path.join(os.path.realpath(folder), "") for folder in toolkit)

    def _belongs_to_caller(self, path: str) -> bool:
        return not os.path.join(path, "").startswith(
            (*self._toolkit, os.path.join(_PYCUDA_HEADER_FOLDER, ""))
        )

    def _has_replacement(self, folder: str, name: str) -> bool:
        """Return whether `folder` is a toolkit folder and gpubuild has a replacement for the header `name`.

        The replacement must be used in that case, because the toolkit's folder can be /usr/include, whose C
        headers NVRTC cannot compile.
        """
        return name in _STAND_INS and os.path.join(folder, "") in self._toolkit

    def _read_headers(self) -> None:
        """Read every header that the user's source could include, and parse the user's own headers."""
        for source in self._sources:
            text = read_text(_encode(source.original))
            self._headers.follow([*text.included, *text.tested_headers])
        while True:
            for path in self._headers.texts:
                if self._belongs_to_caller(path) and path not in self._files:
                    self._files[path] = Source(
                        path, self._headers.data[path].decode("utf-8", "surrogateescape")
                    )
            count = len(self._headers.texts)
            self._follow_computed_names()
            if len(self._headers.texts) == count:
                return

    def _follow_computed_names(self) -> None:
        """Read the headers that are included through a macro, as in `#include NAME`.

        If the macro's definitions do not show the header's name, replace the #include with an #error.
        """
        macros = Macros(self._sources)
        for source in self._sources:
            for keyword, arguments in source.directives:
                if keyword.word != "include" or not arguments or arguments[0].word[0] in '"<':
                    continue
                names = header_names(arguments, macros)
                if names:
                    self._headers.follow(names, os.path.dirname(source.name))
                else:
                    keyword.text = "error NVRTC cannot check a header whose name is computed by"

    def _correct_macros(self, macros: Macros) -> None:
        sources = self._sources
        self._platform_macros = _nvrtc_macros.define_platform_macros(sources)
        # With nvcc, functions such as `isnan` are not macros. Renaming them where the caller tests or
        # undefines them gives the same behaviour here.
        tested = _nvrtc_macros.tested_or_undefined(sources)
        _nvrtc_macros.rename(
            sources, {old: new for old, new in self.renamed_functions.items() if old in tested}
        )
        self.guards = _nvrtc_macros.guard_conditions(sources, macros, self._headers.found, _C_NAMES)

    def _copy_headers(self, scratch: str, for_check: bool) -> None:
        """Write corrected copies of the user's headers into the temporary folder `scratch`.

        For example, /src/a.h is copied to `scratch`/headers/src/a.h. An #include that names a header by its
        full path is changed to name the copy.
        """
        for source in self._sources:
            for keyword, arguments in source.directives:
                name = arguments[0].word[1:-1] if keyword.word == "include" and arguments else ""
                if name in self._files:
                    arguments[0].text = f'"{_copy_of(name, scratch)}"'
        for path, source in self._files.items():
            copy = _copy_of(path, scratch)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            text = f"#line 1 {json.dumps(path, ensure_ascii=False)}\n{source.render(for_check)}\n"
            pathlib.Path(copy).write_bytes(_encode(text))

    def _own_header(self, file: str) -> bytes:
        data = self.watched.read(os.path.join(_PYCUDA_HEADER_FOLDER, file))
        if data is None:
            raise Unsupported(f"PyCUDA's {file} is missing")
        return data


def _copy_of(path: str, scratch: str) -> str:
    drive, rest = os.path.splitdrive(path)
    return os.path.join(scratch, "headers", re.sub(r"\W", "", drive), rest.lstrip("/\\"))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _with_environment_flags(options: list[str]) -> list[str]:
    try:
        before, after = (shlex.split(os.environ.get(name, "")) for name in NVCC_VARIABLES[:2])
    except ValueError as error:
        raise Unsupported(f"cannot parse the flags in {' or '.join(NVCC_VARIABLES[:2])}: {error}") from None
    return [*before, *options, *after]
