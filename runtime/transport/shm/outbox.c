#include "runtime/transport/shm/outbox.h"

#include "runtime/util/assert.h"

enum {
    START = offsetof(struct bh_segment, outbox),
    UNIT = BH_OUTBOX_BYTES / BH_OUTBOX_UNITS
};

static struct {
    uint64_t taken; /* a bit for each unit */
    struct {
        uint64_t units;
        int references;
    } slots[BH_OUTBOX_UNITS]; /* by first unit */
} outbox;

static size_t unit_of(uint64_t slot)
{
    return (slot - START) / UNIT;
}

/* The lowest that fits, which is the likeliest to be in a cache. */
uint32_t bh_outbox_take(size_t size)
{
    size_t count = (size + UNIT - 1) / UNIT;

    for (size_t first = 0; count > 0 && first + count <= BH_OUTBOX_UNITS; first++) {
        uint64_t units = UINT64_MAX >> (BH_OUTBOX_UNITS - count) << first;

        if ((outbox.taken & units) != 0)
            continue;
        outbox.taken |= units;
        outbox.slots[first].units = units;
        outbox.slots[first].references = 1;
        return (uint32_t)(START + first * UNIT);
    }
    return 0;
}

size_t bh_outbox_used(void)
{
    return (size_t)__builtin_popcountll(outbox.taken) * UNIT;
}

void bh_outbox_retain(uint32_t slot)
{
    bh_assert(outbox.slots[unit_of(slot)].references > 0);
    outbox.slots[unit_of(slot)].references++;
}

void bh_outbox_release(uint32_t slot)
{
    bh_assert(outbox.slots[unit_of(slot)].references > 0);
    if (--outbox.slots[unit_of(slot)].references > 0)
        return;
    outbox.taken &= ~outbox.slots[unit_of(slot)].units;
    bh_own_segment->generations[unit_of(slot)]++;
    /* Pairs with the fence in bh_outbox_holds: who sees the next bytes sees the next generation. */
    atomic_thread_fence(memory_order_release);
}

uint64_t bh_outbox_generation(uint32_t slot)
{
    return bh_own_segment->generations[unit_of(slot)];
}

bool bh_outbox_holds(struct bh_segment *segment, uint64_t slot, size_t size, uint64_t generation)
{
    atomic_thread_fence(memory_order_acquire);
    return slot - START < BH_OUTBOX_BYTES && size <= BH_OUTBOX_BYTES - (slot - START) &&
           segment->generations[unit_of(slot)] == generation;
}
