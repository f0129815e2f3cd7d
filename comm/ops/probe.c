#include "comm/ops/probe.h"

#include "comm/ops/recorder.h"
#include "comm/ops/wait.h"
#include "comm/p2p/protocol.h"

/* `probe` is a receive that is never started. */
static int look(const struct bh_transfer *probe, bool blocking, struct bh_message **found)
{
    struct bh_comm *comm = probe->request.comm;
    struct bh_message *message = bh_unexpected_find(comm, probe->member, probe->tag, false);

    *found = NULL;
    if (bh_comm_is_revoked(comm))
        return MPIX_ERR_REVOKED;
    if (bh_message_is_lost(message) ||
        (message == NULL && probe->peer != NULL && probe->peer->failed))
        return MPIX_ERR_PROC_FAILED;
    if (message == NULL && bh_request_is_interrupted(&probe->request, blocking))
        return MPIX_ERR_PROC_FAILED;
    *found = message;
    return MPI_SUCCESS;
}

int bh_probe_search(struct bh_comm *comm, int member, int tag, bool blocking,
                    struct bh_message **message)
{
    struct bh_transfer probe;
    struct bh_blocking_wait wait = {0};
    int error;

    bh_transfer_init(&probe, comm, &(struct bh_buffer){0}, member, tag);
    bh_transfer_reset(&probe, true);
    probe.stage = BH_STAGE_POSTED;
    probe.peer = member == MPI_ANY_SOURCE ? NULL : bh_comm_peer(comm, member);
    bh_progress_check();
    error = look(&probe, blocking, message);
    while (blocking && error == MPI_SUCCESS && *message == NULL) {
        bh_blocking_wait_step(&wait, &probe.request);
        error = look(&probe, blocking, message);
    }
    bh_blocking_wait_end(&wait);
    /* What has arrived by now counts, also ahead of a failure. */
    if (*message == NULL) {
        bh_progress_test();
        if (look(&probe, blocking, message) == MPI_SUCCESS && *message != NULL)
            error = MPI_SUCCESS;
    }
    if (*message != NULL)
        bh_record_completion();
    else if (error == MPI_SUCCESS && bh_poll_miss())
        bh_poll_describe(&probe.request, NULL, 0, true);
    /* Like a receive, a probe of the sender reports a loss once, and then sees what lies behind. */
    if (error == MPIX_ERR_PROC_FAILED && member != MPI_ANY_SOURCE) {
        struct bh_message *first = bh_unexpected_find(comm, member, tag, false);

        if (bh_message_is_lost(first))
            bh_message_drop(first);
    }
    return error == MPI_SUCCESS ? error : bh_request_explain(&probe.request, error);
}
