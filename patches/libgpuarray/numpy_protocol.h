/* Makes GpuArray's conversions to NumPy follow the NumPy that is installed. Include this header before
   pygpu/gpuarray.c, which Cython generated.

   Each function below replaces a generated one. The macro after it renames the generated function wherever
   its name is followed by arguments: in its declaration and its definition. GpuArray's method tables use
   the name without arguments, so they point to the replacement. Unlike a patch, this approach works with the
   output of every Cython 0.29 release. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

static PyObject *upstream_array(PyObject *self, PyObject *arguments, PyObject *keywords);
static int upstream_bool(PyObject *self);

/* GpuArray.__array__(dtype=None, copy=None)

   Upstream's method lacks the `copy` argument of NumPy 2. Given a dtype, it also copies the raw bytes into an
   array of that dtype, so numpy.asarray(x, dtype="int32") of a float32 array returns wrong values. */
static PyObject *__pyx_pw_5pygpu_8gpuarray_8GpuArray_15__array__(PyObject *self, PyObject *arguments,
                                                                 PyObject *keywords) {
  static char *names[] = {"dtype", "copy", NULL};
  PyObject *dtype = Py_None, *copy = Py_None, *no_arguments, *array, *converted;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__", names, &dtype, &copy)) return NULL;
  if (copy == Py_False) {
    PyErr_SetString(PyExc_ValueError, "a GpuArray cannot become a NumPy array without a copy");
    return NULL;
  }
  if ((no_arguments = PyTuple_New(0)) == NULL) return NULL;
  array = upstream_array(self, no_arguments, NULL);
  Py_DECREF(no_arguments);
  if (array == NULL || dtype == Py_None) return array;
  converted = PyObject_CallMethod(array, "astype", "OssOO", dtype, "K", "unsafe", Py_True, /* copy */ Py_False);
  Py_DECREF(array);
  return converted;
}
#define __pyx_pw_5pygpu_8gpuarray_8GpuArray_15__array__(...) upstream_array(__VA_ARGS__)

/* bool(GpuArray)

   An empty array is false up to NumPy 2.1, and raises ValueError since 2.2. So an empty GpuArray is
   converted to a NumPy array, and the installed NumPy decides. */
static int __pyx_pw_5pygpu_8gpuarray_8GpuArray_49__nonzero__(PyObject *self) {
  PyObject *size = PyObject_GetAttrString(self, "size"), *array;
  int truth = size ? PyObject_IsTrue(size) : -1;
  Py_XDECREF(size);
  if (truth != 0) return truth < 0 ? -1 : upstream_bool(self);
  if ((array = PyObject_CallMethod(self, "__array__", NULL)) == NULL) return -1;
  truth = PyObject_IsTrue(array);
  Py_DECREF(array);
  return truth;
}
#define __pyx_pw_5pygpu_8gpuarray_8GpuArray_49__nonzero__(...) upstream_bool(__VA_ARGS__)
