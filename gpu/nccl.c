#include "gpu/nccl.h"

#include "gpu/driver.h"
#include "gpu/library.h"
#include "runtime/util/log.h"
#include "runtime/util/thread.h"

#include <mpi.h>
#include <nccl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct bh_nccl_id) == sizeof(ncclUniqueId), "the id fits");

/* An abort frees device memory, which waits for every kernel of the application's. */
static const int64_t FINI_PATIENCE = 10 * BH_SECOND;

/* ncclCommInitRankConfig came with non-blocking communicators, in 2.14. */
#define FUNCTIONS(X)                                                                               \
    X(ncclAllGather)                                                                               \
    X(ncclAllReduce)                                                                               \
    X(ncclBroadcast)                                                                               \
    X(ncclCommAbort)                                                                               \
    X(ncclCommGetAsyncError)                                                                       \
    X(ncclCommInitRankConfig)                                                                      \
    X(ncclGetErrorString)                                                                          \
    X(ncclGetLastError)                                                                            \
    X(ncclGetUniqueId)                                                                             \
    X(ncclGetVersion)                                                                              \
    X(ncclReduce)                                                                                  \
    X(ncclReduceScatter)
#define SYMBOL(name) {#name, (void **)&library.name},

static struct {
    FUNCTIONS(BH_CUDA_MEMBER)
    pthread_once_t once;
    bool is_loaded;
    char description[256];
    struct bh_nccl *released; /* those whose abort may still run */
} library = {.once = PTHREAD_ONCE_INIT};

enum stage {
    IDLE,
    CONNECTING, /* NCCL's own thread is at work, as in the next */
    LAUNCHING,
    RUNNING /* up to `event` */
};

struct bh_nccl {
    struct bh_nccl *next;
    struct bh_gpu *gpu;
    CUstream stream;
    CUevent event, default_stream;
    enum stage stage;
    int rank, size;

    /* While `threads` is above 0 the rest is theirs, and they take turns by the mutex: NCCL allows
     * an abort only while no other thread is inside it. */
    atomic_int threads;
    pthread_mutex_t mutex;
    bool is_aborted;
    struct bh_nccl_id id;
    ncclComm_t comm;
    char error[384];
};

static void load_once(void)
{
    static const struct bh_library_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL}};
    int version = 0;

    library.is_loaded =
        bh_library_open("libnccl.so.2", symbols, library.description, sizeof library.description);
    if (library.is_loaded && library.ncclGetVersion(&version) == ncclSuccess)
        snprintf(library.description, sizeof library.description, "%d.%d.%d", version / 10000,
                 version / 100 % 100, version % 100);
}

bool bh_nccl_load(char *text, size_t size)
{
    pthread_once(&library.once, load_once);
    snprintf(text, size, "%s", library.description);
    return library.is_loaded;
}

static bool has_failed(const struct bh_nccl *nccl)
{
    return nccl->error[0] != '\0';
}

static void check(struct bh_nccl *nccl, ncclResult_t result, const char *what)
{
    if (result != ncclSuccess && result != ncclInProgress && !has_failed(nccl))
        snprintf(nccl->error, sizeof nccl->error, "%s failed with \"%s\" (%s)", what,
                 library.ncclGetErrorString(result), library.ncclGetLastError(nccl->comm));
}

static bool check_driver(struct bh_nccl *nccl, int error)
{
    if (error != MPI_SUCCESS && !has_failed(nccl))
        snprintf(nccl->error, sizeof nccl->error, "%s", bh_error_explanation(error));
    return error == MPI_SUCCESS;
}

/* The calls that may block */

struct errand {
    struct bh_nccl *nccl;
    CUcontext context;
    void (*run)(struct bh_nccl *nccl);
};

