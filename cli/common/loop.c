#include "cli/common/loop.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <event2/thread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

struct event_base *bh_loop;
static void (*signal_handler)(int number);

static void read_signals(evutil_socket_t fd, short what BH_UNUSED, void *context BH_UNUSED)
{
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof info) == sizeof info)
        signal_handler((int)info.ssi_signo);
}

static int open_signals(void)
{
    static const int handled[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2};
    struct sigaction hangup;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < BH_COUNT_OF(handled); i++)
        sigaddset(&set, handled[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&set, SIGHUP);

    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

    /* Blocked, these turn into errors of the read or write that would raise them. */
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGTTIN);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

void bh_loop_init(void (*on_signal)(int number))
{
    int signals = open_signals();
    struct event_config *config = event_config_new();

    evthread_use_pthreads();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    bh_loop = event_base_new_with_config(config);
    event_config_free(config);
    if (signals < 0 || bh_loop == NULL)
        bh_die("cannot make an event loop: %s", bh_explain_errno(errno));
    signal_handler = on_signal;
    bh_loop_watch(signals, read_signals, NULL);
}

static struct event *make_event(int fd, short what, event_callback_fn callback, void *context)
{
    struct event *event = event_new(bh_loop, fd, what, callback, context);

    if (event == NULL)
        bh_die("cannot make an event: %s", bh_explain_errno(ENOMEM));
    return event;
}

struct event *bh_loop_watch(int fd, event_callback_fn callback, void *context)
{
    struct event *event = make_event(fd, EV_READ | EV_PERSIST, callback, context);

    event_add(event, NULL);
    return event;
}

struct event *bh_loop_timer(event_callback_fn callback, void *context)
{
    return make_event(-1, 0, callback, context);
}

void bh_loop_arm(struct event *timer, int64_t nanoseconds)
{
    struct timeval delay = bh_timeval(nanoseconds);

    event_add(timer, &delay);
}

void bh_loop_once(int64_t nanoseconds, event_callback_fn callback, void *context)
{
    struct timeval delay = bh_timeval(nanoseconds);

    event_base_once(bh_loop, -1, EV_TIMEOUT, callback, context, &delay);
}

void bh_loop_raise(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}
