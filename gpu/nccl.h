/* One of NCCL's communicators, and work on it that never blocks. The NCCL calls that may, which are
 * loading, joining and aborting, run on a thread of their own. Under the library lock, and only if
 * BH_NCCL.
 *
 * Each function that begins work needs bh_nccl_test to have reported the end of the work before;
 * only ordering may be left unfinished. */
#ifndef BH_GPU_NCCL_H
#define BH_GPU_NCCL_H

#include "gpu/gpu.h"
#include "gpu/nccl_config.h"

struct bh_nccl;

struct bh_nccl_id {
    char bytes[128];
};

enum bh_nccl_kind {
    BH_NCCL_BROADCAST,
    BH_NCCL_ALLGATHER,
    BH_NCCL_REDUCE,
    BH_NCCL_ALLREDUCE,
    BH_NCCL_REDUCE_SCATTER
};

struct bh_nccl_collective {
    enum bh_nccl_kind kind;
    const void *send;
    void *receive;
    size_t count; /* elements: of one block in an allgather or a reduce-scatter */
    enum bh_gpu_element element;
    enum bh_gpu_operation operation;
    int root;
};

enum bh_nccl_state {
    BH_NCCL_PENDING,
    BH_NCCL_DONE,
    BH_NCCL_FAILED /* for good: abort it */
};

bool bh_nccl_can_reduce(const struct bh_gpu_reducer *reducer);

/* False while stream-ordered calls hold up a stream. NCCL's loading of kernels could wait for that
 * stream, and keep the progress that releases it out of the driver. */
bool bh_nccl_may_run(void);

/* NULL unless the context is its device's primary one, in which NCCL works. */
struct bh_nccl *bh_nccl_create(struct bh_gpu *gpu);

/* Waits for what the application has put in the legacy default stream. It happens on the host, so
 * that no kernel is ever queued behind one that may not end. */
void bh_nccl_begin_ordering(struct bh_nccl *nccl);

/* Loads the library; rank 0 also makes the id, which the others must be given before they join. */
void bh_nccl_begin_loading(struct bh_nccl *nccl, int rank, int size);
struct bh_nccl_id *bh_nccl_id(struct bh_nccl *nccl);
void bh_nccl_begin_joining(struct bh_nccl *nccl);

/* DONE shows only that this rank's kernel has ended: one that another rank's abort has released
 * ends normally, with wrong data. */
void bh_nccl_begin_collective(struct bh_nccl *nccl, const struct bh_nccl_collective *collective);

enum bh_nccl_state bh_nccl_test(struct bh_nccl *nccl);

/* Why this rank's work has failed, or "". */
const char *bh_nccl_error(const struct bh_nccl *nccl);

/* Begins to end its work and to free it. Release it once it no longer holds buffers. */
void bh_nccl_abort(struct bh_nccl *nccl);
bool bh_nccl_holds_buffers(struct bh_nccl *nccl);
void bh_nccl_release(struct bh_nccl *nccl);

/* Waits for the aborts, for ten seconds at most. */
void bh_nccl_fini(void);

/* Any thread: loads the library and describes it, or says why it cannot. */
bool bh_nccl_load(char *text, size_t size);

#endif
