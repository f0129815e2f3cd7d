/* A mock of an RDMA adapter that reaches the mock driver's memory, for a program that links the
 * library's internals and runs on UCX. Reads end late and out of order. One thread. */
#ifndef BH_TEST_GPU_MOCK_ADAPTER_H
#define BH_TEST_GPU_MOCK_ADAPTER_H

#include <stdbool.h>

extern struct mock_adapter {
    long reads, registrations; /* so far */
    long pending, registered;  /* now */

    long failing_read, fatal_read; /* when `reads` gets there the read fails, or this rank dies */
    bool is_stalled, cannot_register;
} mock_adapter;

/* After MPI_Init. */
void mock_adapter_install(void);

#endif
