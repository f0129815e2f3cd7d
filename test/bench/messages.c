/* The point-to-point rows. Those between ranks 0 and 1 leave the others idle. */
#include "workloads.h"

#include <unistd.h>

enum {
    LONG_WINDOW = 8, /* messages of the row's size in flight */
    POLLS = 100,
    UNSENT_TAG = 1 << 14
};

/* A busy rank computes for longer than its message takes. */
static const double BUSY_SECONDS_PER_DOUBLE = 4e-9;

/* Until a rank that has called usleep has left its core idle. */
static const double FALLING_ASLEEP_SECONDS = 2e-4;

static void acknowledge(const struct run *run)
{
    if (run->rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
}

/* Each rank returns the very buffer that it has just received, so no copy stays in a cache. */
static void pingpong(struct run *run)
{
    if (run->rank == 0) {
        MPI_Send(run->iteration == 0 ? run->out : run->in, run->count, MPI_DOUBLE, 1, 0,
                 MPI_COMM_WORLD);
        MPI_Recv(run->in, run->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (run->rank == 1) {
        MPI_Recv(run->in, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(run->in, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
}

static bool pingpong_is_right(const struct run *run)
{
    return run->rank > 1 || holds(run, run->in, 0, 0, run->count);
}

/* One double in each message. */
static void rate(struct run *run)
{
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];

    if (run->rank > 1)
        return;
    for (int i = 0; i < WINDOW; i++) {
        if (run->rank == 0)
            MPI_Isend(run->out + i, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(run->in + i, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(WINDOW, requests, statuses);
    acknowledge(run);
}

static bool rate_is_right(const struct run *run)
{
    return run->rank != 1 || holds(run, run->in, 0, 0, WINDOW);
}

static void halo(struct run *run)
{
    MPI_Sendrecv(run->out, 1, run->column, neighbor(run, 1), 0, run->in, 1, run->column,
                 neighbor(run, -1), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static bool halo_is_right(const struct run *run)
{
    bool equal = true;

    for (int i = 0; i < run->count * STRIDE; i += STRIDE)
        equal &= holds(run, run->in + i, neighbor(run, -1), i, 1);
    return equal;
}

/* Rank `busy` computes between its start and its wait, and the other after its blocking call. */
static void transfer_beside_work(struct run *run, int busy)
{
    MPI_Request request;

    if (run->rank > 1)
        return;
    if (run->rank == 0)
        MPI_Isend(run->out, run->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(run->in, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    if (run->rank != busy)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    compute(run->count * BUSY_SECONDS_PER_DOUBLE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    acknowledge(run);
}

static void busy_sender(struct run *run)
{
    transfer_beside_work(run, 0);
}

static void busy_receiver(struct run *run)
{
    transfer_beside_work(run, 1);
}

static bool message_is_right(const struct run *run)
{
    return run->rank != 1 || holds(run, run->in, 0, 0, run->count);
}

static void iprobe(struct run *run)
{
    for (int i = 0, found; i < POLLS; i++) {
        MPI_Iprobe(MPI_ANY_SOURCE, UNSENT_TAG, run->ring, &found, MPI_STATUS_IGNORE);
        if (found)
            fatal_error("wrong result in", "iprobe");
    }
}

static void test(struct run *run)
{
    MPI_Request request;

    MPI_Irecv(NULL, 0, MPI_BYTE, neighbor(run, -1), UNSENT_TAG, run->ring, &request);
    for (int i = 0, done; i < POLLS; i++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done)
            fatal_error("wrong result in", "test");
    }
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Each rank has `count` messages of `length` doubles under way to the next, and as many from the
 * one before. */
static void start_exchanges(struct run *run, int count, int length, MPI_Request *requests)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(run->in + i * length, length, MPI_DOUBLE, neighbor(run, -1), i, MPI_COMM_WORLD,
                  &requests[i]);
    for (int i = 0; i < count; i++)
        MPI_Isend(run->out + i * length, length, MPI_DOUBLE, neighbor(run, 1), i, MPI_COMM_WORLD,
                  &requests[count + i]);
}

static void window(struct run *run)
{
    MPI_Request requests[2 * LONG_WINDOW];
    MPI_Status statuses[2 * LONG_WINDOW];

    start_exchanges(run, LONG_WINDOW, run->count, requests);
    MPI_Waitall(2 * LONG_WINDOW, requests, statuses);
}

static bool window_is_right(const struct run *run)
{
    return holds(run, run->in, neighbor(run, -1), 0, LONG_WINDOW * run->count);
}

static void waitany(struct run *run)
{
    MPI_Request requests[2 * WINDOW];

    start_exchanges(run, WINDOW, 1, requests);
    for (int i = 0, index; i < 2 * WINDOW; i++)
        MPI_Waitany(2 * WINDOW, requests, &index, MPI_STATUS_IGNORE);
}

static bool waitany_is_right(const struct run *run)
{
    return holds(run, run->in, neighbor(run, -1), 0, WINDOW);
}

/* The messages are received from any source, the last one first. */
static void wildcard(struct run *run)
{
    MPI_Request requests[BACKLOG];
    MPI_Status statuses[BACKLOG];

    for (int i = 0; i < BACKLOG; i++)
        MPI_Isend(run->out + i, 1, MPI_DOUBLE, neighbor(run, 1), i, MPI_COMM_WORLD, &requests[i]);
    for (int i = BACKLOG - 1; i >= 0; i--)
        MPI_Recv(run->in + i, 1, MPI_DOUBLE, MPI_ANY_SOURCE, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(BACKLOG, requests, statuses);
}

static bool wildcard_is_right(const struct run *run)
{
    return holds(run, run->in, neighbor(run, -1), 0, BACKLOG);
}

/* All others send a window of messages to rank 0, which takes them as they come. */
static void incast(struct run *run)
{
    for (int i = 0; run->rank > 0 && i < LONG_WINDOW; i++)
        MPI_Send(run->out, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    for (int i = 0; run->rank == 0 && i < LONG_WINDOW * (run->size - 1); i++) {
        MPI_Status status;

        MPI_Recv(run->in, run->count, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        if (!holds(run, run->in + run->count - 1, status.MPI_SOURCE, run->count - 1, 1))
            fatal_error("wrong result in", "incast");
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

const struct workload messages[] = {
    {"pingpong", pingpong, pingpong_is_right, 2},
    {"rate", rate, rate_is_right, WINDOW},
    {"halo", halo, halo_is_right, 1, STRIDE},
    {"busy-sender", busy_sender, message_is_right, 1},
    {"busy-receiver", busy_receiver, message_is_right, 1},
    {"iprobe", iprobe, NULL, POLLS},
    {"test", test, NULL, POLLS},
    {"window", window, window_is_right, LONG_WINDOW, LONG_WINDOW},
    {"waitany", waitany, waitany_is_right, WINDOW},
    {"wildcard", wildcard, wildcard_is_right, BACKLOG},
    {"incast", incast, NULL, LONG_WINDOW},
    {NULL},
};

/* Of this thread, so that a progress thread on the same core hides nothing. */
static double cpu_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The seconds that rank 1 spends in MPI for a receive, with that much computing in the middle. The
 * sender sleeps, so that two cores leave one for a progress thread. */
static double time_in_calls(struct run *run, double computing)
{
    MPI_Request request = MPI_REQUEST_NULL;
    double start;

    renew_data(run);
    if (run->rank == 0)
        MPI_Isend(run->out, run->count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (run->rank == 1)
        compute(FALLING_ASLEEP_SECONDS);
    start = now();
    if (run->rank == 1) {
        MPI_Irecv(run->in, run->count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
        for (double end = cpu_seconds() + computing; cpu_seconds() < end;)
            continue;
    } else {
        usleep((useconds_t)((FALLING_ASLEEP_SECONDS + run->count * BUSY_SECONDS_PER_DOUBLE) * 2e6));
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    start = now() - start - computing;
    if (!message_is_right(run))
        fatal_error("wrong result in", "exposed");
    MPI_Bcast(&start, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD);
    return start;
}

double measure_exposure(size_t bytes)
{
    enum {
        SAMPLES = 21
    };
    struct run run = begin_run(find_workload("pingpong"), bytes);
    double alone[SAMPLES], beside_work[SAMPLES];

    for (int i = 0; i < SAMPLES; i++) {
        alone[i] = time_in_calls(&run, 0);
        beside_work[i] = time_in_calls(&run, run.count * BUSY_SECONDS_PER_DOUBLE);
    }
    end_run(&run);
    return 100 * median(beside_work, SAMPLES) / median(alone, SAMPLES);
}
