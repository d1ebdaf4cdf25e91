"""Usage: compare_with_numpy.py DEVICE COUNT [SEED]

Compares pygpu with the installed NumPy: some fixed cases, and then COUNT random operations on awkward values.
"""

import operator
import random
import sys
import warnings

import numpy
import pygpu

CONTEXT = pygpu.init(sys.argv[1])
DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
]
SCALARS = [0, 2, -1, -3, 300, 2**40, 2**63, True, 0.1, -2.5, 0.0, float("inf")]
SCALARS += [
    numpy.int8(-3),
    numpy.uint64(7),
    numpy.float64(0.1),
    numpy.float32(2.45),
    numpy.asarray(5, "int32"),
]
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod"]
OPERATORS = [*ARITHMETIC, *("i" + name for name in ARITHMETIC), "lt", "le", "eq", "ne", "ge", "gt"]


def on_device(value):
    if isinstance(value, numpy.ndarray) and value.ndim:
        return pygpu.array(value, context=CONTEXT, cls=pygpu.ndgpuarray)
    return value


def awkward_values(dtype):
    kind = numpy.dtype(dtype).kind
    if kind == "f":
        return numpy.array([0, 1, -1, 0.1, 7, -7, 2.5, -300, numpy.inf, numpy.nan], dtype)
    limits = [] if kind == "b" else [numpy.iinfo(dtype).min, numpy.iinfo(dtype).max]
    if kind == "i" and numpy.lib.NumpyVersion(numpy.__version__) < "1.24.0":
        # Such a NumPy itself crashes when it takes the smallest integer modulo -1.
        limits[0] += 1
    return numpy.array([0, 1, 2, 7, 100, *limits, *([-1, -7] if kind == "i" else [])], dtype)


def outcome(function, *operands):
    try:
        return numpy.asarray(function(*operands))
    except (TypeError, ValueError, OverflowError) as error:
        return error


def require_same(what, function, *operands):
    found = outcome(function, *map(on_device, operands))
    expected = outcome(function, *operands)
    if isinstance(expected, Exception):
        # In place, pygpu has always cast results that NumPy refuses to cast.
        assert "cast" in str(expected) or type(found) is type(expected), (what, found, expected)
        return
    assert not isinstance(found, Exception), (what, found)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (what, found, expected)
    if expected.dtype.kind == "f":
        # OpenCL allows a division to be wrong in its last bits.
        tolerance = 3 * numpy.finfo(expected.dtype).eps
        numpy.testing.assert_allclose(found, expected, rtol=tolerance, atol=1e-37, err_msg=what)
    else:
        assert found.tobytes() == expected.tobytes(), (what, found, expected)


def fixed_cases():
    floats, integers = numpy.array([1.5, -2.5, 7], "float32"), numpy.array([-7, 7, 0], "int32")
    require_same("a Python number", lambda x: x + 2, floats)
    require_same("floor division", lambda x: x // 2, integers)
    require_same("divmod", lambda x: numpy.stack([numpy.asarray(part) for part in divmod(x, -2)]), floats)
    require_same("signed and unsigned", operator.lt, integers, integers.astype("uint64"))
    require_same("a huge integer", lambda x: x < 2**70, integers)
    require_same("a count", lambda x: (x > 0).sum(), numpy.ones(1000, "float32"))
    require_same("another dtype", lambda x: numpy.asarray(x, dtype="int64"), floats)
    require_same("a copy", lambda x: numpy.array(x, copy=True), floats)
    require_same("the truth of nothing", bool, floats[:0])
    require_same("nothing, broadcast", operator.add, floats[:0], floats[:1])
    assert numpy.asarray(pygpu.array([1, 2], dtype="float32", context=CONTEXT)).tolist() == [1, 2]
    # Python 3.12 moved the sign of an integer. A build that misses that reads -1 as a size.
    assert isinstance(outcome(lambda: pygpu.empty((-1,), context=CONTEXT)), OverflowError)


def random_case(generator):
    name, dtype = generator.choice(OPERATORS), generator.choice(DTYPES)
    left, right = awkward_values(dtype), generator.choice([*DTYPES, *SCALARS])
    what = f"{dtype} {name} {right!r}"
    if isinstance(right, str):
        right = awkward_values(right)
        left, right = left.repeat(len(right)), numpy.tile(right, len(left))
    elif name in ARITHMETIC and type(right) in (int, float, bool) and generator.random() < 0.5:
        left, right, what = right, left, f"{right!r} {name} {dtype}"
    require_same(what, getattr(operator, name), left, right)


warnings.simplefilter("ignore", RuntimeWarning)
# NumPy 2 warns, and tries again, if __array__ lacks one of its arguments.
warnings.filterwarnings("error", message=".*__array__")
fixed_cases()
generator = random.Random(int(sys.argv[3]) if sys.argv[3:] else 0)
for _ in range(int(sys.argv[2])):
    random_case(generator)
print(f"pygpu agrees with NumPy {numpy.__version__}")
