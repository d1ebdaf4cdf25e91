// Replaces NVIDIA's driver library when linking, and when loading a package on a machine without a driver.
// GPUBUILD_SYMBOLS is a list such as STUB(cuInit) STUB(cuMemFree_v2).
enum { CUDA_ERROR_STUB_LIBRARY = 34 };

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

#define STUB(name) \
  extern "C" EXPORTED int name() { return CUDA_ERROR_STUB_LIBRARY; }

GPUBUILD_SYMBOLS
