/* Synthetic jobs: a test describes the ranks, and gets the snapshot that they would have sent. */
#ifndef BH_TEST_UNIT_RAS_FIXTURE_H
#define BH_TEST_UNIT_RAS_FIXTURE_H

#include "coll/kind.h"
#include "ras/format/render.h"

enum {
    FIXTURE_STEPS = 20, /* allreduces that each rank has done to begin with */
    FIXTURE_ANY = -1
};

struct fixture_rank {
    enum bh_ras_state state;
    struct bh_ras_answer answer;
    struct bh_ras_activity activity;
    struct bh_ras_comm_record world;
    int node;
    bool lacks_world, is_handled, forgets_calls;
    const char *error;
    struct bh_coll_call_record last; /* counts only once fixture_enter has added it */
    struct bh_ras_blocked blocked;
    struct bh_ras_target targets[2];
    int target_count;
};

struct fixture {
    int size;
    struct fixture_rank *ranks;
    const char *name, *host; /* of the world, and the start of each node's */
    int row_size;            /* if not 0, the world is also split into rows of this many */
    int first_group_size;    /* if not 0, the world is an intercommunicator */

    /* Set by fixture_classify. */
    void *wire;
    size_t wire_size;
    struct bh_ras_snapshot *snapshot;
    struct bh_ras_report *report;
    char *text;
};

/* A healthy job with `per_node` ranks on each node. */
struct fixture fixture_make(int size, int per_node);
void fixture_free(struct fixture *fixture);

/* The rank calls its next collective. With `seconds` it has been blocked in it for so long, on the
 * rank after it. */
void fixture_enter(struct fixture *fixture, int rank, enum bh_coll_kind kind, int root,
                   int64_t size, double seconds);

/* All ranks call a barrier and wait for 3 s, but for those in the list, which ends with -1. */
void fixture_barrier_without(struct fixture *fixture, const int *absent);

/* Adds a target to the rank's blocked call. */
void fixture_wait(struct fixture *fixture, int rank, enum bh_ras_target_kind kind, int peer,
                  double seconds);

void fixture_encode(struct fixture *fixture);

/* Returns the findings, as "deadlock 1 2; straggler 3". */
struct bh_ras_string fixture_classify(struct fixture *fixture);

/* Valid until the next call. */
const char *fixture_render(struct fixture *fixture, struct bh_ras_style style);

/* Ranks with every kind of fault at once; `size` is at least 1000. */
struct fixture fixture_make_faulty(int size);

int count_lines(const char *text);

#endif
