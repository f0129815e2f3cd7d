/* Communicators. Under the library lock; the service thread may read what is marked so, between
 * bh_comm_registry_lock and bh_comm_registry_unlock. */
#ifndef BH_COMM_COMMUNICATOR_COMM_H
#define BH_COMM_COMMUNICATOR_COMM_H

#include "comm/object/group.h"
#include "comm/object/properties.h"
#include "runtime/proc/failure.h"
#include "runtime/util/hash.h"
#include "runtime/util/list.h"

/* Indices of the data that higher layers keep with a communicator. */
enum bh_comm_layer {
    BH_LAYER_TOPOLOGY,
    BH_LAYER_COLLECTIVES,
    BH_LAYER_AGREEMENT,
    BH_LAYER_UNIFORM,
    BH_LAYER_SEND_BUFFER,
    BH_LAYER_STATS,
    BH_LAYER_STREAM,
    BH_COMM_LAYERS
};

enum {
    BH_SHRINK_HISTORY = 8
};

/* A communicator that was shrunk. Also a record of the RAS wire format. */
struct bh_shrink_record {
    uint64_t context, size;
};

/* The shrinks that led to a communicator. */
struct bh_shrink_history {
    uint32_t count;
    struct bh_shrink_record latest[BH_SHRINK_HISTORY]; /* a ring, indexed by the shrink */
};

/* A window, a file and a session each own a private communicator. It holds their error handler, so
 * their errors and those of their requests are raised on it, and the handler is given `handle`. */
struct bh_comm_owner {
    enum bh_object_kind kind; /* BH_OBJECT_NONE if the communicator is the application's */
    void *handle;             /* set it to the null handle of its kind when the owner is freed */
};

/* A *member* is an index into the remote group followed, on an intercommunicator, by the local
 * one. So the ranks that point-to-point calls name are members as they stand. */
struct bh_comm {
    struct bh_object object;

    /* Constant; the service thread may read them. */
    uint64_t context;
    uint64_t parent_context; /* 0 for a predefined communicator */
    struct bh_group *group;  /* the local group */
    struct bh_group *remote; /* the same pointer on an intracommunicator */
    int rank, size;          /* in and of the local group */

    atomic_bool revoked;  /* the service thread may read it */
    bool freed;           /* by the application; written under the registry lock */
    uint64_t revoke_root; /* the context of the ancestor whose revoke is also its own, or 0 */

    int failures_checked; /* entries of the failure log that `failed_count` covers */
    int failed_count;
    int acknowledged; /* how many of its failed members, in the log's order */

    uint32_t collectives_begun;
    struct bh_list collectives; /* see struct bh_coll_scope */
    struct bh_list unexpected;  /* messages without a receive, in order of arrival */
    void *layers[BH_COMM_LAYERS];

    struct bh_comm_owner owner;
    struct bh_properties properties;  /* the name is written under the registry lock */
    struct bh_shrink_history shrinks; /* likewise */
    UT_hash_handle hh;
};

extern struct bh_comm *bh_world BH_HIDDEN, *bh_comm_self BH_HIDDEN;

/* NULL unless `handle` is a live communicator. */
static inline struct bh_comm *bh_comm_from_handle(MPI_Comm handle)
{
    if ((uintptr_t)handle < BH_FIRST_HANDLE)
        return handle == MPI_COMM_WORLD ? bh_world : handle == MPI_COMM_SELF ? bh_comm_self : NULL;
    return bh_handle_object(BH_OBJECT_COMM, handle);
}

static inline bool bh_comm_is_inter(const struct bh_comm *comm)
{
    return comm->remote != comm->group;
}

static inline bool bh_comm_is_revoked(const struct bh_comm *comm)
{
    /* Relaxed: only the lock holder writes it. */
    return atomic_load_explicit(&comm->revoked, memory_order_relaxed);
}

/* The member that is rank `rank` of the local group. */
static inline int bh_comm_local_member(const struct bh_comm *comm, int rank)
{
    return bh_comm_is_inter(comm) ? comm->remote->size + rank : rank;
}

static inline struct bh_peer *bh_comm_peer(const struct bh_comm *comm, int member)
{
    bh_assert(member >= 0 && member < bh_comm_local_member(comm, comm->size));
    return bh_likely(member < comm->remote->size)
               ? bh_group_peer(comm->remote, member)
               : bh_group_peer(comm->group, member - comm->remote->size);
}

/* Its index in the peer table; for scans. */
static inline int bh_comm_index(const struct bh_comm *comm, int member)
{
    return member < comm->remote->size ? bh_group_index(comm->remote, member)
                                       : bh_group_index(comm->group, member - comm->remote->size);
}

/* comm.c: the life cycle, hints and attributes. */

/* The local half of every constructor. Retains the groups; `remote` is NULL for an
 * intracommunicator. The error handler comes from `parent`. The one reference and the handle are
 * the application's. */
struct bh_comm *bh_comm_create(uint64_t context, struct bh_group *group, struct bh_group *remote,
                               const struct bh_comm *parent);

