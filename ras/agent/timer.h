/* Timers on the service thread's loop, in nanoseconds. Any thread may set one. */
#ifndef BH_RAS_AGENT_TIMER_H
#define BH_RAS_AGENT_TIMER_H

#include "runtime/control/service.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/event.h>

/* The parameters of a callback before its argument. */
#define BH_RAS_FIRED evutil_socket_t fd BH_UNUSED, short what BH_UNUSED

static inline struct event *bh_ras_timer_new(event_callback_fn fire, void *argument)
{
    struct event *timer = evtimer_new(bh_service_base(), fire, argument);

    if (timer == NULL)
        bh_die("cannot make a timer: %s", bh_explain_errno(ENOMEM));
    return timer;
}

static inline void bh_ras_timer_set(struct event *timer, int64_t delay)
{
    struct timeval pause = bh_timeval(BH_MAX(delay, 0));

    event_add(timer, &pause);
}

#endif
