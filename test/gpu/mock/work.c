/* Streams, events, modules, copies and launches. All pending work is in one list, in the order of
 * issue, and runs on the thread that asks for it. Only waits and writes of values, and the work
 * ahead of them, also run unasked. */
#include "mock.h"

#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

static const unsigned FATBIN_MAGIC = 0xba55ed50;

enum {
    QUERIES_PER_STEP = 3,
    /* Fewer than are asked for, so that each thread takes several turns. */
    MAX_BLOCKS = 2
};

/* A stream, an event or a module. */
struct object {
    struct object *next;
    CUcontext context;
    bool is_blocking;     /* a stream that takes turns with the legacy one */
    struct object *after; /* an event's stream */
    long last;            /* the number of the work that an event follows */
};

struct work {
    struct work *next;
    long number;
    CUcontext context;
    struct object *stream; /* NULL: the legacy default stream */
    CUdeviceptr to, from;  /* of a copy */
    size_t size;
    uint32_t *awaited, *written; /* a word that must reach `value`, or is set to it */
    uint32_t value;
    CUfunction kernel;
    unsigned blocks, threads;
    _Alignas(max_align_t) unsigned char data[]; /* a kernel's argument, or staged bytes */
};

CUcontext mock_running;

static struct object *objects;
static struct work *pending;
static long issued;
static bool has_device_thread;
static struct {
    long from; /* the number of the first work that may not run; 0 if all may */
    bool may_block;
} stall;

/* ThreadSanitizer sees the copies here, but not the atomics that order them. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __tsan_acquire(void *address) __attribute__((weak));
void __tsan_release(void *address) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool is_set_to(const char *name, const char *value)
{
    const char *actual = getenv(name);

    return actual != NULL && strcmp(actual, value) == 0;
}

static CUresult create(void *handle, bool is_blocking)
{
    struct object *object = calloc(1, sizeof *object);

    mock_require(object != NULL, "the host has memory");
    *object = (struct object){objects, mock_current(), is_blocking};
    objects = object;
    memcpy(handle, &object, sizeof object);
    return CUDA_SUCCESS;
}

static struct object **link_of(const void *handle)
{
    struct object **link = &objects;

    while (*link != NULL && *link != handle)
        link = &(*link)->next;
    mock_require(*link != NULL && (*link)->context == mock_current(),
                 "a handle is live, and used in its own context");
    return link;
}

static struct object *stream_of(CUstream stream)
{
    return stream == NULL || stream == CU_STREAM_LEGACY ? NULL : *link_of(stream);
}

static void unlink_object(struct object **link)
{
    struct object *object = *link;

    *link = object->next;
    free(object);
}

static CUresult destroy(const void *handle)
{
    for (const struct work *work = pending; work != NULL; work = work->next)
        mock_require(work->stream != handle, "a stream is idle when it is destroyed");
    unlink_object(link_of(handle));
    return CUDA_SUCCESS;
}

void mock_free_handles_of(CUcontext context)
{
    for (struct object **link = &objects; *link != NULL;)
        if ((*link)->context == context)
            unlink_object(link);
        else
            link = &(*link)->next;
}

long mock_open_handles(void)
{
    long count = 0;

    for (const struct object *object = objects; object != NULL; object = object->next)
        count++;
    return count;
}

long mock_pending_work(void)
{
    long count = 0;

    mock_enter(__func__, MOCK_NOTHING);
    for (const struct work *work = pending; work != NULL; work = work->next)
        count++;
    mock_leave(CUDA_SUCCESS);
    return count;
}

void mock_stall(int runnable, bool may_block)
{
    mock_enter(__func__, MOCK_NOTHING);
    stall.from = issued + runnable + 1;
    stall.may_block = may_block;
    mock_leave(CUDA_SUCCESS);
}

void mock_resume(void)
{
    mock_enter(__func__, MOCK_NOTHING);
    stall.from = 0;
    mock_leave(CUDA_SUCCESS);
}

static bool is_stalled(const struct work *work)
{
    return stall.from != 0 && work->number >= stall.from;
}

static void run_copy(const struct work *work)
{
    mock_check_range(work->context, work->to, work->size, true);
    mock_check_range(work->context, work->from, work->size, true);
    mock_expose(work->to, true);
    mock_expose(work->from, true);
    memcpy((void *)work->to, (const void *)work->from, work->size);
    mock_expose(work->to, false);
    mock_expose(work->from, false);
}

static void run(const struct work *work)
{
    if (work->awaited != NULL) {
        if (__tsan_acquire != NULL)
            __tsan_acquire(work->awaited);
    } else if (work->written != NULL) {
        mock_check_range(work->context, (CUdeviceptr)work->written, sizeof(uint32_t), false);
        if (__tsan_release != NULL)
            __tsan_release(work->written);
        __atomic_store_n(work->written, work->value, __ATOMIC_RELEASE);
    } else if (work->kernel == NULL) {
        run_copy(work);
    } else if (work->kernel->run == NULL) {
        mock_sticky_error = CUDA_ERROR_LAUNCH_FAILED;
    } else {
        mock_running = work->context;
        mock_expose(0, true);
        work->kernel->run(work->data, work->blocks, work->threads);
        mock_expose(0, false);
    }
}

static bool holds_up(const struct work *work, CUcontext context, const struct object *stream)
{
    const struct object *other = work->stream != NULL ? work->stream : stream;
    static int shares_queue = -1;

    if (shares_queue < 0)
        shares_queue = is_set_to("CUDA_DEVICE_MAX_CONNECTIONS", "1");
    return work->context == context &&
           (work->stream == stream || shares_queue ||
            ((work->stream == NULL || stream == NULL) && other->is_blocking));
}

/* The first work up to number `last` that the stream has to wait for, or NULL. */
static struct work **first_ahead(CUcontext context, const struct object *stream, long last)
{
    for (struct work **link = &pending; *link != NULL && (*link)->number <= last;
         link = &(*link)->next)
        if (holds_up(*link, context, stream))
            return link;
    return NULL;
}

