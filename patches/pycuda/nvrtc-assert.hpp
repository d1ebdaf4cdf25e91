// assert.h for NVRTC, whose built-in assert respects NDEBUG only as a command-line option. The C standard
// requires NDEBUG to be checked each time assert.h is included, so this header has no include guard. gpubuild
// adds this header to PyCUDA.

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) \
  ((condition) ? (void)0 : __assertfail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__, sizeof(char)))
#endif
