/* A mock of NCCL, libnccl.so.2, on the mock driver. It keeps what makes the real one hard to use:
 *
 *  - a communicator connects, and a collective is launched, some time after the call returns;
 *  - a kernel waits in its stream for all ranks, and for a dead one for ever;
 *  - one rank's abort lets every kernel end normally, with wrong data;
 *  - an abort waits for the stream, and what the manual forbids aborts the process.
 *
 * These are its controls. Any thread. */
#ifndef BH_TEST_GPU_MOCK_NCCL_MOCK_H
#define BH_TEST_GPU_MOCK_NCCL_MOCK_H

#include <stdbool.h>

enum mock_nccl_point {
    MOCK_NCCL_ID,
    MOCK_NCCL_CONNECTING,
    MOCK_NCCL_LAUNCHING,
    MOCK_NCCL_KERNEL,     /* before it has sent its data */
    MOCK_NCCL_KERNEL_END, /* after */
    MOCK_NCCL_ABORTED     /* the kernel has left, and the abort is about to return */
};

enum mock_nccl_fault {
    MOCK_NCCL_NONE,
    MOCK_NCCL_FAIL, /* with ncclSystemError */
    MOCK_NCCL_HANG, /* until an abort, or another fault is armed */
    MOCK_NCCL_DIE,
    MOCK_NCCL_FREEZE,
    MOCK_NCCL_DISCONNECT /* the others get ncclRemoteError; it dies once they have aborted */
};

/* The fault happens once. */
void mock_nccl_arm(enum mock_nccl_point point, enum mock_nccl_fault fault);
bool mock_nccl_is_hanging(void);

long mock_nccl_collectives(void);
long mock_nccl_open_communicators(void);

#endif