static void run_errand(struct errand errand)
{
    struct bh_nccl *nccl = errand.nccl;
    CUstreamCaptureMode mode;
    /* The CUDA runtime takes its device from the current context. */
    CUresult result = bh_cuda_push(errand.context, &mode);

    pthread_mutex_lock(&nccl->mutex);
    if (result != CUDA_SUCCESS)
        snprintf(nccl->error, sizeof nccl->error, "cuCtxPushCurrent failed with %s",
                 bh_cuda_error_name(result));
    else if (!nccl->is_aborted)
        errand.run(nccl);
    pthread_mutex_unlock(&nccl->mutex);
    if (result == CUDA_SUCCESS)
        bh_cuda_pop(mode);
    nccl->threads--;
}

static void *run_thread(void *argument)
{
    struct errand errand = *(struct errand *)argument;

    free(argument);
    pthread_setname_np(pthread_self(), "bh-nccl");
    run_errand(errand);
    return NULL;
}

static void run_aside(struct bh_nccl *nccl, void (*run)(struct bh_nccl *nccl))
{
    const struct errand errand = {nccl, nccl->gpu->context, run};
    int error;

    nccl->threads++;
    error = bh_thread_start_detached(run_thread, bh_memdup(&errand, sizeof errand));
    if (error != 0)
        bh_die("cannot start a thread for NCCL: %s", bh_explain_errno(error));
}

static void load(struct bh_nccl *nccl)
{
    char text[sizeof library.description];

    if (!bh_nccl_load(text, sizeof text))
        snprintf(nccl->error, sizeof nccl->error, "%s", text);
    else if (nccl->rank == 0)
        check(nccl, library.ncclGetUniqueId((ncclUniqueId *)&nccl->id), "ncclGetUniqueId");
}

static void join(struct bh_nccl *nccl)
{
    const char *blocking = getenv("NCCL_COMM_BLOCKING");
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId id;

    /* It would override the configuration, and an abort is safe only without blocking. */
    if (blocking != NULL && strcmp(blocking, "0") != 0) {
        snprintf(nccl->error, sizeof nccl->error, "NCCL_COMM_BLOCKING is set; unset it");
        return;
    }
    config.blocking = 0;
    memcpy(&id, &nccl->id, sizeof id);
    check(nccl, library.ncclCommInitRankConfig(&nccl->comm, nccl->size, id, nccl->rank, &config),
          "ncclCommInitRankConfig");
}

/* Also the normal end: ncclCommFinalize would wait for the other ranks. */
static void abort_comm(struct bh_nccl *nccl)
{
    nccl->is_aborted = true;
    if (nccl->comm != NULL)
        library.ncclCommAbort(nccl->comm);
}

/* The lock holder's part */

static ncclDataType_t type_of(enum bh_gpu_element element)
{
    switch (element) {
    case BH_GPU_int8:
        return ncclInt8;
    case BH_GPU_int32:
        return ncclInt32;
    case BH_GPU_int64:
        return ncclInt64;
    case BH_GPU_uint8:
        return ncclUint8;
    case BH_GPU_uint32:
        return ncclUint32;
    case BH_GPU_uint64:
        return ncclUint64;
    case BH_GPU_bfloat16:
        return ncclBfloat16;
    case BH_GPU_float16:
        return ncclFloat16;
    case BH_GPU_float32:
        return ncclFloat32;
    case BH_GPU_float64:
        return ncclFloat64;
    default:
        return ncclNumTypes;
    }
}

static const ncclRedOp_t operations[] = {[BH_GPU_SUM] = ncclSum,
                                         [BH_GPU_PROD] = ncclProd,
                                         [BH_GPU_MIN] = ncclMin,
                                         [BH_GPU_MAX] = ncclMax};

bool bh_nccl_can_reduce(const struct bh_gpu_reducer *reducer)
{
    return type_of(reducer->element) != ncclNumTypes &&
           reducer->operation < BH_COUNT_OF(operations);
}

