/* Who stores what of data that several ranks have. A pure computation, with the same result at
 * every rank. */
#ifndef BH_RECOVERY_CHECKPOINT_SHARE_H
#define BH_RECOVERY_CHECKPOINT_SHARE_H

#include "recovery/disk/manifest.h"

enum {
    /* Every rank stores a smaller slice, which then lasts while any rank does. */
    BH_LEAST_SHARE = 1 << 20
};

/* Divides each large slice among the ranks that have registered it alike. From the extents' owners,
 * ids, offsets and sizes it sets the rest of them, and the sizes of the rank checkpoints. */
void bh_checkpoint_share_out(struct bh_checkpoint_index *index);

#endif
