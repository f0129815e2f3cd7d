/* As deserted.c, for waits on many things, and on things that are no plain message. Rank 0 waits,
 * rank 1 finalizes, and rank 2 dies. */
#include "ulfm/scenario.h"

#include <pthread.h>

enum {
    MANY = 20 /* more than a status report lists of one wait, or of one rank */
};

static MPI_Comm comms[MANY + 2];
static MPI_Win windows[3];
static MPI_Group other;

static void wait_for_any_of_many(void)
{
    MPI_Request requests[MANY];

    for (int i = 0; i < MANY; i++)
        CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 1, 0, comms[i], &requests[i]));
    CHECK_CLASS(MPI_Waitany(MANY, requests, &(int){0}, MPI_STATUS_IGNORE), REVOKED);
}

static void *listen_to_self(void *unused)
{
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    return unused;
}

static void wait_among_many_threads(void)
{
    pthread_t threads[MANY];

    for (int i = 0; i < MANY; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, listen_to_self, NULL), 0);
    /* The first wait gives the threads time to block. */
    for (int i = 0; i < 2; i++)
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 1, 1, comms[i], MPI_STATUS_IGNORE), REVOKED);
    for (int i = 0; i < MANY; i++)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF));
    for (int i = 0; i < MANY; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
}

static void wait_for_partitions(void)
{
    static char bytes[1 << 20];
    MPI_Request requests[2];

    CHECK_OK(MPI_Precv_init(bytes, 2, 1, MPI_CHAR, 1, 0, comms[MANY], MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init(bytes, 1, sizeof bytes, MPI_CHAR, 1, 0, comms[MANY + 1], MPI_INFO_NULL,
                            &requests[1]));
    CHECK_OK(MPI_Startall(2, requests));
    CHECK_OK(MPI_Pready(0, requests[1]));
    for (int i = 0; i < 2; i++) {
        CHECK_CLASS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), REVOKED);
        CHECK_OK(MPI_Request_free(&requests[i]));
    }
}

/* An access epoch may report it at either end. */
static void wait_in_windows(void)
{
    int error;

    CHECK_OK(MPI_Win_post(other, 0, windows[0]));
    CHECK_CLASS(MPI_Win_wait(windows[0]), REVOKED);
    error = MPI_Win_start(other, 0, windows[1]);
    CHECK_CLASS(error != MPI_SUCCESS ? error : MPI_Win_complete(windows[1]), REVOKED);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[2]), REVOKED);
}

int main(int argc, char **argv)
{
    MPI_Comm survivors;
    MPI_Group both;

    test_init(&argc, &argv);
    lose(2);
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    test_use_comm(survivors);
    for (size_t i = 0; i < TEST_COUNT_OF(comms); i++)
        CHECK_OK(MPI_Comm_dup(test_comm, &comms[i]));
    for (size_t i = 0; i < TEST_COUNT_OF(windows); i++) {
        CHECK_OK(MPI_Win_allocate(1, 1, MPI_INFO_NULL, test_comm, &(void *){NULL}, &windows[i]));
        CHECK_OK(MPI_Win_set_errhandler(windows[i], MPI_ERRORS_RETURN));
    }
    if (test_rank == 1) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[2]));
        CHECK_OK(MPI_Put("", 1, MPI_CHAR, 0, 0, 1, MPI_CHAR, windows[2]));
        CHECK_OK(MPI_Win_flush(0, windows[2]));
    }
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0) {
        CHECK_OK(MPI_Comm_group(test_comm, &both));
        CHECK_OK(MPI_Group_incl(both, 1, (int[]){1}, &other));
        wait_for_any_of_many();
        wait_among_many_threads();
        wait_for_partitions();
        wait_in_windows();
    }
    return test_finalize();
}
