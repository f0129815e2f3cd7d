/* Remote direct memory access: registered memory, and reads and writes of a peer's, which its
 * adapter serves while it computes. Only where the hardware checks every key; never emulated.
 * Under the library lock.
 *
 * These go apart from frames, and in no order with them. A failed operation leaves the frames
 * flowing, so the caller can send the data that way instead. It can take the other operations with
 * that peer along. */
#ifndef BH_RUNTIME_TRANSPORT_RDMA_H
#define BH_RUNTIME_TRANSPORT_RDMA_H

#include "runtime/proc/peer.h"

/* What a peer needs, besides an address, to reach a region. It travels as it stands. */
struct bh_rdma_key {
    uint8_t bytes[80];
};

struct bh_region {
    char *base;
    size_t size;
    struct bh_rdma_key key;
    void *handle; /* the transport's; NULL while it is not registered */
    int users;
    bool is_kept;
    bool is_cuda; /* device memory, whose context is current for `map` and `start` */
};

enum bh_rdma_state {
    BH_RDMA_PENDING,
    BH_RDMA_DONE, /* a put is then in the peer's memory */
    BH_RDMA_FAILED
};

/* The caller fills in all above `state`, and keeps it and its local memory while it is pending. */
struct bh_rdma_op {
    struct bh_peer *peer;
    bool is_put;
    void *local;
    const struct bh_region *region; /* that holds `local`; without one, short data is copied */
    uint64_t remote;
    const struct bh_rdma_key *key; /* read only at the start */
    size_t size;
    /* Optional. From progress, or already from the start. It must not start or abort anything. */
    void (*on_end)(struct bh_rdma_op *op);

    enum bh_rdma_state state;
    void *private_data[2]; /* the transport's */
};

struct bh_rdma_ops {
    bool (*reaches)(const struct bh_peer *peer);
    bool (*map)(struct bh_region *region); /* sets the key and the handle */
    void (*unmap)(struct bh_region *region);
    void (*start)(struct bh_rdma_op *op);
    void (*abort)(struct bh_peer *peer);
    bool (*poll)(void);
};

/* NULL unless a transport offers RDMA. */
extern const struct bh_rdma_ops *bh_rdma BH_HIDDEN;

/* A transport that is to reach CUDA memory starts the driver, and must know so when it starts. */
extern struct bh_rdma_cuda {
    bool has_context;  /* the application has started the driver itself by then */
    bool is_available; /* set with bh_rdma */
} bh_rdma_cuda BH_HIDDEN;

/* For a transport that stops. Deregisters what is left, and clears bh_rdma. */
void bh_rdma_fini(void);

/* Whether an operation with the peer, whose endpoint is open, is worth trying now. */
static inline bool bh_rdma_reaches(const struct bh_peer *peer)
{
    return bh_rdma != NULL && bh_rdma->reaches(peer);
}

/* A registered region that covers the range: a kept one if there is one, else a new one. NULL
 * without RDMA, or if the memory cannot be registered. */
struct bh_region *bh_region_acquire(const void *base, size_t size);

/* After the last user's release the key opens nothing. A kept region stays registered, unless
 * `revoke` is set. */
void bh_region_release(struct bh_region *region, bool revoke);

/* The registration cache. The range stays mapped until bh_region_forget, so a registration of it,
 * made at the first use, may be kept. Kept ranges do not overlap; one that would is ignored. */
void bh_region_keep(void *base, size_t size);
void bh_region_forget(void *base);

static inline void bh_rdma_start(struct bh_rdma_op *op)
{
    op->state = BH_RDMA_PENDING;
    bh_rdma->start(op);
}

/* For a transport. */
static inline void bh_rdma_end(struct bh_rdma_op *op, bool succeeded)
{
    op->state = succeeded ? BH_RDMA_DONE : BH_RDMA_FAILED;
    if (op->on_end != NULL)
        op->on_end(op);
}

/* Has all pending operations with the peer end promptly, as when it fails. */
static inline void bh_rdma_abort(struct bh_peer *peer)
{
    if (bh_rdma != NULL)
        bh_rdma->abort(peer);
}

/* Progress includes this. It delivers no frame, so a request that drains may call it. */
static inline bool bh_rdma_poll(void)
{
    return bh_rdma != NULL && bh_rdma->poll();
}

#endif
