/* The members of NCCL's RAS JSON, as of NCCL 2.30, which are added to Bulkhead's own so that
 * scripts written for `ncclras` work. Any thread. */
#ifndef BH_RAS_FORMAT_NCCL_H
#define BH_RAS_FORMAT_NCCL_H

#include "ras/analysis/classify.h"

void bh_ras_add_nccl_header(json_t *root, const struct bh_ras_snapshot *snapshot);
void bh_ras_add_nccl_comm(json_t *object, const struct bh_ras_snapshot *snapshot, int comm);

/* `address` is that of the rank that the event is about, or NULL. */
void bh_ras_add_nccl_event(json_t *object, const struct bh_ras_event *event,
                           const struct bh_address *address);

#endif
