#include "comm/request/request.h"

#include <string.h>

uint64_t bh_error_epoch, bh_awaited_completions, bh_request_recalls;

struct bh_status bh_status_import(const MPI_Status *status)
{
    uint64_t size;

    memcpy(&size, status->MPI_internal, sizeof size);
    return (struct bh_status){.source = status->MPI_SOURCE,
                              .tag = status->MPI_TAG,
                              .cancelled = status->MPI_internal[2] != 0,
                              .size = size};
}
