/* Steps that the scenarios with deaths and revokes share. All act on test_comm. */
#ifndef BH_TEST_JOB_ULFM_SCENARIO_H
#define BH_TEST_JOB_ULFM_SCENARIO_H

#include "check.h"

#include <stdlib.h>

enum {
    PROC_FAILED = MPIX_ERR_PROC_FAILED,
    PENDING = MPIX_ERR_PROC_FAILED_PENDING,
    REVOKED = MPIX_ERR_REVOKED,
    LARGE = 1 << 20 /* bytes that no send can finish without its receiver */
};

/* Long enough that the others are usually blocked in their next call. No check relies on it. */
static inline void let_others_block(void)
{
    test_sleep(5e-3);
}

/* A barrier of the survivors, which neither a death nor a revoke can cut short. */
static inline void meet(void)
{
    int flag = 1;

    CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &flag), MPI_SUCCESS, PROC_FAILED);
}

/* Kills `victim` when all have come here. The others do not wait to learn of it. */
static inline void doom(int victim)
{
    meet();
    if (test_rank == victim) {
        let_others_block();
        test_die();
    }
}

/* Kills `victim` when all have come here, and returns once the caller knows of it. */
static inline void lose(int victim)
{
    meet();
    if (test_rank == victim)
        test_die();
    test_await_death(test_comm, victim);
}

static inline void send_int(int value, int to, int tag)
{
    CHECK_OK(MPI_Send(&value, 1, MPI_INT, to, tag, test_comm));
}

static inline int receive_int(int from, int tag)
{
    int value = -1;

    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, from, tag, test_comm, MPI_STATUS_IGNORE));
    return value;
}

static inline int acknowledge(int count)
{
    int acknowledged = -1;

    CHECK_OK(MPIX_Comm_ack_failed(test_comm, count, &acknowledged));
    return acknowledged;
}

static inline void check_usable(MPI_Comm comm, int expected_size)
{
    int size, rank, sum = -1;

    CHECK_OK(MPI_Comm_size(comm, &size));
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_EQ(size, expected_size);
    CHECK_OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(sum, size * (size - 1) / 2);
}

/* Replaces test_comm with its survivors. */
static inline void shrink(void)
{
    MPI_Comm shrunk;

    CHECK_OK(MPIX_Comm_shrink(test_comm, &shrunk));
    CHECK_OK(MPI_Comm_free(&test_comm));
    test_use_comm(shrunk);
}

#endif
