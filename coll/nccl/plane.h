/* NCCL as the data plane of blocking collectives; doc/nccl.md describes the protocol. Under the
 * library lock, and only if BH_NCCL. */
#ifndef BH_COLL_NCCL_PLANE_H
#define BH_COLL_NCCL_PLANE_H

#include "coll/call.h"
#include "gpu/nccl_config.h"

/* NULL while no communicator has asked for NCCL. */
extern struct bh_nccl_plane *bh_nccl_planes BH_HIDDEN;

/* Before the predefined communicators are made. */
void bh_nccl_plane_init(void);
void bh_nccl_plane_fini(void);

/* NULL unless the call is to be tried on NCCL. All ranks get the same of the two. */
struct bh_nccl_plane *bh_nccl_plane_for(const struct bh_comm *comm, const struct bh_call *call);

/* Runs the call in a blocking schedule. Returns false if the ranks have found that they cannot, and
 * have not touched the buffers. */
bool bh_nccl_plane_run(struct bh_nccl_plane *plane, struct bh_schedule *schedule,
                       const struct bh_call *call);

#endif
