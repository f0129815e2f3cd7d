/* Outputs of nonblocking calls that a binding converts when their request completes. Any thread. */
#ifndef BH_BINDINGS_COMMON_DEFERRED_H
#define BH_BINDINGS_COMMON_DEFERRED_H

#include <stdatomic.h>
#include <stdint.h>

/* The first member of a block from bh_binding_alloc. */
struct bh_deferred {
    struct bh_deferred *next;
    int request;
    uint64_t serial;
    void (*store)(struct bh_deferred *deferred); /* NULL once it has run */
};

/* Takes the block. Without a request, because the call has failed, it only frees that. */
void bh_defer(struct bh_deferred *deferred, const int *request);

extern _Atomic uint64_t bh_deferred_latest __attribute__((visibility("hidden")));

/* 0 if nothing is deferred. Take it before a call that may free a request: afterwards another
 * thread's new request may have the same integer. */
static inline uint64_t bh_deferred_mark(void)
{
    /* Relaxed: whoever passed the request to this thread has synchronized with it. */
    return atomic_load_explicit(&bh_deferred_latest, memory_order_relaxed);
}

enum bh_request_event {
    BH_SEEN, /* complete, but not freed */
    BH_COMPLETED,
    BH_FREED /* perhaps while active */
};

void bh_deferred_run(uint64_t mark, int request, enum bh_request_event event);

/* A handle that the library may store at the start, at completion, or both times. */
struct bh_late_handle {
    struct bh_deferred deferred;
    void *cell[1], *stored; /* for the library to write, and as it was last converted */
    int *output;
    int (*read)(const void *cell);
};

struct bh_late_handle *bh_late_handle(int *output, int (*read)(const void *cell));

/* After the call, before bh_defer. */
void bh_late_handle_store(struct bh_late_handle *late);

#endif
