/* The point-to-point requests that the application holds: a send, a receive, or one of each.
 * Under the library lock. */
#ifndef BH_COMM_OPS_P2P_REQUEST_H
#define BH_COMM_OPS_P2P_REQUEST_H

#include "comm/p2p/immediate.h"

enum bh_mode {
    BH_MODE_RECEIVE,
    BH_MODE_STANDARD,
    BH_MODE_SYNCHRONOUS,
    BH_MODE_BUFFERED
};

/* The checked arguments of a send or a receive. */
struct bh_envelope {
    struct bh_comm *comm;
    struct bh_buffer buffer;
    int member, tag;
    enum bh_mode mode;
};

int bh_p2p_run_transfer(const struct bh_envelope *envelope, MPI_Status *status);

/* Blocks until it is done, and returns its error, with a message. */
static BH_INLINE int bh_p2p_run(const struct bh_envelope *envelope, MPI_Status *status)
{
    struct bh_comm *comm = envelope->comm;
    int member = envelope->member, tag = envelope->tag;

    bh_progress_check();
    if (envelope->mode == BH_MODE_RECEIVE
            ? bh_receive_try(comm, &envelope->buffer, member, tag, status)
            : envelope->mode == BH_MODE_STANDARD &&
                  bh_send_try(comm, &envelope->buffer, member, tag, NULL) != NULL)
        return MPI_SUCCESS;
    return bh_p2p_run_transfer(envelope, status);
}

/* Starts it, or with `persistent` makes it inactive. */
struct bh_request *bh_p2p_request_create(const struct bh_envelope *envelope, bool persistent);

/* Short ways for the two modes that most requests have, with an envelope that stays in registers.
 */
typedef struct bh_request *bh_p2p_starter(struct bh_comm *comm, void *base, size_t count,
                                          struct bh_datatype *type, int member, int tag);
bh_p2p_starter bh_p2p_start_receive, bh_p2p_start_send;

/* Starts a request that is not persistent. */
static BH_INLINE struct bh_request *bh_p2p_start(const struct bh_envelope *envelope)
{
    const struct bh_buffer *buffer = &envelope->buffer;

    if (envelope->mode != BH_MODE_RECEIVE && envelope->mode != BH_MODE_STANDARD)
        return bh_p2p_request_create(envelope, false);
    return (envelope->mode == BH_MODE_RECEIVE ? bh_p2p_start_receive : bh_p2p_start_send)(
        envelope->comm, buffer->base, buffer->count, buffer->type, envelope->member, envelope->tag);
}

/* Starts the receive of a claimed message. */
struct bh_message;
struct bh_request *bh_p2p_receive_claimed(const struct bh_buffer *buffer,
                                          struct bh_message *message);

/* A send and a receive at once, which may share their buffer. Each runs to its own end, so that a
 * failed neighbor on one side does not disturb the living one on the other. */
int bh_sendrecv_run(const struct bh_envelope *send, const struct bh_envelope *receive, bool replace,
                    MPI_Status *status);
int bh_sendrecv_create(const struct bh_envelope *send, const struct bh_envelope *receive,
                       bool replace, struct bh_request **request);

void bh_p2p_request_fini(void);

#endif
