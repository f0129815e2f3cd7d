/* What bulkhead.h costs, each figure beside the bare MPI that it is measured against.
 *
 *     team-bench save       a save of 64 MiB a rank, and a Sendrecv of it plus a local copy
 *     team-bench async      an asynchronous save of the same, and a local copy
 *     team-bench durable    from such a save to its commit on disk, and a plain write and sync
 *     team-bench memory     memory at rest per byte of data: copies, parity, and shared data
 *     team-bench shrink     from a kill to the first allreduce, by revoke and shrink
 *     team-bench spare      the same through bulkhead_repair, with the last process as a spare */
#include "../timing.h"

#include <bulkhead.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BYTES = 64 << 20,
    ROUNDS = 15,
    WARM_UP = 100,
    FAILING_RANK = 1
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "team-bench: %s failed\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static double seconds_since(double start, MPI_Comm comm)
{
    MPI_Barrier(comm);
    return now() - start;
}

static void report_pair(const char *name, double *times, const char *plain_name, double *plain)
{
    double ratios[ROUNDS];
    int rank;

    for (int round = 0; round < ROUNDS; round++)
        ratios[round] = times[round] / plain[round];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("%s %.1f ms; %s %.1f ms; median ratio %.2f\n", name, median(times, ROUNDS) * 1e3,
               plain_name, median(plain, ROUNDS) * 1e3, median(ratios, ROUNDS));
}

static void compare_saves(void)
{
    char *data = malloc(3 * (size_t)BYTES), *own = data + BYTES, *replica = own + BYTES;
    double saves[ROUNDS], plain[ROUNDS];
    bulkhead_team *team;
    int found;

    require(data != NULL && bulkhead_start(MPI_COMM_WORLD, NULL, &team) == MPI_SUCCESS, "start");
    bulkhead_protect(team, 0, data, BYTES);
    for (int round = 0; round < ROUNDS; round++) {
        double start;

        memset(data, round + team->rank, BYTES);
        MPI_Barrier(team->comm);
        start = now();
        require(bulkhead_save(team) == MPI_SUCCESS, "a save");
        saves[round] = seconds_since(start, team->comm);
        start = now();
        memcpy(own, data, BYTES);
        MPI_Sendrecv(data, BYTES, MPI_BYTE, (team->rank + 1) % team->size, 0, replica, BYTES,
                     MPI_BYTE, (team->rank + team->size - 1) % team->size, 0, team->comm,
                     MPI_STATUS_IGNORE);
        plain[round] = seconds_since(start, team->comm);
    }
    memset(data, 0, BYTES);
    require(bulkhead_restore(team, &found) == MPI_SUCCESS && memcmp(data, own, BYTES) == 0,
            "the restore");
    report_pair("save", saves, "Sendrecv and copy", plain);
    bulkhead_finish(&team);
    free(data);
}

static bulkhead_team *start_with(struct bulkhead_options options, char **data)
{
    bulkhead_team *team;

    *data = malloc(2 * (size_t)BYTES);
    require(*data != NULL && bulkhead_start(MPI_COMM_WORLD, &options, &team) == MPI_SUCCESS,
            "start");
    memset(*data, 1, 2 * (size_t)BYTES);
    bulkhead_protect(team, 0, *data, BYTES);
    return team;
}

