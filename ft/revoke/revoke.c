#include "ft/revoke/revoke.h"

#include "ft/detector/driver.h"
#include "runtime/progress/progress.h"
#include "runtime/util/trace.h"

void bh_revoke(struct bh_comm *comm)
{
    bh_assert_locked();
    if (bh_comm_is_revoked(comm))
        return;
    bh_trace(BH_LOG_REVOKE, "revoking context %x", comm->context);
    /* Nobody else holds a communicator of one. */
    if (comm->size > 1 || bh_comm_is_inter(comm))
        bh_ft_broadcast_revoke(comm->context);
    bh_comm_mark_revoked(comm);
}
