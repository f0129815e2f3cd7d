/* Statistics of each communicator's collectives, for status reports. The lock holder writes them
 * without a lock or a fence. */
#ifndef BH_COLL_STATS_H
#define BH_COLL_STATS_H

#include "coll/kind.h"
#include "comm/communicator/comm.h"

enum {
    BH_COLL_RECENT_CALLS = 8
};

/* These two are also records of the RAS wire format. */
struct bh_coll_call_record {
    uint64_t step;
    int64_t size;                  /* in bytes, or -1 */
    int32_t kind, root;            /* enum bh_coll_kind; a rank or -1 */
    uint32_t operation, type_code; /* see struct bh_coll_signature */
};

struct bh_coll_counter {
    uint64_t kind, count;
};

struct bh_coll_stats {
    uint64_t steps; /* collectives entered */
    bool settled;   /* the counters are those of one instant */
    size_t call_count, counter_count;
    struct bh_coll_call_record calls[BH_COLL_RECENT_CALLS];
    struct bh_coll_counter counters[BH_COLL_KINDS];
};

/* Before the predefined communicators are made. */
void bh_coll_stats_init(void);

/* Just before the collective whose number is comm->collectives_begun, whether or not that can
 * begin; for a persistent one, at its initialization only. Not for MPI_Comm_create_group, in which
 * not all members take part. */
void bh_coll_stats_record(struct bh_comm *comm, const struct bh_coll_signature *call);

/* Any thread, under the registry lock. */
void bh_coll_stats_read(const struct bh_comm *comm, struct bh_coll_stats *stats);

#endif
