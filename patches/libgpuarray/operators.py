"""Makes ndgpuarray's operators give the same results as NumPy. gpubuild adds this module to pygpu.

Upstream's operators use C's rules, which differ from NumPy's: -7 // 2 is -3, -7 % 2 is -1, a signed -1 is
greater than an unsigned 1, and a sum of booleans is a boolean. They also turn a Python number into a 64-bit
value, so that with NumPy 2 a float32 array plus 2 is a float64 array.

The installed NumPy decides each result's dtype: the operator is first applied to small arrays on the host.
"""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable

import numpy

from .dtypes import dtype_to_ctype, get_np_obj
from .elemwise import elemwise2, ielemwise2
from .gpuarray import GpuArray

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%"}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}

# Each of these C snippets sets `quotient` and `rest` (the remainder) from `x` and `y`, all of type T. The
# quotient is rounded down, and the remainder has the sign of y.
_UNSIGNED_DIVISION = "T quotient = y ? x / y : 0, rest = y ? x % y : 0;"
_SIGNED_DIVISION = """
T quotient = 0, rest = 0;
if (y == -1) {
  quotient = (T)(0 - (ga_ulong)x);
} else if (y != 0) {
  quotient = x / y;
  rest = x % y;
  if (rest != 0 && (rest < 0) != (y < 0)) { quotient -= 1; rest += y; }
}
"""
# floor(x / y) would be wrong: 1 / 0.1 rounds up to 10, but 1 // 0.1 is 9.
_FLOAT_DIVISION = """
T rest = fmod(x, y), quotient = x / y;
if (y != 0) {
  T whole = (x - rest) / y;
  if (rest == 0) rest = copysign((T)0, y);
  else if ((rest < 0) != (y < 0)) { whole -= 1; rest += y; }
  quotient = whole == 0 ? copysign((T)0, quotient) : floor(whole) + (T)(whole - floor(whole) > (T)0.5f);
}
"""
# Older releases of NumPy give NaN for 1.0 // 0.0, and newer releases give infinity.
with numpy.errstate(all="ignore"):
    if numpy.isnan(numpy.floor_divide(1.0, 0.0)):
        _FLOAT_DIVISION += "if (y == 0) quotient = rest;\n"
_DIVISION_BY_KIND = {"u": _UNSIGNED_DIVISION, "i": _SIGNED_DIVISION, "f": _FLOAT_DIVISION}

Method = Callable[..., Any]


def with_numpy_rules(cls: type) -> type:
    """Replace the operators, `sum` and `prod` of the array class with versions that follow NumPy's rules.

    Upstream's operators are still used for operands that are not real numbers.
    """
    for name in _ARITHMETIC:
        _replace(cls, f"__{name}__", functools.partial(_arithmetic, name))
        _replace(cls, f"__r{name}__", _reflected(functools.partial(_arithmetic, name)))
        _replace(cls, f"__i{name}__", functools.partial(_in_place, name))
    for name in _COMPARISONS:
        _replace(cls, f"__{name}__", functools.partial(_compare, name))
    _replace(cls, "__divmod__", _divmod)
    _replace(cls, "__rdivmod__", _reflected(_divmod))
    for name in ("sum", "prod"):
        setattr(cls, name, _with_numpy_dtype(getattr(cls, name)))
    return cls


def _replace(cls: type, name: str, replacement: Method) -> None:
    upstream = getattr(cls, name)

    @functools.wraps(upstream)
    def method(self: GpuArray, other: Any) -> Any:
        return (replacement if _is_real(self) and _is_real(other) else upstream)(self, other)

    setattr(cls, name, method)


def _reflected(method: Method) -> Method:
    return lambda self, other: method(other, self)


