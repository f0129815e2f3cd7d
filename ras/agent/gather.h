/* Collects a snapshot. A frozen rank hides its subtree for one round only: the next round asks
 * whoever is still missing over another tree, so in the end just the silent ones are missing.
 * On the service thread. */
#ifndef BH_RAS_AGENT_GATHER_H
#define BH_RAS_AGENT_GATHER_H

#include "ras/model/wire.h"

/* Ample for a healthy job, even an oversubscribed one, and short for an interactive command. */
#define BH_RAS_FIRST_ROUND (250 * BH_MILLISECOND)

struct bh_ras_gather;

/* `done` gets the snapshot's wire form, up to the last answer, and must free it. That is once all
 * have answered or after `timeout` (0 for none); the gather is gone by then. It is never called
 * before this returns. If `stacks` has targets, only those are asked. Returns NULL without memory.
 */
struct bh_ras_gather *bh_ras_gather_begin(int64_t timeout,
                                          const struct bh_ras_stack_request *stacks,
                                          void (*done)(void *argument, struct evbuffer *snapshot),
                                          void *argument);
void bh_ras_gather_cancel(struct bh_ras_gather *gather);

#endif
