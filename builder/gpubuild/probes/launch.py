"""Usage: launch.py FOLDERS_AS_JSON SCRIPT [ARGUMENT...]

Runs a script with the given folders first on sys.path. The script's folder and gpubuild's folder are kept off
sys.path, so that none of gpubuild's files can shadow a module of the environment.
"""

from __future__ import annotations

import sys

if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
    del sys.path[0]

import io
import json
import os
import runpy
import types


def expose(name: str, folder: str) -> None:
    package = types.ModuleType(name)
    package.__path__ = [folder]
    sys.modules[name] = package


def prepare_windows() -> None:
    from gpubuild.probes.protocol import DRIVER_STUB

    # Output to a pipe is encoded in the Windows code page by default, but gpubuild reads UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if DRIVER_STUB in os.environ:
        import ctypes

        ctypes.CDLL(os.environ[DRIVER_STUB])


def main() -> None:
    sys.path[:0] = json.loads(sys.argv[1])
    del sys.argv[:2]
    folder, file_name = os.path.split(sys.argv[0])
    expose("gpubuild.probes", os.path.dirname(os.path.abspath(__file__)))
    expose("_gpubuild_script", folder)
    if sys.platform == "win32":
        prepare_windows()
    runpy.run_module("_gpubuild_script." + file_name[: -len(".py")], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
