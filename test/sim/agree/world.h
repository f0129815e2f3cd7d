/* Virtual ranks that run the shipped agreement as the library does. Each has a service thread,
 * which is always there, and a lock holder, which is there only while it waits for a round. A rank
 * that has decided its last round never comes back. */
#ifndef BH_TEST_SIM_AGREE_WORLD_H
#define BH_TEST_SIM_AGREE_WORLD_H

#include "ft/agree/consensus.h"
#include "runtime/util/list.h"
#include "test/sim/sim.h"

enum {
    MAX_ROUNDS = 8
};

struct plan {
    int size, radix, rounds;
    int window;          /* how many rounds a rank may have in flight */
    int64_t pause;       /* the usual time outside MPI before a round */
    int64_t report_time; /* the usual time for a rank to hear of a failure */
    int per_node;        /* the most ranks on a node; 0 for one */
};

/* What a rank put into a round, and what it got out. */
struct record {
    bool started, is_decided_alive;
    uint64_t proposal;
    struct bh_rank_set known_failed, acknowledged;
    struct bh_vote *decision;
};

struct member {
    struct bh_consensus consensus;
    struct world *world;
    int rank;
    bool is_inside;
    bool is_evicted; /* it runs on until a message tells it so */
    int started, decided;
    struct bh_rank_set log;    /* of failures; the machine learns them once the rank is inside */
    struct bh_list backlog[2]; /* by plane: messages that wait for the lock holder */
    struct record *records;
};

struct world {
    struct sim *sim;
    struct plan plan;
    struct member *members;
    int64_t last_decision;      /* its time */
    int64_t sent_between_nodes; /* if all are full */
};

/* Populates the simulator. The caller then arranges delays and crashes. */
void world_create(struct world *world, struct sim *sim, const struct plan *plan);

/* After `delay` the others begin to hear that the rank has failed. So may other evicted ranks. */
void world_evict(struct world *world, int rank, int64_t delay);

/* Neither crashed nor evicted. */
bool world_survives(const struct world *world, int rank);

/* Runs until nothing is left to happen, and checks all that the agreement promises. */
void world_run(struct world *world);
void world_check(const struct world *world);

void world_destroy(struct world *world);

#endif
