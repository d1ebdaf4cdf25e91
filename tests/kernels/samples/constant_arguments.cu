#include "sample.cuh"

// The host and the device round some of these differently, so it matters which works them out.
#define EACH(a)                                                                                  \
  out.put(sin(a)), out.put(cos(a)), out.put(tan(a)), out.put(asin(a)), out.put(acos(a));         \
  out.put(atan(a)), out.put(sinh(a)), out.put(cosh(a)), out.put(tanh(a)), out.put(exp(a));       \
  out.put(exp2(a)), out.put(log(a)), out.put(log10(a)), out.put(sqrt(a)), out.put(pow(a, a));    \
  out.put(atan2(a, a * 3)), out.put(logf(a)), out.put(sinf(a))

__device__ inline void sample(double, double, Results &out) {
  const float named = 0.31f;
  EACH(0.7f);
  EACH(named);
  EACH(0.7);
  EACH(0.93);
}
