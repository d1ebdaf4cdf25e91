// Prints the version of NVRTC, and then the squares of 0 to 3 as a GPU computes them.
#include <cstdio>
#include <nvrtc.h>

__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x; }

int main() {
  int major, minor, *values;
  nvrtcVersion(&major, &minor);
  printf("NVRTC %d.%d\n", major, minor);
  cudaError_t status = cudaMallocManaged(&values, 4 * sizeof *values);
  if (status == cudaSuccess) {
    square<<<1, 4>>>(values);
    status = cudaDeviceSynchronize();
  }
  if (status != cudaSuccess) {
    printf("%s\n", cudaGetErrorString(status));
    return 1;
  }
  printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}
