"""Checks that Theano really computes on the GPU.

Usage: theano_gpu_check.py [DEVICE]

DEVICE is a name such as cuda0 or opencl0:0, and defaults to cuda0. If the device fails to initialise, Theano
falls back to the CPU, and this script fails.

The script always sets the device, because an unpatched Theano defaults to the CPU. The Theano that
`gpubuild theano` installs defaults to CUDA if there is an NVIDIA GPU, and otherwise to the CPU.

Needs: gpubuild theano
Or, for an unpatched Theano, Python 3.9 and NumPy 1.21 with:
    pip install theano==1.0.5; gpubuild libgpuarray --prebuilt
"""

import os
import sys

device = sys.argv[1] if sys.argv[1:] else "cuda0"
os.environ["THEANO_FLAGS"] = f"device={device},floatX=float32,dnn.enabled=False,blas.ldflags="

import numpy as np  # noqa: E402
import theano.tensor  # noqa: E402

import theano  # noqa: E402

inputs = np.random.RandomState(0).rand(100000).astype("float32")
exponential = theano.function([], theano.tensor.exp(theano.shared(inputs)))

steps = exponential.maker.fgraph.toposort()
assert any(str(step.op).startswith("GpuElemwise") for step in steps), f"Theano ran on the CPU: {steps}"
np.testing.assert_allclose(exponential(), np.exp(inputs), rtol=1e-5)
print(f"Theano computed exp on {device}, with correct values")
