#include "cli/run/config/restart.h"

#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/run/config/options.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* "COUNT HOST...": what one run tells the next. */
#define STATE "_BULKHEAD_RESTART"

#define FIRST_PAUSE (100 * BH_MILLISECOND)
#define LONGEST_PAUSE (30 * BH_SECOND)

static struct {
    int count;
    char **avoided;
    char **environment; /* these three as the user started the launcher */
    struct rlimit files;
    sigset_t blocked;
} restart;

void bh_restart_init(void)
{
    const char *given = getenv(STATE);
    char *state = bh_strdup(given != NULL ? given : "0"), *rest = state, count[16];

    bh_parse_int(strsep(&rest, " "), 0, INT_MAX, &restart.count);
    while (rest != NULL && *rest != '\0')
        bh_restart_avoid(strsep(&rest, " "));
    free(state);
    unsetenv(STATE);
    snprintf(count, sizeof count, "%d", restart.count);
    setenv("BULKHEAD_RESTARTS", count, 1);
    bh_argv_add_all(&restart.environment, environ);
    getrlimit(RLIMIT_NOFILE, &restart.files);
    sigprocmask(SIG_BLOCK, NULL, &restart.blocked);
}

int bh_restart_count(void)
{
    return restart.count;
}

void bh_restart_keep(const char *assignment)
{
    bh_argv_assign(&restart.environment, assignment);
}

void bh_restart_avoid(const char *host)
{
    if (!bh_restart_avoids(host))
        bh_argv_add(&restart.avoided, host);
}

bool bh_restart_avoids(const char *host)
{
    return bh_argv_has(restart.avoided, host);
}

/* The event loop has left the signals blocked. Those meant for ranks are dropped. Returns one that
 * ends the launcher, or 0. */
static int pause_for(int64_t nanoseconds)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    int64_t end = bh_now() + nanoseconds;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < BH_COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    for (int64_t left; (left = end - bh_now()) > 0;) {
        int number = sigtimedwait(&set, NULL, &BH_TIMESPEC(left));
        struct sigaction action;

        if (number > 0 && number != SIGUSR1 && number != SIGUSR2 && number != SIGPIPE &&
            (number != SIGHUP || sigaction(SIGHUP, NULL, &action) != 0 ||
             action.sa_handler != SIG_IGN))
            return number;
    }
    return 0;
}

/* A team stops with these statuses when its allocation is about to end. Where no end is known,
 * SIGTERM to the ranks alone may be one host's shutdown, which a restart outlives. */
static bool is_preempted(int status)
{
    return status == 128 + SIGUSR1 ||
           (status == 128 + SIGTERM &&
            (bh_settings.end_time != 0 || getenv("SLURM_JOB_END_TIME") != NULL));
}

int bh_restart(char **argv, int status)
{
    if (restart.count >= bh_options.max_restarts) {
        if (restart.count > 0)
            bh_log("the job has failed again, and --max-restarts allows no more");
        return status;
    }
    if (is_preempted(status)) {
        bh_log("status %d means that the allocation is ending, so there is no restart", status);
        return status;
    }
    bh_log("the job has failed with status %d; restart %d of at most %d", status, restart.count + 1,
           bh_options.max_restarts);

    int number = pause_for(BH_MIN(FIRST_PAUSE << BH_MIN(restart.count, 16), LONGEST_PAUSE));

    if (number != 0)
        return 128 + number;

    char *hosts = bh_argv_join(restart.avoided, " "), **command = NULL;

    bh_argv_addf(&restart.environment, STATE "=%d %s", restart.count + 1, hosts);
    bh_argv_add_all(&command, (char *[]){"bulkhead", "run", NULL});
    bh_argv_add_all(&command, argv + 1);
    setrlimit(RLIMIT_NOFILE, &restart.files);
    sigprocmask(SIG_SETMASK, &restart.blocked, NULL);

    char *self = bh_own_path();

    execve(self, command, restart.environment);
    bh_log("cannot start the job again: %s", bh_explain_errno(errno));
    free(self);
    free(hosts);
    bh_argv_free(command);
    return status;
}
