"""Reduces the time that Theano spends in the C++ compiler. gpubuild adds this module to Theano.

It caches the start-up checks, precompiles the headers that every module starts with, and compiles a
function's missing modules in parallel. All of its files are in Theano's compile folder.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import os
import pickle
import platform
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Iterator, Sequence

import theano

_COMMON_INCLUDES = '#include <Python.h>\n#include <iostream>\n#include "theano_mod_helper.h"\n'
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH")
# The modification times of these paths change when a library is installed on the system.
_SYSTEM_PATHS = ("/etc/ld.so.cache", "/usr/include", "/usr/local/include", "/usr/local/lib")
# These operations only move values, so their Python code gives exactly what their C code would.
_MOVING_OPERATIONS = {
    *("Alloc", "DimShuffle", "MakeVector", "Rebroadcast", "Reshape", "ScalarFromTensor"),
    *("Shape", "Shape_i", "Subtensor", "TensorFromScalar"),
}
# One compiler process uses up to about 300 MB of memory.
_MAX_COMPILERS = 8
# Each precompiled header takes about 35 MB of disk, so a header is deleted if it is unused for this long.
_UNUSED_HEADER_SECONDS = 7 * 24 * 3600

_header_lock = threading.Lock()
_linking = threading.local()


def own_version(op: object) -> tuple[Any, ...]:
    """Return the version under which Theano caches the compiled code of an operation that is part of Theano.

    Caching is safe because the C code of Theano's operations changes only when Theano is reinstalled. For a
    user's operation, return (), which makes Theano compile the operation again in every process, because the
    user can change its code at any time.
    """
    return (theano.__version__, *_size_and_mtime(__file__)) if _is_builtin_op(op) else ()


def cudnn_version() -> tuple[Any, ...]:
    """Return a value for Theano's cache keys that changes when cuDNN's headers change.

    Return () if cudnn.h is not in the folder that the dnn.include_path setting names.
    """
    folder = theano.config.dnn.include_path
    if not os.path.isfile(os.path.join(folder, "cudnn.h")):
        return ()
    return tuple(_size_and_mtime(os.path.join(folder, name)) for name in ("cudnn.h", "cudnn_version.h"))


def folds_in_python(op: object) -> bool:
    """Return whether constant folding can run the operation in Python, which avoids compiling it."""
    return _is_builtin_op(op) and type(op).__name__ in _MOVING_OPERATIONS


def remembered(check: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `_try_compile_tmp`, which compiles Theano's start-up checks, to cache its successes on disk.

    A check runs again when the compiler changes, or when a folder that the compiler searches changes.
    """

    @functools.wraps(check)
    def wrapper(
        cls: Any, source: Any, tmp_prefix: str = "", flags: Sequence[str] = (), *args: Any, **kwargs: Any
    ) -> Any:
        flags = list(flags)
        folders = [flag[2:] for flag in flags if flag.startswith(("-I", "-L"))]
        key = _digest(source, flags, args, sorted(kwargs.items()), _compiler_environment(folders))
        file = os.path.join(_folder(), f"check-{key}.pickle")
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), open(file, "rb") as stream:
            return pickle.load(stream)
        result = check(cls, source, tmp_prefix, flags, *args, **kwargs)
        # A failure may have a temporary cause, such as a full disk, so it is not cached.
        if _has_passed(result):
            with contextlib.suppress(OSError), open(file, "wb") as stream:
                pickle.dump(result, stream)
        return result

    return wrapper


def header_flags(source: str, flags: Sequence[str], include_folders: Sequence[str]) -> list[str]:
    """Return the flags that load the common headers in precompiled form, or [] if that is not possible."""
    if not source.startswith(_COMMON_INCLUDES) or "-include" in flags:
        return []
    flags = [flag for flag in flags if not flag.startswith(("-Wl,", "-L", "-l"))]
    python_header = [os.path.join(folder, "Python.h") for folder in include_folders]
    key = _digest(
        flags, [(path, _size_and_mtime(path)) for path in (theano.config.cxx, __file__, *python_header)]
    )
    header = os.path.join(_folder(), f"common-{key}.h")
    with _header_lock, contextlib.suppress(OSError):
        if not os.path.exists(header):
            _delete_unused_headers()
            _precompile(header, [*flags, *(f"-I{folder}" for folder in include_folders)])
        os.utime(header)
    return ["-include", header] if os.path.exists(header + ".gch") else []


def linking(nodes: Sequence[Any], storage_map: Any, compute_map: Any) -> Iterator[Any]:
    """Yield the nodes of a Theano function, and enable parallel compilation until the iteration ends.

    Theano loops over the nodes to make a thunk (a callable) for each node. The first call to `prebuilt`
    during that loop starts compiling the nodes' uncached modules in parallel.
    """
    outer = getattr(_linking, "batch", None)
    _linking.batch = batch = _Batch(nodes, storage_map, compute_map)
    try:
        yield from nodes
    finally:
        _linking.batch = outer
        batch.close()


def prebuilt(linker: Any, location: str) -> Any:
    """Return the linker's module from the parallel compilation, after moving its files into `location`.

    Return None if the module was not compiled in parallel, or failed to compile. Theano then compiles the
    module in its usual way.
    """
    batch = getattr(_linking, "batch", None)
    folder = batch and batch.take(linker)
    if not folder:
        return None
    for name in os.listdir(folder):
        shutil.move(os.path.join(folder, name), location)
    open(os.path.join(location, "__init__.py"), "w").close()
    return theano.gof.cmodule.dlimport(theano.gof.cmodule.module_name_from_dir(location))


