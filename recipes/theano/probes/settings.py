"""Imports Theano in isolation from the user's settings and compiled modules."""

from __future__ import annotations

import importlib
import os
from typing import Any


def load(*flags: str) -> Any:
    """Import Theano with these flags. Its compiled modules go into the current folder."""
    os.environ["THEANORC"] = os.devnull
    os.environ["THEANO_FLAGS"] = ",".join(["base_compiledir=compiled", *flags])
    return importlib.import_module("theano")


def operations(function: Any) -> set[str]:
    return {type(node.op).__name__ for node in function.maker.fgraph.toposort()}


def check_gradient(theano: Any) -> set[str]:
    """Check that a gradient is computed correctly, and return the names of the operations that ran."""
    import numpy

    values = numpy.linspace(0, 1, 100, dtype="float32")
    shared = theano.shared(values)
    function = theano.function([], theano.grad(theano.tensor.sin(shared).sum(), shared))
    numpy.testing.assert_allclose(function(), numpy.cos(values), rtol=1e-5)
    return operations(function)
