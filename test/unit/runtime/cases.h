/* Runs each case of a test in a process of its own, since the runtime starts only once in one. */
#ifndef BH_TEST_UNIT_RUNTIME_CASES_H
#define BH_TEST_UNIT_RUNTIME_CASES_H

#include "test/unit/expect.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child dies with its parent. */
static inline pid_t fork_child(void)
{
    pid_t pid = fork();

    EXPECT(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static inline int wait_for_child(pid_t pid)
{
    int status;

    EXPECT(waitpid(pid, &status, 0) == pid);
    return status;
}

#define RUN_FORKED(function) run_forked(function, #function)

static inline void run_forked(void (*function)(void), const char *name)
{
    pid_t pid;

    fprintf(stderr, "case %s\n", name);
    pid = fork_child();
    if (pid == 0) {
        function();
        exit(0);
    }
    EXPECT(wait_for_child(pid) == 0);
}

#endif
