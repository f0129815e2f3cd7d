/* Pools of staging and scratch buffers. Allocating and freeing may wait for all of the device's
 * work, so buffers are kept for reuse. Declared in gpu/gpu.h. */
#include "gpu/driver.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIN_FRAGMENT = 4 << 10,
    MAX_FRAGMENT = 1 << 30,
    PINNED_PER_FRAGMENT = 8,
    MIN_SCRATCH = 64 << 10,
    MIN_PINNED = 4 << 10,
    MIN_PINNED_CACHE = 32 << 20, /* pinning costs far more than a copy */
    /* The driver may carve a smaller allocation out of a block that it shares with the
     * application's, and a handle exposes that whole block. */
    EXPORT_GRANULE = 2 << 20
};

_Static_assert(sizeof(CUipcMemHandle) == sizeof((struct bh_gpu_ipc_handle){0}).handle,
               "the IPC handle fits");

static struct {
    uint64_t last_serial; /* never reset, since peers cache their imports by it */
} buffers;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

size_t bh_gpu_fragment_size(enum bh_gpu_buffer_kind kind)
{
    size_t fragment =
        round_up((size_t)BH_MAX(1, BH_MIN(bh_settings.gpu_fragment, MAX_FRAGMENT)), MIN_FRAGMENT);

    return kind == BH_GPU_PINNED ? fragment / PINNED_PER_FRAGMENT : fragment;
}

static struct bh_gpu_buffer *buffer_at(struct bh_list *link)
{
    return link == NULL ? NULL : bh_container_of(link, struct bh_gpu_buffer, link);
}

static struct bh_gpu_buffer *new_buffer(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind,
                                        uintptr_t address, size_t size)
{
    struct bh_gpu_buffer *buffer = bh_alloc(sizeof *buffer);

    *buffer = (struct bh_gpu_buffer){.address = address, .size = size, .kind = kind, .gpu = gpu};
    bh_list_init(&buffer->link);
    return buffer;
}

/* Freeing what a peer has imported is undefined, and only a peer that is inside MPI could say that
 * it has closed its mapping. So an exportable buffer lasts as long as its context. */
static void destroy(struct bh_gpu_buffer *buffer)
{
    if (buffer->kind != BH_GPU_EXPORTABLE)
        bh_gpu_retire(buffer->gpu,
                      buffer->kind == BH_GPU_PINNED ? BH_GPU_PINNED_MEMORY : BH_GPU_DEVICE_MEMORY,
                      buffer->address);
    free(buffer);
}

/* The memory of a destroyed context has gone with it, and must not be handed out. */
static struct bh_list *idle_buffers(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind)
{
    bh_assert_locked();
    if (gpu->is_gone)
        bh_gpu_drop_buffers(gpu);
    return &gpu->idle[kind];
}

static struct bh_gpu_buffer *take_idle(struct bh_gpu_buffer *buffer)
{
    bh_list_remove(&buffer->link);
    buffer->gpu->idle_bytes[buffer->kind] -= buffer->size;
    return buffer;
}

static void trim(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind, size_t max_bytes)
{
    while (gpu->idle_bytes[kind] > max_bytes)
        destroy(take_idle(buffer_at(bh_list_pop(&gpu->idle[kind]))));
}

/* A buffer that is much too large is left for a request of its own size. */
static struct bh_gpu_buffer *best_idle(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind,
                                       size_t size)
{
    struct bh_list *idle = idle_buffers(gpu, kind);
    struct bh_gpu_buffer *best = NULL;

    for (struct bh_list *link = idle->previous; link != idle; link = link->previous) {
        struct bh_gpu_buffer *buffer = buffer_at(link);

        if (buffer->size == size)
            return take_idle(buffer);
        if (buffer->size > size && buffer->size / 4 <= size &&
            (best == NULL || buffer->size < best->size))
            best = buffer;
    }
    return best != NULL ? take_idle(best) : NULL;
}

/* With unified addressing, kernels reach pinned memory at the host's address. */
static int allocate(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind, size_t size,
                    struct bh_gpu_buffer **buffer)
{
    CUdeviceptr address = 0;
    void *pinned = NULL;
    int error = kind == BH_GPU_PINNED
                    ? BH_CUDA_CALL(gpu, cuMemHostAlloc, &pinned, size,
                                   CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)
                    : BH_CUDA_CALL(gpu, cuMemAlloc, &address, size);

    if (error == MPI_SUCCESS)
        *buffer = new_buffer(gpu, kind, kind == BH_GPU_PINNED ? (uintptr_t)pinned : address, size);
    return error;
}

