/* How an entry point enters the library, and leaves it or raises an error. The entry points are
 * generated from mpi/api/calls/, and most come out like this:
 *
 *     int PMPI_Comm_set_name(MPI_Comm comm_handle, const char *comm_name)
 *     {
 *         struct bh_comm *comm = NULL;
 *         int rc = bh_enter("MPI_Comm_set_name");
 *
 *         if (rc == MPI_SUCCESS)
 *             rc = bh_check_comm(comm_handle, &comm);
 *         if (rc == MPI_SUCCESS)
 *             rc = bh_check_pointer(comm_name, "comm_name");
 *         if (rc == MPI_SUCCESS)
 *             rc = comm_set_name(comm, comm_name);
 *         return bh_leave(comm, rc);
 *     }
 *
 * Each enter takes its lock, also when it fails, and needs one leave. An error handler runs without
 * any lock and may longjmp, so the caller of a leave or a raise holds nothing that needs freeing.
 */
#ifndef BH_MPI_ENTRY_H
#define BH_MPI_ENTRY_H

#include "comm/communicator/comm.h"
#include "comm/ops/recorder.h"
#include "mpi/instance.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

/* Calls under the library lock. `call` is a name like "MPI_Send". */

/* For one that also works before MPI_Init and after MPI_Finalize. It cannot fail. */
static inline int bh_enter_locked(const char *call)
{
    bh_lock();
    bh_current_call = call;
    return MPI_SUCCESS;
}

void bh_reject_outside_job(void) BH_COLD;

static inline int bh_enter(const char *call)
{
    bh_enter_locked(call);
    return bh_likely(bh_instance_exists()) ? MPI_SUCCESS : (bh_reject_outside_job(), MPI_ERR_OTHER);
}

/* Unlocks, then runs the error handler of `comm`, or with NULL that of MPI_COMM_SELF. */
int bh_raise(struct bh_comm *comm, int error) BH_COLD;

/* The same, for a caller that holds a reference to `comm`, which this drops. The handler is given
 * `error`; the result is `returned`. */
int bh_raise_and_release(struct bh_comm *comm, int error, int returned) BH_COLD;

static inline int bh_leave(struct bh_comm *comm, int error)
{
    if (bh_unlikely(error != MPI_SUCCESS))
        return bh_raise(comm, error);
    bh_unlock();
    return MPI_SUCCESS;
}

/* Deletes the attributes of `comm`, runs `barrier` unless it is NULL, frees `comm` and its
 * `handle`, and leaves. If a delete callback keeps an attribute, it only leaves with that error. */
int bh_leave_freeing(struct bh_comm *comm, MPI_Comm *handle, void (*barrier)(struct bh_comm *comm));

/* Replaces the error handler of `comm`, and retains the new one. */
void bh_set_errhandler(struct bh_comm *comm, struct bh_errhandler *errhandler);

/* Calls that any thread may make at any time, at every thread level. They touch nothing that the
 * library lock guards, bh_current_call and MPI_COMM_SELF included. */

/* Runs the error handler of MPI_COMM_SELF, or the initial one while there is no instance. */
int bh_raise_anytime(const char *call, int error) BH_COLD;

/* Runs `errhandler`, which is given `handle`. */
int bh_raise_on_handler(const char *call, const struct bh_errhandler *errhandler, void *handle,
                        int error) BH_COLD;

static inline int bh_leave_anytime(const char *call, int error)
{
    return bh_likely(error == MPI_SUCCESS) ? MPI_SUCCESS : bh_raise_anytime(call, error);
}

/* The same, for calls on info objects, which exclude each other. Entering cannot fail. */
int bh_enter_info(void);
int bh_leave_info(const char *call, int error);

/* The text of `code`, with the call and the cause if it is this thread's latest error. */
void bh_describe_error(int code, char text[MPI_MAX_ERROR_STRING]);

/* At the end of MPI_Init, once the thread level is set, and of MPI_Finalize. */
void bh_entry_init(void);
void bh_entry_fini(void);

#endif