def _with_numpy_dtype(reduction: Method) -> Method:
    @functools.wraps(reduction)
    def method(self: GpuArray, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        if dtype is None:
            dtype = getattr(get_np_obj(self), reduction.__name__)().dtype
        return reduction(self, axis=axis, dtype=dtype, out=out)

    return method


def _is_real(operand: Any) -> bool:
    if isinstance(operand, GpuArray) or (isinstance(operand, numpy.ndarray) and operand.ndim == 0):
        return operand.dtype.kind in "biuf"
    return isinstance(operand, (int, float, numpy.bool_, numpy.integer, numpy.floating))


def _arithmetic(name: str, left: Any, right: Any) -> GpuArray:
    dtype = _result_dtype(name, left, right)
    template = left if isinstance(left, GpuArray) else right
    code = _arithmetic_code(name, dtype, "res")
    return elemwise2(
        _scalar_as(left, dtype), "", _scalar_as(right, dtype), template, dtype, code, broadcast=True
    )


def _in_place(name: str, left: GpuArray, right: Any) -> GpuArray:
    """Apply the operator `name`, and store the result in `left`.

    A float result is cast if `left` is an integer array. Upstream does the same, but NumPy raises an error.
    """
    dtype = _result_dtype(name, left, right)
    return ielemwise2(left, "", _scalar_as(right, dtype), _arithmetic_code(name, dtype, "a"), broadcast=True)


def _divmod(left: Any, right: Any) -> tuple[GpuArray, GpuArray]:
    return _arithmetic("floordiv", left, right), _arithmetic("mod", left, right)


def _compare(name: str, left: GpuArray, right: Any) -> GpuArray:
    symbol = _COMPARISONS[name]
    if not (_is_float(left) or _is_float(right) or isinstance(right, GpuArray)):
        right = _exact_scalar(int(right))
    if _is_float(left) or _is_float(right):
        dtype = _result_dtype("add", left, right)
        right, c_type = _scalar_as(right, dtype), _c_type(dtype)
        code = f"res = ({c_type})a {symbol} ({c_type})b"
    else:
        # No single type holds every int64 and every uint64, so the signs are compared first.
        code = f"res = (a < 0) == (b < 0) ? (ga_ulong)a {symbol} (ga_ulong)b : (b < 0) {symbol} (a < 0)"
    return elemwise2(left, "", right, left, numpy.dtype(bool), code, broadcast=True)


def _is_float(operand: Any) -> bool:
    return operand.dtype.kind == "f" if hasattr(operand, "dtype") else isinstance(operand, float)


def _exact_scalar(value: int) -> Any:
    """Return the integer as a NumPy scalar.

    An integer that does not fit in 64 bits becomes an infinity, which gives the same result in comparisons.
    """
    if -(2**63) <= value < 2**64:
        return numpy.int64(value) if value < 0 else numpy.uint64(value)
    return numpy.float64(numpy.inf if value > 0 else -numpy.inf)


def _result_dtype(name: str, left: Any, right: Any) -> numpy.dtype:
    """Return the dtype that NumPy gives when it applies the operator `name` to these operands.

    Raise NumPy's error if NumPy rejects the operands, for example because an integer is out of range.
    """
    with numpy.errstate(all="ignore"):
        return getattr(operator, name)(get_np_obj(left), get_np_obj(right)).dtype


def _scalar_as(operand: Any, dtype: numpy.dtype) -> Any:
    """Round a scalar to `dtype`, and return it in a type that a kernel can take as an argument.

    float16 is returned as float32, and bool as uint8. A GPU array is returned unchanged.
    """
    if isinstance(operand, GpuArray):
        return operand
    rounded = numpy.asarray(operand).astype(dtype)
    return rounded.astype({"float16": "float32", "bool": "uint8"}.get(dtype.name, dtype))


def _c_type(dtype: numpy.dtype) -> str:
    """Return the type to compute in. Kernels load and store float16, but compute in float32."""
    return dtype_to_ctype("float32" if dtype == "float16" else dtype)


def _arithmetic_code(name: str, dtype: numpy.dtype, output: str) -> str:
    if name in ("floordiv", "mod"):
        steps, result = _DIVISION_BY_KIND[dtype.kind], "quotient" if name == "floordiv" else "rest"
    else:
        steps, result = "", f"x {_ARITHMETIC[name]} y"
    result = f"({result}) != 0" if dtype.kind == "b" else f"(T)({result})"
    return f"{{ typedef {_c_type(dtype)} T; T x = (T)a, y = (T)b; {steps} {output} = {result}; }}"
