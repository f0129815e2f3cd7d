/* Checks of request handles. */
#ifndef BH_MPI_P2P_HANDLE_H
#define BH_MPI_P2P_HANDLE_H

#include "comm/request/request.h"
#include "mpi/api/check.h"

/* Each must be a live request, or MPI_REQUEST_NULL. For a call that `frees_many`, one that is not
 * persistent must be there only once. */
static BH_INLINE int bh_check_requests(const MPI_Request *handles, int count, bool frees_many)
{
    if (bh_unlikely(count < 0))
        return bh_error(MPI_ERR_COUNT, "count is %d; it must not be negative", count);
    if (bh_unlikely(handles == NULL && count > 0))
        return bh_error(MPI_ERR_ARG, "the pointer to the request is NULL");
    for (int i = 0; i < count; i++) {
        struct bh_request *request;

        if (handles[i] == MPI_REQUEST_NULL)
            continue;
        request = bh_request_from_handle(handles[i]);
        if (bh_unlikely(request == NULL))
            return bh_error(MPI_ERR_REQUEST, "request %d is not a request, or was freed", i);
        if (!frees_many)
            continue;
        /* `position` may be left from another array, so the handle there decides. */
        if (bh_unlikely(request->position < i && handles[request->position] == handles[i] &&
                        !request->persistent))
            return bh_error(MPI_ERR_REQUEST, "request %d is the same as request %d", i,
                            request->position);
        request->position = i;
    }
    return MPI_SUCCESS;
}

/* One live request. */
static inline int bh_check_request(const MPI_Request *handle, struct bh_request **request)
{
    int error = bh_check_requests(handle, 1, false);

    if (error != MPI_SUCCESS)
        return error;
    if (*handle == MPI_REQUEST_NULL)
        return bh_error(MPI_ERR_REQUEST, "request is MPI_REQUEST_NULL");
    *request = bh_request_from_handle(*handle);
    return MPI_SUCCESS;
}

#endif
