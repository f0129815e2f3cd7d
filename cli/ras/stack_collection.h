/* Collecting the stacks of a running job's ranks. */
#ifndef BH_CLI_RAS_STACK_COLLECTION_H
#define BH_CLI_RAS_STACK_COLLECTION_H

#include "cli/ras/fetch.h"

/* Sets `stack` and `calls` for those of the snapshot's `processes` that give one within `timeout`
 * (0 for no limit). Unless `is_whole`, each is trimmed. */
void bh_stacks_collect(struct bh_job_addresses *addresses, struct bh_ras_snapshot *snapshot,
                       const struct bh_ras_set *processes, int64_t timeout, bool is_whole);

void bh_stacks_free(struct bh_ras_snapshot *snapshot);

#endif
