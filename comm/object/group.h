/* Groups: immutable, counted lists of processes, kept as runs of the peer table's indices. Under
 * the library lock, except that whoever holds a reference may read `size`, `rank`, the runs and the
 * members from any thread. */
#ifndef BH_COMM_OBJECT_GROUP_H
#define BH_COMM_OBJECT_GROUP_H

#include "comm/object/object.h"
#include "runtime/proc/peer.h"

#include <mpi.h>

/* The ranks from `rank` up to the next run's have the indices index, index + stride and so on. */
struct bh_group_run {
    int rank, index, stride;
};

struct bh_group {
    struct bh_object object;
    int size;
    int rank;                  /* of this process, or MPI_UNDEFINED */
    struct bh_peer **pointers; /* for bh_group_peer alone; NULL in a large group */
    int run_count;
    struct bh_group_run *runs; /* and one more, whose rank is `size` */
    bool is_ascending;         /* in its indices */
    int *by_index;             /* if it is not: its ranks in that order, once they are needed */
};

/* The peer table's index of a member. It makes no struct bh_peer, and so suits a scan. */
int bh_group_index(const struct bh_group *group, int rank);

static inline struct bh_peer *bh_group_peer(const struct bh_group *group, int rank)
{
    return bh_likely(group->pointers != NULL) ? group->pointers[rank]
                                              : bh_peer_at(bh_group_index(group, rank));
}

/* Each returns one reference, which the caller owns. */
struct bh_group *bh_group_create(struct bh_peer *const *peers, int size);
struct bh_group *bh_group_of_indices(const int *indices, int size);
struct bh_group *bh_group_of_range(int first_index, int size);

/* `ranks` ascend. It takes time for each run and each of them, and not for each member. */
struct bh_group *bh_group_without(const struct bh_group *group, const int *ranks, int count);

struct bh_group *bh_group_retain(struct bh_group *group);
void bh_group_release(struct bh_group *group);

/* MPI_UNDEFINED for an outsider. Logarithmic time after the first call. */
int bh_group_rank_of_index(struct bh_group *group, int index);

static inline int bh_group_rank_of(struct bh_group *group, const struct bh_peer *peer)
{
    return bh_group_rank_of_index(group, peer->index);
}

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int bh_group_compare(struct bh_group *a, struct bh_group *b);

/* NULL unless `handle` is a live group. */
struct bh_group *bh_group_from_handle(MPI_Group handle);

/* The same for the argument `name`; else MPI_ERR_GROUP, explained. */
int bh_group_check(MPI_Group handle, const char *name, struct bh_group **group);

/* Takes one reference back from the program. */
void bh_group_free(struct bh_group *group);

/* Hands one reference to the program. An empty group becomes MPI_GROUP_EMPTY. */
MPI_Group bh_group_to_handle(struct bh_group *group);

#endif
