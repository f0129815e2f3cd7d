#include "mpi/entry.h"

#include "comm/object/errhandler.h"
#include "comm/request/request.h"
#include "ft/abort.h"
#include "ft/watchdog.h"
#include "runtime/proc/job.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* This thread's latest error. `returned` differs from `error` if it is MPI_ERR_IN_STATUS. */
static _Thread_local struct {
    int error, returned;
    const char *call;
    char cause[MPI_MAX_ERROR_STRING];
} raised;

/* What running an error handler takes. It stays valid when the handler is freed. */
struct action {
    bool ends_job;
    struct bh_error_callback callback;
};

static struct {
    pthread_mutex_t info_mutex;
    bool info_needs_library_lock; /* under that mutex */
    bool info_holds_library_lock; /* likewise; of its holder */
    /* A copy of the error handler of MPI_COMM_SELF, for threads without the library lock. */
    pthread_mutex_t self_mutex;
    bool self_exists;
    struct action self_action;
} state = {.info_mutex = PTHREAD_MUTEX_INITIALIZER, .self_mutex = PTHREAD_MUTEX_INITIALIZER};

static struct action action_of(const struct bh_errhandler *errhandler)
{
    return (struct action){errhandler->kind == BH_ERRORS_ARE_FATAL ||
                               errhandler->kind == BH_ERRORS_ABORT,
                           errhandler->callback};
}

/* `self` is NULL once MPI_COMM_SELF is gone. */
static void publish_self_action(const struct bh_comm *self)
{
    pthread_mutex_lock(&state.self_mutex);
    state.self_exists = self != NULL;
    if (self != NULL)
        state.self_action = action_of(self->properties.errhandler);
    pthread_mutex_unlock(&state.self_mutex);
}

static void set_info_needs_library_lock(bool needs)
{
    pthread_mutex_lock(&state.info_mutex);
    state.info_needs_library_lock = needs;
    pthread_mutex_unlock(&state.info_mutex);
}

void bh_entry_init(void)
{
    publish_self_action(bh_comm_self);
    set_info_needs_library_lock(bh_threaded);
}

void bh_entry_fini(void)
{
    set_info_needs_library_lock(false);
    publish_self_action(NULL);
}

void bh_set_errhandler(struct bh_comm *comm, struct bh_errhandler *errhandler)
{
    bh_assert_locked();
    bh_errhandler_retain(errhandler);
    bh_errhandler_release(comm->properties.errhandler);
    comm->properties.errhandler = errhandler;
    if (comm == bh_comm_self)
        publish_self_action(comm);
}

void bh_reject_outside_job(void)
{
    bh_error_explain(MPI_ERR_OTHER, "called %s",
                     bh_job.phase == BH_JOB_FINALIZED ? "after MPI_Finalize" : "before MPI_Init");
}

static _Noreturn void end_job(const char *call, struct bh_comm *comm, int error)
{
    const char *explanation = bh_error_explanation(error);
    char who[32] = "";

    if (bh_self != NULL)
        snprintf(who, sizeof who, "rank %d: ", bh_self->rank);
    if (explanation == NULL)
        bh_log("%s%s: %s", who, call, bh_error_text(error));
    else
        bh_log("%s%s: %s (%s)", who, call, explanation, bh_error_text(error));
    fflush(NULL);
    if (!bh_error_is_fault(error)) /* An exit status has 8 bits, and must not read as success. */
        bh_abort(BH_MAX(1, BH_MIN(bh_error_class(error), 255)));
    if (comm == NULL || bh_comm_failed_count(comm) == 0)
        bh_abort_unhandled_failure(NULL, error);
    bh_abort_unhandled_failure(bh_group_peer(bh_comm_failed_group(comm, 1), 0), error);
}

static void remember(const char *call, int error, int returned)
{
    const char *cause = bh_error_explanation(error);

    raised.error = error;
    raised.returned = returned;
    raised.call = call;
    snprintf(raised.cause, sizeof raised.cause, "%s", cause != NULL ? cause : "");
}

static void add_part(char *text, const char *part)
{
    size_t used = strlen(text);

    if (part != NULL && *part != '\0')
        snprintf(text + used, MPI_MAX_ERROR_STRING - used, ": %s", part);
}

