// A sample defines `sample`, which gets two numbers and puts its results.
#pragma once

struct Results {
  unsigned long long *next;

  template <class Value> __device__ void put(Value value) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof(value));
    // A result of another type is another result.
    *next++ = bits ^ sizeof(value);
  }
};

__device__ inline void sample(double x, double y, Results &out);

extern "C" __global__ void run(const double *inputs, unsigned long long *results) {
  Results out = {results + 96 * threadIdx.x};
  sample(inputs[threadIdx.x], inputs[threadIdx.x + blockDim.x], out);
}
