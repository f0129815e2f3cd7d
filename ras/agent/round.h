/* A round is one request down the tree and the answers back up, with a deadline for each subtree.
 * This module also serves the rounds of others, as an inner node or a leaf. On the service
 * thread. */
#ifndef BH_RAS_AGENT_ROUND_H
#define BH_RAS_AGENT_ROUND_H

#include "ras/agent/tree.h"

struct bh_ras_round;

struct bh_ras_round_result {
    const void *answers; /* whole records, aligned to 8 */
    size_t size;
    uint32_t late_subtrees;
    bool ends_round; /* true once: all subtrees are in or lost, or the time is up */
};

/* May free the round. Until it does, answers that come after the end are passed on too. */
typedef void bh_ras_round_callback(void *argument, const struct bh_ras_round_result *result);

/* Before bh_control_start. */
void bh_ras_rounds_init(void);

/* Abandons the rounds that this process serves for others. */
void bh_ras_rounds_fini(void);

/* Never calls `callback` before it returns. */
struct bh_ras_round *bh_ras_round_begin(const struct bh_ras_set *peers, int fanout, int64_t timeout,
                                        size_t size_limit,
                                        const struct bh_ras_stack_request *stacks,
                                        bh_ras_round_callback *callback, void *argument);

/* Harmless on NULL. */
void bh_ras_round_free(struct bh_ras_round *round);

#endif
