/* The log uses this file, so it cannot use what may log: bh_alloc, bh_now or an assertion. */
#include "runtime/util/worker.h"

#include "runtime/util/list.h"
#include "runtime/util/thread.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_BACKLOG_BYTES = 4 << 20
};

/* Far more than a write takes on a loaded node. */
static const int64_t EXIT_PATIENCE = BH_SECOND;

struct task {
    struct bh_list link;
    bh_worker_task *run;
    size_t size;
    alignas(max_align_t) char data[];
};

static struct worker {
    const char *name;
    pthread_mutex_t mutex; /* guards the rest; not held while a task runs */
    pthread_cond_t progress;
    struct bh_list tasks;
    uint64_t posted, done; /* they differ exactly while a thread runs the tasks */
    size_t backlog;
    int64_t task_began;
} workers[BH_WORKERS] = {
    {"bh-log", PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
     BH_LIST_EMPTY(workers[BH_WORKER_LOG].tasks)},
    {"bh-disk", PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
     BH_LIST_EMPTY(workers[BH_WORKER_DISK].tasks)},
    {"bh-gpu", PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
     BH_LIST_EMPTY(workers[BH_WORKER_GPU].tasks)},
};

static int64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * BH_SECOND + time.tv_nsec;
}

static void run_tasks(struct worker *worker)
{
    pthread_mutex_lock(&worker->mutex);
    for (struct bh_list *link; (link = bh_list_pop(&worker->tasks)) != NULL;) {
        struct task *task = bh_container_of(link, struct task, link);

        pthread_mutex_unlock(&worker->mutex);
        task->run(task->data, task->size);
        pthread_mutex_lock(&worker->mutex);
        worker->backlog -= sizeof *task + task->size;
        free(task);
        worker->done++;
        worker->task_began = now();
        pthread_cond_broadcast(&worker->progress);
    }
    pthread_mutex_unlock(&worker->mutex);
}

static void *run_thread(void *argument)
{
    struct worker *worker = argument;

    pthread_setname_np(pthread_self(), worker->name);
    run_tasks(worker);
    return NULL;
}

bool bh_worker_post(enum bh_worker which, bh_worker_task *run, const void *data, size_t size)
{
    struct worker *worker = &workers[which];
    struct task *task = malloc(sizeof *task + size);

    /* So that the last words of a process without memory get out. */
    if (task == NULL && which == BH_WORKER_LOG) {
        run(data, size);
        return true;
    }
    if (task == NULL)
        return false;
    *task = (struct task){.run = run, .size = size};
    if (size > 0)
        memcpy(task->data, data, size);

    pthread_mutex_lock(&worker->mutex);
    bool has_room = worker->backlog < MAX_BACKLOG_BYTES, was_idle = worker->posted == worker->done;
    if (has_room) {
        bh_list_append(&worker->tasks, &task->link);
        worker->backlog += sizeof *task + size;
        worker->posted++;
    } else {
        free(task);
    }
    if (was_idle)
        worker->task_began = now();
    pthread_mutex_unlock(&worker->mutex);

    if (was_idle && bh_thread_start_detached(run_thread, worker) != 0)
        run_tasks(worker);
    return has_room;
}

bool bh_worker_wait(enum bh_worker which, int64_t patience)
{
    struct worker *worker = &workers[which];

    pthread_mutex_lock(&worker->mutex);
    uint64_t awaited = worker->posted;
    for (int64_t until; worker->done < awaited && (until = worker->task_began + patience) > now();)
        pthread_cond_clockwait(&worker->progress, &worker->mutex, CLOCK_MONOTONIC,
                               &BH_TIMESPEC(until));
    bool is_done = worker->done >= awaited;
    pthread_mutex_unlock(&worker->mutex);
    return is_done;
}

void bh_workers_flush(void)
{
    /* The disk's tasks may log. */
    bh_worker_wait(BH_WORKER_DISK, EXIT_PATIENCE);
    bh_worker_wait(BH_WORKER_LOG, EXIT_PATIENCE);
}

void bh_exit(int status)
{
    bh_workers_flush();
    _exit(status);
}
