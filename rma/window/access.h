/* An access: what one put, get or accumulate call does, whichever way it takes.
 * Under the library lock. */
#ifndef BH_RMA_WINDOW_ACCESS_H
#define BH_RMA_WINDOW_ACCESS_H

#include "coll/op/op.h"

/* The values of enum bh_operation below BH_OP_OTHER are actions too. All but the last two are
 * atomic for each element. */
enum bh_rma_action {
    BH_RMA_REPLACE = BH_OP_OTHER,
    BH_RMA_COMPARE_AND_SWAP,
    BH_RMA_NO_OP,
    BH_RMA_GET,
    BH_RMA_PUT
};

/* The size of the largest basic type. */
enum {
    BH_RMA_MAX_ELEMENT = 32
};

/* It moves the first `size` packed bytes of each buffer. One that it does not use has no type. */
struct bh_rma_access {
    int action;
    size_t size;
    struct bh_datatype *basic; /* its elements; MPI_BYTE in a put or a get */
    struct bh_buffer origin, compare, result;
    struct bh_buffer target; /* its base is an offset into the target's memory */
};

static inline bool bh_rma_action_writes(int action)
{
    return action != BH_RMA_NO_OP && action != BH_RMA_GET;
}

/* The first byte of a buffer whose type is contiguous. */
static inline char *bh_rma_bytes(const struct bh_buffer *buffer)
{
    return (char *)((uintptr_t)buffer->base + (uintptr_t)buffer->type->true_lb);
}

/* The origin's bytes of a put or a get that is one plain copy: contiguous at both ends, and on the
 * host at this one. Else NULL. */
char *bh_rma_plain_bytes(const struct bh_rma_access *access);

/* The packed form of a device buffer, in host memory. */
struct bh_rma_host_copy {
    struct bh_buffer device;
    void *memory; /* NULL if the buffer is the host's */
};

/* If `buffer` is in device memory, replaces it with a copy. Close it also after an error. Closing
 * returns `error` if that is one; else it first writes the copy back if `has_changed`. */
int bh_rma_host_copy_open(struct bh_rma_host_copy *copy, struct bh_buffer *buffer, size_t size,
                          bool needs_contents);
int bh_rma_host_copy_close(struct bh_rma_host_copy *copy, size_t size, bool has_changed, int error);

/* The same for the three buffers of the origin. */
struct bh_rma_staging {
    struct bh_rma_host_copy origin, compare, result;
};
int bh_rma_staging_open(struct bh_rma_staging *staging, struct bh_rma_access *access);
int bh_rma_staging_close(struct bh_rma_staging *staging, size_t size, int error);

#endif
