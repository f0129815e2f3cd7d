/* The stream-ordered operations that are under way. Private to coll/stream; under the library lock.
 *
 * Each is an inactive persistent request, which progress starts once the stream has signalled that
 * it has reached the operation. When the request ends, whichever way, the stream is released.
 *
 *     stream:  copy in, signal `reached` ......... await `released`, copy out, signal `passed`
 *     host:                    QUEUED -> STARTING -> RUNNING -> ENDED
 */
#ifndef BH_COLL_STREAM_QUEUE_H
#define BH_COLL_STREAM_QUEUE_H

#include "coll/stream/staging.h"
#include "coll/stream/stream.h"
#include "comm/request/request.h"
#include "runtime/progress/progress.h"

enum {
    BH_ENQUEUED_BUFFERS = 2
};

struct bh_enqueued {
    struct bh_request request; /* complete once it has ended; it retains the communicator so long */
    struct bh_request *inner;  /* NULL once it has ended */
    struct bh_mpi_stream *stream;
    enum bh_gpu_order order;
    size_t size; /* of its buffers */
    struct bh_staging stagings[BH_ENQUEUED_BUFFERS];
    struct bh_gpu_buffer *signals;
    bool is_held; /* by a call, or by the application */

    /* Private to queue.c. */
    struct bh_list link;
    struct bh_task task;
    enum {
        BH_ENQUEUED_QUEUED,
        BH_ENQUEUED_STARTING,
        BH_ENQUEUED_RUNNING,
        BH_ENQUEUED_ENDED
    } state;
    int64_t since;
    bool is_awaited; /* by the stream */
    MPI_Status *statuses;
    int status_index;
};

/* An operation that is held, and has no inner request yet. */
struct bh_enqueued *bh_enqueued_create(struct bh_comm *comm, const struct bh_request_ops *ops);

/* Gives the stream its part before the operation. With `error`, or one of its own, it ends the
 * operation instead, and returns that. May drop the lock. */
int bh_enqueued_submit(struct bh_enqueued *operation, int error);

/* Gives the stream its part after it, once. `statuses` may be MPI_STATUSES_IGNORE. May drop the
 * lock. */
int bh_enqueued_await(struct bh_enqueued *operation, MPI_Status *statuses, int index);

/* Runs progress while the stream waits for too much to take an operation on `size` more bytes. */
void bh_mpi_stream_make_room(struct bh_mpi_stream *stream, size_t size);

/* Runs progress until the stream waits for no operation on the communicator. */
void bh_stream_comm_wait(struct bh_comm *comm);

/* Ends all operations, as MPI_Finalize begins. */
void bh_stream_queue_fini(void);

#endif