static int get(struct bh_gpu *gpu, enum bh_gpu_buffer_kind kind, size_t size,
               struct bh_gpu_buffer **buffer)
{
    int error;

    *buffer = best_idle(gpu, kind, size);
    error = *buffer != NULL ? MPI_SUCCESS : allocate(gpu, kind, size, buffer);
    if (error != MPI_ERR_NO_MEM || gpu->idle_bytes[kind] == 0)
        return error;
    trim(gpu, kind, 0);
    bh_gpu_free_retired();
    return allocate(gpu, kind, size, buffer);
}

int bh_gpu_buffer_get_pinned(struct bh_gpu *gpu, size_t size, struct bh_gpu_buffer **buffer)
{
    return get(gpu, BH_GPU_PINNED, round_up(BH_MAX(size, 1), MIN_PINNED), buffer);
}

int bh_gpu_buffer_get_scratch(struct bh_gpu *gpu, size_t size, struct bh_gpu_buffer **buffer)
{
    return get(gpu, BH_GPU_SCRATCH, round_up(BH_MAX(size, 1), MIN_SCRATCH), buffer);
}

struct bh_gpu_buffer *bh_gpu_buffer_get_exportable(struct bh_gpu *gpu)
{
    size_t size = bh_gpu_fragment_size(BH_GPU_EXPORTABLE);
    struct bh_gpu_buffer *buffer = best_idle(gpu, BH_GPU_EXPORTABLE, size);
    CUdeviceptr address = 0;
    CUipcMemHandle handle;

    if (buffer != NULL || gpu->cannot_export || gpu->exportable_count == BH_GPU_MAX_EXPORTABLE)
        return buffer;
    if (BH_CUDA_CALL(gpu, cuMemAlloc, &address, round_up(size, EXPORT_GRANULE)) != MPI_SUCCESS)
        return NULL;
    if (BH_CUDA_CALL(gpu, cuIpcGetMemHandle, &handle, address) != MPI_SUCCESS) {
        bh_debug(BH_LOG_GPU,
                 "device memory of GPU %d cannot be exported, and goes through the host",
                 gpu->ordinal);
        bh_gpu_retire(gpu, BH_GPU_DEVICE_MEMORY, address);
        gpu->cannot_export = true;
        return NULL;
    }
    buffer = gpu->exportable[gpu->exportable_count++] =
        new_buffer(gpu, BH_GPU_EXPORTABLE, address, size);
    buffer->ipc_handle.serial = ++buffers.last_serial;
    buffer->ipc_handle.first_serial = gpu->exportable[0]->ipc_handle.serial;
    buffer->ipc_handle.ordinal = gpu->ordinal;
    memcpy(buffer->ipc_handle.handle, &handle, sizeof handle);
    return buffer;
}

void bh_gpu_buffer_put(struct bh_gpu_buffer *buffer)
{
    struct bh_gpu *gpu;

    if (buffer == NULL)
        return;
    bh_assert_locked();
    gpu = buffer->gpu;
    bh_list_remove(&buffer->link);
    bh_gpu_event_free(gpu, buffer->event);
    buffer->event = NULL;
    /* A persistent request may hold scratch space across a reset of the device. */
    if (gpu->is_gone || (buffer->kind == BH_GPU_SCRATCH && !bh_gpu_exists(gpu))) {
        bh_gpu_drop_buffers(gpu);
        destroy(buffer);
        return;
    }
    bh_list_append(&gpu->idle[buffer->kind], &buffer->link);
    gpu->idle_bytes[buffer->kind] += buffer->size;
    if (buffer->kind == BH_GPU_SCRATCH)
        trim(gpu, BH_GPU_SCRATCH, (size_t)bh_settings.gpu_cache);
    else if (buffer->kind == BH_GPU_PINNED)
        trim(gpu, BH_GPU_PINNED, BH_MAX((size_t)bh_settings.gpu_cache, MIN_PINNED_CACHE));
}

void bh_gpu_buffers_put(struct bh_gpu_buffer **first)
{
    while (*first != NULL) {
        struct bh_gpu_buffer *buffer = *first;

        *first = buffer->next;
        bh_gpu_buffer_put(buffer);
    }
}

void bh_gpu_drop_buffers(struct bh_gpu *gpu)
{
    gpu->exportable_count = 0;
    for (int kind = 0; kind < BH_GPU_BUFFER_KINDS; kind++)
        trim(gpu, kind, 0);
}
