/* A manager hands out ranges of numbers, and workers count the primes in them. When a worker dies,
 * the manager acknowledges that and gives its range to another. Nothing needs a revoke or a shrink,
 * because the survivors can still talk to each other. The manager itself must live.
 *
 *     mpicc workers.c -o workers && bulkhead run -n 4 ./workers 1 3     # workers 1 and 3 die
 */
#include <mpi.h>

#include <mpi-ext.h> /* where Open MPI keeps ULFM; Bulkhead does not need it */

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MANAGER = 0,
    TASKS = 50,
    NUMBERS_PER_TASK = 20000,
    NO_TASK = -1, /* as a message: stop */
    DEAD = -2
};

static int count_primes(int task)
{
    int primes = 0;

    for (int number = task * NUMBERS_PER_TASK; number < (task + 1) * NUMBERS_PER_TASK; number++) {
        int divisor = 2;

        while (divisor * divisor <= number && number % divisor != 0)
            divisor++;
        primes += number >= 2 && divisor * divisor > number;
    }
    return primes;
}

static int work(bool doomed)
{
    int task;

    while (MPI_Recv(&task, 1, MPI_INT, MANAGER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ==
           MPI_SUCCESS) {
        int primes;

        if (task == NO_TASK)
            return EXIT_SUCCESS;
        if (doomed)
            raise(SIGKILL);
        primes = count_primes(task);
        /* If the manager is dead, the next receive says so. */
        MPI_Send(&primes, 1, MPI_INT, MANAGER, 0, MPI_COMM_WORLD);
    }
    fprintf(stderr, "workers: the manager died\n");
    return EXIT_FAILURE;
}

struct manager {
    int ranks;
    int *task_of; /* for each rank: a task, NO_TASK or DEAD */
    int waiting[TASKS], waiting_count;
    int deaths; /* acknowledged */
};

/* Returns how many workers are busy. A failed send needs no care: the next receive reports it. */
static int hand_out(struct manager *manager)
{
    int busy = 0;

    for (int worker = 1; worker < manager->ranks; worker++) {
        if (manager->task_of[worker] == NO_TASK && manager->waiting_count > 0) {
            manager->task_of[worker] = manager->waiting[--manager->waiting_count];
            MPI_Send(&manager->task_of[worker], 1, MPI_INT, worker, 0, MPI_COMM_WORLD);
        }
        busy += manager->task_of[worker] >= 0;
    }
    return busy;
}

/* Until a failure is acknowledged, MPI_ANY_SOURCE fails: the failed process might have been the
 * sender. */
static void take_back_tasks(struct manager *manager)
{
    int known = manager->deaths;
    MPI_Group world, failed;

    MPIX_Comm_ack_failed(MPI_COMM_WORLD, manager->ranks, &manager->deaths);
    /* The group keeps its order as it grows, so the new failures follow the known ones. */
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int worker; known < manager->deaths; known++) {
        MPI_Group_translate_ranks(failed, 1, &known, world, &worker);
        printf("worker %d died\n", worker);
        if (manager->task_of[worker] >= 0)
            manager->waiting[manager->waiting_count++] = manager->task_of[worker];
        manager->task_of[worker] = DEAD;
    }
    MPI_Group_free(&world);
    MPI_Group_free(&failed);
}

static int manage(int ranks)
{
    struct manager manager = {.ranks = ranks, .task_of = malloc(ranks * sizeof(int))};
    int total = 0, stop = NO_TASK;

    if (manager.task_of == NULL)
        return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    for (int rank = 0; rank < ranks; rank++)
        manager.task_of[rank] = NO_TASK;
    for (int task = 0; task < TASKS; task++)
        manager.waiting[manager.waiting_count++] = task;

    while (hand_out(&manager) > 0) {
        MPI_Status status;
        int primes;

        if (MPI_Recv(&primes, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status) !=
            MPI_SUCCESS) {
            take_back_tasks(&manager);
        } else if (manager.task_of[status.MPI_SOURCE] != DEAD) {
            /* A failed worker's last result is dropped, because its task was handed out again. */
            total += primes;
            manager.task_of[status.MPI_SOURCE] = NO_TASK;
        }
    }
    /* Tasks are left only if no worker is. */
    while (manager.waiting_count > 0)
        total += count_primes(manager.waiting[--manager.waiting_count]);

    for (int worker = 1; worker < ranks; worker++)
        MPI_Send(&stop, 1, MPI_INT, worker, 0, MPI_COMM_WORLD);
    printf("%d primes below %d\n", total, TASKS * NUMBERS_PER_TASK);
    free(manager.task_of);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    int rank, ranks, status;
    bool doomed = false;

    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int i = 1; i < argc; i++)
        doomed |= strtol(argv[i], NULL, 10) == rank;

    status = rank == MANAGER ? manage(ranks) : work(doomed);
    MPI_Finalize();
    return status;
}
