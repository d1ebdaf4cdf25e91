"""Makes Theano the back end of Keras 2 where TensorFlow is not installed. A .pth file imports this module.

Keras 2 defaults to TensorFlow and writes that choice to ~/.keras/keras.json, so `import keras` would fail.
"""

from __future__ import annotations

import os
import sys


class _BeforeKeras:
    """An import hook that runs `_choose_backend` before Keras is imported. It never finds a module itself."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "keras" and "KERAS_BACKEND" not in os.environ:
            _choose_backend()


def _choose_backend() -> None:
    from importlib.machinery import PathFinder
    from importlib.util import find_spec

    keras = PathFinder.find_spec("keras")
    folders = (keras and keras.submodule_search_locations) or []
    supports_theano = any(
        os.path.exists(os.path.join(folder, "backend", "theano_backend.py")) for folder in folders
    )
    if supports_theano and _configured_backend() == "tensorflow" and not find_spec("tensorflow"):
        os.environ["KERAS_BACKEND"] = "theano"


def _configured_backend() -> str:
    import json

    folder = os.environ.get("KERAS_HOME") or os.path.expanduser("~/.keras")
    try:
        with open(os.path.join(folder, "keras.json")) as file:
            return json.load(file).get("backend", "tensorflow")
    except (OSError, ValueError, AttributeError):
        return "tensorflow"


sys.meta_path.insert(0, _BeforeKeras)
