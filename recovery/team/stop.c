/* When a process should stop: a signal has come, or its allocation is about to end. */
#include "recovery/team/team.h"

#include "runtime/util/settings.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct {
    pthread_once_t once;
    struct sigaction previous; /* for SIGTERM */
    atomic_int signal;
    atomic_bool is_asked;
    int64_t end; /* of the allocation, or 0 */
    _Atomic int64_t last_step, longest_step;
} stop = {PTHREAD_ONCE_INIT};

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    stop.signal = number;
    if (number != SIGTERM || !is_function(&stop.previous))
        return;
    if (stop.previous.sa_flags & SA_SIGINFO)
        stop.previous.sa_sigaction(number, info, context);
    else
        stop.previous.sa_handler(number);
}

/* An application's own handler for SIGUSR1 may mean anything, so that signal is then left to it. */
static void catch_signals(void)
{
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    const char *slurm = getenv("SLURM_JOB_END_TIME");
    struct sigaction user;

    sigaction(SIGTERM, NULL, &stop.previous);
    if (stop.previous.sa_handler != SIG_IGN)
        sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, NULL, &user);
    if (user.sa_handler == SIG_DFL)
        sigaction(SIGUSR1, &action, NULL);
    stop.end = bh_settings.end_time;
    if (stop.end == 0 && slurm != NULL && !bh_parse_duration(slurm, &stop.end))
        stop.end = 0;
}

void bh_stop_catch_signals(void)
{
    pthread_once(&stop.once, catch_signals);
}

void bh_stop_note_step(bool is_asked)
{
    int64_t now = bh_now(), before = atomic_exchange(&stop.last_step, now);

    if (before != 0 && now - before > stop.longest_step)
        stop.longest_step = now - before;
    if (is_asked)
        stop.is_asked = true;
}

bool bh_stop_is_handled(void)
{
    return stop.is_asked || (stop.signal == SIGTERM && is_function(&stop.previous));
}

int bh_stop_cause(int64_t reserve)
{
    if (stop.signal != 0 || stop.end == 0)
        return stop.signal;
    return bh_wall_time() + stop.longest_step + reserve + bh_settings.stop_margin >= stop.end
               ? SIGTERM
               : 0;
}
