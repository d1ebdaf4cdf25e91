// Compiles only if nvcc finds a host compiler, its own headers, PyCUDA's and, with WITH_CURAND, cuRAND's.
#include <pycuda-helpers.hpp>
#ifdef WITH_CURAND
#include <curand.h>
#endif

extern "C" __global__ void square(pycuda::complex<float> *values) {
  values[threadIdx.x] *= values[threadIdx.x];
}