enum on_stall {
    ABORT,
    GIVE_UP
};

/* Runs it, or something that it has to wait for. Returns false if that cannot run yet. */
static bool step(struct work **link, enum on_stall on_stall)
{
    struct work *work = *link, **earlier;

    while ((earlier = first_ahead(work->context, work->stream, work->number - 1)) != NULL) {
        link = earlier;
        work = *link;
    }
    if (is_stalled(work) && on_stall == GIVE_UP)
        return false;
    if (is_stalled(work)) {
        mock_require(stall.may_block, "no call blocks on a stalled device");
        stall.from = 0;
    }
    if (work->awaited != NULL && mock_sticky_error == CUDA_SUCCESS &&
        (int32_t)(__atomic_load_n(work->awaited, __ATOMIC_ACQUIRE) - work->value) < 0)
        return false;
    *link = work->next;
    if (mock_sticky_error == CUDA_SUCCESS)
        run(work);
    free(work);
    return true;
}

/* Steps the first work that can go on; with `only_values`, of the waits and writes of values. */
static bool step_any(enum on_stall on_stall, bool only_values)
{
    for (struct work **link = &pending; *link != NULL; link = &(*link)->next)
        if ((!only_values || ((*link)->value != 0 && (*link)->kernel == NULL)) &&
            step(link, on_stall))
            return true;
    return false;
}

static void finish(enum on_stall on_stall, bool keeps_lock)
{
    for (long last = issued; pending != NULL && pending->number <= last;)
        if (!step_any(on_stall, false))
            mock_pause(keeps_lock);
}

void mock_finish_work(void)
{
    finish(ABORT, false);
}

void mock_await_work(void)
{
    finish(GIVE_UP, false);
}

static CUresult outcome(void)
{
    if (mock_sticky_error != CUDA_SUCCESS)
        mock_finish_work();
    return mock_sticky_error;
}

static CUresult wait_for(const struct object *stream, long last)
{
    struct work **link;

    while ((link = first_ahead(mock_current(), stream, last)) != NULL)
        if (!step(link, ABORT))
            mock_pause(false);
    return outcome();
}

