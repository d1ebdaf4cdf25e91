/* The code of pygpu/.libs/libnvrtc.so. NVRTC_SONAME is the name of the real library that it links to.

   libgpuarray cuts an architecture's name to two digits, so for a GPU of sm_100, sm_110 or sm_120 it passes
   "-arch" and then "compute_10", "compute_11" or "compute_12". NVRTC has never accepted those names, so
   this wrapper puts the 0 back. A GPU also runs the PTX of any older architecture. That covers later GPUs of
   the same family, such as sm_121, and an NVRTC that is older than the GPU. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef int compile_function(void *program, int count, const char *const *options);
typedef int query_function(int *result);

/* Return the newest architecture that NVRTC supports, and that is not newer than `wanted`. */
static int nearest_supported(void *nvrtc, int wanted) {
  query_function *get_count = (query_function *)dlsym(nvrtc, "nvrtcGetNumSupportedArchs");
  query_function *get_all = (query_function *)dlsym(nvrtc, "nvrtcGetSupportedArchs");
  int count = 0, nearest = 0;
  if (!get_count || !get_all || get_count(&count) != 0 || count < 1) return wanted;
  int supported[count];
  if (get_all(supported) != 0) return wanted;
  for (int i = 0; i < count; i++)
    if (supported[i] <= wanted && supported[i] > nearest) nearest = supported[i];
  return nearest;
}

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
  void *nvrtc = dlopen(NVRTC_SONAME, RTLD_LAZY);
  const char *all[count > 0 ? count : 1];
  char corrected[32];
  for (int i = 0; i < count; i++) {
    all[i] = options[i];
    if (strlen(options[i]) == strlen("compute_1N") && strncmp(options[i], "compute_1", 9) == 0) {
      snprintf(corrected, sizeof corrected, "compute_%d", nearest_supported(nvrtc, 100 + 10 * (options[i][9] - '0')));
      all[i] = corrected;
    }
  }
  return ((compile_function *)dlsym(nvrtc, "nvrtcCompileProgram"))(program, count, all);
}
