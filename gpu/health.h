/* The health of the GPUs that this process uses. An NVML call can block for ever on a sick device,
 * so a thread of its own makes them all, and the others read what it has last found. Any thread. */
#ifndef BH_GPU_HEALTH_H
#define BH_GPU_HEALTH_H

#include "runtime/util/util.h"

/* The gravest first. */
enum bh_gpu_problem_kind {
    BH_GPU_LOST,
    BH_GPU_XID,
    BH_GPU_ECC,
    BH_GPU_NVLINK,
    BH_GPU_THROTTLED,
    BH_GPU_NO_ANSWER, /* an NVML call is under way; the reader judges its `duration` */
    BH_GPU_PROBLEM_KINDS
};

enum {
    BH_GPU_MAX_PROBLEMS = 16
};

/* Also a record of the RAS wire format. */
struct bh_gpu_problem {
    int64_t duration; /* since it was first seen */
    uint32_t kind;
    int32_t cuda_index;
    char bus_id[16];
    char text[160]; /* a predicate, as "has fallen off the bus" */
};

/* Watches the GPU from now on, unless BULKHEAD_GPU_HEALTH is off. Harmless if it does already. */
void bh_gpu_health_watch(int cuda_index, const char *bus_id);

/* Tells the thread to end, without waiting for it. */
void bh_gpu_health_fini(void);

/* Returns how many there are. It never blocks. */
int bh_gpu_health_read(struct bh_gpu_problem problems[BH_GPU_MAX_PROBLEMS]);

/* For `bulkhead info`: starts NVML on this thread, or says `why` it cannot. */
bool bh_gpu_health_probe(char *why, size_t size);

#endif
