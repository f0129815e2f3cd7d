/* What the unit tests of the control plane share. Each forks its peers, which die with it. */
#ifndef BH_TEST_UNIT_PEERS_H
#define BH_TEST_UNIT_PEERS_H

#include "runtime/util/log.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : bh_die("%s:%d: %s is false", __FILE__, __LINE__, #condition))

/* The test's time limit ends a wait that is in vain. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(200)

static inline pid_t fork_peer(void)
{
    pid_t pid = fork();

    EXPECT(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

#endif
