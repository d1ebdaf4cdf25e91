"""Usage: without_device.py CHECK..."""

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
    """Without importing Theano, which compiles."""
    found = importlib.util.find_spec("theano")
    assert found and found.origin
    folder = os.path.dirname(os.path.realpath(found.origin))
    # The reader is gpubuild's own, since an install by an earlier release has none.
    reader = runpy.run_path(str(Path(__file__).parents[3] / "patches/common/toolkit_record.py"))
    record = reader["read"](os.path.join(folder, "_toolkit.json"))
    if not record:
        raise FileNotFoundError("its _toolkit.json is missing or damaged")
    parts = {"compiler": record.get("host_compiler"), "cuda_include": record.get("include")}
    parts["cudnn"] = next((file for file in record.get("libraries", ()) if os.path.dirname(file)), None)
    recorded = {key: path for key, path in parts.items() if path}
    for key, path in recorded.items():
        if not os.path.exists(os.path.join(folder, path)):
            raise FileNotFoundError(f"its {key.replace('_', ' ')} is gone: {path}")
    return f"what it was given is there: {', '.join(recorded).replace('_', ' ') or 'nothing'}"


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
