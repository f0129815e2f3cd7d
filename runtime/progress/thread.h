/* The progress thread, which runs bh_progress while the application is outside MPI. It exists, and
 * below MPI_THREAD_MULTIPLE the library lock is in use, only while somebody retains it. It is not
 * the service thread, and never calls the application. Under the library lock. */
#ifndef BH_RUNTIME_PROGRESS_THREAD_H
#define BH_RUNTIME_PROGRESS_THREAD_H

#include <stdbool.h>

/* Call these from an entry point that is not nested in another, and from no task or handler.
 * Releasing drops the lock. If no thread can start, that is an error with a message. */
int bh_progress_thread_retain(void);
void bh_progress_thread_release(void);
bool bh_progress_thread_is_running(void);

/* While it is on, the thread sleeps only briefly: a device waits for it, and rings no doorbell. */
void bh_progress_thread_hurry(bool on);

/* The last stage of start-up, which retains it under BULKHEAD_PROGRESS=thread; and the first of
 * shut-down, which ends it whoever retains it. */
int bh_progress_thread_init(void);
void bh_progress_thread_fini(void);

#endif
