"""Usage: without_device.py CHECK...

Checks the installed Theano without using a GPU. Each CHECK is the name of a function in this script.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from gpubuild.probes.protocol import run_checks

from .settings import check_gradient, load


def paths() -> str:
    """Check that the recorded paths exist. Avoid importing Theano, because the import compiles code."""
    found = importlib.util.find_spec("theano")
    assert found and found.origin
    folder = os.path.dirname(os.path.realpath(found.origin))
    # Use gpubuild's copy of the record reader, because a Theano installed by an earlier gpubuild lacks it.
    reader = runpy.run_path(str(Path(__file__).parents[3] / "patches/common/toolkit_record.py"))
    record = reader["read"](os.path.join(folder, "_toolkit.json"))
    if not record:
        raise FileNotFoundError("Theano's _toolkit.json is missing or damaged")
    parts = {"compiler": record.get("host_compiler"), "cuda_include": record.get("include")}
    parts["cudnn"] = next((file for file in record.get("libraries", ()) if os.path.dirname(file)), None)
    recorded = {key: path for key, path in parts.items() if path}
    for key, path in recorded.items():
        if not os.path.exists(os.path.join(folder, path)):
            raise FileNotFoundError(f"Theano's {key.replace('_', ' ')} no longer exists: {path}")
    return f"Theano's recorded paths exist: {', '.join(recorded).replace('_', ' ') or 'none recorded'}"


def gradient() -> None:
    theano = load("device=cpu")
    if not theano.config.cxx:
        raise RuntimeError("Theano finds no C++ compiler")
    check_gradient(theano)


def cudnn() -> None:
    dnn = importlib.import_module("theano.gpuarray.dnn")
    if not dnn.dnn_present():
        raise RuntimeError(dnn.dnn_present.msg)


if __name__ == "__main__":
    run_checks(*(globals()[name] for name in sys.argv[1:]))
