/* Several threads agree and shrink at once, each on its own communicator, while a rank dies. */
#include "alike.h"

#include <pthread.h>
#include <signal.h>

enum {
    THREADS = 3,
    FAILING = 0, /* the root */
    FAILURE_FREE_ROUNDS = 20
};

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    int number;
};

/* Shrinks that overlap must not pick one context, or the threads would get each other's sums. */
static void run_round(struct worker *worker)
{
    int own = 1 << (test_rank + worker->number), flag = ~own, sum = 0;
    int error = CHECK_CLASS_EITHER(MPIX_Comm_agree(worker->comm, &flag), MPI_SUCCESS, PROC_FAILED);
    int all = ((1 << test_size) - 1) << worker->number, failing = 1 << (FAILING + worker->number);
    MPI_Comm shrunk;

    CHECK_EQ(~flag | failing, all);
    check_alike(worker->comm, flag);
    check_alike(worker->comm, error);
    CHECK_OK(MPIX_Comm_shrink(worker->comm, &shrunk));
    CHECK_OK(MPI_Comm_free(&worker->comm));
    worker->comm = shrunk;
    check_alike(shrunk, size_of(shrunk));
    if (size_of(shrunk) < test_size) {
        CHECK_OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, shrunk));
        CHECK_EQ(sum, all - failing);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    for (int round = 0, left = FAILURE_FREE_ROUNDS; left > 0; round++) {
        if (test_rank == FAILING && worker->number == 0 && round == FAILURE_FREE_ROUNDS)
            test_signal_after(SIGKILL, 300e-6);
        run_round(worker);
        left -= size_of(worker->comm) < test_size;
    }
    CHECK_OK(MPI_Comm_free(&worker->comm));
    return NULL;
}

int main(int argc, char **argv)
{
    struct worker workers[THREADS];
    int level;

    test_init(&argc, &argv);
    CHECK_OK(MPI_Query_thread(&level));
    CHECK_EQ(level, MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &workers[i].comm));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
    return test_finalize();
}
