/* The scope of one collective operation, which makes it end when a member fails.
 * Under the library lock.
 *
 * A collective that has begun does not fail just because a member has: that member may have done
 * its part. Instead each transfer that waits for a living peer then sends that peer a status query.
 * The peer replies, behind whatever it had sent, once it is not inside the same collective (it
 * finished, gave up, or never began, and now never will), and the transfer fails with PROC_FAILED.
 * So an algorithm only has to abandon its other transfers at its first failure, and end. */
#ifndef BH_COMM_P2P_COLL_SCOPE_H
#define BH_COMM_P2P_COLL_SCOPE_H

#include "comm/communicator/comm.h"
#include "comm/p2p/match.h"

struct bh_coll_scope {
    /* In its communicator's `collectives` until a query looks for one; then in a table. */
    struct bh_match_entry entry;
    bool is_in_table;
    struct bh_comm *comm;
    struct bh_group *subgroup; /* NULL when all members take part */
    int tag;
    struct bh_list requesters; /* peers to reply to at the end */
    struct bh_gpu *ordered_on; /* NULL, or the GPU whose default stream it has waited for */
};

/* Begins the communicator's next collective. REVOKED, or PROC_FAILED when a member is known to have
 * failed, means that it has not begun and must not be ended. */
int bh_coll_scope_begin(struct bh_coll_scope *collective, struct bh_comm *comm);

/* For a persistent collective, whose rounds may start in any order: takes the next number once,
 * and begins each round under it. */
int bh_coll_scope_reserve(struct bh_comm *comm);
int bh_coll_scope_begin_reserved(struct bh_coll_scope *collective, struct bh_comm *comm, int tag);

/* As bh_coll_scope_begin, for one among `subgroup` alone, told apart by the application's `tag`.
 * Failures of other members do not concern it. The caller keeps `subgroup` alive. */
int bh_coll_scope_begin_among(struct bh_coll_scope *collective, struct bh_comm *comm,
                              struct bh_group *subgroup, int tag);

/* All its transfers are complete or abandoned. */
void bh_coll_scope_end(struct bh_coll_scope *collective);

#endif
