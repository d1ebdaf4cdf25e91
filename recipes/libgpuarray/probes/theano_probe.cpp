// The includes that every GPU module compiled by Theano begins with.
#include <Python.h>
#include <numpy/arrayobject.h>

#include <gpuarray/array.h>
#include <gpuarray/buffer.h>
#include <gpuarray/buffer_blas.h>
#include <gpuarray/error.h>
#include <gpuarray/kernel.h>
#include <gpuarray_api.h>
