/* Sessions. Each holds a reference to the instance, and owns a communicator that is never
 * established: it carries the session's error handler. Under the library lock. */
#ifndef BH_MPI_SESSION_SESSION_H
#define BH_MPI_SESSION_SESSION_H

#include "mpi/api/check.h"

struct bh_session {
    struct bh_object object;
    struct bh_comm *comm;
    int thread_level;
    bool has_process_buffer; /* its buffer is attached as that of the process */
};

static inline int bh_check_session(MPI_Session handle, struct bh_session **session)
{
    *session = bh_handle_object(BH_OBJECT_SESSION, handle);
    if (*session == NULL)
        return bh_handle_reject(MPI_ERR_SESSION, "session", handle == MPI_SESSION_NULL, "session");
    return MPI_SUCCESS;
}

static inline struct bh_comm *bh_session_comm(const struct bh_session *session)
{
    return session != NULL ? session->comm : NULL;
}

#endif
