/* For the command, in a build with CUDA. Not for a rank, since it starts the driver. */
#ifndef BH_GPU_QUERY_H
#define BH_GPU_QUERY_H

#include <stddef.h>

/* Returns the number of GPUs. `text` gets the driver's version, or why it is unavailable. */
int bh_gpu_start_driver(char *text, size_t size);

/* Prints this node's GPUs, and each path for device memory or why it is unavailable. */
void bh_gpu_print_devices(const char *why_no_rdma); /* the network's obstacle, or NULL */

#endif
