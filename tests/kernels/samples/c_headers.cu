#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sample.cuh"

#ifndef M_PI
#define M_PI 3.14f
#endif

template <class A, class B> struct Same { enum { value = 0 }; };
template <class A> struct Same<A, A> { enum { value = 1 }; };

__device__ inline void sample(double x, double y, Results &out) {
  out.put(M_E), out.put(M_LOG2E), out.put(M_LOG10E), out.put(M_LN2), out.put(M_LN10), out.put(M_PI);
  out.put(M_PI_2), out.put(M_PI_4), out.put(M_1_PI), out.put(M_2_PI), out.put(M_2_SQRTPI), out.put(M_SQRT2);
  out.put(M_SQRT1_2), out.put(INFINITY), out.put(NAN), out.put(HUGE_VAL), out.put(HUGE_VALF);
  out.put(FLT_MAX), out.put(FLT_MIN), out.put(FLT_EPSILON), out.put(FLT_TRUE_MIN), out.put(FLT_MANT_DIG);
  out.put(DBL_MAX), out.put(DBL_MIN), out.put(DBL_EPSILON), out.put(DBL_TRUE_MIN), out.put(DBL_MIN_EXP);
  out.put(CHAR_MIN), out.put(SHRT_MIN), out.put(INT_MIN), out.put(UINT_MAX), out.put(LONG_MIN);
  out.put(ULONG_MAX), out.put(LLONG_MIN), out.put(RAND_MAX), out.put(INT8_MIN), out.put(UINT16_MAX);
  out.put(INT32_MIN), out.put(UINT32_MAX), out.put(INT64_MIN), out.put(SIZE_MAX), out.put(UINT64_C(1) << 40);
  out.put(sizeof(NULL)), out.put(sizeof(int_fast16_t)), out.put(sizeof(PRId64)), out.put(offsetof(int4, z));
  out.put((int)Same<int64_t, long>::value), out.put((int)Same<uintptr_t, ulong>::value);
  out.put((uint8_t)(int)x), out.put((uint)y * 2654435761u);
  if (blockDim.y > 1) printf("%" PRId64 " %s:%d\n", (int64_t)x, __FILE__, __LINE__);
}
