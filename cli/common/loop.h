/* The launcher's event loop. No callback blocks, so a rank's failure is always handled at once.
 * Main thread, except that any thread may call event_active. */
#ifndef BH_CLI_COMMON_LOOP_H
#define BH_CLI_COMMON_LOOP_H

#include "runtime/util/util.h"

#include <event2/event.h>

extern struct event_base *bh_loop;

/* Also blocks the signals that the launcher handles, so call it before any other thread starts.
 * `on_signal` runs on the loop. */
void bh_loop_init(void (*on_signal)(int number));

/* An event that fires whenever `fd` is readable. */
struct event *bh_loop_watch(int fd, event_callback_fn callback, void *context);

/* An event that fires when it is armed or activated. */
struct event *bh_loop_timer(event_callback_fn callback, void *context);
void bh_loop_arm(struct event *timer, int64_t nanoseconds);

/* Any thread. */
void bh_loop_once(int64_t nanoseconds, event_callback_fn callback, void *context);

/* Takes the default action of a signal that the loop handles. */
void bh_loop_raise(int number);

#endif
