#include <cmath>

#include "sample.cuh"

// NVRTC's own overloads would work out those with an integer by multiplying.
__device__ inline void sample(double x, double y, Results &out) {
  float single = x;
  out.put(pow(single, 3)), out.put(pow(x, 7)), out.put(std::pow(single, (int)y)), out.put(pow(single, y));
  out.put(pow(2, (int)y)), out.put(pow(single, 2.5f)), out.put(powf(single, 3)), out.put(std::sqrt(single));
}
