#include "cli/doctor/agent.h"
#include "cli/doctor/finding.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONG_BYTES = 4 << 20,
    /* More than a jumbo frame, which a switch with a smaller MTU drops. */
    PROBE_BYTES = 16 << 10,
    SHORT_ROUNDS = 201,
    LONG_ROUNDS = 7
};

static struct {
    int rank, size;
    char *const *hosts;
    char *buffer, (*probes)[PROBE_BYTES];
} routes;

static bool completes_by(MPI_Request *request, int64_t deadline)
{
    int is_done = 0, error;

    while ((error = MPI_Test(request, &is_done, MPI_STATUS_IGNORE)) == MPI_SUCCESS && !is_done &&
           bh_now() < deadline)
        usleep(200);
    return error == MPI_SUCCESS && is_done;
}

/* All at once, so that one bad route does not make others late. Returns whether all worked. */
static bool try_all_routes(int64_t deadline)
{
    MPI_Request *receives = bh_alloc(2 * (size_t)routes.size * sizeof *receives);
    MPI_Request *sends = receives + routes.size;
    bool all_work = true;

    for (int peer = 0; peer < routes.size; peer++) {
        MPI_Irecv(routes.probes[peer], PROBE_BYTES, MPI_BYTE, peer, 0, MPI_COMM_WORLD,
                  &receives[peer]);
        MPI_Isend(routes.buffer, PROBE_BYTES, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &sends[peer]);
    }
    for (int peer = 0; peer < routes.size; peer++) {
        if (completes_by(&receives[peer], deadline) && completes_by(&sends[peer], deadline))
            continue;
        bh_doctor_report(BH_DOCTOR_PROBLEM, "routes",
                         "no message passes to and from %s; check the firewall and the MTU, or "
                         "name a device that reaches it in BULKHEAD_NET_DEVICE",
                         routes.hosts[peer]);
        all_work = false;
    }
    free(receives);
    return all_work;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

/* The median time one way, in nanoseconds. */
static double ping_pong(int peer, bool begins, int bytes, int rounds)
{
    int64_t times[SHORT_ROUNDS];

    for (int round = 0; round < rounds; round++) {
        int64_t began = bh_now();

        if (begins)
            MPI_Send(routes.buffer, bytes, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
        MPI_Recv(routes.buffer, bytes, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (!begins)
            MPI_Send(routes.buffer, bytes, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
        times[round] = bh_now() - began;
    }
    qsort(times, (size_t)rounds, sizeof *times, compare_times);

    int64_t median = times[rounds / 2];

    return (double)median / 2;
}

/* In two phases, so that each host takes part in one measurement at a time. */
static void measure_neighbors(void)
{
    for (int phase = 0; phase < 2; phase++) {
        bool begins = routes.rank % 2 == phase;
        int peer = routes.rank + (begins ? 1 : -1);

        MPI_Barrier(MPI_COMM_WORLD);
        if (peer < 0 || peer == routes.size)
            continue;

        double latency = ping_pong(peer, begins, 8, SHORT_ROUNDS);
        double transfer = ping_pong(peer, begins, LONG_BYTES, LONG_ROUNDS);

        if (begins)
            bh_doctor_report(BH_DOCTOR_OK, "speed", "%.2f us and %.2f GB/s to %s", latency / 1000,
                             LONG_BYTES / transfer, routes.hosts[peer]);
    }
}

int bh_doctor_check_routes(char *const *hosts)
{
    MPI_Request request;

    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &routes.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &routes.size);
    routes.hosts = hosts;
    routes.buffer = bh_alloc(LONG_BYTES);
    routes.probes = bh_alloc((size_t)routes.size * sizeof *routes.probes);

    int64_t patience = bh_settings.startup_timeout / 3, deadline = bh_now() + patience;
    int works = try_all_routes(deadline);

    /* A rank without problems of its own waits until the others have reported theirs. */
    MPI_Iallreduce(MPI_IN_PLACE, &works, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD, &request);
    if (!completes_by(&request, deadline + patience / 4) || !works) {
        usleep((useconds_t)(BH_MAX(deadline + patience / 4 - bh_now(), 0) / BH_MICROSECOND));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    measure_neighbors();
    free(routes.buffer);
    free(routes.probes);
    return MPI_Finalize();
}
