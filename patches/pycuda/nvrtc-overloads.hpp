// Replaces the built-in overloads of NVRTC whose results differ from nvcc's. gpubuild adds this header to
// PyCUDA.
//
// - NVRTC evaluates log(10.f) on the host. nvcc leaves it to the device, which may round differently.
//   Both compilers evaluate log(10.0) on the host.
// - NVRTC's pow(x, 2) multiplies in the type of x. nvcc converts mixed arguments to double.
// - NVRTC's isnan and similar functions return int, but nvcc's return bool.
//
// A built-in declaration cannot be removed, so each name becomes a macro for a new name. The optimizer
// evaluates a call at compile time only if it recognizes the function's name. It recognizes _Z3logd as
// log(double), so the new names below have that form. It does not recognize the float overload of _Z3logd,
// so that call is left to the device.

#define _PYCUDA_ONE(name, own)                                                          \
  extern "C" __device__ inline double own(double _pycuda_a) { return name(_pycuda_a); } \
  __device__ inline float own(float _pycuda_a) { return name##f(_pycuda_a); }

#define _PYCUDA_TWO(name, own)                                                          \
  extern "C" __device__ inline double own(double _pycuda_a, double _pycuda_b) {         \
    return name(_pycuda_a, _pycuda_b);                                                  \
  }                                                                                     \
  __device__ inline float own(float _pycuda_a, float _pycuda_b) { return name##f(_pycuda_a, _pycuda_b); }

#define _PYCUDA_TEST(name, own)                                                         \
  __device__ inline bool own(double _pycuda_a) { return name(_pycuda_a); }              \
  __device__ inline bool own(float _pycuda_a) { return name(_pycuda_a); }

_PYCUDA_ONE(acos, _Z4acosd)
#define acos _Z4acosd
_PYCUDA_ONE(asin, _Z4asind)
#define asin _Z4asind
_PYCUDA_ONE(atan, _Z4atand)
#define atan _Z4atand
_PYCUDA_ONE(cos, _Z3cosd)
#define cos _Z3cosd
_PYCUDA_ONE(cosh, _Z4coshd)
#define cosh _Z4coshd
_PYCUDA_ONE(exp, _Z3expd)
#define exp _Z3expd
_PYCUDA_ONE(exp2, _Z4exp2d)
#define exp2 _Z4exp2d
_PYCUDA_ONE(log, _Z3logd)
#define log _Z3logd
_PYCUDA_ONE(log10, _Z5log10d)
#define log10 _Z5log10d
_PYCUDA_ONE(sin, _Z3sind)
#define sin _Z3sind
_PYCUDA_ONE(sinh, _Z4sinhd)
#define sinh _Z4sinhd
_PYCUDA_ONE(sqrt, _Z4sqrtd)
#define sqrt _Z4sqrtd
_PYCUDA_ONE(tan, _Z3tand)
#define tan _Z3tand
_PYCUDA_ONE(tanh, _Z4tanhd)
#define tanh _Z4tanhd

_PYCUDA_TWO(atan2, _Z5atan2dd)
#define atan2 _Z5atan2dd
_PYCUDA_TWO(pow, _Z3powdd)
#define pow _Z3powdd

_PYCUDA_TEST(isfinite, _pycuda_isfinite)
#define isfinite _pycuda_isfinite
_PYCUDA_TEST(isinf, _pycuda_isinf)
#define isinf _pycuda_isinf
_PYCUDA_TEST(isnan, _pycuda_isnan)
#define isnan _pycuda_isnan
_PYCUDA_TEST(signbit, _pycuda_signbit)
#define signbit _pycuda_signbit

// Only number types have the member _pycuda_real. So the pow template below does not match other types, and
// does not compete with a kernel's own overloads.
template <class _Pycuda> struct _pycuda_number {};
#define _PYCUDA_NUMBER(type) template <> struct _pycuda_number<type> { typedef double _pycuda_real; };
#define _PYCUDA_INTEGER(type) _PYCUDA_NUMBER(signed type) _PYCUDA_NUMBER(unsigned type)
_PYCUDA_NUMBER(float) _PYCUDA_NUMBER(double) _PYCUDA_NUMBER(bool) _PYCUDA_NUMBER(char) _PYCUDA_INTEGER(char)
_PYCUDA_INTEGER(short) _PYCUDA_INTEGER(int) _PYCUDA_INTEGER(long) _PYCUDA_INTEGER(long long)
template <class _PycudaA, class _PycudaB> struct _pycuda_both { typedef double _pycuda_real; };

template <class _PycudaA, class _PycudaB>
__device__ inline typename _pycuda_both<typename _pycuda_number<_PycudaA>::_pycuda_real,
                                        typename _pycuda_number<_PycudaB>::_pycuda_real>::_pycuda_real
pow(_PycudaA _pycuda_a, _PycudaB _pycuda_b) {
  return pow((double)_pycuda_a, (double)_pycuda_b);
}
