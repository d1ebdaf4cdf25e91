/* Added to the stand-in driver, so that libgpuarray can open a context and compile kernels. Nothing runs on it.
   It prints the target of each PTX that it is given. */
#include <stdio.h>

static int handle(void **result) { *result = malloc(1); return 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *flags = *active = 0; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return handle(context); }
int cuCtxGetDevice(int *device) { *device = 0; return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { strncpy(id, "0000:00:00.0", size); return 0; }
int cuStreamCreate(void **stream, unsigned flags) { return handle(stream); }
int cuEventCreate(void **event, unsigned flags) { return handle(event); }
int cuMemAlloc_v2(void **memory, size_t size) { *memory = malloc(size); return 0; }
int cuMemAllocHost_v2(void **memory, size_t size) { *memory = malloc(size); return 0; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { *unused = *total = 8ull << 30; return 0; }
int cuFuncGetAttribute(int *value, int which, void *function) { *value = 1024; return 0; }
int cuLinkComplete(void *link, const void **image, size_t *size) { *image = "cubin"; *size = 6; return 0; }

int cuLinkAddData(void *link, int kind, const char *ptx) {
  const char *target = strstr(ptx, ".target ");
  dprintf(1, "%.*s\n", (int)strcspn(target, "\n"), target);
  return 0;
}
