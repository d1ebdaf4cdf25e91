// nvcc includes much of the C library before every kernel, and kernels rely on that. NVRTC has the functions,
// but few of the macros and types. gpubuild adds this header to PyCUDA, and NVRTC reads it first.
//
// In all nvrtc-*.hpp headers, private names start with _pycuda, because a caller may define an ordinary name
// such as `real` with -D.

#include <nvrtc-limits.hpp>
#include <nvrtc-math.hpp>

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;

// Under NVRTC, libcu++ declares int64_t as long long, but Linux uses long. One program cannot have both.
#if defined(__LP64__) && !defined(_PYCUDA_LIBCUXX_TYPES)
typedef long int64_t;
#else
typedef long long int64_t;
#endif

#ifdef __LP64__
typedef unsigned char u_char;
typedef unsigned short ushort, u_short;
typedef unsigned int uint, u_int;
typedef unsigned long ulong, u_long;
typedef long ssize_t;
// GCC's NULL is as wide as a pointer, which matters when it is passed to printf.
#undef NULL
#define NULL 0L
#endif

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define EOF (-1)

// __INTADDR__ makes an address a constant expression.
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))

namespace std {
using ::clock_t;
using ::free;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;
using ::ptrdiff_t;
using ::size_t;
#if __cplusplus >= 201103L
typedef decltype(nullptr) nullptr_t;
#endif
}
