/* Collective reads and writes, as one stored schedule that grows stage by stage. Under the library
 * lock.
 *
 * The ranks first gather summaries of their accesses, and derive a plan. With two-phase I/O, rounds
 * follow. In each, every aggregator takes one window of the file:
 *
 *     write   clients send block lists and data; aggregators write; allreduce
 *     read    clients send block lists; aggregators read; allreduce; aggregators send data
 *
 * The allreduce spreads errors, the end of the file and the start of the next round. So no rank
 * reports a write that its aggregator has not made, and rounds without data are skipped. */
#ifndef BH_IO_ACCESS_TWO_PHASE_H
#define BH_IO_ACCESS_TWO_PHASE_H

#include "coll/engine/stored.h"
#include "io/access/plan.h"
#include "io/file/outcome.h"

struct bh_two_phase;

/* `outcome` may already hold an error of this rank, and ends up with any error but a failure or a
 * revoke, which `epilogue` gets. It takes over `summaries`, or with NULL gathers them. All other
 * arguments live until the result is destroyed. */
struct bh_two_phase *bh_two_phase_start(struct bh_access *access, enum bh_coll_kind kind,
                                        struct bh_access_summary *summaries,
                                        struct bh_file_outcome *outcome, bh_epilogue *epilogue,
                                        void *state);

void bh_two_phase_describe(const struct bh_two_phase *collective,
                           struct bh_wait_description *description);

/* Once the epilogue has run. */
void bh_two_phase_destroy(struct bh_two_phase *collective);

#endif
