/* The parts of the latest checkpoint that a rank wants: planning them, fetching them from their
 * holders, and writing them to the application's buffers. */
#ifndef BH_RECOVERY_CHECKPOINT_READS_H
#define BH_RECOVERY_CHECKPOINT_READS_H

#include "recovery/checkpoint/exchange.h"

/* Zeroed but for `state`, it is empty. */
struct bh_reads {
    struct bh_team_state *state;
    struct bh_placement placement; /* from a renewal */
    struct bh_read *at;
    int count;
    char *fetched;
};

/* What the rank of that `origin` saved under `id`, or NULL. */
const struct bh_checkpoint_extent *bh_checkpoint_find(const struct bh_checkpoint_index *index,
                                                      int origin, int id);

/* Adds what fills the region; a private one is filled with what `origin` saved. Returns MPI_ERR_ARG
 * with a message, or BULKHEAD_ERR_DATA_LOST. */
int bh_reads_plan(struct bh_reads *reads, int origin, const struct bh_region *region);

/* Collective, and returns a fault or MPI_ERR_NO_MEM. */
int bh_reads_fetch(struct bh_reads *reads);

/* A buffer may be device memory, whose failure is logged, and is MPI_ERR_OTHER. */
int bh_reads_deliver(const struct bh_reads *reads);

/* Empties it. */
void bh_reads_clear(struct bh_reads *reads);

#endif