/* Of the slowest rank. It calls MPI only afterwards, since that would move the copies. */
static double longest_since(double start)
{
    double seconds = now() - start;

    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static void compare_async(void)
{
    double saves[ROUNDS], plain[ROUNDS];
    char *data;
    bulkhead_team *team = start_with((struct bulkhead_options){0}, &data);

    for (int round = 0; round < ROUNDS; round++) {
        double start = now();

        require(bulkhead_save_async(team) == MPI_SUCCESS, "a save");
        saves[round] = longest_since(start);
        /* It waits for the copies, and unlike a restore leaves the store as it is. */
        require(bulkhead_save(team) == MPI_SUCCESS, "a save");
        start = now();
        memcpy(data + BYTES, data, BYTES);
        plain[round] = longest_since(start);
    }
    report_pair("asynchronous save", saves, "copy", plain);
    bulkhead_finish(&team);
    free(data);
}

static void compare_durable(const char *directory)
{
    double saves[ROUNDS], plain[ROUNDS];
    char *data, path[4096];
    bulkhead_team *team = start_with(
        (struct bulkhead_options){.checkpoint_dir = directory, .checkpoint_interval = 1e-9}, &data);

    for (int round = 0; round < ROUNDS; round++) {
        double start;
        int fd;

        require(bulkhead_save(team) == MPI_SUCCESS, "a save");
        start = now();
        snprintf(path, sizeof path, "%s/checkpoint-%06d", directory, round + 1);
        while (access(path, F_OK) != 0)
            usleep(500);
        saves[round] = longest_since(start);
        usleep(200000); /* the oldest checkpoint is being removed */
        snprintf(path, sizeof path, "%s/plain-%d", directory, team->rank);
        start = now();
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        require(write(fd, data, BYTES) == BYTES && fsync(fd) == 0 && close(fd) == 0, "a write");
        plain[round] = longest_since(start);
        unlink(path);
    }
    report_pair("until the commit", saves, "write and sync", plain);
    bulkhead_finish(&team);
    free(data);
}

static double allocated(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (double)(heap.uordblks + heap.hblkhd);
}

static void report_memory(const char *name, struct bulkhead_options options, bool is_shared)
{
    char *data;
    bulkhead_team *team = start_with(options, &data);
    double before = allocated();

    if (is_shared)
        bulkhead_protect_slice(team, 0, data, BYTES, 0);
    for (int round = 0; round < 3; round++)
        require(bulkhead_save(team) == MPI_SUCCESS, "a save");
    if (team->rank == 0)
        printf("%s %.2f%s", name, (allocated() - before) / BYTES, is_shared ? "\n" : "; ");
    bulkhead_finish(&team);
    free(data);
}

static void compare_memory(void)
{
    report_memory("memory per byte with copies", (struct bulkhead_options){0}, false);
    report_memory("with parity", (struct bulkhead_options){.parity = 1}, false);
    report_memory("of shared data", (struct bulkhead_options){0}, true);
}

/* Allreduces until one fails. The failing rank dies straight after it has told the time. */
static double work_until_failure(MPI_Comm comm, int rank)
{
    double failure_time = 0;

    for (int round = 0;; round++) {
        double time = rank == FAILING_RANK ? now() : 0;

        if (MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, comm) != MPI_SUCCESS)
            return failure_time;
        failure_time = time;
        if (rank == FAILING_RANK && round == WARM_UP)
            raise(SIGKILL);
    }
}

static void report_recovery(MPI_Comm comm, double failure_time)
{
    int rank;

    require(MPI_Allreduce(MPI_IN_PLACE, &failure_time, 1, MPI_DOUBLE, MPI_MAX, comm) == MPI_SUCCESS,
            "the first allreduce");
    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        printf("%.0f us\n", (now() - failure_time) * 1e6);
}

static void recover_by_shrinking(void)
{
    MPI_Comm survivors;
    double failure_time;
    int rank;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    failure_time = work_until_failure(MPI_COMM_WORLD, rank);
    MPIX_Comm_revoke(MPI_COMM_WORLD);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    report_recovery(survivors, failure_time);
    MPI_Comm_free(&survivors);
}

static void recover_with_spare(void)
{
    const struct bulkhead_options options = {.policy = BULKHEAD_SPARES, .spares = 1};
    bulkhead_team *team;
    double failure_time = 0;

    require(bulkhead_start(MPI_COMM_WORLD, &options, &team) == MPI_SUCCESS && team != NULL,
            "start");
    if (!team->is_new) {
        failure_time = work_until_failure(team->comm, team->rank);
        require(bulkhead_repair(team) == MPI_SUCCESS, "the repair");
    }
    report_recovery(team->comm, failure_time);
    bulkhead_finish(&team);
}

int main(int argc, char **argv)
{
    const char *what = argc >= 2 ? argv[1] : "";

    MPI_Init(&argc, &argv);
    if (strcmp(what, "save") == 0)
        compare_saves();
    else if (strcmp(what, "async") == 0)
        compare_async();
    else if (strcmp(what, "durable") == 0 && argc == 3)
        compare_durable(argv[2]);
    else if (strcmp(what, "memory") == 0)
        compare_memory();
    else if (strcmp(what, "shrink") == 0)
        recover_by_shrinking();
    else if (strcmp(what, "spare") == 0)
        recover_with_spare();
    else
        require(false, "the choice of a benchmark");
    MPI_Finalize();
    return 0;
}
