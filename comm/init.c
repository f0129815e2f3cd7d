#include "comm/init.h"

#include "comm/communicator/context_id.h"
#include "comm/communicator/registry.h"
#include "comm/ops/bsend.h"
#include "comm/ops/p2p_request.h"
#include "comm/ops/partitioned.h"
#include "comm/ops/recorder.h"
#include "comm/ops/wait_time.h"
#include "comm/p2p/failure.h"
#include "comm/p2p/protocol.h"
#include "comm/request/drain.h"
#include "runtime/proc/job.h"

#include <stdio.h>

static struct bh_comm *predefine(MPI_Comm handle, const char *name, uint64_t context, int first,
                                 int size)
{
    struct bh_group *group = bh_group_of_range(first, size);
    struct bh_comm *comm = bh_comm_prepare(group, NULL, NULL);

    bh_handle_retire(&comm->object);
    comm->object.handle = handle;
    snprintf(comm->properties.name, sizeof comm->properties.name, "%s", name);
    bh_comm_establish(comm, context);
    bh_group_release(group);
    return comm;
}

void bh_comm_layer_init(void)
{
    bh_contexts_init();
    bh_drain_init();
    bh_p2p_init();
    bh_bsend_init();
    bh_partitioned_init();
    bh_recorder_init();
    bh_wait_time_init();
}

void bh_comm_layer_fini(void)
{
    bh_comm_registry_fini();
    bh_contexts_fini();
}

void bh_comm_world_init(void)
{
    bh_world = predefine(MPI_COMM_WORLD, "MPI_COMM_WORLD", bh_context_of_world(), 0, bh_job.size);
    bh_comm_self = predefine(MPI_COMM_SELF, "MPI_COMM_SELF", bh_context_of_self(), bh_job.rank, 1);
}

void bh_comm_world_fini(void)
{
    bh_p2p_cancel_all();
    bh_drain_fini();
    bh_world = bh_comm_self = NULL;
    while (bh_comm_first() != NULL)
        bh_comm_destroy(bh_comm_first());
    bh_p2p_fini();
    bh_p2p_request_fini();
    bh_partitioned_fini();
}
