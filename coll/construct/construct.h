/* The collective constructors of communicators. Each is one collective on its parent, which no rank
 * leaves before all have entered. Under the library lock.
 *
 * Arguments are checked. `made` is always set: to NULL on an error, and for a process that gets no
 * communicator. */
#ifndef BH_COLL_CONSTRUCT_CONSTRUCT_H
#define BH_COLL_CONSTRUCT_CONSTRUCT_H

#include "coll/algorithm/hierarchy.h"
#include "coll/engine/schedule.h"
#include "comm/object/info.h"

/* With the topology and the attributes. */
int bh_construct_dup(struct bh_comm *parent, struct bh_comm **made);

/* Sets `handle` at once, and to MPI_COMM_NULL if the request then fails. `hints` may be NULL. */
struct bh_request *bh_construct_idup(struct bh_comm *parent, const struct bh_info *hints,
                                     MPI_Comm *handle);

/* Of the first `size` ranks of an intracommunicator. */
int bh_construct_prefix(struct bh_comm *parent, enum bh_coll_kind kind, int size,
                        struct bh_comm **made);

/* A color is MPI_UNDEFINED or not negative. */
int bh_construct_split(struct bh_comm *parent, enum bh_coll_kind kind, int64_t color, int key,
                       struct bh_comm **made);

/* `type` is one of MPI_COMM_TYPE_*, or MPI_UNDEFINED. `info` may be NULL. */
int bh_construct_split_type(struct bh_comm *parent, int type, int key, struct bh_info *info,
                            struct bh_comm **made);

/* `group` lies within the parent's local group. */
int bh_construct_create(struct bh_comm *parent, struct bh_group *group, struct bh_comm **made);
int bh_construct_create_group(struct bh_comm *parent, struct bh_group *group, int tag,
                              struct bh_comm **made);

int bh_construct_merge(struct bh_comm *parent, bool high, struct bh_comm **made);

/* The leader exchange: how one group's leader communicates with the other's. `swap` sends and
 * receives at once, and returns an error with a message if the other leader is lost. */
struct bh_leader_exchange {
    int (*swap)(struct bh_leader_exchange *exchange, const struct bh_buffer *out,
                const struct bh_buffer *in);
    int error; /* with a message, if the exchange cannot be used; the whole group then gets it */
    /* A group that awaits succeeds only once the other, which reports, has all that it needs. */
    bool awaits_readiness, reports_readiness;
    bool has_ended; /* set at the leader: the last swap has succeeded */
};

/* A leader exchange over point-to-point messages. */
struct bh_p2p_leader_exchange {
    struct bh_leader_exchange bridge;
    struct bh_comm *comm;
    int leader, tag;
};
struct bh_p2p_leader_exchange bh_p2p_leader_exchange_to(struct bh_comm *comm, int leader, int tag);

/* The groups need not know each other. `exchange` is used at the leader only. */
int bh_construct_intercomm(struct bh_comm *local, int leader, struct bh_leader_exchange *exchange,
                           struct bh_comm **made);

/* The same for a group within `parent`. The leaders use `bridge`, in which the other is the member
 * `remote_leader`. A leader whose arguments were bad passes its `error` on to its group. */
int bh_construct_intercomm_among(struct bh_comm *parent, struct bh_group *group, int leader,
                                 struct bh_comm *bridge, int remote_leader, int tag, int error,
                                 struct bh_comm **made);

#endif