static CUresult query(const struct object *stream, long last)
{
    static unsigned queries;
    struct work **link = first_ahead(mock_current(), stream, last);

    if (link == NULL)
        return CUDA_SUCCESS;
    if (++queries % QUERIES_PER_STEP == 0)
        step(link, GIVE_UP);
    return outcome() != CUDA_SUCCESS ? mock_sticky_error : CUDA_ERROR_NOT_READY;
}

static struct work *issue(CUstream stream, const void *data, size_t size)
{
    struct work *work = calloc(1, sizeof *work + size), **link = &pending;

    mock_require(work != NULL, "the host has memory");
    work->number = ++issued;
    work->context = mock_current();
    work->stream = stream_of(stream);
    if (size > 0)
        memcpy(work->data, data, size);
    while (*link != NULL)
        link = &(*link)->next;
    return *link = work;
}

/* With `staged`, the bytes are taken from there at once. */
static CUresult copy(CUdeviceptr to, CUdeviceptr from, const void *staged, size_t size,
                     CUstream stream)
{
    struct work *work = issue(stream, staged, staged != NULL ? size : 0);

    work->to = to;
    work->from = staged != NULL ? (CUdeviceptr)work->data : from;
    work->size = size;
    mock_require(to + size <= work->from || work->from + size <= to, "a copy does not overlap");
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    MOCK_CALL(MOCK_CONTEXT, copy(to, from, NULL, size, stream));
}

/* Returns before the bytes have arrived, as the real one may. */
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    MOCK_CALL(MOCK_CONTEXT, copy(to, 0, from, size, NULL));
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    MOCK_CALL(MOCK_CONTEXT,
              (copy((CUdeviceptr)to, from, NULL, size, NULL), wait_for(NULL, issued)));
}

static CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, CUstream stream,
                       void **arguments)
{
    struct work *work;

    if (blocks == 0 || threads == 0 || threads > 1024)
        return CUDA_ERROR_INVALID_VALUE;
    work = issue(stream, arguments != NULL ? arguments[0] : "", kernel->argument_size);
    work->kernel = kernel;
    work->blocks = blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS;
    work->threads = threads;
    if (strcmp(kernel->name, "spin") == 0) { /* until the word at its argument is set */
        memcpy((void *)&work->awaited, work->data, sizeof(CUdeviceptr));
        work->value = 1;
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void **arguments, void **extra)
{
    mock_require(blocks_y * blocks_z * threads_y * threads_z == 1 && shared == 0 && !extra,
                 "the mock knows the form of the launch");
    MOCK_CALL(MOCK_CONTEXT, launch(kernel, blocks, threads, stream, arguments));
}

void mock_run(void (*body)(void *state), void *state)
{
    mock_require(mock_enter("run", MOCK_CONTEXT) == CUDA_SUCCESS, "a launch has a context");
    mock_finish_work();
    mock_expose(0, true);
    body(state);
    mock_expose(0, false);
    mock_leave(CUDA_SUCCESS);
}

static bool has_values(void)
{
    const struct work *work = pending;

    while (work != NULL && (work->value == 0 || work->kernel != NULL))
        work = work->next;
    return work != NULL;
}

static void *run_device(void *unused)
{
    mock_enter("device", MOCK_NOTHING);
    while (has_values())
        if (!step_any(GIVE_UP, true))
            mock_pause(false);
    has_device_thread = false;
    mock_leave(CUDA_SUCCESS);
    return unused;
}

static CUresult issue_value(CUstream stream, CUdeviceptr address, uint32_t value, bool waits)
{
    struct work *work = issue(stream, NULL, 0);
    pthread_t thread;

    mock_require(value != 0 && address % sizeof value == 0, "the mock knows the form of the value");
    mock_check_range(work->context, address, sizeof value, false);
    *(waits ? &work->awaited : &work->written) = (uint32_t *)address;
    work->value = value;
    if (!has_device_thread)
        mock_require(pthread_create(&thread, NULL, run_device, NULL) == 0 &&
                         pthread_detach(thread) == 0,
                     "the host has threads");
    has_device_thread = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    mock_require(flags == CU_STREAM_WAIT_VALUE_GEQ, "the mock knows the condition");
    MOCK_CALL(MOCK_CONTEXT, issue_value(stream, address, value, true));
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                              unsigned flags)
{
    mock_require(flags == CU_STREAM_WRITE_VALUE_DEFAULT, "a write follows a memory barrier");
    MOCK_CALL(MOCK_CONTEXT, issue_value(stream, address, value, false));
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    *mode = is_set_to("CUDA_MODULE_LOADING", "EAGER") ? CU_MODULE_EAGER_LOADING
                                                      : CU_MODULE_LAZY_LOADING;
    MOCK_CALL(MOCK_STARTED, CUDA_SUCCESS);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    bool is_ptx = strncmp(image, ".version", 8) == 0;

    MOCK_CALL(MOCK_CONTEXT, is_ptx || *(const unsigned *)image == FATBIN_MAGIC
                                ? (finish(ABORT, true), create(module, false))
                                : CUDA_ERROR_INVALID_IMAGE);
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name)
{
    *kernel = mock_find_kernel(name);
    MOCK_CALL(MOCK_CONTEXT,
              (finish(ABORT, true),
               link_of(module) && *kernel != NULL ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND));
}

CUresult cuModuleUnload(CUmodule module)
{
    MOCK_CALL(MOCK_CONTEXT, destroy(module));
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    MOCK_CALL(MOCK_CONTEXT, create(stream, flags == CU_STREAM_DEFAULT));
}

CUresult cuCtxGetStreamPriorityRange(int *lowest, int *highest)
{
    *lowest = 0;
    *highest = -5;
    MOCK_CALL(MOCK_CONTEXT, CUDA_SUCCESS);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    mock_require(priority <= 0 && priority >= -5, "a priority is in the device's range");
    MOCK_CALL(MOCK_CONTEXT, create(stream, flags == CU_STREAM_DEFAULT));
}

static CUresult context_of(CUstream stream, CUcontext *context)
{
    const struct object *object = objects;

    if (stream == NULL || stream == CU_STREAM_LEGACY)
        return (*context = mock_current()) != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
    while (object != NULL && object != (const void *)stream)
        object = object->next;
    mock_require(object != NULL, "a handle is live");
    *context = object->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    MOCK_CALL(MOCK_STARTED, context_of(stream, context));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    MOCK_CALL(MOCK_CONTEXT, (*status = stream_of(stream) != NULL && stream == mock_captured
                                           ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                           : CU_STREAM_CAPTURE_STATUS_NONE,
                             CUDA_SUCCESS));
}

CUresult cuStreamQuery(CUstream stream)
{
    MOCK_CALL(MOCK_CONTEXT, query(stream_of(stream), issued));
}

CUresult cuStreamDestroy(CUstream stream)
{
    MOCK_CALL(MOCK_CONTEXT, destroy(stream));
}

CUresult cuStreamSynchronize(CUstream stream)
{
    MOCK_CALL(MOCK_CONTEXT, wait_for(stream_of(stream), issued));
}

CUresult cuCtxSynchronize(void)
{
    MOCK_CALL(MOCK_CONTEXT, (mock_finish_work(), outcome()));
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    mock_require(flags == CU_EVENT_DISABLE_TIMING, "the mock keeps no time");
    MOCK_CALL(MOCK_CONTEXT, create(event, false));
}

CUresult cuEventDestroy(CUevent event)
{
    MOCK_CALL(MOCK_CONTEXT, destroy(event));
}

static CUresult record(struct object *event, struct object *stream)
{
    event->after = stream;
    event->last = issued;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    MOCK_CALL(MOCK_CONTEXT, record(*link_of(event), stream_of(stream)));
}

CUresult cuEventQuery(CUevent event)
{
    MOCK_CALL(MOCK_CONTEXT, query((*link_of(event))->after, (*link_of(event))->last));
}

CUresult cuEventSynchronize(CUevent event)
{
    MOCK_CALL(MOCK_CONTEXT, wait_for((*link_of(event))->after, (*link_of(event))->last));
}
