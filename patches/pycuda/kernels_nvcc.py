"""Compiles a kernel with nvcc, through upstream's own functions. gpubuild adds this module to PyCUDA.

Only the cache differs from upstream. Upstream's cache lets one process read a file that another process is
still writing, and checks headers only if the source contains the exact text "#include".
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
# These patterns parse the output of GCC and clang with -v and -E.
_SEARCHED_FOLDERS = re.compile(r"search starts here:\n((?: .*\n)*)")
_MISSING_FOLDER = re.compile(r'^ignoring nonexistent directory "(.*)"$', re.MULTILINE)
_FILE_READ = re.compile(r'^# [0-9]+ "([^<].*)"', re.MULTILINE)


class Unusable(Exception):
    """The nvcc that was found cannot compile any kernel for this GPU and driver."""


def compile_if_usable(kernel: Kernel, entry: Entry, cache_dir: Any, has_alternative: bool) -> bytes:
    """Compile the kernel with nvcc, and return the binary.

    `has_alternative` says that the caller can use NVRTC instead. In that case, raise Unusable if the problem
    is nvcc itself rather than the kernel.
    """
    if has_alternative:
        _require_matching_version(kernel)
    try:
        return _compile_watching_headers(kernel, entry, cache_dir)
    except driver.CompileError:
        if has_alternative:
            _require_empty_kernel_compiles(kernel)
        raise


def _require_matching_version(kernel: Kernel) -> None:
    """Raise Unusable if nvcc's CUDA version does not match PyCUDA or the driver.

    This check is needed because PyCUDA from a portable wheel uses whichever nvcc it finds on the machine, and
    the driver might be unable to load that nvcc's output.
    """
    nvcc, _ = _toolkit.nvcc_command(kernel.nvcc, [])
    try:
        match = re.search(r"release (\d+)\.(\d+)", compiler.get_nvcc_version(nvcc))
    except (OSError, ExecError) as error:
        raise Unusable(error) from None
    version, driver_cuda = (int(match[1]), int(match[2])) if match else None, driver_version()
    if version is None or version[0] != driver.get_version()[0]:
        raise Unusable(f"{nvcc} is not from CUDA {driver.get_version()[0]}, which PyCUDA was built for")
    if kernel.target == "ptx" and driver_cuda and version > driver_cuda and not _toolkit.is_recorded_nvcc():
        raise Unusable(f"the driver cannot load PTX from {nvcc}")


def _require_empty_kernel_compiles(kernel: Kernel) -> None:
    """Raise Unusable if nvcc cannot compile an empty kernel.

    That happens when nvcc rejects the host compiler, or does not support the GPU.
    """
    pairs = zip(kernel.options, kernel.options[1:])
    options = [word for pair in pairs if pair[0] in ("-arch", "-ccbin", "--compiler-bindir") for word in pair]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _compile(Kernel("", options, False, kernel.nvcc, "ptx"))
    except driver.CompileError as error:
        raise Unusable(error.stderr) from None


def compile_as_upstream(kernel: Kernel, cache_dir: Any) -> bytes:
    """Return the compiled kernel, using its preprocessed text as the cache key, as upstream does.

    This way of caching is slow, because it must run the preprocessor even when the kernel is already cached.
    """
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
    """Compile the kernel, and cache it together with the state of its headers.

    The cache entry can then be validated without running the preprocessor. If the headers cannot all be
    determined, use `compile_as_upstream` instead.
    """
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
    if not (text.included or text.tested_headers or text.unsure or _NAMES_A_FILE.search(_all_flags(options))):
        return source
    # Upstream does not preprocess these kernels. Some options work for compiling but not for preprocessing,
    # so a failure here is not an error.
    try:
        return str(compiler.preprocess_source(source, options, nvcc))
    except driver.CompileError:
        return None


def _watch_headers(kernel: Kernel) -> Watched | None:
    """Return the state of the files that the kernel depends on, or None if they cannot all be known."""
    source, flags = kernel.source.encode("utf-8", "surrogateescape"), _all_flags(kernel.options)
    text = read_text(source)
    if text.has_computed_has_include or _HAS_OPTIONS_FILE.search(flags):
        return None
    if not (text.included or text.tested_headers or text.unsure or _may_add_headers(flags)):
        return Watched()
    folders, files = _ask_preprocessor(kernel, source)
    if not (folders and files):
        return None

    watched, system = Watched(), _system_folders()

    def note_if_system_header(folder: str, name: str) -> bool:
        path = os.path.join(folder, name)
        is_system_header = os.path.normpath(path).startswith(system)
        if is_system_header:
            watched.note(path)
        return is_system_header

    headers = Headers(folders, note_if_system_header, watched)
    headers.follow([*text.included, *text.tested_headers, *files])
    texts = {file: headers.texts[file] for file in files if file in headers.texts}
    if any(header.has_computed_has_include for header in texts.values()):
        return None
    # The preprocessor also read files that no directive of the caller names. A new file in one of the
    # user's folders could shadow such a file, so watch those paths too.
    prefixes = [os.path.join(folder, "") for folder in folders]
    names = [file[len(prefix) :] for file in files for prefix in prefixes if file.startswith(prefix)]
    caller_folders = [prefix for prefix in prefixes if not os.path.normpath(f"{prefix}_").startswith(system)]
    caller_folders += [os.path.dirname(file) for file, header in texts.items() if header.unsure]
    Headers(caller_folders, note_if_system_header, watched).follow(names)
    return watched


def _may_add_headers(flags: str) -> bool:
    """Return whether `flags` or an environment variable adds a header file or an include folder.

    The first include folder in `flags` is not counted, because PyCUDA always passes its own header folder.
    """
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
    """Return the folders that the preprocessor searches and the files that it reads.

    Both are empty if they cannot be determined from the preprocessor's output.
    """
    nvcc, options = _toolkit.nvcc_command(kernel.nvcc, kernel.options)
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "kernel.cu"), "wb") as file:
            file.write(source)
        command = [nvcc, "--preprocess", *options, "kernel.cu", "--compiler-options", "-v"]
        status, output, stderr = call_capture_output(command, cwd=folder, error_on_nonzero=False)
    messages = os.fsdecode(stderr)
    searched = [line[1:] for lines in _SEARCHED_FOLDERS.findall(messages) for line in lines.splitlines()]
    files = set(_FILE_READ.findall(os.fsdecode(output))) - {"kernel.cu"}
    # A relative name refers to a temporary folder that has been deleted. A backslash starts an escape
    # sequence. Neither kind of name can be used as a path.
    if status or not searched or any("\\" in file or not os.path.isabs(file) for file in files):
        return [], set()
    return list(filter(os.path.isabs, [*searched, *_MISSING_FOLDER.findall(messages)])), files
