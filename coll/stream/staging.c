#include "coll/stream/staging.h"

#include <stdlib.h>

int bh_staging_open(struct bh_staging *staging, struct bh_buffer *buffer, size_t read,
                    size_t written)
{
    int error = bh_view_open(&staging->view, buffer);

    if (error != MPI_SUCCESS || staging->view.gpu == NULL)
        return error;
    error = bh_gpu_buffer_get_pinned(staging->view.gpu, bh_buffer_size(buffer), &staging->packed);
    if (error != MPI_SUCCESS)
        return error;
    bh_datatype_retain(buffer->type);
    staging->read = read;
    staging->written = written;
    if (buffer->type->contiguous) {
        buffer->base = (void *)(staging->packed->address - (uintptr_t)buffer->type->true_lb);
        return MPI_SUCCESS;
    }
    error = bh_host_copy_allocate(&staging->copy, buffer);
    *buffer = staging->copy.host;
    return error;
}

void bh_staging_close(struct bh_staging *staging)
{
    if (staging->packed != NULL)
        bh_datatype_release(staging->view.buffer.type);
    bh_gpu_buffer_put(staging->packed);
    bh_view_close(&staging->view);
    free(staging->copy.memory);
}

static void add_move(struct bh_staging *staging, size_t size, bool unpacks,
                     struct bh_gpu_batch *batch)
{
    struct bh_view *view = &staging->view;
    uintptr_t packed, data;

    if (size == 0)
        return;
    packed = staging->packed->address;
    data = bh_view_contiguous(view);
    if (data != 0) {
        bh_gpu_batch_add(batch, (struct bh_gpu_command){BH_GPU_COPY, unpacks ? data : packed,
                                                        unpacks ? packed : data, size});
        return;
    }
    if (view->table != NULL && !view->is_uploaded)
        bh_gpu_batch_add(batch, (struct bh_gpu_command){BH_GPU_COPY, view->table->address,
                                                        view->nodes->address, view->nodes->filled});
    view->is_uploaded = true;
    bh_gpu_batch_add(
        batch, (struct bh_gpu_command){BH_GPU_PACK,
                                       .packing = bh_view_packing(view, 0, packed, size, unpacks)});
}

void bh_staging_add_read(struct bh_staging *staging, struct bh_gpu_batch *batch)
{
    add_move(staging, staging->read, false, batch);
}

void bh_staging_add_write(struct bh_staging *staging, struct bh_gpu_batch *batch)
{
    add_move(staging, staging->written, true, batch);
}

void bh_staging_begin(const struct bh_staging *staging)
{
    if (staging->copy.memory != NULL && staging->read > 0)
        bh_buffer_unpack(&staging->copy.host, 0, (const void *)staging->packed->address,
                         staging->read);
}

void bh_staging_end(const struct bh_staging *staging)
{
    if (staging->copy.memory != NULL && staging->written > 0)
        bh_buffer_pack(&staging->copy.host, 0, (void *)staging->packed->address, staging->written);
}
