"""Reads the package's _toolkit.json, and finds the files that it names. gpubuild adds this module.

An install for one machine records these keys. A path may be relative to the package's folder, so that the
environment can be moved. A value is null if the toolkit has no such part.

    nvcc, nvrtc, host_compiler     programs and libraries for compiling at run time
    compiler_flags                 what the host compiler needs when it links
    include, library_folder        the toolkit's headers, and its device runtime
    libraries                      the other CUDA libraries that the package loads

A portable wheel records no path. Its `libraries` are file names, and `nvidia_wheels` is the major CUDA
version of the NVIDIA wheels that it depends on, or null if it uses the machine's own CUDA.
"""

from __future__ import annotations

import glob
import json
import os
import sys
from typing import Any, Iterator

# Symbolic links are resolved first, so that `..` in a recorded path means what it does to the operating
# system. This matters because a venv's lib64 is a link to lib.
PACKAGE_FOLDER = os.path.dirname(os.path.realpath(__file__))
_ANY_VERSION = -1


def read(file: str) -> dict[str, Any]:
    """Return the record in the current format, or {} if the file is missing or damaged."""
    try:
        with open(file, "rb") as opened:
            stored = dict(json.load(opened))
    except (OSError, ValueError, TypeError):
        return {}
    return _from_format_1(stored) if stored.get("format") == 1 else stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Rename the keys that scikit-cuda and Theano used in format 1. PyCUDA's keys have not changed."""
    record = dict(stored)
    if "cuda_include" in stored:
        record.update(include=stored["cuda_include"] or None, host_compiler=stored["compiler"] or None)
    if "cudnn" in stored:
        record["libraries"] = [stored["cudnn"]] if stored["cudnn"] else []
    if "in_wheels" in stored:
        record["nvidia_wheels"] = _ANY_VERSION if stored["in_wheels"] else None
        if isinstance(stored["in_wheels"], list):
            record["libraries"] = stored["in_wheels"]
    return record


RECORD = read(os.path.join(os.path.dirname(os.path.abspath(__file__)), "_toolkit.json"))


def absolute(recorded: str) -> str:
    return os.path.normpath(os.path.join(PACKAGE_FOLDER, recorded))


def path(key: str) -> str:
    """Return the recorded path, or "" if there is none."""
    return absolute(RECORD[key]) if RECORD.get(key) else ""


def installed_without(key: str) -> bool:
    """Return whether the record says that the toolkit lacks a component, such as "nvcc" or "nvrtc".

    Return False if the record does not mention `key` at all.
    """
    return key in RECORD and RECORD[key] is None


def wheel_folders(major: int | None = None) -> Iterator[str]:
    """Yield the folders of NVIDIA's wheels on sys.path, for one major CUDA version or for all versions."""
    for site in dict.fromkeys((os.path.dirname(PACKAGE_FOLDER), *map(os.path.realpath, sys.path))):
        for folder in sorted(glob.glob(os.path.join(glob.escape(site), "nvidia", "*"))):
            name = os.path.basename(folder)
            # Since CUDA 13, the wheels share one folder, such as cu13. cuDNN always has its own folder.
            is_shared = name[:2] == "cu" and name[2:].isdigit()
            if (
                major in (None, _ANY_VERSION)
                or name in (f"cu{major}", "cudnn")
                or (major < 13 and not is_shared)
            ):
                yield folder


def declared_folders() -> list[str]:
    """Return the folders of the NVIDIA wheels that a portable wheel depends on."""
    return list(wheel_folders(RECORD["nvidia_wheels"])) if RECORD.get("nvidia_wheels") else []


def in_declared_wheels(pattern: str) -> list[str]:
    return [
        file
        for folder in declared_folders()
        for file in glob.glob(os.path.join(glob.escape(folder), pattern))
    ]


def library_files(*prefixes: str) -> list[str]:
    """Return the files of the recorded libraries whose names start with one of the prefixes."""
    files = []
    for recorded in RECORD.get("libraries", ()):
        if os.path.basename(recorded).startswith(prefixes):
            if os.path.dirname(recorded):
                files.append(absolute(recorded))
            for subfolder in ("lib", "bin", "bin/*"):
                files += in_declared_wheels(f"{subfolder}/{recorded}")
    return list(filter(os.path.isfile, files))
