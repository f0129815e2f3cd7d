#include "comm/ops/recorder.h"

#include "comm/ops/recorder_export.h"

#include <stdalign.h>
#include <stdio.h>

enum {
    ENTRIES = BH_RECORDED_CALLS + 1, /* one may be half written */
    READING_TRIES = 3
};

/* In the first site of an entry that bh_recorder_has_advanced has seen. The next call to use the
 * entry clears it, so a whole turn of the ring is not taken for no call. */
#define SEEN (UINT64_C(1) << 63)

#define GET(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

/* A ring of one until MPI starts, for the calls that come too early. */
static alignas(BH_CACHE_LINE) struct bh_recorder_entry ring[ENTRIES] = {{ring}};

struct bh_recorder bh_recorder = {ring};

void bh_recorder_init(void)
{
    for (int i = ENTRIES; ring->next == ring && i-- > 0;)
        ring[i].next = &ring[(i + 1) % ENTRIES];
}

void bulkhead_note_caller(void *return_address)
{
    struct bh_recorder_entry *entry = bh_recorder_latest()->next;

    for (int i = BH_CALL_SITES - 1; i > 1; i--)
        BH_RECORDER_SET(entry->sites[i], GET(entry->sites[i - 1]));
    BH_RECORDER_SET(entry->sites[1], (uintptr_t)return_address);
}

struct bh_recorder *bulkhead_recorder(void)
{
    return &bh_recorder;
}

bool bh_recorder_has_advanced(void)
{
    /* Relaxed: neither tells of other memory. */
    uint64_t site = __atomic_fetch_or(&bh_recorder_latest()->sites[0], SEEN, __ATOMIC_RELAXED);

    return __atomic_exchange_n(&bh_recorder.has_completed, false, __ATOMIC_RELAXED) ||
           (site & SEEN) == 0;
}

static int copy_entries(const struct bh_recorder_entry *latest, struct bh_recorded_call *calls)
{
    int count = 0;

    for (const struct bh_recorder_entry *entry = latest->next; entry != latest;) {
        const char *name = GET((entry = entry->next)->name);
        struct bh_recorded_call *call = &calls[count];

        if (name == NULL)
            continue;
        *call = (struct bh_recorded_call){
            .context = GET(entry->context), .peer = GET(entry->peer), .tag = GET(entry->tag)};
        snprintf(call->name, sizeof call->name, "%s", name);
        for (int i = 0; i < BH_CALL_SITES; i++)
            call->sites[i] = GET(entry->sites[i]) & ~SEEN;
        count++;
    }
    return count;
}

int bh_recorder_read(struct bh_recorded_call calls[BH_RECORDED_CALLS])
{
    for (int tries = 1;; tries++) {
        /* Acquire: pairs with bh_record_call. */
        const struct bh_recorder_entry *latest =
            __atomic_load_n(&bh_recorder.latest, __ATOMIC_ACQUIRE);
        int count = copy_entries(latest, calls);

        if (latest == bh_recorder_latest() || tries == READING_TRIES)
            return count;
    }
}
