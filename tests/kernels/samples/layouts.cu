#include "sample.cuh"

struct __attribute__((packed)) Packed { char a; int b; };
struct __align__(16) Aligned { char a; };
struct Bits { char a : 3; int b : 7; long c : 40; short d : 2; };
struct Base { int a; char b; __device__ Base() {} };
struct Derived : Base { char c; };
enum Wide { wide = 0x100000000 };

__constant__ float table[4] = {0.1f, 1.0f / 3, 1e-42f, INFINITY};

__device__ inline void sample(double x, double y, Results &out) {
  Bits bits;
  memcpy(&bits, &x, sizeof(x));
  out.put(sizeof(Packed)), out.put(alignof(Aligned)), out.put(sizeof(Bits)), out.put(sizeof(Derived));
  out.put(sizeof(Wide)), out.put(sizeof(wchar_t)), out.put((int)bits.b), out.put((long)bits.c);
  out.put((int)(char)(int)(100 * y)), out.put(table[threadIdx.x % 4]);
  out.put((long)((__int128)__double_as_longlong(x) * __double_as_longlong(y) >> 70));
}
