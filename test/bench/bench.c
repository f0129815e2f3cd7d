/* A benchmark in plain MPI, so that it builds against any library.
 *
 *     bench MILLISECONDS [ROW:BYTES]...
 *
 * Prints "ROW:BYTES VALUE" for each row, after measuring it for about MILLISECONDS. The value is
 * in microseconds, for `memory` in KiB, and for `exposed` in percent. Without rows it only starts
 * and stops. With BENCH_THREADS set it asks for MPI_THREAD_MULTIPLE. */
#include "workloads.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* A batch is long enough to hide the clock, and the barrier before it, which ranks that share a
 * core leave one after the other. */
static const double BATCH_SECONDS = 3e-3, BATCH_SECONDS_PER_RANK = 1e-4;

/* Before a kill. Straight after its start, Open MPI takes some 40 ms longer to recover. */
static const double SETTLING_SECONDS = 0.25;

enum {
    MIN_BATCHES = 3,
    MAX_BATCHES = 1000
};

static double across_ranks(double value, MPI_Op op, MPI_Comm comm)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, comm);
    return value;
}

/* The slowest rank's time. The data is new for each batch, and checked after it. */
static double time_batch(const struct workload *workload, struct run *run, int iterations)
{
    double start, seconds;

    renew_data(run);
    MPI_Barrier(MPI_COMM_WORLD);
    start = now();
    for (run->iteration = 0; run->iteration < iterations; run->iteration++)
        workload->step(run);
    seconds = across_ranks(now() - start, MPI_MAX, MPI_COMM_WORLD);
    if (workload->is_right != NULL && !workload->is_right(run))
        fatal_error("wrong result in", workload->name);
    return seconds;
}

static double time_workload(const struct workload *workload, size_t bytes, double budget)
{
    static double samples[MAX_BATCHES];
    struct run run = begin_run(workload, bytes);
    double enough = MAX(BATCH_SECONDS, BATCH_SECONDS_PER_RANK * run.size);
    int iterations = 1, batches = 0;

    /* Twice in a row, since a first use or an interruption makes a short batch look long. */
    for (int long_batches = 0; long_batches < 2;) {
        double seconds = time_batch(workload, &run, iterations);

        long_batches = seconds < enough ? 0 : long_batches + 1;
        if (long_batches == 0)
            iterations *= seconds < enough / 16 ? 8 : 2;
    }
    for (double spent = 0; batches < MIN_BATCHES || (spent < budget && batches < MAX_BATCHES);) {
        samples[batches] = time_batch(workload, &run, iterations);
        spent += samples[batches++];
    }
    end_run(&run);
    return median(samples, batches) / iterations / workload->operations * 1e6;
}

/* The mean over the ranks, once each has exchanged a little data with every other. */
static double resident_kib(void)
{
    FILE *file = fopen("/proc/self/statm", "r");
    const struct workload *alltoall = find_workload("alltoall");
    struct run run = begin_run(alltoall, 8);
    char line[200];
    double kib;

    time_batch(find_workload("allreduce"), &run, 10);
    time_batch(alltoall, &run, 10);
    end_run(&run);
    if (file == NULL || fgets(line, sizeof line, file) == NULL)
        fatal_error("cannot read", "/proc/self/statm");
    fclose(file);
    kib = strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
    return across_ranks(kib, MPI_SUM, MPI_COMM_WORLD) / run.size;
}

/* The time of the failure passes through a file, since the failing rank can send nothing then. */
static int open_stamp(void)
{
    const char *path = getenv("BENCH_STAMP");
    int file = path != NULL ? open(path, O_RDWR | O_CREAT, 0600) : -1;

    if (file < 0)
        fatal_error("name a scratch file in", "BENCH_STAMP");
    return file;
}

/* From the kill of the last rank, which holds `bytes` of memory, until every survivor has finished
 * an allreduce on the shrunk communicator. It must be the last row of its job. */
static double time_recovery(size_t bytes)
{
    int stamp = open_stamp(), rank, size, one = 1, sum = 0;
    double killed = 0, recovered;
    MPI_Comm comm, shrunk;
    char *resident;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    resident = allocate_touched(rank == size - 1 ? bytes : 0);
    for (double start = now();
         MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;) {
        if (rank == size - 1 && now() - start > SETTLING_SECONDS) {
            killed = now();
            if (pwrite(stamp, &killed, sizeof killed, 0) != sizeof killed)
                fatal_error("cannot write", "BENCH_STAMP");
            raise(SIGKILL);
        }
    }
    MPIX_Comm_revoke(comm);
    MPIX_Comm_shrink(comm, &shrunk);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, shrunk);
    recovered = across_ranks(now(), MPI_MAX, shrunk);
    if (sum != size - 1 || pread(stamp, &killed, sizeof killed, 0) != sizeof killed)
        fatal_error("wrong result in", "recovery");
    MPI_Comm_free(&shrunk);
    MPI_Comm_free(&comm);
    free(resident);
    close(stamp);
    return (recovered - killed) * 1e6;
}

static double time_growth(double (*time_once)(int count), size_t count)
{
    double samples[MIN_BATCHES];

    for (int batch = 0; batch < MIN_BATCHES; batch++)
        samples[batch] = across_ranks(time_once((int)count), MPI_MAX, MPI_COMM_WORLD);
    return median(samples, MIN_BATCHES) * 1e6;
}

static double measure(const char *row, double budget)
{
    int length = (int)strcspn(row, ":");
    size_t bytes = row[length] == ':' ? strtoull(row + length + 1, NULL, 10) : 0;
    char name[32];

    snprintf(name, sizeof name, "%.*s", length, row);
    if (strcmp(name, "memory") == 0)
        return resident_kib();
    if (strcmp(name, "recovery") == 0)
        return time_recovery(bytes);
    if (strcmp(name, "exposed") == 0)
        return measure_exposure(bytes);
    if (strcmp(name, "queue") == 0)
        return time_growth(time_queue, bytes);
    if (strcmp(name, "communicators") == 0)
        return time_growth(time_communicators, bytes);
    return time_workload(find_workload(name), bytes, budget);
}

/* Jobs of several libraries take turns at each row, so that all meet the machine at one speed. A
 * rank writes a byte to one FIFO, and sleeps until it can read one from the other. */
static void await_turn(void)
{
    const char *idle_path = getenv("BENCH_IDLE"), *turn_path = getenv("BENCH_TURN");
    int idle, turn;

    if (idle_path == NULL || turn_path == NULL)
        return;
    idle = open(idle_path, O_WRONLY);
    turn = open(turn_path, O_RDONLY);
    if (write(idle, "", 1) != 1 || read(turn, &(char){0}, 1) != 1)
        fatal_error("no turn comes from", turn_path);
    close(idle);
    close(turn);
}

int main(int argc, char **argv)
{
    int level = getenv("BENCH_THREADS") != NULL ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int rank, provided;

    MPI_Init_thread(&argc, &argv, level, &provided);
    if (provided < level)
        fatal_error("the library lacks", "MPI_THREAD_MULTIPLE");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    await_turn();
    for (int i = 2; i < argc; i++) {
        double value = measure(argv[i], strtod(argv[1], NULL) * 1e-3);

        if (rank == 0)
            printf("%s %.4f\n", argv[i], value);
        fflush(stdout);
        await_turn();
    }
    MPI_Finalize();
    return 0;
}
