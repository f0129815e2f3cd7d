/* Copies between buffers of any datatype, in host or device memory. Declared in
 * comm/device/view.h. */
#include "comm/datatype/signature.h"
#include "comm/device/view.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <string.h>

static int synchronize(const struct bh_view *view, int error)
{
    return view->gpu == NULL ? error : bh_gpu_drain(view->gpu, BH_GPU_IN, error);
}

/* Between the host and a device, or two devices. The driver's own copies of pageable memory would
 * block in it. */
static int copy_through_pinned(struct bh_view *to, struct bh_view *from, size_t size)
{
    size_t step = BH_MIN(size, bh_gpu_fragment_size(BH_GPU_EXPORTABLE));
    struct bh_gpu_buffer *staging = NULL;
    int error = bh_gpu_buffer_get_pinned(from->gpu != NULL ? from->gpu : to->gpu, step, &staging);

    for (size_t offset = 0; error == MPI_SUCCESS && offset < size; offset += step) {
        size_t part = BH_MIN(step, size - offset);

        error = synchronize(from, bh_view_pack(from, BH_GPU_IN, offset, staging->address, part));
        if (error == MPI_SUCCESS)
            error = synchronize(to, bh_view_unpack(to, offset, staging->address, part));
    }
    bh_gpu_buffer_put(staging);
    return error;
}

static int copy_within_device(struct bh_view *to, struct bh_view *from, size_t size,
                              struct bh_device_work *work)
{
    size_t step = BH_MIN(size, bh_gpu_fragment_size(BH_GPU_EXPORTABLE));
    struct bh_gpu_buffer *staging = NULL;
    int error;

    work->gpu = to->gpu;
    if (bh_view_contiguous(to) != 0)
        return bh_view_pack(from, BH_GPU_IN, 0, bh_view_contiguous(to), size);
    if (bh_view_contiguous(from) != 0)
        return bh_view_unpack(to, 0, bh_view_contiguous(from), size);
    error = bh_gpu_buffer_get_scratch(to->gpu, step, &staging);
    bh_gpu_buffers_add(&work->buffers, staging);
    for (size_t offset = 0; error == MPI_SUCCESS && offset < size; offset += step) {
        size_t part = BH_MIN(step, size - offset);

        error = bh_view_pack(from, BH_GPU_IN, offset, staging->address, part);
        if (error == MPI_SUCCESS)
            error = bh_view_unpack(to, offset, staging->address, part);
    }
    return error;
}

static int no_host_memory(size_t size)
{
    return bh_error(MPI_ERR_NO_MEM, "no host memory for a copy of %zu bytes of a device buffer",
                    size);
}

/* The driver's copies must not overlap. */
static int copy_overlapping(struct bh_view *to, struct bh_view *from, size_t size)
{
    struct bh_view copy = {.buffer = bh_buffer_of_bytes(malloc(size), size)};
    int error;

    if (copy.buffer.base == NULL)
        return no_host_memory(size);
    error = copy_through_pinned(&copy, from, size);
    if (error == MPI_SUCCESS)
        error = copy_through_pinned(to, &copy, size);
    free(copy.buffer.base);
    return error;
}

static int copy_views(struct bh_view *to, struct bh_view *from, size_t size,
                      struct bh_device_work *work)
{
    uintptr_t target = bh_view_contiguous(to), source = bh_view_contiguous(from);
    bool are_contiguous = target != 0 && source != 0;

    if (to->gpu == NULL && from->gpu == NULL) {
        if (are_contiguous)
            memmove((void *)target, (const void *)source, size);
        else
            bh_buffer_copy(&to->buffer, &from->buffer, size);
        return MPI_SUCCESS;
    }
    if (are_contiguous && target < source + size && source < target + size)
        return target == source ? MPI_SUCCESS : copy_overlapping(to, from, size);
    return to->gpu == from->gpu ? copy_within_device(to, from, size, work)
                                : copy_through_pinned(to, from, size);
}

