#include "comm/request/request.h"

#include <string.h>

uint64_t bh_error_epoch, bh_awaited_completions, bh_request_recalls;

/* MPI_internal holds the size in its first two ints, and the cancelled flag in the third. */
void bh_status_export(const struct bh_status *status, MPI_Status *out)
{
    uint64_t size = status->size;

    if (out == MPI_STATUS_IGNORE)
        return;
    out->MPI_SOURCE = status->source;
    out->MPI_TAG = status->tag;
    memcpy(out->MPI_internal, &size, sizeof size);
    out->MPI_internal[2] = status->cancelled;
}

struct bh_status bh_status_import(const MPI_Status *status)
{
    uint64_t size;

    memcpy(&size, status->MPI_internal, sizeof size);
    return (struct bh_status){.source = status->MPI_SOURCE,
                              .tag = status->MPI_TAG,
                              .cancelled = status->MPI_internal[2] != 0,
                              .size = size};
}
