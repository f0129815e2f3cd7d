/* Device memory: which context a pointer belongs to, and work on it. Under the library lock, on any
 * thread and whichever context is current there. Functions return error classes with a message. */
#ifndef BH_GPU_GPU_H
#define BH_GPU_GPU_H

#include "gpu/kernels.h"
#include "gpu/presence.h"
#include "runtime/util/list.h"

/* One of the application's contexts. */
struct bh_gpu;
struct bh_peer;

/* init.c */

/* Before the network device is chosen: if the application has already picked its GPU, the device
 * nearest to that is preferred, and the kernels are loaded. */
void bh_gpu_init(void);
void bh_gpu_fini(void);

/* context.c */

/* What the operations that this thread begins have to wait for. */
extern _Thread_local enum bh_gpu_order {
    BH_GPU_AFTER_DEFAULT_STREAM, /* the work that is in the legacy default stream at their start */
    BH_GPU_ORDERED,              /* nothing; their buffers are ready */
    BH_GPU_HOST_ONLY             /* their buffers are host memory, and the driver is not asked */
} bh_gpu_order BH_HIDDEN;

/* `gpu` is NULL for memory that the host can use: ordinary or pinned. Managed memory counts as the
 * device's. Nothing is cached, so the answer is right after a free too. */
int bh_gpu_locate(uintptr_t address, struct bh_gpu **gpu);

/* Asks the driver whether the application has not destroyed the context. Each pool drops its
 * entries when it next sees that it has. */
bool bh_gpu_exists(struct bh_gpu *gpu);

/* Succeeds if the context, and so every buffer in it, has been valid until now. */
int bh_gpu_check_context(struct bh_gpu *gpu);

/* work.c: each stream runs its work in order, and waits for no other. Work is issued only once what
 * it depends on has run, so no kernel of the application is ever ahead of it. Addresses are those
 * of device memory, of struct bh_gpu_buffer or of imports. */

enum bh_gpu_stream {
    BH_GPU_OUT, /* for sends */
    BH_GPU_IN,  /* for all else */
    BH_GPU_STREAMS
};

/* The two must not overlap. */
int bh_gpu_copy(struct bh_gpu *gpu, enum bh_gpu_stream stream, uintptr_t to, uintptr_t from,
                size_t size);
int bh_gpu_pack(struct bh_gpu *gpu, enum bh_gpu_stream stream, const struct bh_gpu_packing *job);

struct bh_gpu_reducer {
    enum bh_gpu_element element;
    enum bh_gpu_operation operation;
    size_t size, alignment; /* of an element */
};

/* On `size` bytes, in BH_GPU_IN. Unless `copy` is 0 the result also goes there. */
int bh_gpu_reduce(struct bh_gpu *gpu, const struct bh_gpu_reducer *reducer, uintptr_t out,
                  uintptr_t copy, uintptr_t left, uintptr_t right, size_t size);

/* In BH_GPU_IN. */
int bh_gpu_convert(struct bh_gpu *gpu, const struct bh_gpu_conversion *job);

/* event.c */

/* An event completes after the work that is in the stream when it is recorded. Recording a NULL
 * event takes one from the context's pool. */
typedef struct CUevent_st *bh_gpu_event;
int bh_gpu_event_record(struct bh_gpu *gpu, enum bh_gpu_stream stream, bh_gpu_event *event);
int bh_gpu_event_test(struct bh_gpu *gpu, bh_gpu_event event, bool *is_complete);
void bh_gpu_event_free(struct bh_gpu *gpu, bh_gpu_event event); /* harmless on NULL */

/* Frees the event and sets it to NULL once it is complete, or with an error. Harmless on NULL. */
int bh_gpu_event_poll(struct bh_gpu *gpu, bh_gpu_event *event);

/* Records a NULL event in the legacy default stream, unless bh_gpu_order leaves nothing to wait for
 * there: cudaMemset, and cudaMemcpy to the device, may return before they are done. */
int bh_gpu_record_default_stream(struct bh_gpu *gpu, bh_gpu_event *event);

/* Whether the stream is empty, or will never run again. For when no event can be trusted. */
bool bh_gpu_is_idle(struct bh_gpu *gpu, enum bh_gpu_stream stream);

/* These two poll without progress, for a caller that can neither return nor run it. When they have
 * held up other work for the failure timeout, the first ends the process and the second fails. */

/* Waits until the stream is idle. Returns `error` if that is one, else its own outcome. */
int bh_gpu_drain(struct bh_gpu *gpu, enum bh_gpu_stream stream, int error);
int bh_gpu_await_default_stream(struct bh_gpu *gpu);

/* buffer.c: Bulkhead's staging and scratch buffers. */

enum bh_gpu_buffer_kind {
    BH_GPU_PINNED,     /* host memory that kernels can reach */
    BH_GPU_EXPORTABLE, /* device memory that peers can import */
    BH_GPU_SCRATCH,    /* device memory */
    BH_GPU_BUFFER_KINDS
};

enum {
    BH_GPU_MAX_EXPORTABLE = 32
};

/* Identifies an exportable buffer to a peer. */
struct bh_gpu_ipc_handle {
    uint64_t serial;       /* unique in the exporter, and ascending */
    uint64_t first_serial; /* in its context */
    int64_t ordinal;       /* of its device, in the exporter */
    unsigned char handle[64];
};

struct bh_gpu_buffer {
    uintptr_t address;
    size_t size;
    enum bh_gpu_buffer_kind kind;
    struct bh_gpu *gpu;
    struct bh_gpu_ipc_handle ipc_handle;
    /* The rest is for its holder to use. Putting it back unlinks it, and frees the event. */
    struct bh_gpu_buffer *next;
    struct bh_list link;
    bh_gpu_event event;    /* recorded after the work on it */
    size_t offset, filled; /* which bytes of a message it holds */
};

/* The size of a pinned or an exportable staging buffer; a multiple of 512. */
size_t bh_gpu_fragment_size(enum bh_gpu_buffer_kind kind);

int bh_gpu_buffer_get_pinned(struct bh_gpu *gpu, size_t size, struct bh_gpu_buffer **buffer);
int bh_gpu_buffer_get_scratch(struct bh_gpu *gpu, size_t size, struct bh_gpu_buffer **buffer);

/* NULL if all are in use, or the driver will not make or export another. */
struct bh_gpu_buffer *bh_gpu_buffer_get_exportable(struct bh_gpu *gpu);

/* No work may still use it, here or in a peer. Harmless on NULL. */
void bh_gpu_buffer_put(struct bh_gpu_buffer *buffer);

/* Puts back those that `next` links. */
void bh_gpu_buffers_put(struct bh_gpu_buffer **first);

/* Links it in front of those. Harmless on NULL. */
static inline void bh_gpu_buffers_add(struct bh_gpu_buffer **first, struct bh_gpu_buffer *buffer)
{
    if (buffer == NULL)
        return;
    buffer->next = *first;
    *first = buffer;
}

/* import.c: the exported buffers of peers on this node. They stay mapped until the peer ends, or
 * exports from a newer context on that device. */

/* False once an import from that peer has failed. */
bool bh_gpu_may_import(const struct bh_gpu *gpu, const struct bh_peer *peer);

/* 0 if the driver cannot map it. */
uintptr_t bh_gpu_import(struct bh_gpu *gpu, const struct bh_peer *peer,
                        const struct bh_gpu_ipc_handle *ipc_handle);

/* Unmaps the peer's buffers later, once the work that may still read them has run. */
void bh_gpu_forget(const struct bh_peer *peer);

#endif
