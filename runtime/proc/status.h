/* The process status: what lower layers record about this process for RAS reports. Any thread. */
#ifndef BH_RUNTIME_PROC_STATUS_H
#define BH_RUNTIME_PROC_STATUS_H

#include "runtime/util/util.h"

enum {
    BH_PROCESS_STATUS_ERROR_BYTES = 256,
    BH_PROCESS_STATUS_NETWORK_BYTES = 160
};

struct bh_gpu_status {
    int32_t count;        /* devices that this process uses; with 0 the rest means nothing */
    int32_t cuda_index;   /* of the first */
    int32_t nvml_index;   /* of the same device on its node, or -1 if unknown */
    int32_t cuda_version; /* the driver's, as 12040 for 12.4 */
};

struct bh_process_status {
    struct bh_gpu_status gpu;
    int link_rate;   /* to other nodes at start-up, in Mb/s; or 0 */
    int error_class; /* MPI_SUCCESS if there was none */
    char error[BH_PROCESS_STATUS_ERROR_BYTES];
    char network[BH_PROCESS_STATUS_NETWORK_BYTES]; /* the path to other nodes, and why; or empty */
};

void bh_process_status_set_gpu(const struct bh_gpu_status *gpu);
void bh_process_status_set_link_rate(int rate);
void bh_process_status_set_network(const char *text);

/* Records a start-up or asynchronous error, which has no call to be returned from. The first is
 * kept, since later ones tend to be its effects. */
void bh_process_status_record_error(int error_class, const char *format, ...) BH_PRINTF(2);

struct bh_process_status bh_process_status_read(void);

#endif
