// To divide, nvcc scales by a power of two in double precision, and NVRTC in single precision.
#include <cuda/std/complex>

#include "sample.cuh"

__device__ inline void sample(double x, double y, Results &out) {
  cuda::std::complex<float> a(x, y), b(y, 0.5f), tiny(1e-38f * x, 1e-40f * y), huge(1e37f * y, x);
  out.put(a * b), out.put(a / b), out.put(b / a), out.put(a / tiny), out.put(tiny / a), out.put(a / huge);
  out.put(huge / tiny), out.put(exp(a)), out.put(log(a)), out.put(sqrt(a)), out.put(pow(a, b)), out.put(abs(a));
}
