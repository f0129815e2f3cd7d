/* The addresses of a job as one block without pointers, which the ranks of a node can share. A rank
 * touches only the pages of the peers that it uses. Any thread. */
#ifndef BH_RUNTIME_PROC_DIRECTORY_H
#define BH_RUNTIME_PROC_DIRECTORY_H

#include "runtime/proc/address.h"

/* Consecutive processes on one node. */
struct bh_span {
    uint64_t node;     /* 0 without an address */
    int32_t end;       /* the index after its last process */
    uint32_t has_cpus; /* each can have a CPU to itself, so no subset of it is oversubscribed */
};

enum {
    BH_DIRECTORY_UNIT = _Alignof(struct bh_address)
};

/* After the spans comes each rank's offset, in units, or 0; and then the addresses. */
struct bh_directory {
    uint32_t version, job;
    int32_t size, span_count;
    uint64_t bytes;
    struct bh_span spans[];
};

/* `addresses` is by rank, with NULL for an unknown one. The caller frees the result. */
struct bh_directory *bh_directory_pack(const struct bh_address *const *addresses, uint32_t job,
                                       int size, size_t *bytes);

static inline size_t bh_directory_head_bytes(int size, int span_count)
{
    return sizeof(struct bh_directory) + (size_t)span_count * sizeof(struct bh_span) +
           (size_t)size * sizeof(uint32_t);
}

static inline uint32_t *bh_directory_offsets(const struct bh_directory *directory)
{
    return (uint32_t *)&directory->spans[directory->span_count];
}

/* Whether `bytes` bytes hold a directory of that job. It reads no address. */
static inline bool bh_directory_is_valid(const struct bh_directory *directory, size_t bytes,
                                         uint32_t job, int size)
{
    int end = 0;

    if (bytes < sizeof *directory || directory->version != BH_ADDRESS_VERSION ||
        directory->job != job || directory->size != size || directory->bytes != bytes ||
        directory->span_count <= 0 || bh_directory_head_bytes(size, directory->span_count) > bytes)
        return false;
    for (int i = 0; i < directory->span_count; end = directory->spans[i++].end)
        if (directory->spans[i].end <= end)
            return false;
    return end == size;
}

/* NULL if the directory lacks it. */
static inline const struct bh_address *bh_directory_address(const struct bh_directory *directory,
                                                            int rank)
{
    size_t at = (size_t)bh_directory_offsets(directory)[rank] * BH_DIRECTORY_UNIT;
    const struct bh_address *address;

    if (at == 0 || at + sizeof *address > directory->bytes)
        return NULL;
    address = (const void *)((const char *)directory + at);
    return at + bh_address_size(address) <= directory->bytes &&
                   address->id == bh_peer_id_of(directory->job, rank)
               ? address
               : NULL;
}

static inline struct bh_span bh_directory_span(const struct bh_directory *directory, int rank)
{
    int low = 0, high = directory->span_count - 1;

    while (low < high) {
        int middle = low + (high - low) / 2;

        if (directory->spans[middle].end > rank)
            high = middle;
        else
            low = middle + 1;
    }
    return directory->spans[low];
}

#endif
