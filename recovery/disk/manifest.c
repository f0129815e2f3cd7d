#include "recovery/disk/manifest.h"

#include <inttypes.h>
#include <isa-l/crc64.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEX_DIGITS = 16,
    TRAILER = HEX_DIGITS + 2 /* a line break, the checksum, and another */
};

#define MAX_SIZE (INT64_C(1) << 48)
#define MAX_OFFSET (INT64_C(1) << 62)

struct hex {
    char text[HEX_DIGITS + 1];
};

uint64_t bh_checkpoint_checksum(uint64_t before, const void *bytes, size_t size)
{
    return crc64_ecma_refl(before, bytes, size);
}

struct bh_checkpoint_index bh_checkpoint_index_create(int owner_count, int extent_count)
{
    return (struct bh_checkpoint_index){
        owner_count, extent_count,
        bh_alloc((size_t)owner_count * sizeof(struct bh_rank_checkpoint)),
        bh_alloc((size_t)extent_count * sizeof(struct bh_checkpoint_extent))};
}

struct bh_checkpoint_index bh_checkpoint_index_copy(const struct bh_checkpoint_index *index)
{
    return (struct bh_checkpoint_index){
        index->owner_count, index->extent_count,
        bh_memdup(index->rank_checkpoints,
                  (size_t)index->owner_count * sizeof *index->rank_checkpoints),
        bh_memdup(index->extents, (size_t)index->extent_count * sizeof *index->extents)};
}

void bh_checkpoint_index_destroy(struct bh_checkpoint_index *index)
{
    free(index->rank_checkpoints);
    free(index->extents);
    *index = (struct bh_checkpoint_index){0};
}

/* Readers of JSON round numbers of 64 bits. */
static struct hex hex_of(uint64_t number)
{
    struct hex hex;

    snprintf(hex.text, sizeof hex.text, "%016" PRIx64, number);
    return hex;
}

static json_t *format_ranks(const struct bh_checkpoint_index *index)
{
    const struct bh_checkpoint_extent *extent = index->extents;
    json_t *ranks = json_array();

    for (int owner = 0; owner < index->owner_count; owner++) {
        const struct bh_rank_checkpoint *saved = &index->rank_checkpoints[owner];
        json_t *buffers = json_array();

        for (; extent < index->extents + index->extent_count && extent->owner == owner; extent++)
            json_array_append_new(buffers, json_pack("{si sI sI sI sI}", "id", extent->id, "offset",
                                                     (json_int_t)extent->offset, "size",
                                                     (json_int_t)extent->size, "skipped",
                                                     (json_int_t)extent->skipped, "stored",
                                                     (json_int_t)extent->stored));
        json_array_append_new(ranks, json_pack("{si sI ss so}", "origin", saved->origin, "size",
                                               (json_int_t)saved->size, "crc64",
                                               hex_of(saved->checksum).text, "buffers", buffers));
    }
    return ranks;
}

char *bh_manifest_format(const struct bh_manifest *manifest)
{
    const struct bh_provenance *from = &manifest->provenance;
    json_t *object =
        json_pack("{si ss ss ss sI sI sI so}", "format", BH_CHECKPOINT_FORMAT, "program",
                  from->program, "arguments", from->arguments, "job", hex_of(from->job).text,
                  "time_ns", (json_int_t)from->time, "runtime_ns", (json_int_t)from->runtime,
                  "failures", (json_int_t)from->failures, "ranks", format_ranks(&manifest->index));
    size_t size = json_dumpb(object, NULL, 0, JSON_COMPACT);
    char *text = bh_alloc(size + TRAILER + 1);

    json_dumpb(object, text, size, JSON_COMPACT);
    snprintf(text + size, TRAILER + 1, "\n%s\n",
             hex_of(bh_checkpoint_checksum(0, text, size)).text);
    json_decref(object);
    return text;
}