/* Retaining the primary context would create it if it were not active. */
static bool is_primary(const struct bh_gpu *gpu)
{
    CUcontext primary;
    CUdevice device;
    unsigned flags;
    int is_active = 0;

    if (bh_cuda.cuDeviceGet(&device, gpu->ordinal) != CUDA_SUCCESS ||
        bh_cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active) != CUDA_SUCCESS ||
        !is_active || bh_cuda.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
        return false;
    bh_cuda.cuDevicePrimaryCtxRelease(device);
    return primary == gpu->context;
}

static void free_released(void)
{
    for (struct bh_nccl **link = &library.released, *nccl; (nccl = *link) != NULL;) {
        if (nccl->threads > 0) {
            link = &nccl->next;
            continue;
        }
        *link = nccl->next;
        if (nccl->event != NULL && bh_gpu_exists(nccl->gpu))
            BH_CUDA_CALL(nccl->gpu, cuEventDestroy, nccl->event);
        if (nccl->stream != NULL && bh_gpu_exists(nccl->gpu))
            BH_CUDA_CALL(nccl->gpu, cuStreamDestroy, nccl->stream);
        pthread_mutex_destroy(&nccl->mutex);
        free(nccl);
    }
}

struct bh_nccl *bh_nccl_create(struct bh_gpu *gpu)
{
    struct bh_nccl *nccl;
    CUstream stream = NULL;
    CUevent event = NULL;

    free_released();
    if (!is_primary(gpu))
        return NULL;
    nccl = bh_alloc(sizeof *nccl);
    nccl->gpu = gpu;
    pthread_mutex_init(&nccl->mutex, NULL);
    if (check_driver(nccl, BH_CUDA_CALL(gpu, cuStreamCreateWithPriority, &stream,
                                        CU_STREAM_NON_BLOCKING, 0)))
        nccl->stream = stream;
    if (check_driver(nccl, BH_CUDA_CALL(gpu, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING)))
        nccl->event = event;
    return nccl;
}

static bool record_event(struct bh_nccl *nccl)
{
    if (!check_driver(nccl, BH_CUDA_CALL(nccl->gpu, cuEventRecord, nccl->event, nccl->stream)))
        return false;
    nccl->stage = RUNNING;
    return true;
}

static int test_event(struct bh_nccl *nccl)
{
    bool is_complete;
    int error = bh_gpu_event_test(nccl->gpu, nccl->event, &is_complete);

    nccl->stage = is_complete ? IDLE : error != MPI_SUCCESS ? LAUNCHING : RUNNING;
    return error;
}

bool bh_nccl_may_run(void)
{
    return bh_gpu_stream_waits == 0;
}

void bh_nccl_begin_ordering(struct bh_nccl *nccl)
{
    bh_gpu_event_free(nccl->gpu, nccl->default_stream);
    nccl->default_stream = NULL;
    check_driver(nccl, bh_gpu_record_default_stream(nccl->gpu, &nccl->default_stream));
}

void bh_nccl_begin_loading(struct bh_nccl *nccl, int rank, int size)
{
    nccl->rank = rank;
    nccl->size = size;
    run_aside(nccl, load);
}

struct bh_nccl_id *bh_nccl_id(struct bh_nccl *nccl)
{
    return &nccl->id;
}

void bh_nccl_begin_joining(struct bh_nccl *nccl)
{
    nccl->stage = CONNECTING;
    run_aside(nccl, join);
}

static ncclResult_t launch(const struct bh_nccl *nccl, const struct bh_nccl_collective *call)
{
    ncclDataType_t type = type_of(call->element);
    ncclRedOp_t op = operations[call->operation];

    switch (call->kind) {
    case BH_NCCL_BROADCAST:
        return library.ncclBroadcast(call->send, call->receive, call->count, type, call->root,
                                     nccl->comm, nccl->stream);
    case BH_NCCL_ALLGATHER:
        return library.ncclAllGather(call->send, call->receive, call->count, type, nccl->comm,
                                     nccl->stream);
    case BH_NCCL_REDUCE:
        return library.ncclReduce(call->send, call->receive, call->count, type, op, call->root,
                                  nccl->comm, nccl->stream);
    case BH_NCCL_ALLREDUCE:
        return library.ncclAllReduce(call->send, call->receive, call->count, type, op, nccl->comm,
                                     nccl->stream);
    default:
        return library.ncclReduceScatter(call->send, call->receive, call->count, type, op,
                                         nccl->comm, nccl->stream);
    }
}

