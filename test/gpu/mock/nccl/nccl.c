/* The ranks share a memfd, which the id names. Each step of a communicator is a thread, which puts
 * copies and a wait in the stream, and does the kernel's arithmetic between them. */
#include "../mock.h"
#include "mock.h"

#include <fcntl.h>
#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_RANKS = 16,
    MAX_BYTES = 4 << 20
};

struct shared {
    atomic_int joined, aborted, is_disconnected;
    atomic_long sent[MAX_RANKS];
    /* A rank is at most one collective ahead of another. */
    _Alignas(8) char data[2][MAX_RANKS][MAX_BYTES];
};

struct call {
    const void *send;
    void *receive;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    int root; /* or -1 */
    bool reduces, gathers, scatters;
    CUstream stream;
};

struct ncclComm {
    int rank, size;
    char path[NCCL_UNIQUE_ID_BYTES];
    CUcontext context;
    struct shared *shared;
    struct staging {
        _Atomic uint32_t ready; /* the number of the last collective whose result is in `out` */
        _Alignas(8) char in[MAX_BYTES], out[MAX_BYTES];
    } * staging;
    long number;
    struct call call;
    pthread_t thread;
    _Atomic ncclResult_t state;
    atomic_bool is_aborted;
    bool is_blocking;
};

static _Atomic enum mock_nccl_point armed_point;
static _Atomic enum mock_nccl_fault armed_fault;
static atomic_bool is_hanging;
static atomic_long collectives, open_communicators;
static atomic_int running_kernels;

#define MUST(call) mock_require((call) == CUDA_SUCCESS, "NCCL's own " #call " succeeds")

void mock_nccl_arm(enum mock_nccl_point point, enum mock_nccl_fault fault)
{
    armed_point = point;
    armed_fault = fault;
    is_hanging = false;
}

bool mock_nccl_is_hanging(void)
{
    return is_hanging;
}

long mock_nccl_collectives(void)
{
    return collectives;
}

long mock_nccl_open_communicators(void)
{
    return open_communicators;
}

static bool keeps_waiting(const struct ncclComm *comm)
{
    usleep(100);
    return comm == NULL || !comm->is_aborted;
}

/* Returns false if the step fails there. `comm` is NULL where no abort can come. */
static bool passes(struct ncclComm *comm, enum mock_nccl_point point)
{
    switch (armed_point == point ? atomic_exchange(&armed_fault, MOCK_NCCL_NONE) : MOCK_NCCL_NONE) {
    case MOCK_NCCL_FAIL:
        if (comm != NULL)
            comm->state = ncclSystemError;
        return false;
    case MOCK_NCCL_HANG:
        for (is_hanging = true; is_hanging && keeps_waiting(comm);)
            continue;
        is_hanging = false;
        return true;
    case MOCK_NCCL_DISCONNECT:
        mock_require(comm != NULL && comm->shared != NULL, "there is a connection to break");
        for (comm->shared->is_disconnected = true; comm->shared->aborted < comm->size - 1;)
            keeps_waiting(NULL);
        return kill(getpid(), SIGKILL) == 0;
    case MOCK_NCCL_DIE:
        return kill(getpid(), SIGKILL) == 0;
    case MOCK_NCCL_FREEZE:
        return kill(getpid(), SIGSTOP) == 0 && pause() == 0;
    default:
        return true;
    }
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION(2, 14, 3);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclRemoteError ? "remote process exited" : "unhandled system error";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return "the mock's";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    int fd = memfd_create("nccl", MFD_CLOEXEC);

    mock_require(fd >= 0 && ftruncate(fd, sizeof(struct shared)) == 0, "the host has memory");
    snprintf(id->internal, sizeof id->internal, "/proc/%d/fd/%d", getpid(), fd);
    return passes(NULL, MOCK_NCCL_ID) ? ncclSuccess : ncclSystemError;
}

