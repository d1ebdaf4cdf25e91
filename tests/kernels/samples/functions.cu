#include <math.h>

#include "sample.cuh"

template <class Real> __device__ void functions(Real x, Real y, Results &out) {
  out.put(x * y + x), out.put(x / y), out.put(sqrt(x)), out.put(rsqrt(x)), out.put(cbrt(x));
  out.put(sin(x)), out.put(cos(x)), out.put(atan(x)), out.put(atan2(x, y)), out.put(tanh(x));
  out.put(exp(x)), out.put(exp2(x)), out.put(log(x)), out.put(log10(x)), out.put(erf(x));
  out.put(fmod(x, y)), out.put(hypot(x, y)), out.put(round(x)), out.put(abs(x)), out.put(max(x, y));
  out.put(isnan(x)), out.put(isinf(x)), out.put(isfinite(x)), out.put(signbit(x));
}

__device__ inline void sample(double x, double y, Results &out) {
  functions<float>(x, y, out);
  functions<double>(x, y, out);
}
