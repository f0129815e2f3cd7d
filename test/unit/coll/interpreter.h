/* Runs the stored schedules of all processes of a collective within one process.
 *
 * It takes the strictest view that the engine allows: no send is buffered, and a transfer uses its
 * buffer until the wait step that covers it. So what passes here passes under any timing. */
#ifndef BH_TEST_UNIT_COLL_INTERPRETER_H
#define BH_TEST_UNIT_COLL_INTERPRETER_H

#include "coll/engine/schedule.h"

enum {
    MAX_PROCESSES = 320
};

struct outcome {
    const char *violation; /* NULL, or the first rule that a step broke */
    int rounds;       /* messages in the longest chain in which each waits for the one before */
    size_t most_sent; /* bytes, by one process */
    bool is_barrier;  /* each process has heard from all, directly or through others */
};

/* The `index` of a peer is its position in `schedules`. */
struct outcome interpret(struct bh_schedule *schedules, int count);

#endif
