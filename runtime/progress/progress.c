#include "runtime/progress/progress.h"

#include "runtime/proc/failure.h"
#include "runtime/progress/wait.h"
#include "runtime/transport/endpoint.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct post {
    struct bh_list link;
    void (*run)(const void *data, size_t size);
    size_t size;
    alignas(max_align_t) unsigned char data[];
};

static bool resume_postponed(struct bh_poller *poller);

_Thread_local bool bh_is_progress_thread;

static struct {
    struct bh_list tasks, pollers, postponed;
    struct bh_poller resumer; /* registered while there are postponed tasks */
    pthread_mutex_t posts_mutex;
    struct bh_list posts;
} progress = {
    BH_LIST_EMPTY(progress.tasks),     BH_LIST_EMPTY(progress.pollers),
    BH_LIST_EMPTY(progress.postponed), {BH_LIST_EMPTY(progress.resumer.link), resume_postponed},
    PTHREAD_MUTEX_INITIALIZER,         BH_LIST_EMPTY(progress.posts)};

void bh_task_defer(struct bh_task *task)
{
    bh_assert_locked();
    if (bh_list_is_empty(&task->link))
        bh_list_append(&progress.tasks, &task->link);
}

void bh_poller_add(struct bh_poller *poller)
{
    bh_assert_locked();
    bh_list_append(&progress.pollers, &poller->link);
}

static bool resume_postponed(struct bh_poller *poller)
{
    if (bh_is_progress_thread)
        return false;
    bh_list_append_all(&progress.tasks, &progress.postponed);
    bh_list_remove(&poller->link);
    return true;
}

bool bh_task_postpone(struct bh_task *task)
{
    if (!bh_is_progress_thread)
        return false;
    bh_list_append(&progress.postponed, &task->link);
    if (bh_list_is_empty(&progress.resumer.link))
        bh_poller_add(&progress.resumer);
    return true;
}

int64_t bh_progress_longest_sleep(void)
{
    return bh_list_is_empty(&progress.pollers) ? BH_LONGEST_SLEEP : BH_MILLISECOND;
}

void bh_progress_post(void (*run)(const void *data, size_t size), const void *data, size_t size)
{
    struct post *post = bh_alloc(sizeof *post + size);

    post->run = run;
    post->size = size;
    if (size > 0)
        memcpy(post->data, data, size);
    pthread_mutex_lock(&progress.posts_mutex);
    bh_list_append(&progress.posts, &post->link);
    pthread_mutex_unlock(&progress.posts_mutex);
    bh_wakeup();
}

static struct post *next_post(void)
{
    struct bh_list *link;

    pthread_mutex_lock(&progress.posts_mutex);
    link = bh_list_pop(&progress.posts);
    pthread_mutex_unlock(&progress.posts_mutex);
    return link == NULL ? NULL : bh_container_of(link, struct post, link);
}

static bool run_tasks(void)
{
    struct bh_list *link;
    bool any = false;

    while ((link = bh_list_pop(&progress.tasks)) != NULL) {
        struct bh_task *task = bh_container_of(link, struct bh_task, link);

        task->run(task);
        any = true;
    }
    return any;
}

void bh_progress_failures(void)
{
    bh_assert_locked();
    while (bh_failures_processed < bh_failure_count()) {
        struct bh_peer *peer = bh_failure_at(bh_failures_processed)->peer;

        bh_transport_drain(peer);
        peer->failed = true;
        bh_failures_processed++;
        bh_transport_close(peer);
        bh_failure_run_hooks(peer);
    }
}

void bh_progress_process_wakeups(void)
{
    atomic_exchange(&bh_wakeup_pending, false);
    for (;;) {
        struct post *post = next_post();

        /* A post may rest on a failure that was logged before it. */
        bh_progress_failures();
        if (post == NULL)
            break;
        post->run(post->data, post->size);
        free(post);
    }
    run_tasks();
}

bool bh_progress(void)
{
    bool any;

    bh_assert_locked();
    any = bh_transport_poll();
    bh_list_for_each_safe (link, &progress.pollers) {
        struct bh_poller *poller = bh_container_of(link, struct bh_poller, link);

        any |= poller->poll(poller);
    }
    if (!bh_list_is_empty(&progress.tasks))
        any |= run_tasks();
    /* Relaxed: bh_progress_process_wakeups synchronizes with bh_wakeup. */
    if (bh_unlikely(atomic_load_explicit(&bh_wakeup_pending, memory_order_relaxed))) {
        bh_progress_process_wakeups();
        any = true;
    }
    return any;
}

void bh_progress_fini(void)
{
    struct post *post;

    while ((post = next_post()) != NULL)
        free(post);
}
