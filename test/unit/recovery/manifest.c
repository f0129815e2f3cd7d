/* The index of a checkpoint: how shared slices are divided, and its text on disk. */
#include "recovery/checkpoint/share.h"
#include "runtime/util/assert.h"
#include "test/unit/expect.h"

#include <inttypes.h>

enum {
    OWNERS = 5,
    MODEL = 3 * BH_LEAST_SHARE + 7
};

/* Each owner has a counter that all share, a private buffer, and a model that all share. */
static struct bh_manifest example(void)
{
    struct bh_manifest manifest = {{"solver \"x\"", "-a b", UINT64_MAX, 1, 2, 3},
                                   bh_checkpoint_index_create(OWNERS, 3 * OWNERS)};
    struct bh_checkpoint_extent *extent = manifest.index.extents;

    for (int owner = 0; owner < OWNERS; owner++) {
        manifest.index.rank_checkpoints[owner] =
            (struct bh_rank_checkpoint){2 * owner, BH_NO_GROUP, 0, UINT64_MAX - (uint64_t)owner};
        *extent++ = (struct bh_checkpoint_extent){owner, 0, 0, 8};
        *extent++ = (struct bh_checkpoint_extent){owner, 1, BH_PRIVATE, MODEL};
        *extent++ = (struct bh_checkpoint_extent){owner, -2, 100, MODEL};
    }
    bh_checkpoint_share_out(&manifest.index);
    return manifest;
}

static int holders_of(const struct bh_checkpoint_index *index, int id, int64_t at)
{
    int count = 0;

    for (int i = 0; i < index->extent_count; i++)
        count += bh_extent_stores(&index->extents[i], id, at);
    return count;
}

static void shares(const struct bh_checkpoint_index *index)
{
    uint64_t total = 0;

    for (int owner = 0; owner < OWNERS; owner++)
        total += index->rank_checkpoints[owner].size;
    EXPECT(total == OWNERS * (8 + MODEL) + MODEL);
    EXPECT(holders_of(index, 0, 7) == OWNERS);
    for (int64_t at = 100; at < 100 + MODEL; at += 997)
        EXPECT(holders_of(index, -2, at) == 1);
    EXPECT(holders_of(index, -2, 99 + MODEL) == 1 && holders_of(index, -2, 100 + MODEL) == 0);
}

static enum bh_disk_status status_of(const char *text, size_t size)
{
    struct bh_manifest read = {0};
    const char *problem;
    enum bh_disk_status status = bh_manifest_parse(text, size, &read, &problem);

    bh_checkpoint_index_destroy(&read.index);
    return status;
}

static void round_trip(const struct bh_manifest *manifest, const char *text)
{
    struct bh_manifest read;
    const char *problem;

    EXPECT(bh_manifest_parse(text, strlen(text), &read, &problem) == BH_DISK_WHOLE);
    EXPECT(memcmp(&read.provenance, &manifest->provenance, sizeof read.provenance) == 0);
    EXPECT(read.index.owner_count == OWNERS && read.index.extent_count == 3 * OWNERS);
    EXPECT(memcmp(read.index.rank_checkpoints, manifest->index.rank_checkpoints,
                  OWNERS * sizeof *read.index.rank_checkpoints) == 0);
    EXPECT(memcmp(read.index.extents, manifest->index.extents,
                  sizeof *read.index.extents * 3 * OWNERS) == 0);
    bh_checkpoint_index_destroy(&read.index);
}

static void damage(char *text)
{
    size_t size = strlen(text);

    for (size_t at = 0; at < size; at++) {
        EXPECT(status_of(text, at) == BH_DISK_DAMAGED);
        if (text[at] == '\n')
            continue;
        text[at] ^= 1;
        EXPECT(status_of(text, size) == BH_DISK_DAMAGED);
        text[at] ^= 1;
    }
}

/* With the right checksum. */
static enum bh_disk_status status_after_edit(const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    char edited[4096];
    int size;

    bh_check(at != NULL);
    size = snprintf(edited, sizeof edited, "%.*s%s%.*s", (int)(at - text), text, new,
                    (int)strcspn(at + strlen(old), "\n"), at + strlen(old));
    snprintf(edited + size, sizeof edited - (size_t)size, "\n%016" PRIx64 "\n",
             bh_checkpoint_checksum(0, edited, (size_t)size));
    return status_of(edited, strlen(edited));
}

int main(void)
{
    struct bh_manifest manifest = example();
    char *text = bh_manifest_format(&manifest);

    EXPECT(bh_checkpoint_checksum(bh_checkpoint_checksum(0, "1234", 4), "56789", 5) ==
           0x995dc9bbdf1939fa); /* the check value of CRC-64/XZ */
    shares(&manifest.index);
    round_trip(&manifest, text);
    damage(text);
    EXPECT(status_after_edit(text, "\"job\"", "\"later\":1,\"job\"") == BH_DISK_WHOLE);
    EXPECT(status_after_edit(text, "\"format\":1", "\"format\":2") == BH_DISK_UNREADABLE);
    EXPECT(status_after_edit(text, "\"stored\":8", "\"stored\":9") == BH_DISK_DAMAGED);
    EXPECT(status_after_edit(text, "\"skipped\":0", "\"skipped\":-1") == BH_DISK_DAMAGED);
    EXPECT(status_after_edit(text, "\"origin\":2", "\"origin\":0") == BH_DISK_DAMAGED);
    free(text);
    bh_checkpoint_index_destroy(&manifest.index);
    return 0;
}
