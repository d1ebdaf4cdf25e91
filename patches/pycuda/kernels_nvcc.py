"""Compiles a kernel with nvcc, through upstream's own functions. gpubuild adds this module to PyCUDA.

Only the cache differs from upstream's, which lets one process read a file that another has half written,
and looks at headers only if the source has "#include", spelled just so.
"""

from __future__ import annotations

import glob
import os
import re
import tempfile
import warnings
from typing import Any

from pycuda import _toolkit, compiler, driver
from pycuda._kernel_cache import Entry, Watched
from pycuda._kernel_headers import Headers, read_text
from pycuda._kernels import NVCC_VARIABLES, PREPROCESSOR_VARIABLES, Kernel, driver_version, log
from pytools.prefork import ExecError, call_capture_output

_NAMES_A_FILE = re.compile(r"(?<![\w/-])(--?(pre-)?include(?!-)|-imacros|-optf|--options-file|@)|has_include")
_NAMES_A_FOLDER = re.compile(r"(?<![\w/-])(-I|--include-path|-isystem|--system-include|-iquote|-idirafter)")
_HAS_OPTIONS_FILE = re.compile(r"(?<![\w/-])(-optf|--options-file|@)|has_include")
# What GCC and clang say with -v and -E.
_SEARCHED = re.compile(r"search starts here:\n((?: .*\n)*)")
_NOT_THERE = re.compile(r'^ignoring nonexistent directory "(.*)"$', re.MULTILINE)
_FILE_READ = re.compile(r'^# [0-9]+ "([^<].*)"', re.MULTILINE)


class Unusable(Exception):
    """The nvcc that was found cannot compile any kernel for this GPU and driver."""


def compile_if_usable(kernel: Kernel, entry: Entry, cache_dir: Any, has_alternative: bool) -> bytes:
    """Compile the kernel. With `has_alternative`, raise Unusable if nvcc is at fault, and not the kernel."""
    if has_alternative:
        _require_matching_version(kernel)
    try:
        return _compile_watching_headers(kernel, entry, cache_dir)
    except driver.CompileError:
        if has_alternative:
            _require_empty_kernel_compiles(kernel)
        raise


def _require_matching_version(kernel: Kernel) -> None:
    """A portable wheel may find the nvcc of any toolkit, whose output the driver may not be able to load."""
    nvcc, _ = _toolkit.nvcc_command(kernel.nvcc, [])
    try:
        found = re.search(r"release (\d+)\.(\d+)", compiler.get_nvcc_version(nvcc))
    except (OSError, ExecError) as error:
        raise Unusable(error) from None
    version, served = (int(found[1]), int(found[2])) if found else None, driver_version()
    if version is None or version[0] != driver.get_version()[0]:
        raise Unusable(f"{nvcc} is not of CUDA {driver.get_version()[0]}, which PyCUDA was built for")
    if kernel.target == "ptx" and served and version > served and not _toolkit.is_recorded_nvcc():
        raise Unusable(f"the driver cannot load PTX from {nvcc}")


def _require_empty_kernel_compiles(kernel: Kernel) -> None:
    """nvcc may refuse the host's compiler, or not know the GPU."""
    pairs = zip(kernel.options, kernel.options[1:])
    options = [word for pair in pairs if pair[0] in ("-arch", "-ccbin", "--compiler-bindir") for word in pair]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _compile(Kernel("", options, False, kernel.nvcc, "ptx"))
    except driver.CompileError as error:
        raise Unusable(error.stderr) from None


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


def _compile_watching_headers(kernel: Kernel, entry: Entry, cache_dir: Any) -> bytes:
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
    """Return the state of the files that the kernel depends on, or None if they cannot all be known."""
    source, flags = kernel.source.encode("utf-8", "surrogateescape"), _all_flags(kernel.options)
    text = read_text(source)
    if text.asks_unsurely or _HAS_OPTIONS_FILE.search(flags):
        return None
    if not (text.included or text.asked_about or text.unsure or _may_add_headers(flags)):
        return Watched()
    folders, files = _ask_preprocessor(kernel, source)
    if not (folders and files):
        return None

    watched, system = Watched(), _system_folders()

    def is_noted(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        is_systems = os.path.normpath(path).startswith(system)
        if is_systems:
            watched.note(path)
        return is_systems

    headers = Headers(folders, is_noted, watched)
    headers.follow([*text.included, *text.asked_about, *files])
    texts = {file: headers.texts[file] for file in files if file in headers.texts}
    if any(header.asks_unsurely for header in texts.values()):
        return None
    # No directive of the caller's names the other files. A new file in a caller's folder could hide one.
    prefixes = [os.path.join(folder, "") for folder in folders]
    names = [file[len(prefix) :] for file in files for prefix in prefixes if file.startswith(prefix)]
    callers = [prefix for prefix in prefixes if not os.path.normpath(f"{prefix}_").startswith(system)]
    callers += [os.path.dirname(file) for file, header in texts.items() if header.unsure]
    Headers(callers, is_noted, watched).follow(names)
    return watched


def _may_add_headers(flags: str) -> bool:
    """Return whether an option or a variable names a header, or any folder besides PyCUDA's own."""
    has_folders = len(_NAMES_A_FOLDER.findall(flags)) > 1 or any(map(os.environ.get, PREPROCESSOR_VARIABLES))
    return has_folders or bool(_NAMES_A_FILE.search(flags))


def _system_folders() -> tuple[str, ...]:
    """Return the folders that hold the headers of the system, of nvcc and of its host compiler."""
    nvcc, options = _toolkit.nvcc_command("nvcc", [])
    toolkit, host = (
        os.path.dirname(os.path.dirname(nvcc)),
        os.path.dirname(os.path.dirname("".join(options[1:]))),
    )
    folders = ["/usr/include", "/usr/lib", f"{toolkit}/include", f"{toolkit}/targets", f"{host}/lib/gcc"]
    folders += glob.glob(f"{glob.escape(host)}/*-linux-gnu")
    return tuple(os.path.join(os.path.normpath(folder), "") for folder in folders)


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
