#include "runtime/util/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    STATUS_BYTES = 8192
};

ssize_t bh_procfs_read(char *text, size_t size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd >= 0 ? read(fd, text, size - 1) : -1;

    if (fd >= 0)
        close(fd);
    text[BH_MAX(length, 0)] = '\0';
    return length;
}

bool bh_read_own_memory(void *to, uint64_t address, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed here */
    const struct iovec local = {to, size}, remote = {(void *)(uintptr_t)address, size};

    return syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0) == (long)size;
}

const char *bh_procfs_field(const char *status, const char *label)
{
    const char *line = strstr(status, label);

    return line != NULL ? line + strlen(label) : "0";
}

/* The process's number so many pid namespaces below that of /proc, or 0. */
static pid_t pid_at_depth(const char *status, int depth)
{
    char *at = (char *)bh_procfs_field(status, "\nNSpid:");
    long pid = 0;

    for (; depth >= 0 && *at == '\t'; depth--)
        pid = strtol(at, &at, 10);
    return depth < 0 ? (pid_t)pid : 0;
}

static int own_depth(void)
{
    char status[STATUS_BYTES];
    int depth = 0;

    bh_procfs_read(status, sizeof status, "/proc/self/status");
    while (pid_at_depth(status, depth + 1) != 0)
        depth++;
    return depth;
}

pid_t bh_procfs_shown_pid(pid_t pid)
{
    char description[1024];

    if (own_depth() == 0)
        return pid;

    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return 0;
    bh_procfs_read(description, sizeof description, "/proc/thread-self/fdinfo/%d", pidfd);
    close(pidfd);

    long shown = strtol(bh_procfs_field(description, "\nPid:\t"), NULL, 10);
    return (pid_t)BH_MAX(shown, 0);
}

pid_t bh_procfs_own_pid(pid_t shown)
{
    char status[STATUS_BYTES];
    int depth = own_depth();

    if (depth == 0)
        return shown;
    bh_procfs_read(status, sizeof status, "/proc/%d/status", shown);
    return pid_at_depth(status, depth);
}

void bh_procfs_visit_threads(pid_t pid, void (*visit)(const char *status, void *argument),
                             void *argument)
{
    char path[40], status[STATUS_BYTES];

    snprintf(path, sizeof path, "/proc/%d/task", bh_procfs_shown_pid(pid));

    DIR *threads = opendir(path);
    if (threads == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;)
        if (entry->d_name[0] != '.' &&
            bh_procfs_read(status, sizeof status, "%s/%s/status", path, entry->d_name) > 0)
            visit(status, argument);
    closedir(threads);
}
