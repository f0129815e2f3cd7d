/* Checkpoints in memory. Every rank has the index of all rank checkpoints, and holds replicas of a
 * few; or its own, and a share of its group's parity. */
#ifndef BH_RECOVERY_CHECKPOINT_CHECKPOINT_H
#define BH_RECOVERY_CHECKPOINT_CHECKPOINT_H

#include "recovery/disk/manifest.h"

#include <mpi.h>

struct bh_region {
    int id;
    int64_t offset;
    size_t size;
    void *buffer;
};

struct bh_replica {
    struct bh_replica *next; /* in the store's cache */
    size_t capacity;
    int references;
    _Alignas(64) unsigned char bytes[];
};

struct bh_checkpoint {
    struct bh_checkpoint_index index;
    bool is_resized; /* it is from a job of another size */
    /* NULL where this rank has none: by owner, its replica; then, by owner again, its parity. */
    struct bh_replica **held;
};

struct bh_store {
    struct bh_region *regions;
    int region_count;
    bool has_metadata; /* false in a replacement until it has received `latest` */
    struct bh_checkpoint latest;
    int64_t forgotten;          /* the time of the last bulkhead_forget */
    struct bh_replica *cache;   /* for reuse: page faults cost more than a copy */
    struct bh_pending *pending; /* of pending.c */
    struct bh_durable *durable; /* of durable.c */
};

/* With one reference, or NULL without memory. */
struct bh_replica *bh_store_get_replica(struct bh_store *store, size_t size);

/* Drops a reference; after the last it goes to the cache. */
void bh_store_put_replica(struct bh_store *store, struct bh_replica *replica);

/* Takes the index over, and holds nothing. */
struct bh_checkpoint bh_checkpoint_create(struct bh_checkpoint_index index);

/* Empties the checkpoint, and puts its replicas. */
void bh_store_release(struct bh_store *store, struct bh_checkpoint *checkpoint);

/* Takes the checkpoint over as the latest. */
void bh_store_adopt(struct bh_store *store, const struct bh_checkpoint *checkpoint);

void bh_store_drop_cache(struct bh_store *store);
void bh_store_destroy(struct bh_store *store);

/* From the regions, as their `extents` say. They may be device memory, whose failure is logged, and
 * is MPI_ERR_OTHER. */
int bh_store_pack(const struct bh_store *store, const struct bh_checkpoint_extent *extents,
                  struct bh_replica *replica, uint64_t *checksum);

#endif
