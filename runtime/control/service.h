/* The service thread: one libevent loop per process, with all signals blocked. It stays alive
 * while the application computes, and never takes the library lock. A rank whose service thread
 * stands still is evicted, so nothing on it may wait for another process, a pipe or a file system;
 * runtime/util/worker.h is for such work. */
#ifndef BH_RUNTIME_CONTROL_SERVICE_H
#define BH_RUNTIME_CONTROL_SERVICE_H

#include "runtime/util/assert.h"

#define BH_SERVICE_THREAD_NAME "bh-service"

struct event_base;

int bh_service_init(void);

/* Runs the posts made so far and joins the thread. Later posts are dropped. */
void bh_service_fini(void);

/* Thread-safe: any thread may add and activate events on it. It outlives bh_service_fini, so that
 * events can be freed afterwards. */
struct event_base *bh_service_base(void);

/* Any thread: has the service thread call `run` with a copy of `data`, in the order of posting. */
void bh_service_post(void (*run)(const void *data, size_t size), const void *data, size_t size);

/* Any thread: runs `run` on the service thread and waits for it. While there is no service thread,
 * the caller runs it. */
void bh_service_call(void (*run)(void *argument), void *argument);

bool bh_service_is_this_thread(void);
#define bh_assert_service_thread() bh_assert(bh_service_is_this_thread())

#endif
