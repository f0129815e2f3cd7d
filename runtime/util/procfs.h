/* Reading /proc and /sys. /proc numbers processes as the pid namespace that mounted it does, which
 * after `unshare --pid` is not the caller's. A number from there is a "shown" pid. Any thread. */
#ifndef BH_RUNTIME_UTIL_PROCFS_H
#define BH_RUNTIME_UTIL_PROCFS_H

#include "runtime/util/util.h"

#include <sys/types.h>

/* Reads the start of a file into `text`, and terminates it. Returns the length, or -1. */
ssize_t bh_procfs_read(char *text, size_t size, const char *path_format, ...) BH_PRINTF(3);

/* What follows `label`, such as "\nPPid:\t", in the text of a status file; "0" if it is not there.
 * The kernel escapes a newline in a thread's name. */
const char *bh_procfs_field(const char *status, const char *label);

/* Copies through the kernel, so that a bad address only returns false. Safe in a signal handler. */
bool bh_read_own_memory(void *to, uint64_t address, size_t size);

/* Each returns 0 if the process is gone, or has no such number. */
pid_t bh_procfs_shown_pid(pid_t pid);
pid_t bh_procfs_own_pid(pid_t shown);

/* Calls `visit` with the text of the status file of each thread of a process. */
void bh_procfs_visit_threads(pid_t pid, void (*visit)(const char *status, void *argument),
                             void *argument);

#endif
