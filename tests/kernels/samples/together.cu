#include <assert.h>

#include "sample.cuh"

__device__ inline void sample(double x, double y, Results &out) {
  __shared__ float sums[256];
  __shared__ unsigned count;
  assert(blockDim.x == 256);
  float value = y;
  sums[threadIdx.x] = value;
  if (threadIdx.x == 0) count = 0;
  for (unsigned half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half] * 0.7f;
  }
  atomicAdd(&count, __popc(__float_as_uint(value)));
  __syncthreads();
#pragma unroll
  for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  unsigned reversed;
  asm("brev.b32 %0, %1;" : "=r"(reversed) : "r"(count));
  auto scaled = [=](float by) { return __fmul_rz(value, by); };
  out.put(sums[0]), out.put(reversed), out.put(scaled(x)), out.put(__ballot_sync(~0u, x > y));
}
