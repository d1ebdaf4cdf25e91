// inttypes.h for NVRTC, which has none: the formats that printf takes. gpubuild adds this header to PyCUDA.
#pragma once

#include <stdint.h>

#if defined(__LP64__) && !defined(_PYCUDA_LIBCUXX_TYPES)
#define _PYCUDA_WIDE "l"
#else
#define _PYCUDA_WIDE "ll"
#endif

#define PRId8 "d"
#define PRId16 "d"
#define PRId32 "d"
#define PRId64 _PYCUDA_WIDE "d"

#define PRIi8 "i"
#define PRIi16 "i"
#define PRIi32 "i"
#define PRIi64 _PYCUDA_WIDE "i"

#define PRIu8 "u"
#define PRIu16 "u"
#define PRIu32 "u"
#define PRIu64 _PYCUDA_WIDE "u"

#define PRIx8 "x"
#define PRIx16 "x"
#define PRIx32 "x"
#define PRIx64 _PYCUDA_WIDE "x"
