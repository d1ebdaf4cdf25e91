#include <cuComplex.h>
#include <pycuda-complex.hpp>

#include "sample.cuh"

__device__ inline void sample(double x, double y, Results &out) {
  pycuda::complex<float> a(x, y), b(y, 0.5f);
  out.put(a * b), out.put(a / b), out.put(exp(a)), out.put(log10(a)), out.put(tanh(a)), out.put(sqrt(a));
  out.put(pow(a, 3)), out.put(abs(pycuda::complex<double>(x, y)));
  out.put(cuCdivf(make_cuFloatComplex(x, y), make_cuFloatComplex(y, 2)));
}
