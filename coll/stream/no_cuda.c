/* coll/stream/enqueue.h in a build without CUDA, where no communicator has a CUDA stream. */
#include "coll/stream/enqueue.h"
#include "runtime/util/log.h"

static int reject(void)
{
    return bh_error(MPI_ERR_COMM, "comm has no CUDA stream; Bulkhead was built without CUDA");
}

int bh_enqueue_p2p(const struct bh_envelope *envelope BH_UNUSED, MPI_Status *status BH_UNUSED,
                   MPI_Request *request BH_UNUSED)
{
    return reject();
}

int bh_enqueue_collective(struct bh_comm *comm BH_UNUSED, const struct bh_call *call BH_UNUSED)
{
    return reject();
}

int bh_enqueue_wait(struct bh_request *request BH_UNUSED, MPI_Status *statuses BH_UNUSED,
                    int index BH_UNUSED)
{
    return reject();
}

bool bh_request_is_enqueued(const struct bh_request *request BH_UNUSED)
{
    return false;
}

int bh_stream_comm_synchronize(struct bh_comm *comm BH_UNUSED)
{
    return MPI_SUCCESS;
}

void bh_enqueue_fini(void)
{
}
