/* status BULKHEAD: what `bulkhead status` says of ranks that wait in a window. Rank 0 is always the
 * one that they wait for. */
#include "window.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *bulkhead;

static void read_status(char *report, size_t size)
{
    char *words[] = {bulkhead, "status", "--stalled-after", "20ms", NULL};
    posix_spawn_file_actions_t actions;
    FILE *output = tmpfile();
    pid_t child;

    CHECK(output != NULL);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    CHECK_EQ(posix_spawn(&child, bulkhead, &actions, NULL, words, environ), 0);
    CHECK_EQ(waitpid(child, &(int){0}, 0), child);
    posix_spawn_file_actions_destroy(&actions);
    CHECK_EQ(fseek(output, 0, SEEK_SET), 0);
    report[fread(report, 1, size - 1, output)] = '\0';
    fclose(output);
}

/* The runner's time limit ends a wait in vain. */
static void await_report(const char *wait)
{
    static char report[1 << 16];

    test_context("awaiting \"%s\"", wait);
    do {
        test_sleep(0.03);
        read_status(report, sizeof report);
    } while (strstr(report, wait) == NULL || strstr(report, "rank 0 (pid") == NULL);
    puts(report);
}

int main(int argc, char **argv)
{
    struct window window;
    MPI_Group others;

    test_init(&argc, &argv);
    CHECK(argc == 2 && test_size == 3);
    bulkhead = argv[1];
    window = open_window(ALLOCATED, 8);
    others = test_rank == 0 ? group_of(2, (int[]){1, 2}) : group_of(1, (int[]){0});
    CHECK_OK(MPI_Win_set_name(window.win, "halo"));

    if (test_rank == 0)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window.win));
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0)
        await_report("MPI_Win_lock for the lock of target 2, held by rank 0, on window \"halo\"");
    if (test_rank == 1)
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, window.win));
    if (test_rank != 2)
        CHECK_OK(MPI_Win_unlock(2, window.win));
    CHECK_OK(MPI_Barrier(test_comm));

    if (test_rank == 0)
        await_report("MPI_Win_fence on window \"halo\"");
    fence(&window);

    if (test_rank == 0) {
        await_report("MPI_Win_wait");
        CHECK_OK(MPI_Win_start(others, 0, window.win));
        CHECK_OK(MPI_Win_complete(window.win));
    } else {
        CHECK_OK(MPI_Win_post(others, 0, window.win));
        CHECK_OK(MPI_Win_wait(window.win));
    }
    CHECK_OK(MPI_Group_free(&others));
    close_window(&window);
    return test_finalize();
}
