// limits.h for NVRTC, which has none. gpubuild adds this header to PyCUDA.

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#if '\xff' < 0
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#else
#define CHAR_MAX 255
#define CHAR_MIN 0
#endif

#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535

#define INT_MAX 2147483647
#define INT_MIN (-2147483647 - 1)
#define UINT_MAX 4294967295U

#ifdef __LP64__
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define RAND_MAX 2147483647
#else
#define LONG_MAX 2147483647L
#define ULONG_MAX 4294967295UL
#define RAND_MAX 32767
#endif
#define LONG_MIN (-LONG_MAX - 1)

#define LLONG_MAX 9223372036854775807LL
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ULL
