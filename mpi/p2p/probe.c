/* Probes, and receives of the messages that matched probes return. */
#include "comm/ops/probe.h"
#include "comm/ops/p2p_request.h"
#include "comm/ops/wait.h"
#include "mpi/api/check.h"

static const struct bh_status proc_null_status = {.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG};

/* `handle` is NULL unless the probe is a matched one. */
static BH_INLINE int probe(struct bh_comm *comm, int source, int tag, bool blocking, int *flag,
                           MPI_Message *handle, MPI_Status *status)
{
    struct bh_status found = proc_null_status;
    struct bh_message *message = NULL;
    int error =
        source == MPI_PROC_NULL ? MPI_SUCCESS : bh_probe(comm, source, tag, blocking, &message);

    *flag = message != NULL || source == MPI_PROC_NULL;
    if (message != NULL)
        found = bh_message_status(message);
    if (*flag)
        bh_status_export(&found, status);
    if (handle != NULL && message == NULL)
        *handle = *flag ? MPI_MESSAGE_NO_PROC : MPI_MESSAGE_NULL;
    if (handle != NULL && message != NULL) {
        bh_message_claim(message);
        bh_comm_retain(comm);
        *handle = bh_handle_hand_out(&message->object);
    }
    return error;
}

/* `message` stays NULL for MPI_MESSAGE_NO_PROC. */
static int check_message(const MPI_Message *handle, struct bh_message **message)
{
    if (*handle == MPI_MESSAGE_NO_PROC)
        return MPI_SUCCESS;
    *message = bh_handle_object(BH_OBJECT_MESSAGE, *handle);
    if (*message == NULL)
        return bh_error(MPI_ERR_REQUEST, "message is %s",
                        *handle == MPI_MESSAGE_NULL ? "MPI_MESSAGE_NULL"
                                                    : "not a message, or was received");
    return MPI_SUCCESS;
}

static struct bh_request *start_receive(const struct bh_buffer *buffer, struct bh_message *message)
{
    struct bh_request *request;

    if (message == NULL)
        return bh_p2p_request_create(
            &(struct bh_envelope){bh_comm_self, *buffer, MPI_PROC_NULL, 0, BH_MODE_RECEIVE}, false);
    request = bh_p2p_receive_claimed(buffer, message);
    bh_comm_release(request->comm); /* the message's reference */
    return request;
}

/* It leaves, since errors go to the message's communicator. */
static int receive(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *handle,
                   bool blocking, MPI_Request *started, MPI_Status *status)
{
    struct bh_message *message = NULL;
    struct bh_request *request;
    struct bh_buffer buffer;
    struct bh_comm *comm;
    int error = check_message(handle, &message);

    if (error == MPI_SUCCESS)
        error = bh_check_buffer(buf, count, datatype, "buf", &buffer);
    if (error == MPI_SUCCESS && !blocking)
        error = bh_check_pointer(started, "request");
    if (error != MPI_SUCCESS)
        return bh_leave(message == NULL ? NULL : message->comm, error);
    request = start_receive(&buffer, message);
    *handle = MPI_MESSAGE_NULL;
    if (!blocking) {
        *started = bh_request_to_handle(request);
        return bh_leave(NULL, MPI_SUCCESS);
    }
    error = bh_request_wait(request);
    bh_status_export(&request->status, status);
    comm = request->comm;
    if (error != MPI_SUCCESS)
        bh_comm_retain(comm);
    bh_request_destroy(request);
    return error == MPI_SUCCESS ? bh_leave(NULL, error) : bh_raise_and_release(comm, error, error);
}

#include "mpi/p2p/probe.inc"
