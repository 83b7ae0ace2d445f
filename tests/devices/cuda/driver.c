// A stand-in for libcuda.so.1 on host memory, so that the real PyCUDA and cuda-bindings run without a GPU.
// Work waits until its stream is synchronised, freed memory is spoilt, and misuse is counted.
// It shows nothing of a real driver.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WORK = 64, MOST_BLOCKS = 256, TEXT_BYTES = 1 << 20 };
typedef struct { void *to; const void *from; size_t size; void (*call)(void); long *stamp; } Work;
typedef struct { Work work[MOST_WORK]; int count; } Queue;  // a stream or a graph
typedef struct { char *start; size_t size; int is_pinned; } Block;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Block blocks[MOST_BLOCKS];
static char calls[TEXT_BYTES], misuse[TEXT_BYTES], failing[1024];
static _Atomic long objects, pushed, ticks;
static __thread int depth, is_capturing;
static int primary;  // its address is the one context
int standin_multiprocessors = 16;

static void append(char *text, const char *line, const char *more) {
  pthread_mutex_lock(&mutex);
  size_t used = strlen(text);
  if (used < TEXT_BYTES / 8) snprintf(text + used, TEXT_BYTES - used, "%s%s\n", line, more);
  pthread_mutex_unlock(&mutex);
}

// Notes a call that needs a context, and returns whether it is to succeed.
int standin_call(const char *name) {
  char word[96];
  if (!depth) append(misuse, name, " without a context");
  append(calls, name, "");
  snprintf(word, sizeof word, "[%s]", name);
  return !strstr(failing, word);
}
#define CALL(name) if (!standin_call(name)) return CUDA_ERROR_UNKNOWN
#define NOT_IN_A_CAPTURE(name) if (is_capturing) append(misuse, name, " during a capture"); CALL(name)

const char *standin_calls(void) { return calls; }
const char *standin_misuse(void) { return misuse; }
void standin_forget_calls(void) { calls[0] = 0; }
void standin_fail(const char *names) { snprintf(failing, sizeof failing, "%s", names); }
long standin_pushed(void) { return pushed; }
long standin_objects(void) { return objects; }

// Returns how many bytes of a live allocation of that kind follow the address.
size_t standin_room(const char *address, int is_pinned) {
  for (Block *b = blocks; b < blocks + MOST_BLOCKS; b++)
    if (b->start && b->is_pinned == is_pinned && address >= b->start && address < b->start + b->size)
      return b->start + b->size - address;
  return 0;
}

static void *new_object(size_t size) { objects++; return calloc(1, size); }
static CUresult delete_object(void *object) { objects--; free(object); return CUDA_SUCCESS; }

static void *allocate(size_t size, int is_pinned) {
  char *start = memset(aligned_alloc(256, (size + 255) / 256 * 256), 255, size);
  Block *b = blocks;
  pthread_mutex_lock(&mutex);
  while (b->start) b++;
  *b = (Block){start, size, is_pinned};
  pthread_mutex_unlock(&mutex);
  objects++;
  return start;
}

static CUresult release(void *start, int is_pinned) {
  for (Block *b = blocks; b < blocks + MOST_BLOCKS; b++)
    if (b->start == start && b->is_pinned == is_pinned) {
      memset(start, 255, b->size);
      b->start = NULL;
      return delete_object(start);
    }
  append(misuse, "free", " of what is not allocated");
  return CUDA_ERROR_INVALID_VALUE;
}

static CUresult enqueue(CUstream stream, Work work) {
  Queue *queue = (Queue *)stream;
  if (!queue || queue->count == MOST_WORK) {
    append(misuse, "work", " on the default stream, or on one that is never synchronised");
    return CUDA_ERROR_INVALID_VALUE;
  }
  queue->work[queue->count++] = work;
  return CUDA_SUCCESS;
}
int standin_enqueue(CUstream stream, void (*call)(void)) { return enqueue(stream, (Work){.call = call}); }

static CUresult copy(void *to, int to_host, const void *from, int from_host, size_t size, CUstream stream) {
  if (standin_room(to, to_host) < size || standin_room(from, from_host) < size) {
    append(misuse, "a copy", " of pageable memory, or out of range");
    return CUDA_ERROR_INVALID_VALUE;
  }
  return enqueue(stream, (Work){to, from, size});
}

CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { *version = 12060; return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char **text) { *text = "unknown error"; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { snprintf(name, size, "Stand-in"); return CUDA_SUCCESS; }
CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) { *major = 8; *minor = 6; return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8; return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 6; return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = standin_multiprocessors; return CUDA_SUCCESS;
    default: return CUDA_ERROR_NOT_SUPPORTED;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { *context = (CUcontext)&primary; return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = depth ? (CUcontext)&primary : NULL; return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { depth++; pushed++; CALL("push"); return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) {
  CALL("pop");
  depth--;
  pushed--;
  if (context) *context = (CUcontext)&primary;
  return CUDA_SUCCESS;
}
CUresult cuCtxDetach(CUcontext context) { append(misuse, "cuCtxDetach", " of the primary context"); return CUDA_ERROR_INVALID_CONTEXT; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { NOT_IN_A_CAPTURE("mem_alloc"); *address = (CUdeviceptr)allocate(size, 0); return CUDA_SUCCESS; }
CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) { NOT_IN_A_CAPTURE("pagelocked_empty"); *address = allocate(size, 1); return CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr address) { CUresult result = release((void *)address, 0); NOT_IN_A_CAPTURE("free"); return result; }
CUresult cuMemFreeHost(void *address) { CUresult result = release(address, 1); NOT_IN_A_CAPTURE("free_host"); return result; }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) { CALL("htod"); return copy((void *)to, 0, from, 1, size, stream); }
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) { CALL("dtoh"); return copy(to, 1, (void *)from, 0, size, stream); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) { CALL("dtod"); return copy((void *)to, 0, (void *)from, 0, size, stream); }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { CALL("Stream"); if (flags != CU_STREAM_NON_BLOCKING) append(misuse, "a stream", " that waits for the default one"); *stream = new_object(sizeof(Queue)); return CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream stream) { return delete_object(stream); }
CUresult cuStreamSynchronize(CUstream stream) {
  Queue waiting = *(Queue *)stream;
  ((Queue *)stream)->count = 0;
  NOT_IN_A_CAPTURE("synchronize");
  for (Work *work = waiting.work; work < waiting.work + waiting.count; work++) {
    if (work->call) work->call();
    else if (work->stamp) *work->stamp = ++ticks;
    else memcpy(work->to, work->from, work->size);
  }
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) { *event = new_object(sizeof(long)); return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { return delete_object(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { CALL("record"); *(long *)event = 0; return enqueue(stream, (Work){.stamp = (long *)event}); }
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
  *ms = *(long *)end - *(long *)start;
  return *(long *)start && *(long *)end ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  CALL("cuStreamBeginCapture");
  if (((Queue *)stream)->count) append(misuse, "a capture", " of a busy stream");
  is_capturing = 1;
  return CUDA_SUCCESS;
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  Queue captured = *(Queue *)stream;
  ((Queue *)stream)->count = is_capturing = 0;
  CALL("cuStreamEndCapture");
  *graph = memcpy(new_object(sizeof(Queue)), &captured, sizeof(Queue));
  return CUDA_SUCCESS;
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  CALL("cuGraphInstantiate");
  *executable = memcpy(new_object(sizeof(Queue)), graph, sizeof(Queue));
  return CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  CALL("cuGraphLaunch");
  for (int at = 0; at < ((Queue *)executable)->count; at++) enqueue(stream, ((Queue *)executable)->work[at]);
  return CUDA_SUCCESS;
}
CUresult cuGraphDestroy(CUgraph graph) { delete_object(graph); CALL("cuGraphDestroy"); return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec executable) { delete_object(executable); CALL("cuGraphExecDestroy"); return CUDA_SUCCESS; }

// cuda-bindings asks for each function by its name without the version.
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult *found) {
  char newer[128];
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  snprintf(newer, sizeof newer, "%s_v2", name);
  *function = dlsym(library, newer) ? dlsym(library, newer) : dlsym(library, name);
  return CUDA_SUCCESS;
}