void bh_nccl_begin_collective(struct bh_nccl *nccl, const struct bh_nccl_collective *collective)
{
    if (!bh_cuda_enter(nccl->gpu)) {
        check_driver(nccl, bh_cuda_reject(nccl->gpu));
        return;
    }
    nccl->stage = LAUNCHING;
    check(nccl, launch(nccl, collective), "the launch");
    bh_cuda_leave(nccl->gpu, CUDA_SUCCESS, "");
}

/* An event that is recorded before NCCL has finished a launch would not follow its kernel. The
 * state is asked for after the event, so that an error while the kernel ran is seen. */
enum bh_nccl_state bh_nccl_test(struct bh_nccl *nccl)
{
    ncclResult_t state = ncclSuccess;

    if (nccl->threads > 0)
        return BH_NCCL_PENDING;
    check_driver(nccl, nccl->stage == RUNNING
                           ? test_event(nccl)
                           : bh_gpu_event_poll(nccl->gpu, &nccl->default_stream));
    if (nccl->comm != NULL && !has_failed(nccl)) {
        check(nccl, library.ncclCommGetAsyncError(nccl->comm, &state), "ncclCommGetAsyncError");
        check(nccl, state, nccl->stage == CONNECTING ? "connecting" : "the collective");
    }
    if (has_failed(nccl))
        return BH_NCCL_FAILED;
    if (state == ncclInProgress)
        return BH_NCCL_PENDING;
    if (nccl->stage == CONNECTING)
        nccl->stage = IDLE;
    else if (nccl->stage == LAUNCHING && !record_event(nccl))
        return BH_NCCL_FAILED;
    return nccl->stage == IDLE && nccl->default_stream == NULL ? BH_NCCL_DONE : BH_NCCL_PENDING;
}

const char *bh_nccl_error(const struct bh_nccl *nccl)
{
    return nccl->threads > 0 ? "" : nccl->error;
}

/* The memory of a destroyed context has gone with it, and an abort would touch that. */
void bh_nccl_abort(struct bh_nccl *nccl)
{
    if ((nccl->threads > 0 || nccl->comm != NULL) && bh_gpu_exists(nccl->gpu))
        run_aside(nccl, abort_comm);
}

/* Behind an event the buffers are free as soon as the kernel has left, however long the abort then
 * takes. Without one they are once the abort has returned and the stream is idle, or has failed. */
bool bh_nccl_holds_buffers(struct bh_nccl *nccl)
{
    if (nccl->stage == RUNNING)
        test_event(nccl);
    if (nccl->stage == LAUNCHING && nccl->threads == 0) {
        if (!bh_cuda_enter(nccl->gpu))
            return false;
        if (bh_cuda.cuStreamQuery(nccl->stream) != CUDA_ERROR_NOT_READY)
            nccl->stage = IDLE;
        bh_cuda_leave(nccl->gpu, CUDA_SUCCESS, "");
    }
    return nccl->stage >= LAUNCHING;
}

void bh_nccl_release(struct bh_nccl *nccl)
{
    bh_gpu_event_free(nccl->gpu, nccl->default_stream);
    nccl->next = library.released;
    library.released = nccl;
    free_released();
}

void bh_nccl_fini(void)
{
    int64_t deadline = bh_now() + FINI_PATIENCE;

    for (free_released(); library.released != NULL && bh_now() < deadline; free_released())
        poll(NULL, 0, 1);
    if (library.released != NULL)
        bh_log("warning: ncclCommAbort has not returned; a kernel of this process may be stuck");
}
