"""Delays the slow imports of scipy.signal and scipy.stats. gpubuild adds this module."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import scipy

# A program may use scipy.stats after only `import scipy` and `import theano`. SciPy 1.9 and later import
# submodules on first use, but an older SciPy needs them imported here.
if "__getattr__" not in vars(scipy):
    importlib.import_module("scipy.signal")
    importlib.import_module("scipy.stats")


def _from_signal(module: str, name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        # SciPy 1.8 put an underscore before the module's name.
        submodule = getattr(scipy.signal, f"_{module}", None) or getattr(scipy.signal, module)
        return getattr(submodule, name)(*arguments, **options)

    return call


_valfrommode = _from_signal("signaltools", "_valfrommode")
_bvalfromboundary = _from_signal("signaltools", "_bvalfromboundary")
convolve = _from_signal("signaltools", "convolve")
_convolve2d = _from_signal("sigtools", "_convolve2d")
