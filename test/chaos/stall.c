#include "stall.h"

#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool disk_is_stalled;

static void await_disk(void)
{
    while (disk_is_stalled)
        test_sleep(0.01);
}

static bool is_journal(int fd)
{
    char link[48], path[4096] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal-") != NULL;
}

/* These two stand in for the C library's. */
ssize_t write(int fd, const void *bytes, size_t size)
{
    if (disk_is_stalled && is_journal(fd))
        await_disk();
    return syscall(SYS_write, fd, bytes, size);
}

int unlinkat(int directory, const char *name, int flags)
{
    await_disk();
    return (int)syscall(SYS_unlinkat, directory, name, flags);
}

/* Through a description of its own, so that the rank's stays blocking. */
static void fill_standard_error(void)
{
    int fd = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    CHECK(fd >= 0);
    fcntl(fd, F_SETPIPE_SZ, 1);
    while (write(fd, " ", 1) == 1)
        continue;
    close(fd);
}

static bool is_stopped(pid_t pid)
{
    char path[48], line[512] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    FILE *file = fopen(path, "re");
    CHECK(file != NULL && fgets(line, sizeof line, file) != NULL);
    fclose(file);
    return strstr(line, ") T ") != NULL;
}

void stall_begin(enum stall stall)
{
    disk_is_stalled = stall == STALLED_DISK;
    if (stall != STALLED_LAUNCHER)
        return;
    /* MPI_Init needs the launcher. */
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK(kill(getppid(), SIGSTOP) == 0);
    while (!is_stopped(getppid()))
        test_sleep(0.001);
    fill_standard_error();
    /* So that no rank stops it again after a survivor has let it continue. */
    CHECK_CLASS_EITHER(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){1}), MPI_SUCCESS,
                       MPIX_ERR_PROC_FAILED);
}

void stall_end(enum stall stall)
{
    disk_is_stalled = false;
    if (stall == STALLED_LAUNCHER)
        CHECK(kill(getppid(), SIGCONT) == 0);
}
