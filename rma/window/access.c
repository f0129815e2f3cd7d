/* Stages device buffers through the host. */
#include "rma/window/access.h"

#include "comm/device/view.h"
#include "runtime/util/log.h"

#include <stdlib.h>

char *bh_rma_plain_bytes(const struct bh_rma_access *access)
{
    const struct bh_buffer *local =
        access->action == BH_RMA_PUT ? &access->origin : &access->result;

    return access->action >= BH_RMA_GET && local->type->contiguous &&
                   access->target.type->contiguous && bh_buffer_is_on_host(local)
               ? bh_rma_bytes(local)
               : NULL;
}

int bh_rma_host_copy_open(struct bh_rma_host_copy *copy, struct bh_buffer *buffer, size_t size,
                          bool needs_contents)
{
    struct bh_gpu *gpu = NULL;
    int error = MPI_SUCCESS;

    copy->memory = NULL;
    if (bh_gpu_is_possible() && buffer->type != NULL)
        error = bh_device_locate(buffer, &gpu);
    if (error != MPI_SUCCESS || gpu == NULL)
        return error;
    copy->memory = malloc(size);
    if (copy->memory == NULL)
        return bh_error(MPI_ERR_NO_MEM, "no host memory for a copy of %zu bytes of a device buffer",
                        size);
    copy->device = *buffer;
    *buffer = bh_buffer_of_bytes(copy->memory, size);
    return needs_contents ? bh_buffer_copy_anywhere(buffer, &copy->device, size) : MPI_SUCCESS;
}

int bh_rma_host_copy_close(struct bh_rma_host_copy *copy, size_t size, bool has_changed, int error)
{
    if (bh_likely(copy->memory == NULL))
        return error;
    if (error == MPI_SUCCESS && has_changed) {
        struct bh_buffer host = bh_buffer_of_bytes(copy->memory, size);

        error = bh_buffer_copy_anywhere(&copy->device, &host, size);
    }
    free(copy->memory);
    return error;
}

int bh_rma_staging_open(struct bh_rma_staging *staging, struct bh_rma_access *access)
{
    int error;

    staging->compare.memory = staging->result.memory = NULL;
    error = bh_rma_host_copy_open(&staging->origin, &access->origin, access->size, true);
    if (error == MPI_SUCCESS)
        error = bh_rma_host_copy_open(&staging->compare, &access->compare, access->size, true);
    if (error == MPI_SUCCESS)
        error = bh_rma_host_copy_open(&staging->result, &access->result, access->size, false);
    return error;
}

int bh_rma_staging_close(struct bh_rma_staging *staging, size_t size, int error)
{
    bh_rma_host_copy_close(&staging->origin, size, false, error);
    bh_rma_host_copy_close(&staging->compare, size, false, error);
    return bh_rma_host_copy_close(&staging->result, size, true, error);
}
