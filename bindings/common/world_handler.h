/* Before MPI-4, errors of calls without a communicator went to the handler of MPI_COMM_WORLD. MPICH
 * keeps that until the program gives MPI_COMM_SELF a handler, and its programs rely on it. One file
 * of a library includes this, with LIBRARY as for markers.h. Any thread. */
#ifndef BH_BINDINGS_COMMON_WORLD_HANDLER_H
#define BH_BINDINGS_COMMON_WORLD_HANDLER_H

#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>

/* They differ if a part of the program in another language has set one. */
static bool bh_self_has_world_handler(void)
{
    MPI_Errhandler world = MPI_ERRHANDLER_NULL, self = MPI_ERRHANDLER_NULL;
    int is_initialized = 0, is_finalized = 0;

    LIBRARY(MPI_Initialized)(&is_initialized);
    LIBRARY(MPI_Finalized)(&is_finalized);
    if (!is_initialized || is_finalized)
        return false;
    LIBRARY(MPI_Comm_get_errhandler)(MPI_COMM_WORLD, &world);
    LIBRARY(MPI_Comm_get_errhandler)(MPI_COMM_SELF, &self);

    bool is_same = world == self;

    LIBRARY(MPI_Errhandler_free)(&world);
    LIBRARY(MPI_Errhandler_free)(&self);
    return is_same;
}

static int bh_set_handler_with_self(MPI_Comm comm, MPI_Errhandler errhandler)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool self_has_own;
    bool follows = comm == MPI_COMM_WORLD && bh_self_has_world_handler();
    int error = LIBRARY(MPI_Comm_set_errhandler)(comm, errhandler);

    if (error != MPI_SUCCESS || (!follows && comm != MPI_COMM_SELF))
        return error;
    /* Only a call that cannot fail is made under the mutex, since a handler may come back here. */
    pthread_mutex_lock(&mutex);
    self_has_own |= comm == MPI_COMM_SELF;
    if (comm == MPI_COMM_SELF || !self_has_own)
        LIBRARY(MPI_Comm_set_errhandler)(MPI_COMM_SELF, errhandler);
    pthread_mutex_unlock(&mutex);
    return MPI_SUCCESS;
}

#endif