/* bh_comm_create in two halves, for a constructor that hands out the handle before it knows the
 * context. Until the second the communicator is unknown to the registry and the observers. */
struct bh_comm *bh_comm_prepare(struct bh_group *group, struct bh_group *remote,
                                const struct bh_comm *parent);
void bh_comm_establish(struct bh_comm *comm, uint64_t context);

/* Takes back the application's handle and reference. Operations in progress keep the communicator
 * until they end. */
void bh_comm_free(struct bh_comm *comm);

void bh_comm_destroy(struct bh_comm *comm);

static inline void bh_comm_retain(struct bh_comm *comm)
{
    bh_object_retain(&comm->object);
}

static inline void bh_comm_release(struct bh_comm *comm)
{
    if (bh_unlikely(bh_object_release(&comm->object)))
        bh_comm_destroy(comm);
}

/* Adds the pairs of `info`, which may be NULL, to the hints, and tells the observers. */
void bh_comm_add_hints(struct bh_comm *comm, const struct bh_info *info);

/* The value of a hint, or NULL. */
const char *bh_comm_hint(const struct bh_comm *comm, const char *key);

struct bh_attribute_owner bh_comm_attributes(struct bh_comm *comm);

/* Run the application's copy and delete callbacks; return the first error of one. A failure or a
 * revoke does not stop the deletion, so attributes are left only after another error. */
int bh_comm_copy_attributes(struct bh_comm *to, struct bh_comm *from);
int bh_comm_delete_attributes(struct bh_comm *comm);

/* The local half of a revoke: fails the pending and later operations. Not from a frame handler. */
void bh_comm_mark_revoked(struct bh_comm *comm);

/* Any thread: has the lock holder mark the context's communicator, if it has or will have one. */
void bh_comm_post_revoke(uint64_t context);

/* From now on its revoke also applies to every derived communicator that lies within its group.
 * Each member applies that itself, so all must call this before they derive any. */
static inline void bh_comm_make_revoke_root(struct bh_comm *comm)
{
    comm->revoke_root = comm->context;
}

/* registry.c: the communicators that this process holds, and their observers. The lock holder takes
 * the registry lock only to add, remove, free or rename one, and may walk the registry without. */

void bh_comm_registry_lock(void);
void bh_comm_registry_unlock(void);

/* NULL if this process does not hold it; see bh_context_may_come. */
struct bh_comm *bh_comm_find(uint64_t context);

/* Any thread, without the registry lock. The name is empty if this process lacks the context. */
void bh_comm_copy_name(uint64_t context, char name[MPI_MAX_OBJECT_NAME]);

struct bh_comm *bh_comm_first(void);

static inline struct bh_comm *bh_comm_next(const struct bh_comm *comm)
{
    return comm->hh.next;
}

/* Any of the callbacks may be NULL. */
struct bh_comm_observer {
    void (*created)(struct bh_comm *comm);
    void (*hints_changed)(struct bh_comm *comm);
    void (*revoked)(struct bh_comm *comm);
    void (*failure_raised)(
        struct bh_comm *comm);               /* PROC_FAILED is about to reach the application */
    void (*destroyed)(struct bh_comm *comm); /* it has left the registry; free the layer's data */
    void (*contexts_changed)(void); /* bh_comm_find or bh_context_may_come may differ now */
};

/* During start-up, before the predefined communicators are made. Observers run in the order of
 * registration. */
void bh_comm_observe(const struct bh_comm_observer *observer);

/* The entry point calls this before it raises PROC_FAILED or PROC_FAILED_PENDING on `comm`. */
void bh_comm_announce_failure(struct bh_comm *comm);

/* failed.c: a communicator's view of the failure log. */

/* Whether the process is in either group. */
bool bh_comm_includes(const struct bh_comm *comm, const struct bh_peer *peer);

int bh_comm_recount_failed(struct bh_comm *comm);

/* How many members of either group have a failure that the lock holder has processed. */
static inline int bh_comm_failed_count(struct bh_comm *comm)
{
    return bh_likely(comm->failures_checked == bh_failures_processed)
               ? comm->failed_count
               : bh_comm_recount_failed(comm);
}

/* The first `count` of them, in order of discovery, as a new group. */
struct bh_group *bh_comm_failed_group(struct bh_comm *comm, int count);

/* Whether a failure ends the wait for an unmatched wildcard receive: one that is not acknowledged,
 * or for a `blocking` call, that of the last possible sender. */
bool bh_comm_wildcards_fail(struct bh_comm *comm, bool blocking);

/* Marks the first `count` of them as handled by the application. */
void bh_comm_mark_handled(struct bh_comm *comm, int count);

/* Sets the message of `code` (PROC_FAILED, PROC_FAILED_PENDING or REVOKED) to who failed or what
 * was revoked; returns it. `peer` may be NULL for the communicator's latest failure. */
int bh_comm_explain(struct bh_comm *comm, int code, const struct bh_peer *peer);

#endif