static int begin_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size,
                      bool are_ready, struct bh_device_work *work)
{
    struct bh_view target, source = {0};
    int error;

    if (size == 0 || (to->base == from->base && to->type == from->type))
        return MPI_SUCCESS;
    error = bh_view_open(&target, to);
    if (error == MPI_SUCCESS)
        error = bh_view_open(&source, from);
    if (error == MPI_SUCCESS && !are_ready && target.gpu != NULL)
        error = bh_gpu_await_default_stream(target.gpu);
    if (error == MPI_SUCCESS && !are_ready && source.gpu != NULL && source.gpu != target.gpu)
        error = bh_gpu_await_default_stream(source.gpu);
    if (error == MPI_SUCCESS)
        error = copy_views(&target, &source, size, work);
    bh_view_close_after(&source, work);
    bh_view_close_after(&target, work);
    return error;
}

int bh_device_begin_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size,
                         struct bh_device_work *work)
{
    return begin_copy(to, from, size, true, work);
}

int bh_device_finish(struct bh_device_work *work, int error)
{
    if (work->gpu != NULL)
        error = bh_gpu_drain(work->gpu, BH_GPU_IN, error);
    bh_gpu_buffers_put(&work->buffers);
    return error;
}

int bh_device_await_default_stream(const struct bh_buffer *buffer)
{
    struct bh_gpu *gpu;
    int error = bh_device_locate(buffer, &gpu);

    return error != MPI_SUCCESS || gpu == NULL ? error : bh_gpu_await_default_stream(gpu);
}

int bh_device_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size)
{
    struct bh_device_work work = {0};

    return bh_device_finish(&work, begin_copy(to, from, size, false, &work));
}

int bh_host_copy_allocate(struct bh_host_copy *copy, const struct bh_buffer *buffer)
{
    const struct bh_datatype *type = buffer->type;
    /* The application's operator may touch an element's padding, and relies on its alignment. */
    MPI_Aint span = (MPI_Aint)(buffer->count - 1) * type->extent;
    MPI_Aint low = type->true_lb + BH_MIN(span, 0);
    MPI_Aint high = type->true_lb + BH_MAX(type->true_extent, type->extent) + BH_MAX(span, 0);

    *copy = (struct bh_host_copy){*buffer, *buffer};
    low -= (MPI_Aint)(((uintptr_t)buffer->base + (uintptr_t)low) % _Alignof(max_align_t));
    copy->memory = malloc((size_t)(high - low));
    if (copy->memory == NULL)
        return no_host_memory((size_t)(high - low));
    copy->host.base = (void *)((uintptr_t)copy->memory - (uintptr_t)low);
    return MPI_SUCCESS;
}

int bh_host_copy_open(struct bh_host_copy *copy, const struct bh_buffer *buffer,
                      bool needs_contents)
{
    struct bh_gpu *gpu;
    int error = bh_device_locate(buffer, &gpu);

    *copy = (struct bh_host_copy){*buffer, *buffer};
    if (error != MPI_SUCCESS || gpu == NULL)
        return error;
    error = bh_host_copy_allocate(copy, buffer);
    return error == MPI_SUCCESS && needs_contents
               ? bh_device_copy(&copy->host, buffer, bh_buffer_size(buffer))
               : error;
}

int bh_host_copy_close(struct bh_host_copy *copy, bool has_changed, int error)
{
    if (error == MPI_SUCCESS && has_changed && copy->memory != NULL)
        error = bh_device_copy(&copy->original, &copy->host, bh_buffer_size(&copy->host));
    free(copy->memory);
    return error;
}

int bh_device_convert(const struct bh_buffer *buffer, const struct bh_buffer *external, bool packs)
{
    struct bh_host_copy native, bytes = {0};
    int error = bh_host_copy_open(&native, buffer, packs);

    if (error == MPI_SUCCESS)
        error = bh_host_copy_open(&bytes, external, !packs);
    if (error == MPI_SUCCESS && packs)
        error = bh_buffer_pack_external(&native.host, bytes.host.base);
    else if (error == MPI_SUCCESS)
        bh_buffer_unpack_external(&native.host, bytes.host.base);
    return bh_host_copy_close(&native, !packs, bh_host_copy_close(&bytes, packs, error));
}