static void *connect_all(void *argument)
{
    struct ncclComm *comm = argument;
    int fd = passes(comm, MOCK_NCCL_CONNECTING) ? open(comm->path, O_RDWR | O_CLOEXEC) : -1;

    if (fd < 0) {
        comm->state = ncclSystemError;
        return NULL;
    }
    comm->shared = mmap(NULL, sizeof *comm->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    mock_require(comm->shared != MAP_FAILED && ++comm->shared->joined <= comm->size,
                 "an id is used once");
    while (comm->shared->joined < comm->size && keeps_waiting(comm))
        continue;
    comm->state = ncclSuccess;
    return NULL;
}

static ncclResult_t begin(struct ncclComm *comm, void *(*step)(void *comm))
{
    comm->state = ncclInProgress;
    mock_require(pthread_create(&comm->thread, NULL, step, comm) == 0, "the host has threads");
    while (comm->is_blocking && comm->state == ncclInProgress)
        keeps_waiting(NULL);
    return comm->is_blocking ? comm->state : ncclInProgress;
}

static void require_own_thread(void)
{
    char name[16];

    pthread_getname_np(pthread_self(), name, sizeof name);
    mock_require(strcmp(name, "bh-nccl") == 0, "a call that may block has a thread of its own");
}

static ncclResult_t create(ncclComm_t *made, int size, ncclUniqueId id, int rank, bool is_blocking)
{
    struct ncclComm *comm = *made = calloc(1, sizeof *comm);

    mock_require(comm != NULL && rank >= 0 && rank < size && size <= MAX_RANKS, "the rank exists");
    comm->rank = rank;
    comm->size = size;
    comm->is_blocking = is_blocking;
    memcpy(comm->path, id.internal, sizeof comm->path - 1);
    MUST(cuCtxGetCurrent(&comm->context));
    MUST(cuMemHostAlloc((void **)&comm->staging, sizeof *comm->staging, CU_MEMHOSTALLOC_DEVICEMAP));
    comm->staging->ready = 0;
    open_communicators++;
    return begin(comm, connect_all);
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int size, ncclUniqueId id, int rank)
{
    return create(made, size, id, rank, true);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    require_own_thread();
    mock_require(config->magic == 0xcafebeef && config->blocking == 0,
                 "a communicator that may be aborted is non-blocking");
    return create(made, size, id, rank, false);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    mock_require(!comm->is_aborted, "no thread is inside NCCL during an abort");
    *state = comm->state;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    require_own_thread();
    mock_require(!atomic_exchange(&comm->is_aborted, true), "a communicator is aborted once");
    pthread_join(comm->thread, NULL);
    if (comm->shared != NULL) {
        comm->shared->aborted++;
        munmap(comm->shared, sizeof *comm->shared);
    }
    while (comm->number > 0 && cuStreamQuery(comm->call.stream) == CUDA_ERROR_NOT_READY)
        keeps_waiting(NULL);
    passes(NULL, MOCK_NCCL_ABORTED);
    /* The staging buffer stays with the context: the mock driver cannot free beside a stalled
     * stream. */
    free(comm);
    open_communicators--;
    return ncclSuccess;
}

static size_t size_of(ncclDataType_t type)
{
    static const size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};

    mock_require(type <= ncclBfloat16, "NCCL 2.14 has the type");
    return sizes[type];
}

#define REDUCE(label, type)                                                                        \
    case label:                                                                                    \
        for (size_t i = 0; i < call->count; i++) {                                                 \
            type a = ((type *)out)[i], b = ((const type *)in)[i];                                  \
                                                                                                   \
            ((type *)out)[i] = call->op == ncclSum                ? a + b                          \
                               : call->op == ncclProd             ? a * b                          \
                               : (call->op == ncclMax) == (a > b) ? a                              \
                                                                  : b;                             \
        }                                                                                          \
        break

static void reduce(const struct call *call, void *out, const void *in)
{
    mock_require(size_of(call->type) != 2 || call->op == ncclMax || call->op == ncclMin,
                 "the mock only compares 16-bit numbers, and only positive ones");
    switch (call->type) {
        REDUCE(ncclInt8, int8_t);
        REDUCE(ncclUint8, uint8_t);
        REDUCE(ncclInt32, int32_t);
        REDUCE(ncclUint32, uint32_t);
        REDUCE(ncclInt64, int64_t);
        REDUCE(ncclUint64, uint64_t);
        REDUCE(ncclFloat32, float);
        REDUCE(ncclFloat64, double);
    case ncclFloat16:
        REDUCE(ncclBfloat16, uint16_t);
    default:
        abort();
    }
}

static void compute(struct ncclComm *comm, size_t block)
{
    const struct call *call = &comm->call;

    for (int rank = 0; rank < comm->size; rank++) {
        const char *in = comm->shared->data[comm->number % 2][rank] +
                         (call->scatters ? (size_t)comm->rank * block : 0);

        if (call->reduces && rank > 0)
            reduce(call, comm->staging->out, in);
        else if (call->reduces || call->gathers || rank == call->root)
            memcpy(comm->staging->out + (call->gathers ? (size_t)rank * block : 0), in, block);
    }
}

