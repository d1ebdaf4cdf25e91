// assert.h for NVRTC, whose own assert heeds NDEBUG only as an option. The standard has each inclusion look
// at it again, so there is no guard. gpubuild adds this header to PyCUDA.

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
  ((condition) ? (void)0 : __assertfail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__, sizeof(char)))
#endif
