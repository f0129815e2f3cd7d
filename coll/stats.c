#include "coll/stats.h"

#include "comm/ops/recorder.h"

#include <stdlib.h>
#include <string.h>

/* A call is three words that each carry the low bits of its step, as a sequence number, so that a
 * reader detects a torn one. */
enum {
    SEQUENCE_SHIFT = 48,
    SEQUENCE_RANGE = 1 << (64 - SEQUENCE_SHIFT),
    SETTLING_TRIES = 3
};
#define PAYLOAD_MASK ((UINT64_C(1) << SEQUENCE_SHIFT) - 1)

/* Each store of the lock holder is a release that pairs with the acquires of bh_coll_stats_read. */
struct live_stats {
    _Atomic uint64_t steps;
    struct {
        _Atomic uint64_t kind_and_root, size, operands;
    } calls[BH_COLL_RECENT_CALLS];
    _Atomic uint64_t counts[BH_COLL_KINDS];
};

static uint64_t load(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static void store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

void bh_coll_stats_record(struct bh_comm *comm, const struct bh_coll_signature *call)
{
    struct live_stats *live = comm->layers[BH_LAYER_STATS];
    uint64_t step, sequence;

    /* After a failure the members' calls may rightly differ. */
    if (bh_unlikely(comm->failed_count > 0 || bh_comm_is_revoked(comm)))
        return;
    step = load(&live->steps);
    step += (uint64_t)(int64_t)(int32_t)(comm->collectives_begun - (uint32_t)step);
    sequence = step << SEQUENCE_SHIFT;
    store(&live->calls[step % BH_COLL_RECENT_CALLS].kind_and_root,
          sequence | (uint64_t)(call->kind + 1) << 32 | (uint32_t)call->root);
    store(&live->calls[step % BH_COLL_RECENT_CALLS].size,
          sequence | ((uint64_t)(call->size + 1) & PAYLOAD_MASK));
    store(&live->calls[step % BH_COLL_RECENT_CALLS].operands,
          sequence | (uint32_t)call->type_code << 8 | call->operation);
    store(&live->counts[call->kind], load(&live->counts[call->kind]) + 1);
    store(&live->steps, step + 1);
    bh_record_collective(comm->context, step);
}

static void on_created(struct bh_comm *comm)
{
    /* Release: it may be in the registry already, where bh_coll_stats_read acquires this. */
    __atomic_store_n(&comm->layers[BH_LAYER_STATS], bh_alloc(sizeof(struct live_stats)),
                     __ATOMIC_RELEASE);
}

static void on_destroyed(struct bh_comm *comm)
{
    free(comm->layers[BH_LAYER_STATS]);
}

void bh_coll_stats_init(void)
{
    static const struct bh_comm_observer observer = {.created = on_created,
                                                     .destroyed = on_destroyed};

    bh_comm_observe(&observer);
}

static void read_calls(const struct live_stats *live, struct bh_coll_stats *stats)
{
    uint64_t steps = stats->steps = load(&live->steps);

    for (uint64_t step = steps - BH_MIN(steps, BH_COLL_RECENT_CALLS); step < steps; step++) {
        uint64_t first = load(&live->calls[step % BH_COLL_RECENT_CALLS].kind_and_root);
        uint64_t second = load(&live->calls[step % BH_COLL_RECENT_CALLS].size);
        uint64_t third = load(&live->calls[step % BH_COLL_RECENT_CALLS].operands);
        uint64_t sequence = step << SEQUENCE_SHIFT;

        if (first != 0 && (first & ~PAYLOAD_MASK) == sequence &&
            (second & ~PAYLOAD_MASK) == sequence && (third & ~PAYLOAD_MASK) == sequence)
            stats->calls[stats->call_count++] =
                (struct bh_coll_call_record){step,
                                             (int64_t)(second & PAYLOAD_MASK) - 1,
                                             (int32_t)((first & PAYLOAD_MASK) >> 32) - 1,
                                             (int32_t)(uint32_t)first,
                                             (uint8_t)third,
                                             (uint16_t)(third >> 8)};
    }
    /* A reader that was delayed for long may have read sequence numbers that had wrapped around. */
    if (load(&live->steps) - steps >= SEQUENCE_RANGE / 2)
        stats->call_count = 0;
}

/* Counts only grow, so two equal passes saw them as they were at one instant. */
static void read_counters(const struct live_stats *live, struct bh_coll_stats *stats)
{
    uint64_t counts[BH_COLL_KINDS] = {0};

    for (int pass = 0; pass < SETTLING_TRIES && !stats->settled; pass++) {
        stats->settled = true;
        for (int kind = 0; kind < BH_COLL_KINDS; kind++) {
            uint64_t count = load(&live->counts[kind]);

            stats->settled &= count == counts[kind];
            counts[kind] = count;
        }
    }
    for (int kind = 0; kind < BH_COLL_KINDS; kind++)
        if (counts[kind] > 0)
            stats->counters[stats->counter_count++] =
                (struct bh_coll_counter){(uint64_t)kind, counts[kind]};
}

void bh_coll_stats_read(const struct bh_comm *comm, struct bh_coll_stats *stats)
{
    const struct live_stats *live =
        __atomic_load_n(&comm->layers[BH_LAYER_STATS], __ATOMIC_ACQUIRE);

    memset(stats, 0, offsetof(struct bh_coll_stats, calls));
    if (live == NULL)
        return;
    read_calls(live, stats);
    read_counters(live, stats);
}