static bool has_all_data(struct ncclComm *comm)
{
    for (int rank = 0; rank < comm->size;) {
        if (comm->shared->is_disconnected)
            comm->state = ncclRemoteError;
        if (comm->shared->sent[rank] >= comm->number)
            rank++;
        else if (!keeps_waiting(comm) || (comm->shared->aborted && !comm->shared->is_disconnected))
            return false;
    }
    return true;
}

/* A kernel that has met an error waits for the abort. */
static bool exchange(struct ncclComm *comm, CUevent copied, size_t size)
{
    bool is_sound = true;

    while (cuEventQuery(copied) == CUDA_ERROR_NOT_READY && is_sound)
        is_sound = keeps_waiting(comm);
    if (is_sound && passes(comm, MOCK_NCCL_KERNEL) && !comm->is_aborted) {
        memcpy(comm->shared->data[comm->number % 2][comm->rank], comm->staging->in, size);
        comm->shared->sent[comm->rank] = comm->number;
        if (!has_all_data(comm))
            return false;
        if (passes(comm, MOCK_NCCL_KERNEL_END))
            return true;
    }
    while (keeps_waiting(comm))
        continue;
    return false;
}

static void *run_collective(void *argument)
{
    struct ncclComm *comm = argument;
    const struct call *call = &comm->call;
    struct staging *staging = comm->staging;
    size_t block = call->count * size_of(call->type), all = block * (size_t)comm->size;
    size_t in = call->scatters ? all : block, out = call->gathers ? all : block;
    bool is_aside = call->root >= 0 && call->root != comm->rank;
    CUevent copied;

    mock_require(in <= MAX_BYTES && out <= MAX_BYTES, "the mock has room");
    usleep(200); /* lets a caller that does not wait for the launch get ahead of it */
    if (!passes(comm, MOCK_NCCL_LAUNCHING))
        return NULL;
    mock_require(running_kernels++ == 0 || comm->is_aborted, "one kernel runs at a time");
    MUST(cuCtxPushCurrent(comm->context));
    MUST(cuEventCreate(&copied, CU_EVENT_DISABLE_TIMING));
    if (call->reduces || !is_aside)
        MUST(cuMemcpyAsync((CUdeviceptr)staging->in, (CUdeviceptr)call->send, in, call->stream));
    MUST(cuEventRecord(copied, call->stream));
    MUST(cuStreamWaitValue32(call->stream, (CUdeviceptr)&staging->ready, (uint32_t)comm->number,
                             CU_STREAM_WAIT_VALUE_GEQ));
    if (!call->reduces || !is_aside)
        MUST(cuMemcpyAsync((CUdeviceptr)call->receive, (CUdeviceptr)staging->out, out,
                           call->stream));
    comm->state = ncclSuccess;
    if (exchange(comm, copied, in))
        compute(comm, block);
    else
        memset(staging->out, 0xee, out);
    MUST(cuEventDestroy(copied));
    running_kernels--;
    staging->ready = (uint32_t)comm->number;
    return NULL;
}

static ncclResult_t launch(ncclComm_t comm, struct call call)
{
    size_t block = call.count * size_of(call.type), own = block * (size_t)comm->rank;
    uintptr_t send = (uintptr_t)call.send, receive = (uintptr_t)call.receive;

    mock_require(comm->state == ncclSuccess, "a communicator is ready when it is used");
    mock_require(send + (call.scatters ? own : 0) == receive + (call.gathers ? own : 0) ||
                     send + block * (call.scatters ? (size_t)comm->size : 1) <= receive ||
                     receive + block * (call.gathers ? (size_t)comm->size : 1) <= send,
                 "buffers overlap only as in place");
    pthread_join(comm->thread, NULL);
    comm->call = call;
    comm->number++;
    collectives++;
    return begin(comm, run_collective);
}

ncclResult_t ncclBroadcast(const void *send, void *receive, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    return launch(comm, (struct call){send, receive, count, type, .root = root, .stream = stream});
}

ncclResult_t ncclAllGather(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream)
{
    return launch(comm, (struct call){send, receive, count, type, .root = -1, .gathers = true,
                                      .stream = stream});
}

ncclResult_t ncclReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
    return launch(comm,
                  (struct call){send, receive, count, type, op, root, true, .stream = stream});
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return ncclReduce(send, receive, count, type, op, -1, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *send, void *receive, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return launch(comm, (struct call){send, receive, count, type, op, -1, true, .scatters = true,
                                      .stream = stream});
}
