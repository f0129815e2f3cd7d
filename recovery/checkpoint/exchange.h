/* The messages that saving and restoring share. Calls that wait return a fault, and none touches
 * its buffers afterwards. */
#ifndef BH_RECOVERY_CHECKPOINT_EXCHANGE_H
#define BH_RECOVERY_CHECKPOINT_EXCHANGE_H

#include "recovery/checkpoint/checkpoint.h"
#include "recovery/checkpoint/placement.h"
#include "recovery/team/team.h"

/* Collective. Concatenates each rank's `count` items in rank order. The caller frees `all` and
 * `counts`, also after an error. */
int bh_recovery_gather(const struct bh_team_state *state, const void *items, int count,
                       size_t item_size, void **all, int **counts);

/* Collective. Gives the other ranks, whose `index` is empty, a copy of the root's. */
int bh_recovery_broadcast_index(const struct bh_team_state *state, int root,
                                struct bh_checkpoint_index *index);

/* Transfers, planned first and started together. Both ends of each plan them in one order, so they
 * match without tags. Zeroed, it is empty. */
struct bh_exchange {
    struct bh_exchange_transfer *transfers;
    int count;
};

void bh_exchange_send(struct bh_exchange *exchange, int to, const void *bytes, size_t size);
void bh_exchange_receive(struct bh_exchange *exchange, int from, void *bytes, size_t size);

/* Plans to send each rank checkpoint from its sources to its other holders. What is to arrive here
 * goes into `arriving`, by owner. MPI_ERR_NO_MEM leaves the plan incomplete. */
int bh_exchange_replicate(struct bh_exchange *exchange, struct bh_team_state *state,
                          const struct bh_checkpoint *checkpoint,
                          const struct bh_placement *placement, struct bh_replica **arriving);

void bh_exchange_start(struct bh_exchange *exchange, const struct bh_team_state *state);

/* Whether all that it receives has arrived. */
bool bh_exchange_has_arrived(struct bh_exchange *exchange);

/* Waits for all that has started, and empties it. A failure interrupts the team. */
int bh_exchange_finish(struct bh_exchange *exchange, const struct bh_team_state *state);

/* Starts and finishes it, unless there has been an `error`, which it then returns. */
int bh_exchange_run(struct bh_exchange *exchange, const struct bh_team_state *state, int error);

#endif
