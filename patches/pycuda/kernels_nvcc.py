"""Compiles a kernel with nvcc, through upstream's own functions. gpubuild adds this module to PyCUDA.

Only the cache differs from upstream's, which lets one process read a file that another has half written,
and looks at headers only if the source has "#include", spelled just so.
"""

from __future__ import annotations

import os
import re
import tempfile
from typing import Any

from pycuda import _toolkit, compiler, driver
from pycuda._kernel_cache import Entry, Watched
from pycuda._kernel_headers import Headers, read_text
from pycuda._kernels import NVCC_VARIABLES, Kernel, log
from pytools.prefork import call_capture_output

_NAMES_A_FILE = re.compile(r"(?<![\w/-])(--?(pre-)?include(?!-)|-imacros|-optf|--options-file|@)|has_include")
_HAS_OPTIONS_FILE = re.compile(r"(?<![\w/-])(-optf|--options-file|@)|has_include")
# What GCC and clang say with -v and -E.
_SEARCHED = re.compile(r"search starts here:\n((?: .*\n)*)")
_NOT_THERE = re.compile(r'^ignoring nonexistent directory "(.*)"$', re.MULTILINE)
_FILE_READ = re.compile(r'^# [0-9]+ "([^<].*)"', re.MULTILINE)


def compile_as_upstream(kernel: Kernel, cache_dir: Any) -> bytes:
    """The cache knows the kernel by its preprocessed text, which takes a process on every use."""
    nvcc, options = _toolkit.nvcc_command(kernel.nvcc, kernel.options)
    text = _preprocessed(kernel.source, options, nvcc) if cache_dir else None
    if text is None:
        return _compile(kernel)
    variables = [os.environ.get(name) for name in NVCC_VARIABLES]
    entry = Entry(cache_dir, [text, options, variables, compiler.get_nvcc_version(nvcc), kernel.target])
    binary = entry.load()
    if binary is not None:
        log.debug("cache: the preprocessed text is the same")
        return binary
    binary = _compile(kernel)
    entry.store(binary, Watched())
    return binary


def compile_watching_headers(kernel: Kernel, entry: Entry, cache_dir: Any) -> bytes:
    """Where the kernel's headers can be told, the next use of it starts no process."""
    watched = _watch_headers(kernel) if cache_dir else None
    if watched is None:
        return compile_as_upstream(kernel, cache_dir)
    binary = _compile(kernel)
    entry.store(binary, watched)
    return binary


def _compile(kernel: Kernel) -> bytes:
    nvcc, options = _toolkit.nvcc_command(kernel.nvcc, kernel.options)
    log.debug("nvcc: %s", nvcc)
    return bytes(compiler.compile_plain(kernel.source, options, kernel.keep, nvcc, False, kernel.target))


def _all_flags(options: list[str]) -> str:
    return " ".join([*options, *(os.environ.get(name, "") for name in NVCC_VARIABLES)])


def _preprocessed(source: str, options: list[str], nvcc: str) -> str | None:
    if "#include" in source:
        return str(compiler.preprocess_source(source, options, nvcc))
    text = read_text(source.encode("utf-8", "surrogateescape"))
    if not (text.included or text.asked_about or text.unsure or _NAMES_A_FILE.search(_all_flags(options))):
        return source
    # Upstream does not preprocess these, and some options allow compiling but not that.
    try:
        return str(compiler.preprocess_source(source, options, nvcc))
    except driver.CompileError:
        return None


def _watch_headers(kernel: Kernel) -> Watched | None:
    source = kernel.source.encode("utf-8", "surrogateescape")
    text = read_text(source)
    if text.unsure or _HAS_OPTIONS_FILE.search(_all_flags(kernel.options)):
        return None
    folders, files = _ask_preprocessor(kernel, source)
    if not (folders and files):
        return None
    # The files that options and nvcc itself bring in are named by no directive.
    prefixes = [os.path.join(folder, "") for folder in folders]
    names = [file[len(prefix) :] for file in files for prefix in prefixes if file.startswith(prefix)]
    headers = Headers(folders)
    headers.follow([*text.included, *text.asked_about, *names, *files])
    if any(headers.texts[file].unsure for file in files if file in headers.texts):
        return None
    return headers.watched


def _ask_preprocessor(kernel: Kernel, source: bytes) -> tuple[list[str], set[str]]:
    """The folders that it searches and the files that it reads, or nothing if it does not tell."""
    nvcc, options = _toolkit.nvcc_command(kernel.nvcc, kernel.options)
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "kernel.cu"), "wb") as file:
            file.write(source)
        command = [nvcc, "--preprocess", *options, "kernel.cu", "--compiler-options", "-v"]
        status, output, remarks = call_capture_output(command, cwd=folder, error_on_nonzero=False)
    said = os.fsdecode(remarks)
    searched = [line[1:] for lines in _SEARCHED.findall(said) for line in lines.splitlines()]
    files = set(_FILE_READ.findall(os.fsdecode(output))) - {"kernel.cu"}
    # A relative name is from a folder that is gone, and a backslash starts an escape.
    if status or not searched or any("\\" in file or not os.path.isabs(file) for file in files):
        return [], set()
    return list(filter(os.path.isabs, [*searched, *_NOT_THERE.findall(said)])), files
