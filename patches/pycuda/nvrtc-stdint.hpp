// stdint.h for NVRTC, which has none. nvrtc-prelude.hpp defines the signed types, and explains why the 64-bit
// types have two definitions. gpubuild adds this header to PyCUDA.
#pragma once

typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;

#if defined(__LP64__) && !defined(_PYCUDA_LIBCUXX_TYPES)
typedef unsigned long uint64_t;
typedef int64_t int_fast16_t, int_fast32_t;
typedef uint64_t uint_fast16_t, uint_fast32_t;
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#else
typedef unsigned long long uint64_t;
// Only later releases of libcu++ define these types as Windows does.
#if defined(_WIN64) && !defined(_PYCUDA_SHORT_FAST16)
typedef int32_t int_fast16_t;
typedef uint32_t uint_fast16_t;
#else
typedef int16_t int_fast16_t;
typedef uint16_t uint_fast16_t;
#endif
typedef int32_t int_fast32_t;
typedef uint32_t uint_fast32_t;
#define INT64_C(value) value##LL
#define UINT64_C(value) value##ULL
#endif

typedef int8_t int_least8_t, int_fast8_t;
typedef int16_t int_least16_t;
typedef int32_t int_least32_t;
typedef int64_t int_least64_t, int_fast64_t, intptr_t, intmax_t;
typedef uint8_t uint_least8_t, uint_fast8_t;
typedef uint16_t uint_least16_t;
typedef uint32_t uint_least32_t;
typedef uint64_t uint_least64_t, uint_fast64_t, uintptr_t, uintmax_t;

#define INT8_C(value) value
#define INT16_C(value) value
#define INT32_C(value) value
#define INTMAX_C(value) INT64_C(value)
#define UINT8_C(value) value
#define UINT16_C(value) value
#define UINT32_C(value) value##U
#define UINTMAX_C(value) UINT64_C(value)

#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX INT64_C(9223372036854775807)
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX UINT64_C(18446744073709551615)

#define INTMAX_MAX INT64_MAX
#define INTMAX_MIN INT64_MIN
#define UINTMAX_MAX UINT64_MAX
#define INTPTR_MAX INT64_MAX
#define INTPTR_MIN INT64_MIN
#define UINTPTR_MAX UINT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define SIZE_MAX UINT64_MAX

namespace std {
#define _PYCUDA_BOTH_SIGNS(name) \
  using ::name;                  \
  using ::u##name;
_PYCUDA_BOTH_SIGNS(int8_t) _PYCUDA_BOTH_SIGNS(int16_t)
_PYCUDA_BOTH_SIGNS(int32_t) _PYCUDA_BOTH_SIGNS(int64_t)
_PYCUDA_BOTH_SIGNS(int_least8_t) _PYCUDA_BOTH_SIGNS(int_least16_t)
_PYCUDA_BOTH_SIGNS(int_least32_t) _PYCUDA_BOTH_SIGNS(int_least64_t)
_PYCUDA_BOTH_SIGNS(int_fast8_t) _PYCUDA_BOTH_SIGNS(int_fast16_t)
_PYCUDA_BOTH_SIGNS(int_fast32_t) _PYCUDA_BOTH_SIGNS(int_fast64_t)
_PYCUDA_BOTH_SIGNS(intptr_t) _PYCUDA_BOTH_SIGNS(intmax_t)
#undef _PYCUDA_BOTH_SIGNS
}
