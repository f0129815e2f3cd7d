/* Memory that is no longer needed, on its way to the worker that frees it. Declared in
 * gpu/driver.h. */
#include "gpu/driver.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/worker.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

/* The lock holder waits for the worker, one piece at a time, so that the application cannot reset
 * the device before the worker is inside the driver. On an idle device a free takes less. */
static const int64_t PATIENCE = 10 * BH_MILLISECOND;

/* At the end, for unloading the kernels too. The process frees whatever is left when it exits. */
static const int64_t LAST_PATIENCE = BH_SECOND;

struct piece {
    struct bh_list link;
    struct bh_gpu *gpu;
    enum bh_gpu_memory kind;
    uintptr_t address;
    bh_gpu_event after_reads;
    bool is_recorded;
    bool awaits_idle; /* that event could not be recorded or tested */
};

static bool poll_retired(struct bh_poller *poller);

static struct {
    struct bh_list pieces;
    struct bh_poller poller; /* registered while there are any */
    _Atomic int64_t began;   /* when the worker turned to the driver with its piece; 0 before */
} retired = {BH_LIST_EMPTY(retired.pieces), {BH_LIST_EMPTY(retired.poller.link), poll_retired}};

/* On the worker. */
static void free_piece(const void *data, size_t size BH_UNUSED)
{
    const struct piece *piece = data;
    CUstreamCaptureMode mode;
    bool has_context = bh_cuda_push(piece->gpu->context, &mode) == CUDA_SUCCESS;

    retired.began = bh_now();
    if (!has_context)
        return;
    if (piece->kind == BH_GPU_DEVICE_MEMORY)
        bh_cuda.cuMemFree(piece->address);
    else if (piece->kind == BH_GPU_PINNED_MEMORY)
        bh_cuda.cuMemFreeHost((void *)piece->address);
    else
        bh_cuda.cuIpcCloseMemHandle(piece->address);
    bh_cuda_pop(mode);
}

static bool is_unused(struct piece *piece)
{
    if (piece->kind == BH_GPU_IMPORTED_MEMORY && !piece->is_recorded)
        piece->awaits_idle =
            bh_gpu_event_record(piece->gpu, BH_GPU_IN, &piece->after_reads) != MPI_SUCCESS;
    piece->is_recorded = true;
    piece->awaits_idle |= bh_gpu_event_poll(piece->gpu, &piece->after_reads) != MPI_SUCCESS;
    return piece->awaits_idle ? bh_gpu_is_idle(piece->gpu, BH_GPU_IN) : piece->after_reads == NULL;
}

static bool await_worker(int64_t patience)
{
    while (!bh_worker_wait(BH_WORKER_GPU, 0)) {
        int64_t began = retired.began;

        if (began != 0 && bh_now() - began >= patience)
            return false;
        sched_yield();
    }
    return true;
}

static bool free_unused(int64_t patience)
{
    bh_list_for_each_safe (link, &retired.pieces) {
        struct piece *piece = bh_container_of(link, struct piece, link);

        if (!await_worker(patience) || bh_gpu_stream_waits > 0)
            return false;
        retired.began = 0;
        if (bh_gpu_exists(piece->gpu) &&
            (!is_unused(piece) || !bh_worker_post(BH_WORKER_GPU, free_piece, piece, sizeof *piece)))
            continue;
        bh_list_remove(link);
        free(piece);
    }
    return await_worker(patience) && bh_list_is_empty(&retired.pieces);
}

bool bh_gpu_free_retired(void)
{
    return bh_list_is_empty(&retired.pieces) || free_unused(PATIENCE);
}

static bool poll_retired(struct bh_poller *poller)
{
    if (bh_gpu_free_retired())
        bh_list_remove(&poller->link);
    return false;
}

void bh_gpu_retire(struct bh_gpu *gpu, enum bh_gpu_memory kind, uintptr_t address)
{
    struct piece *piece;

    if (gpu->is_gone)
        return;
    piece = bh_alloc(sizeof *piece);
    *piece = (struct piece){.gpu = gpu, .kind = kind, .address = address};
    bh_list_append(&retired.pieces, &piece->link);
    if (bh_list_is_empty(&retired.poller.link))
        bh_poller_add(&retired.poller);
}

/* On the worker. */
static void close_context(const void *data, size_t size BH_UNUSED)
{
    bh_gpu_close(*(struct bh_gpu *const *)data);
}

void bh_gpu_retire_fini(void)
{
    int64_t deadline = bh_now() + LAST_PATIENCE;
    struct bh_list *link;
    bool is_done;

    while (!(is_done = free_unused(LAST_PATIENCE)) && bh_now() < deadline)
        continue;
    while ((link = bh_list_pop(&retired.pieces)) != NULL)
        free(bh_container_of(link, struct piece, link));
    bh_list_remove(&retired.poller.link);
    for (struct bh_gpu *gpu = bh_gpu_first(); gpu != NULL && is_done; gpu = gpu->next)
        if (bh_gpu_exists(gpu) &&
            bh_worker_post(BH_WORKER_GPU, close_context, &gpu, sizeof(void *)))
            is_done = bh_worker_wait(BH_WORKER_GPU, LAST_PATIENCE);
}