void bh_describe_error(int code, char text[MPI_MAX_ERROR_STRING])
{
    const char *cause = bh_error_explanation(code);

    snprintf(text, MPI_MAX_ERROR_STRING, "%s", bh_error_text(code));
    /* The application's own strings come back as they were given. */
    if (code <= MPI_SUCCESS || code >= MPI_ERR_LASTCODE)
        return;
    /* The calls of bulkhead.h explain errors of their own without raising them. */
    if ((code != raised.error && code != raised.returned) ||
        (cause != NULL && strcmp(cause, raised.cause) != 0)) {
        add_part(text, cause);
        return;
    }
    add_part(text, raised.call);
    if (code != raised.error)
        add_part(text, bh_error_text(raised.error));
    add_part(text, raised.cause);
}

static void *handle_for_handler(const struct bh_comm *comm)
{
    if (comm == NULL)
        return MPI_COMM_SELF;
    if (comm->owner.kind != BH_OBJECT_NONE)
        return comm->owner.handle;
    return comm->freed ? MPI_COMM_NULL : comm->object.handle;
}

int bh_raise_and_release(struct bh_comm *comm, int error, int returned)
{
    struct action action =
        action_of(comm != NULL ? comm->properties.errhandler : bh_errhandler_initial());
    void *handle = handle_for_handler(comm);

    if (action.ends_job)
        end_job(bh_current_call, comm, error);
    remember(bh_current_call, error, returned);
    if (comm != NULL && bh_error_is_fault(error) && error != MPIX_ERR_REVOKED) {
        bh_comm_mark_handled(comm, bh_comm_failed_count(comm));
        bh_comm_announce_failure(comm);
    }
    if (comm != NULL)
        bh_comm_release(comm);
    bh_unlock();
    bh_error_callback_run(action.callback, handle, error);
    return returned;
}

int bh_raise(struct bh_comm *comm, int error)
{
    if (comm == NULL)
        comm = bh_comm_self;
    if (comm != NULL)
        bh_comm_retain(comm);
    return bh_raise_and_release(comm, error, error);
}

int bh_leave_freeing(struct bh_comm *comm, MPI_Comm *handle, void (*barrier)(struct bh_comm *comm))
{
    int error = bh_comm_delete_attributes(comm);

    if (comm->properties.attributes != NULL)
        return bh_leave(comm, error);
    if (barrier != NULL)
        barrier(comm);
    *handle = MPI_COMM_NULL;
    if (error != MPI_SUCCESS)
        bh_comm_retain(comm);
    bh_comm_free(comm);
    return error == MPI_SUCCESS ? bh_leave(NULL, error) : bh_raise_and_release(comm, error, error);
}

static int act(const char *call, struct action action, void *handle, int error)
{
    if (action.ends_job)
        end_job(call, NULL, error);
    remember(call, error, error);
    bh_error_callback_run(action.callback, handle, error);
    return error;
}

int bh_raise_on_handler(const char *call, const struct bh_errhandler *errhandler, void *handle,
                        int error)
{
    return act(call, action_of(errhandler), handle, error);
}

int bh_raise_anytime(const char *call, int error)
{
    struct action action;

    bh_assert(!bh_error_is_fault(error));
    pthread_mutex_lock(&state.self_mutex);
    action = state.self_exists ? state.self_action : action_of(bh_errhandler_initial_anytime());
    pthread_mutex_unlock(&state.self_mutex);
    return act(call, action, MPI_COMM_SELF, error);
}

/* With MPI_THREAD_MULTIPLE another thread's call may be reading the same object as its hints, under
 * the library lock. That lock comes before the mutex. */
int bh_enter_info(void)
{
    bool needs_library_lock;

    pthread_mutex_lock(&state.info_mutex);
    needs_library_lock = state.info_needs_library_lock;
    if (needs_library_lock) {
        pthread_mutex_unlock(&state.info_mutex);
        bh_lock_acquire();
        pthread_mutex_lock(&state.info_mutex);
    }
    state.info_holds_library_lock = needs_library_lock;
    return MPI_SUCCESS;
}

int bh_leave_info(const char *call, int error)
{
    bool holds_library_lock = state.info_holds_library_lock;

    pthread_mutex_unlock(&state.info_mutex);
    if (holds_library_lock)
        bh_lock_release();
    return bh_leave_anytime(call, error);
}
