/* A mock of NVIDIA's driver, libcuda.so.1, with two devices. It is as strict as NVIDIA's
 * documentation allows:
 *
 *  - device memory faults when host code touches it, and freed addresses are reused at once;
 *  - work runs only when someone waits for it, or after several queries;
 *  - freeing and loading kernels wait for all work, and loading keeps other threads out meanwhile;
 *  - with CUDA_DEVICE_MAX_CONNECTIONS=1 all streams share a queue, and hold each other up;
 *  - allocating, freeing and querying invalidate a capture, unless the thread has opted out;
 *  - imported memory turns to garbage when its exporter dies;
 *  - after a sticky error every call fails;
 *  - what the documentation calls undefined aborts the process.
 *
 * These are its controls, and what its parts share. Any thread. */
#ifndef BH_TEST_GPU_MOCK_MOCK_H
#define BH_TEST_GPU_MOCK_MOCK_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Functions go by the names in cuda.h, without a version. */

/* After `successes` more calls, the next `failures` return `result`. */
void mock_fail(const char *function, int successes, int failures, CUresult result);

/* After `successes` more calls, the next one raises `signal`. */
void mock_raise(const char *function, int successes, int signal);

/* Stalls the device: after `runnable` more copies or launches, work does not run until
 * mock_resume. A call that blocks on such work aborts the process, or with `may_block` resumes;
 * one that frees waits. For a kernel that never ends, see device_spin. */
void mock_stall(int runnable, bool may_block);
void mock_resume(void);

long mock_calls(const char *function);
long mock_pending_work(void);
long mock_open_imports(void);
long mock_dead_exporters(void); /* open imports whose exporter has died */
long mock_allocations(void);
long mock_open_handles(void); /* streams, events and modules */
long mock_active_contexts(void);

/* As cuMemCreate on a NUMA node of the host, mapped for the device alone. cuMemFree frees it. */
CUresult mock_allocate_gpu_only(CUdeviceptr *address, size_t size);

/* Runs `body` now, after all pending work, with device memory open to it. */
void mock_run(void (*body)(void *state), void *state);

/* The rest is private. */

struct CUctx_st {
    int retains;
    bool is_active;
};

struct CUfunc_st {
    const char *name;
    size_t argument_size;
    void (*run)(const void *argument, unsigned blocks, unsigned threads); /* NULL: it traps */
};

/* kernels.cc */
CUfunction mock_find_kernel(const char *name);

/* capture.c */

extern CUstream mock_captured; /* or NULL */

/* Whether this thread may not make that call during a capture, which is then invalid. */
bool mock_breaks_capture(const char *function);

/* context.c */

enum mock_need {
    MOCK_NOTHING,
    MOCK_STARTED,
    MOCK_CONTEXT
};

extern CUresult mock_sticky_error;

/* Takes the lock. Returns the error with which the call must fail, if any. */
CUresult mock_enter(const char *function, enum mock_need need);
CUresult mock_leave(CUresult result);

/* Lets time pass, and other threads in unless `keeps_lock`. */
void mock_pause(bool keeps_lock);

/* The body of a function of the driver: `result` is evaluated under the lock, if all is well. */
#define MOCK_CALL(need, result)                                                                    \
    CUresult rejection = mock_enter(__func__, need);                                               \
    return mock_leave(rejection != CUDA_SUCCESS ? rejection : (result))

CUcontext mock_current(void);
CUcontext mock_context_of(CUdevice device);
CUdevice mock_device_of(CUcontext context);

static inline void mock_require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "mock driver: broken rule: %s\n", rule);
    abort();
}

/* memory.c */

/* Opens the device memory at `address` to the host, or with 0 all of it; or closes it again. */
void mock_expose(CUdeviceptr address, bool is_open);

/* The range lies within one allocation; or, if `may_be_pageable`, outside all. */
void mock_check_range(CUcontext context, CUdeviceptr address, size_t size, bool may_be_pageable);

void mock_free_memory_of(CUcontext context);

/* work.c */
extern CUcontext mock_running; /* the context of the kernel that runs */
void mock_finish_work(void);
void mock_await_work(void); /* the same, but it waits for a stalled device to resume */
void mock_free_handles_of(CUcontext context);

#ifdef __cplusplus
}
#endif

#endif
