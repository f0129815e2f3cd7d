#include "comm/object/errhandler.h"

#include "runtime/proc/job.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

/* Guards reference counts: any thread may free a handler that a communicator also holds. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Never written. */
static struct bh_errhandler predefined[] = {
    {{BH_OBJECT_ERRHANDLER, .handle = MPI_ERRORS_ARE_FATAL},
     .kind = BH_ERRORS_ARE_FATAL,
     .name = "mpi_errors_are_fatal"},
    {{BH_OBJECT_ERRHANDLER, .handle = MPI_ERRORS_ABORT},
     .kind = BH_ERRORS_ABORT,
     .name = "mpi_errors_abort"},
    {{BH_OBJECT_ERRHANDLER, .handle = MPI_ERRORS_RETURN},
     .kind = BH_ERRORS_RETURN,
     .name = "mpi_errors_return"},
};

struct bh_errhandler *bh_errhandler_initial(void)
{
    for (size_t i = 0; i < BH_COUNT_OF(predefined); i++)
        if (strcasecmp(bh_job.initial_errhandler, predefined[i].name) == 0)
            return &predefined[i];
    return &predefined[0];
}

struct bh_errhandler *bh_errhandler_initial_anytime(void)
{
    return bh_job.phase >= BH_JOB_RUNNING ? bh_errhandler_initial() : &predefined[0];
}

struct bh_errhandler *bh_errhandler_from_handle(MPI_Errhandler handle)
{
    for (size_t i = 0; i < BH_COUNT_OF(predefined); i++)
        if (handle == predefined[i].object.handle)
            return &predefined[i];
    return bh_handle_object(BH_OBJECT_ERRHANDLER, handle);
}

struct bh_errhandler *bh_errhandler_create(struct bh_error_callback callback)
{
    struct bh_errhandler *errhandler = bh_alloc(sizeof *errhandler);

    bh_object_init(&errhandler->object, BH_OBJECT_ERRHANDLER);
    errhandler->kind = BH_ERRORS_USER;
    errhandler->callback = callback;
    return errhandler;
}

void bh_error_callback_run(struct bh_error_callback callback, void *handle, int error)
{
    if (callback.kind == BH_OBJECT_COMM)
        callback.comm(&(MPI_Comm){handle}, &error);
    else if (callback.kind == BH_OBJECT_FILE)
        callback.file(&(MPI_File){handle}, &error);
    else if (callback.kind == BH_OBJECT_SESSION)
        callback.session(&(MPI_Session){handle}, &error);
    else if (callback.kind == BH_OBJECT_WIN)
        callback.win(&(MPI_Win){handle}, &error);
}

struct bh_errhandler *bh_errhandler_retain(struct bh_errhandler *errhandler)
{
    if (errhandler->kind != BH_ERRORS_USER)
        return errhandler;
    pthread_mutex_lock(&mutex);
    bh_object_retain(&errhandler->object);
    pthread_mutex_unlock(&mutex);
    return errhandler;
}

void bh_errhandler_release(struct bh_errhandler *errhandler)
{
    bool was_last;

    if (errhandler->kind != BH_ERRORS_USER)
        return;
    pthread_mutex_lock(&mutex);
    was_last = bh_object_release(&errhandler->object);
    pthread_mutex_unlock(&mutex);
    if (!was_last)
        return;
    bh_handle_retire(&errhandler->object);
    free(errhandler);
}

MPI_Errhandler bh_errhandler_to_handle(struct bh_errhandler *errhandler)
{
    return bh_handle_hand_out(&errhandler->object);
}

void bh_errhandler_free(struct bh_errhandler *errhandler)
{
    bh_handle_take_back(&errhandler->object);
    bh_errhandler_release(errhandler);
}
