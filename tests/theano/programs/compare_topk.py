"""Usage: compare_topk.py DTYPE...

Compares Theano's topk with NumPy's sort, up to a million elements. Prints the operation that ran.
"""

import sys

import numpy
from theano.tensor.sort import topk_and_argtopk

import theano
from theano import tensor

LENGTHS = [1, 2, 33, 1000, 1024, 1025, 2049, 5000, 100000, 1000000]
random = numpy.random.RandomState(0)


def samples(dtype, length):
    """Yield two rows of different values, of many equal ones, and with NaN of both signs."""
    yield (random.normal(size=(2, length)) * 40).astype(dtype)
    yield random.randint(-2, 3, size=(2, length)).astype(dtype)
    if numpy.dtype(dtype).kind == "f":
        yield random.choice([numpy.nan, -numpy.nan, numpy.inf, -1, 0, 1], size=(2, length)).astype(dtype)


for dtype in sys.argv[1:]:
    rows, count = tensor.matrix(dtype=dtype), tensor.lscalar()
    function = theano.function([rows, count], topk_and_argtopk(rows, count, sorted=False))
    for length in LENGTHS:
        for data in samples(dtype, length):
            ordered = numpy.sort(data)
            for size in {min(2, length), length // 3 + 1, length}:
                for k, expected in ((size, ordered[:, -size:]), (-size, ordered[:, :size])):
                    values, indices = map(numpy.asarray, function(data, k))
                    what = f"{dtype}, {k} of {length}"
                    numpy.testing.assert_array_equal(numpy.sort(values), expected, what)
                    numpy.testing.assert_array_equal(data[[[0], [1]], indices], values, what)
                    assert (numpy.diff(numpy.sort(indices)) > 0).all(), what

vector = tensor.fvector()
gradient = theano.function([vector], theano.grad(tensor.topk(vector, 2, sorted=False).sum(), vector))
assert numpy.asarray(gradient([3, 1, 4, 2])).tolist() == [1, 0, 1, 0]
print(*(type(node.op).__name__ for node in function.maker.fgraph.toposort() if "TopK" in str(node.op)))
