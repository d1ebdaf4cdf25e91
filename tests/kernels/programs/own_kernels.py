"""Has PyCUDA make one of each kind of its own kernels, with no GPU, and prints who compiled each."""

import logging
import sys
from unittest import mock

import numpy
from pycuda import driver

driver.Context = mock.MagicMock()
driver.Context.get_device().compute_capability.return_value = (9, 0)
driver.module_from_buffer = mock.MagicMock()

from pycuda import _take, curandom, elementwise, reduction, scan  # noqa: E402

logging.getLogger("pycuda.kernels").addHandler(logging.StreamHandler(sys.stdout))
logging.getLogger("pycuda.kernels").setLevel(logging.DEBUG)

single, double, pair = map(numpy.dtype, (numpy.float32, numpy.float64, numpy.complex64))
elementwise.get_axpbyz_kernel(single, pair, pair)
elementwise.get_unary_func_kernel("tanh", pair)
elementwise.get_modf_kernel()
elementwise.get_pow_array_kernel(numpy.dtype(int), single, double, True, True)
reduction.get_dot_kernel(pair, pair, pair)
reduction.get_minmax_kernel("max", double)
scan.ExclusiveScanKernel(numpy.int32, "a+b", 0)
_take._kernel(pair, numpy.dtype(numpy.int32), False)
driver.Context.get_device().get_attribute.return_value = 1
# This much of a generator's start compiles its kernels. The rest launches them.
generator = object.__new__(curandom.XORWOWRandomNumberGenerator)
curandom._RandomNumberGeneratorBase.__init__(generator, "curandStateXORWOW", "unsigned int", 1, "")
