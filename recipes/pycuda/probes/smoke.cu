#include <pycuda-helpers.hpp>

extern "C" __global__ void fill(int *values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = 3 * i + 1;
}