class _Batch:
    """Compiles the modules of one Theano function in parallel, starting at the first cache miss."""

    def __init__(self, nodes: Sequence[Any], storage_map: Any, compute_map: Any) -> None:
        self._nodes, self._maps = list(nodes), {"storage_map": storage_map, "compute_map": compute_map}
        self._jobs: dict[str, Future[str]] = {}
        self._cleanup = contextlib.ExitStack()

    def take(self, linker: Any) -> str | None:
        if self._nodes:
            self._start()
        job = self._jobs.pop(_digest(_compile_arguments(linker)), None)
        # After a failure, Theano compiles the module itself, and raises its usual error.
        return job.result() if job and not job.exception() else None

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        self._cleanup.close()

    def _start(self) -> None:
        nodes, self._nodes = self._nodes, []
        scratch = self._cleanup.enter_context(tempfile.TemporaryDirectory(dir=_folder()))
        pool = self._cleanup.enter_context(
            ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MAX_COMPILERS))
        )
        for node in nodes:
            # An operation may have no C code, or may reject this node. Theano handles that when it reaches
            # the node.
            with contextlib.suppress(Exception):
                linker = self._linker_if_missing(node)
                arguments = linker and _compile_arguments(linker)
                if arguments and _digest(arguments) not in self._jobs:
                    self._jobs[_digest(arguments)] = pool.submit(
                        _compile, linker.c_compiler(), arguments, scratch
                    )

    def _linker_if_missing(self, node: Any) -> Any:
        """Return the linker that `Op.make_thunk` would create for the node, if its module is not cached.

        Return None if the module is cached, or if the operation cannot be compiled in advance.
        """
        gof = theano.gof
        if not _is_builtin_op(node.op) or type(node.op).make_thunk is not gof.Op.make_thunk:
            return None
        has_float16 = any(
            getattr(value.type, "dtype", "") == "float16" for value in node.inputs + node.outputs
        )
        if has_float16 and not getattr(node.op, "_f16_ok", False):
            return None
        node.op.prepare_node(node, impl="c", **self._maps)
        linker = gof.cc.CLinker().accept(gof.FunctionGraph(node.inputs, node.outputs), no_recycling=[])
        key, cache = linker.cmodule_key(), gof.cc.get_module_cache()
        if key in cache.entry_from_key:
            return None
        for cloned_node in linker.node_order:
            cloned_node.op.prepare_node(cloned_node, self._maps["storage_map"], None, "c")
        is_cached = gof.cmodule.get_module_hash(linker.get_src_code(), key) in cache.module_hash_to_key_data
        return None if is_cached else linker


def _compile_arguments(linker: Any) -> dict[str, Any]:
    module = linker.get_dynamic_module()
    return {
        "src_code": module.code(),
        "module_name": module.code_hash,
        "include_dirs": linker.header_dirs(),
        "lib_dirs": linker.lib_dirs(),
        "libs": linker.libraries(),
        "preargs": linker.compile_args(),
    }


def _compile(compiler: Any, arguments: dict[str, Any], scratch: str) -> str:
    folder = tempfile.mkdtemp(dir=scratch)
    compiler.compile_str(location=folder, py_module=False, **arguments)
    return folder


def _precompile(header: str, flags: Sequence[str]) -> None:
    """Write the header and its precompiled form.

    If precompiling fails, the header is still written, so that later runs do not try again.
    """
    with tempfile.TemporaryDirectory(dir=_folder()) as scratch:
        draft = os.path.join(scratch, "common.h")
        with open(draft, "w") as stream:
            stream.write(_COMMON_INCLUDES)
        command = [theano.config.cxx, *flags, "-fvisibility=hidden", "-x", "c++-header", draft]
        if (
            "clang" not in _compiler_version()
            and subprocess.run(command, capture_output=True).returncode == 0
        ):
            os.replace(draft + ".gch", header + ".gch")
        os.replace(draft, header)


def _delete_unused_headers() -> None:
    for header in glob.glob(os.path.join(glob.escape(_folder()), "common-*.h")):
        if time.time() - os.path.getmtime(header) > _UNUSED_HEADER_SECONDS:
            for file in glob.glob(glob.escape(header) + "*"):
                os.remove(file)


def _compiler_version() -> str:
    return subprocess.run([theano.config.cxx, "--version"], capture_output=True, text=True).stdout


def _has_passed(result: Any) -> bool:
    return all(part is not False for part in (result if isinstance(result, tuple) else (result,)))


def _compiler_environment(folders: Sequence[str]) -> list[Any]:
    """Return the values, besides the command line, that decide whether a cached compiler check is valid.

    The values are the host name, gcc.cxxflags, the search path variables, and the sizes and modification
    times of the compiler, of `folders` and of other searched paths. Files inside the folders are not
    examined.
    """
    variables = [os.environ.get(name, "") for name in _SEARCH_VARIABLES]
    searched = [folder for value in variables for folder in value.split(os.pathsep)]
    paths = [theano.config.cxx, *folders, *searched, *_SYSTEM_PATHS]
    return [
        platform.node(),
        theano.config.gcc.cxxflags,
        variables,
        [(path, _size_and_mtime(path)) for path in paths],
    ]


def _size_and_mtime(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return (0,)
    return (status.st_size, status.st_mtime_ns)


def _is_builtin_op(op: object) -> bool:
    return type(op).__module__.startswith("theano.")


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def _folder() -> str:
    folder = os.path.join(theano.config.compiledir, "compiler")
    os.makedirs(folder, exist_ok=True)
    return folder