static bool parse_extent(json_t *buffer, struct bh_checkpoint_extent *extent)
{
    json_int_t offset, size, skipped, stored;

    if (json_unpack(buffer, "{si sI sI sI sI}", "id", &extent->id, "offset", &offset, "size", &size,
                    "skipped", &skipped, "stored", &stored) != 0)
        return false;
    extent->offset = offset;
    extent->size = (uint64_t)size;
    extent->skipped = (uint64_t)skipped;
    extent->stored = (uint64_t)stored;
    return offset >= BH_PRIVATE && offset <= MAX_OFFSET && size >= 0 && size <= MAX_SIZE &&
           skipped >= 0 && stored >= 0 && stored <= size - skipped &&
           (offset != BH_PRIVATE || stored == size);
}

/* Appends the rank's extents to the index. */
static bool parse_rank(json_t *rank, int owner, struct bh_checkpoint_index *index)
{
    struct bh_rank_checkpoint *saved = &index->rank_checkpoints[owner];
    const char *checksum;
    json_t *buffers;
    json_int_t size;

    if (json_unpack(rank, "{si sI ss so}", "origin", &saved->origin, "size", &size, "crc64",
                    &checksum, "buffers", &buffers) != 0 ||
        saved->origin <= (owner > 0 ? saved[-1].origin : -1))
        return false;
    saved->group = BH_NO_GROUP;
    saved->checksum = strtoull(checksum, NULL, 16);
    for (size_t i = 0; i < json_array_size(buffers); i++) {
        struct bh_checkpoint_extent *extent = &index->extents[index->extent_count++];

        *extent = (struct bh_checkpoint_extent){.owner = owner, .position = saved->size};
        if (!parse_extent(json_array_get(buffers, i), extent) || saved->size > MAX_OFFSET)
            return false;
        saved->size += extent->stored;
    }
    return saved->size == (uint64_t)size;
}

static bool parse_index(json_t *ranks, struct bh_checkpoint_index *index)
{
    size_t count = json_array_size(ranks), extent_count = 0, owner = 0;

    for (size_t i = 0; i < count; i++)
        extent_count += json_array_size(json_object_get(json_array_get(ranks, i), "buffers"));
    *index = bh_checkpoint_index_create((int)count, (int)extent_count);
    index->extent_count = 0;
    while (owner < count && parse_rank(json_array_get(ranks, owner), (int)owner, index))
        owner++;
    if (count > 0 && owner == count)
        return true;
    bh_checkpoint_index_destroy(index);
    return false;
}

static bool parse_object(json_t *object, struct bh_manifest *manifest)
{
    struct bh_provenance *from = &manifest->provenance;
    const char *program, *arguments, *job;
    json_int_t time, runtime, failures;
    json_t *ranks;

    if (json_unpack(object, "{ss ss ss sI sI sI so}", "program", &program, "arguments", &arguments,
                    "job", &job, "time_ns", &time, "runtime_ns", &runtime, "failures", &failures,
                    "ranks", &ranks) != 0 ||
        runtime < 0 || runtime > MAX_OFFSET || failures < 0 || failures > MAX_OFFSET)
        return false;
    *from = (struct bh_provenance){
        .job = strtoull(job, NULL, 16), .time = time, .runtime = runtime, .failures = failures};
    snprintf(from->program, sizeof from->program, "%s", program);
    snprintf(from->arguments, sizeof from->arguments, "%s", arguments);
    return parse_index(ranks, &manifest->index);
}

enum bh_disk_status bh_manifest_parse(const char *text, size_t size, struct bh_manifest *manifest,
                                      const char **problem)
{
    enum bh_disk_status status = BH_DISK_WHOLE;
    json_t *object;

    *problem = "fails its checksum";
    if (size < TRAILER ||
        memcmp(text + size - TRAILER + 1,
               hex_of(bh_checkpoint_checksum(0, text, size - TRAILER)).text, HEX_DIGITS) != 0)
        return BH_DISK_DAMAGED;
    object = json_loadb(text, size - TRAILER, 0, NULL);
    if (json_integer_value(json_object_get(object, "format")) > BH_CHECKPOINT_FORMAT) {
        *problem = "is in the format of a later release of Bulkhead";
        status = BH_DISK_UNREADABLE;
    } else if (!parse_object(object, manifest)) {
        *problem = "does not describe a checkpoint";
        status = BH_DISK_DAMAGED;
    }
    json_decref(object);
    return status;
}
