/* What a checkpoint holds, and that description as a file. doc/checkpoints.md has the format. Any
 * thread. */
#ifndef BH_RECOVERY_DISK_MANIFEST_H
#define BH_RECOVERY_DISK_MANIFEST_H

#include "runtime/util/util.h"

enum {
    BH_CHECKPOINT_FORMAT = 1,
    BH_PRIVATE = -1, /* as an offset: not a slice of a shared array */
    BH_NO_GROUP = -1
};

/* A rank's registered buffers are packed into one rank checkpoint. Its index, `owner`, is that
 * rank's number at the time of the save. This and the next are sent as bytes. */
struct bh_rank_checkpoint {
    int32_t origin;
    int32_t group; /* of its parity in memory */
    uint64_t size, checksum;
};

/* A registered buffer. Of a slice that several ranks have, each stores only a part. */
struct bh_checkpoint_extent {
    int32_t owner, id;
    int64_t offset;
    uint64_t size;
    uint64_t skipped, stored; /* bytes before the stored part, and in it */
    uint64_t position;        /* of that part in the rank checkpoint */
};

/* Of a slice: where its stored part begins in the array, and whether that has byte `at`. */
static inline int64_t bh_extent_stored_from(const struct bh_checkpoint_extent *extent)
{
    return extent->offset + (int64_t)extent->skipped;
}

static inline bool bh_extent_stores(const struct bh_checkpoint_extent *extent, int id, int64_t at)
{
    return extent->id == id && extent->offset != BH_PRIVATE &&
           bh_extent_stored_from(extent) <= at &&
           at < bh_extent_stored_from(extent) + (int64_t)extent->stored;
}

struct bh_checkpoint_index {
    int owner_count, extent_count; /* no owners: no checkpoint */
    struct bh_rank_checkpoint *rank_checkpoints;
    struct bh_checkpoint_extent *extents; /* by owner, then by position */
};

/* Who wrote a checkpoint. Sent as bytes. */
struct bh_provenance {
    char program[256], arguments[1024];
    uint64_t job;    /* random, and the same for the life of a team */
    int64_t time;    /* of the save, in nanoseconds since 1970 */
    int64_t runtime; /* until then, and the failures in it, over all restarts */
    int64_t failures;
};

struct bh_manifest {
    struct bh_provenance provenance;
    struct bh_checkpoint_index index;
};

/* In rising order of severity. A damaged checkpoint is passed over. One that is unreadable may be
 * whole, so it stops the restore. */
enum bh_disk_status {
    BH_DISK_WHOLE,
    BH_DISK_DAMAGED,
    BH_DISK_UNREADABLE
};

/* CRC-64/XZ. Chain calls by passing one's result to the next; the first gets 0. */
uint64_t bh_checkpoint_checksum(uint64_t before, const void *bytes, size_t size);

struct bh_checkpoint_index bh_checkpoint_index_create(int owner_count, int extent_count);
struct bh_checkpoint_index bh_checkpoint_index_copy(const struct bh_checkpoint_index *index);
void bh_checkpoint_index_destroy(struct bh_checkpoint_index *index);

/* The caller frees the text. */
char *bh_manifest_format(const struct bh_manifest *manifest);

/* If the text is whole the caller destroys the index; else `problem` says what is wrong. */
enum bh_disk_status bh_manifest_parse(const char *text, size_t size, struct bh_manifest *manifest,
                                      const char **problem);

#endif
