/* A solver with a fault at one rank, from one step on. diagnose.py finds the lines by their
 * comments.
 *
 *     faults NAME RANK STEP */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *fault;
static int rank, size, victim;
static bool has_begun;
static volatile bool forever = true;

static bool is(const char *name)
{
    return has_begun && strcmp(fault, name) == 0;
}

static bool strikes(const char *name)
{
    return is(name) && rank == victim;
}

static void *converge(void *unused)
{
    /* clang-format off */
    while (forever) continue; /* spin */
    /* clang-format on */
    return unused;
}

static void rest(void)
{
    while (forever)
        sleep(1000); /* sleep */
}

static void use_cpu(long milliseconds)
{
    struct timespec began, now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - began.tv_sec) * 1000 + (now.tv_nsec - began.tv_nsec) / 1000000 <
           milliseconds);
}

/* The threads inherit the one core. */
static void share_core(void)
{
    static pthread_t threads[8];
    static bool is_shared;
    cpu_set_t core;

    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    if (!is_shared)
        sched_setaffinity(0, sizeof core, &core);
    for (int i = 0; i < 8 && !is_shared; i++)
        pthread_create(&threads[i], NULL, converge, NULL);
    is_shared = true;
}

static void compute(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    int ends[2];

    if (strikes("spin"))
        converge(NULL);
    if (strikes("sleep") || strikes("test-loop") || is("idle"))
        rest();
    while (strikes("lock"))
        pthread_mutex_lock(&mutex); /* lock */
    while (strikes("read") && pipe(ends) == 0)
        forever = read(ends[0], ends, 1) > 0; /* read */
    if (strikes("shared-core"))
        share_core();
    if (is("shared-core"))
        use_cpu(20);
    else
        usleep(strikes("slow") || strikes("slow-halo") ? 60000 : 20000);
}

static void exchange(void)
{
    int left = (rank + size - 1) % size, right = (rank + 1) % size, found = 0, value = 0;
    int partner = rank == victim ? right : left;
    bool is_paired = rank == victim || left == victim;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[2];

    if (is("deadlock") && is_paired)
        MPI_Recv(&value, 1, MPI_INT, partner, 1, world, MPI_STATUS_IGNORE); /* deadlock */
    while (is("probe-loop") && is_paired && !found) {
        MPI_Iprobe(partner, 1, world, &found, MPI_STATUS_IGNORE);
        usleep(2000); /* probe-loop */
    }
    if (is("deadlock") || is("probe-loop"))
        return;
    MPI_Irecv(&value, 1, MPI_INT, left, strikes("wrong-tag"), world, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, right, 0, world, &requests[1]);
    while (is("test-loop") && !found)
        MPI_Testall(2, requests, &found, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* wrong-tag */
}

static MPI_Datatype make_record(MPI_Datatype first, MPI_Datatype second)
{
    MPI_Datatype record;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second},
                           &record);
    MPI_Type_commit(&record);
    return record;
}

static void agree(MPI_Datatype record)
{
    MPI_Datatype type = strikes("wrong-type") ? MPI_INT64_T : MPI_DOUBLE;
    MPI_Op op = strikes("wrong-op") ? MPI_MAX : MPI_SUM;
    int root = strikes("wrong-root") ? size - 1 : 0, count = strikes("wrong-size") ? 2 : 1;
    double values[2] = {0};

    if (!strikes("skipped-barrier"))
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Bcast(values, count, record, root, MPI_COMM_WORLD); /* bcast */
    if (is("wrong-root") || is("wrong-size"))
        rest();
    MPI_Allreduce(MPI_IN_PLACE, values, 1, type, op, MPI_COMM_WORLD); /* allreduce */
}

int main(int argc, char **argv)
{
    MPI_Datatype record, swapped;

    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    fault = argv[1];
    victim = (int)strtol(argv[2], NULL, 10);
    record = make_record(MPI_INT, MPI_FLOAT);
    swapped = make_record(MPI_FLOAT, MPI_INT);
    for (long step = 0;; step++) {
        has_begun = step >= strtol(argv[3], NULL, 10);
        compute();
        exchange();
        if (strikes("early-finalize"))
            break;
        if (!is("slow-halo"))
            agree(strikes("wrong-struct") ? swapped : record);
    }
    MPI_Finalize(); /* finalize */
    return forever ? 0 : 1;
}
