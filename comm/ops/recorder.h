/* The flight recorder: this process's latest calls that communicate, with their call sites.
 * `is_recorded` in mpi/api/table.py says which calls those are.
 *
 * Any thread, without a lock, so every access is atomic. Threads that record at the same instant
 * may lose an entry or mix two, which misleads nothing but a reader of the report. */
#ifndef BH_COMM_OPS_RECORDER_H
#define BH_COMM_OPS_RECORDER_H

#include "runtime/util/util.h"

#include <stdatomic.h>

enum {
    BH_RECORDED_CALLS = 63,
    /* The entry point's caller, and those of the bindings around it: the MPICH ABI, Fortran, and
     * Fortran's descriptors. */
    BH_CALL_SITES = 4,
    /* In place of a peer. */
    BH_RECORDED_PLAIN = INT32_MIN,
    BH_RECORDED_COLLECTIVE
};

/* Also a record of the RAS wire format. */
struct bh_recorded_call {
    char name[40];
    /* Return addresses from the inside out. Those after the first in the application are stale. */
    uint64_t sites[BH_CALL_SITES];
    uint64_t context; /* of a collective */
    int32_t peer;     /* as the application passed it */
    int32_t tag;      /* of a collective, the low bits of its step */
};

/* A linked ring takes fewer instructions to advance than an index. */
struct bh_recorder_entry {
    struct bh_recorder_entry *next;
    const char *name;
    int32_t peer, tag;
    uint64_t context, sites[BH_CALL_SITES];
};

extern struct bh_recorder {
    struct bh_recorder_entry *latest;
    bool has_completed;
} bh_recorder BH_HIDDEN;

/* Relaxed: the fields of an entry are read after `latest`, whose store is a release. */
#define BH_RECORDER_SET(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

static BH_INLINE struct bh_recorder_entry *bh_recorder_latest(void)
{
    return __atomic_load_n(&bh_recorder.latest, __ATOMIC_RELAXED);
}

/* In an entry point's own body, whose return address it takes. `name` is a string constant. */
static BH_INLINE void bh_record_call(const char *name, int peer, int tag)
{
    struct bh_recorder_entry *entry = bh_recorder_latest()->next;

    BH_RECORDER_SET(entry->name, name);
    BH_RECORDER_SET(entry->peer, peer);
    BH_RECORDER_SET(entry->tag, tag);
    BH_RECORDER_SET(entry->sites[0], (uintptr_t)__builtin_return_address(0));
    __atomic_store_n(&bh_recorder.latest, entry, __ATOMIC_RELEASE); /* see bh_recorder_read */
}

/* The latest call is that collective. */
static inline void bh_record_collective(uint64_t context, uint64_t step)
{
    struct bh_recorder_entry *entry = bh_recorder_latest();

    BH_RECORDER_SET(entry->context, context);
    BH_RECORDER_SET(entry->tag, (int32_t)step);
    BH_RECORDER_SET(entry->peer, BH_RECORDED_COLLECTIVE);
}

/* Progress that is no new call: a poll has succeeded, or a long wait has ended. */
static inline void bh_record_completion(void)
{
    BH_RECORDER_SET(bh_recorder.has_completed, true);
}

/* For the bindings, which call it before each call that is recorded. */
__attribute__((visibility("default"))) void bulkhead_note_caller(void *return_address);

/* Before any thread communicates. */
void bh_recorder_init(void);

/* One thread: whether there was a call or a completion since it last asked. */
bool bh_recorder_has_advanced(void);

/* The oldest first. Returns how many. */
int bh_recorder_read(struct bh_recorded_call calls[BH_RECORDED_CALLS]);

#endif
