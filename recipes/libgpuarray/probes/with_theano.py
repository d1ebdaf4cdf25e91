"""Usage: with_theano.py DEVICE

Checks that Theano computes on DEVICE. If the GPU fails to initialise, Theano falls back to the CPU, so
correct values alone prove nothing.
"""

from __future__ import annotations

import importlib
import os
import sys

from gpubuild.probes.protocol import NotRun, run_checks


def theano() -> str:
    import numpy

    # Disable cuDNN and the host's BLAS, which are not part of libgpuarray.
    flags = f"device={sys.argv[1]},dnn.enabled=False,blas.ldflags=,base_compiledir={os.getcwd()}/theano"
    os.environ["THEANO_FLAGS"] = os.environ.get("THEANO_FLAGS", "") + "," + flags
    try:
        package, tensor = map(importlib.import_module, ("theano", "theano.tensor"))
    except (ImportError, AttributeError) as error:
        raise NotRun(f"Theano itself does not import with this Python and NumPy: {error}") from None
    values = numpy.linspace(0, 1, 1000, dtype="float32")
    function = package.function([], tensor.exp(package.shared(values)))
    operations = [type(node.op).__name__ for node in function.maker.fgraph.toposort()]
    if "GpuElemwise" not in operations:
        raise AssertionError(f"Theano fell back to the CPU: it ran {', '.join(operations)}")
    numpy.testing.assert_allclose(function(), numpy.exp(values), rtol=1e-5)
    return "an element-wise operation gives correct values"


if __name__ == "__main__":
    run_checks(theano)
