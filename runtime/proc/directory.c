#include "runtime/proc/directory.h"

#include <stdlib.h>
#include <string.h>

enum {
    CPU_WORDS = BH_COUNT_OF(((struct bh_address *)NULL)->cpus)
};

static size_t units(size_t bytes)
{
    return (bytes + BH_DIRECTORY_UNIT - 1) / BH_DIRECTORY_UNIT;
}

/* Gives the process the first of its CPUs that is not taken. */
static bool take_cpu(const struct bh_address *address, uint64_t taken[CPU_WORDS])
{
    for (int word = 0; word < CPU_WORDS; word++) {
        uint64_t untaken = address->cpus[word] & ~taken[word];

        taken[word] |= untaken & -untaken;
        if (untaken != 0)
            return true;
    }
    return false;
}

static struct bh_span span_from(const struct bh_address *const *addresses, int size, int first)
{
    struct bh_span span = {.end = first + 1};
    uint64_t taken[CPU_WORDS] = {0};

    if (addresses[first] == NULL)
        return span;
    span = (struct bh_span){addresses[first]->node, first, true};
    for (; span.end < size && addresses[span.end] != NULL && addresses[span.end]->node == span.node;
         span.end++)
        span.has_cpus &= take_cpu(addresses[span.end], taken);
    return span;
}

struct bh_directory *bh_directory_pack(const struct bh_address *const *addresses, uint32_t job,
                                       int size, size_t *bytes)
{
    struct bh_directory head = {BH_ADDRESS_VERSION, job, size}, *directory;
    size_t at;

    for (int rank = 0; rank < size; rank = span_from(addresses, size, rank).end)
        head.span_count++;
    at = units(bh_directory_head_bytes(size, head.span_count));
    head.bytes = at * BH_DIRECTORY_UNIT;
    for (int rank = 0; rank < size; rank++)
        head.bytes += addresses[rank] != NULL
                          ? units(bh_address_size(addresses[rank])) * BH_DIRECTORY_UNIT
                          : 0;
    directory = bh_alloc(head.bytes);
    *directory = head;
    for (int i = 0, rank = 0; rank < size; rank = directory->spans[i++].end)
        directory->spans[i] = span_from(addresses, size, rank);
    for (int rank = 0; rank < size; rank++) {
        if (addresses[rank] == NULL)
            continue;
        bh_directory_offsets(directory)[rank] = (uint32_t)at;
        memcpy((char *)directory + at * BH_DIRECTORY_UNIT, addresses[rank],
               bh_address_size(addresses[rank]));
        at += units(bh_address_size(addresses[rank]));
    }
    *bytes = head.bytes;
    return directory;
}
