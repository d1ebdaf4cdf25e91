#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "sample.cuh"

__device__ inline void sample(double x, double y, Results &out) {
  __half a = __float2half(x), b = __float2half(y);
  __half2 both = __halves2half2(a, b);
  out.put(a * b + a), out.put(a / b), out.put(hsin(a)), out.put(hexp(b)), out.put(__hfma2(both, both, both));
  out.put(__float2bfloat16(x)), out.put(__bfloat162float(__float2bfloat16(y)));
}
