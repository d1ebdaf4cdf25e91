#include <cstddef>
#include <cstdint>
#include <curand_kernel.h>

#include "sample.cuh"

__device__ inline void sample(double, double, Results &out) {
  curandStatePhilox4_32_10_t state;
  curand_init(7, threadIdx.x, 0, &state);
  out.put((uint32_t)curand(&state)), out.put(curand_uniform(&state)), out.put(curand_normal(&state));
  out.put(curand_log_normal_double(&state, 0, 1));
}
