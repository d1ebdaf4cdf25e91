/* The code of pygpu/.libs/libnvrtc.so. NVRTC_SONAME is the name of the real library that it links to.

   libgpuarray cuts an architecture's name to two digits, so for a GPU of sm_100, sm_110 or sm_120 it passes
   "-arch" and then "compute_10", "compute_11" or "compute_12". NVRTC has never accepted those names, so
   this wrapper puts the 0 back. A later GPU of the same family, such as sm_121, also runs that PTX. */
#include <dlfcn.h>
#include <string.h>

typedef int compile_function(void *program, int count, const char *const *options);

static const char *completed(const char *option) {
  static const char *const names[] = {"compute_100", "compute_110", "compute_120"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    size_t cut_length = strlen(names[i]) - 1;
    if (strlen(option) == cut_length && strncmp(option, names[i], cut_length) == 0) return names[i];
  }
  return option;
}

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
  compile_function *compile = (compile_function *)dlsym(dlopen(NVRTC_SONAME, RTLD_LAZY), "nvrtcCompileProgram");
  const char *all[count > 0 ? count : 1];
  for (int i = 0; i < count; i++) all[i] = completed(options[i]);
  return compile(program, count, all);
}
