/* Workers: background threads for the system calls that may block for ever, which the service
 * thread and the failure paths must not make. A worker runs its tasks in order, and has a thread
 * only while there are some. Any thread. */
#ifndef BH_RUNTIME_UTIL_WORKER_H
#define BH_RUNTIME_UTIL_WORKER_H

#include "runtime/util/util.h"

/* Apart, so that a stalled disk holds up no message, and a full pipe no journal. */
enum bh_worker {
    BH_WORKER_LOG,  /* standard error */
    BH_WORKER_DISK, /* the state directory */
    BH_WORKER_GPU,  /* freeing device memory */
    BH_WORKERS
};

typedef void bh_worker_task(const void *data, size_t size);

/* Has the worker call `run` with a copy of `data`. Returns false, and drops the task, if megabytes
 * of them wait already. A process that cannot have another thread runs the task in the caller. */
bool bh_worker_post(enum bh_worker worker, bh_worker_task *run, const void *data, size_t size);

/* Waits for the tasks posted so far. Returns false as soon as one of them has taken `patience`,
 * counted from its start: a worker that has stalled delays only the first to wait for it. */
bool bh_worker_wait(enum bh_worker worker, int64_t patience);

/* Waits for all workers, unless they have stalled for a second. For a process that is about to
 * end. */
void bh_workers_flush(void);

/* _exit, after bh_workers_flush. */
_Noreturn void bh_exit(int status);

#endif
