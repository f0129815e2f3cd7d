#include "mpi/session/session.h"

#include "comm/object/errhandler.h"
#include "comm/ops/bsend.h"
#include "ft/watchdog.h"
#include "gpu/presence.h"
#include "mpi/object/error.h"
#include "mpi/p2p/buffer.h"
#include "mpi/startup.h"

#include <stdlib.h>
#include <strings.h>

static const struct {
    int level;
    const char *name;
} levels[] = {{MPI_THREAD_SINGLE, "MPI_THREAD_SINGLE"},
              {MPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"},
              {MPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"},
              {MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE"}};

static int read_thread_level(const char *call, MPI_Info handle, int *level)
{
    struct bh_info *info = NULL;
    const char *text;
    int error;

    bh_enter_info();
    error = bh_info_check(handle, &info);
    text = error == MPI_SUCCESS ? bh_info_get(info, "thread_level") : NULL;
    *level = text == NULL ? MPI_THREAD_MULTIPLE : -1;
    for (size_t i = 0; i < BH_COUNT_OF(levels) && text != NULL; i++)
        if (strcasecmp(text, levels[i].name) == 0)
            *level = levels[i].level;
    if (*level < 0)
        error = bh_error(MPI_ERR_INFO_VALUE,
                         "thread_level=%.64s is not a level such as MPI_THREAD_MULTIPLE", text);
    bh_leave_info(call, MPI_SUCCESS);
    return error;
}

static struct bh_session *create(struct bh_errhandler *errhandler, int thread_level)
{
    struct bh_session *session = bh_alloc(sizeof *session);

    bh_object_init(&session->object, BH_OBJECT_SESSION);
    session->thread_level = thread_level;
    session->comm = bh_comm_prepare(bh_comm_self->group, NULL, NULL);
    session->comm->owner =
        (struct bh_comm_owner){BH_OBJECT_SESSION, bh_handle_hand_out(&session->object)};
    bh_object_set_errhandler(session->comm, errhandler);
    return session;
}

static int session_init(const char *call, MPI_Info info, MPI_Errhandler errhandler_handle,
                        MPI_Session *handle)
{
    struct bh_errhandler *errhandler = NULL;
    int level = 0, error = bh_check_errhandler(errhandler_handle, &errhandler);

    if (error == MPI_SUCCESS)
        error = bh_check_errhandler_kind(errhandler, BH_OBJECT_SESSION);
    if (error != MPI_SUCCESS)
        return bh_raise_anytime(call, error);
    error = bh_check_pointer(handle, "session");
    if (error == MPI_SUCCESS) {
        *handle = MPI_SESSION_NULL;
        error = read_thread_level(call, info, &level);
    }
    if (error == MPI_SUCCESS)
        error = bh_startup_enter(call, BH_MODEL_SESSIONS, level);
    if (error != MPI_SUCCESS)
        return bh_raise_on_handler(call, errhandler, MPI_SESSION_NULL, error);
    *handle = create(errhandler, level)->object.handle;
    return bh_leave(NULL, MPI_SUCCESS);
}

/* A communicator does not know its session. So a session's buffer becomes that of the process, and
 * if there is one already, it stands by. */
static struct bh_comm *buffer_holder(const struct bh_session *session)
{
    return session->has_process_buffer ? NULL : session->comm;
}

static int attach(struct bh_session *session, void *buffer, MPI_Count size)
{
    if (session->has_process_buffer)
        return bh_error(MPI_ERR_BUFFER, "a buffer is already attached; detach it first");
    session->has_process_buffer = bh_buffer_attach(NULL, buffer, size) == MPI_SUCCESS;
    return session->has_process_buffer ? MPI_SUCCESS
                                       : bh_buffer_attach(session->comm, buffer, size);
}

static void detach(struct bh_session *session, void *buffer_addr, MPI_Count *size)
{
    bh_buffer_detach(buffer_holder(session), buffer_addr, size);
    session->has_process_buffer = false;
}

static int session_finalize(struct bh_session *session, MPI_Session *handle)
{
    detach(session, &(void *){NULL}, &(MPI_Count){0});
    free(session->comm->layers[BH_LAYER_SEND_BUFFER]);
    session->comm->owner.handle = *handle = MPI_SESSION_NULL;
    bh_comm_free(session->comm);
    bh_handle_retire(&session->object);
    free(session);
    bh_startup_release(BH_MODEL_SESSIONS);
    return bh_leave(NULL, MPI_SUCCESS);
}

static int session_get_info(const struct bh_session *session, MPI_Info *handle)
{
    struct bh_info *info = bh_info_create();

    for (size_t i = 0; i < BH_COUNT_OF(levels); i++)
        if (levels[i].level == session->thread_level)
            bh_info_set(info, "thread_level", levels[i].name);
    bh_info_set(info, "mpi_memory_alloc_kinds", bh_memory_alloc_kinds());
    *handle = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

#include "mpi/session/session.inc"
