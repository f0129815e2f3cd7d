#include "runtime/control/service.h"

#include "runtime/util/list.h"
#include "runtime/util/log.h"
#include "runtime/util/worker.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct post {
    struct bh_list link;
    void (*run)(const void *data, size_t size);
    size_t size;
    alignas(max_align_t) char data[];
};

struct call {
    void (*run)(void *argument);
    void *argument;
    sem_t *done;
};

static struct {
    pthread_mutex_t mutex; /* guards `posts` and `accepting` */
    struct bh_list posts;
    bool accepting;

    struct event_base *base;
    struct event *doorbell;
    pthread_t thread;
} service = {PTHREAD_MUTEX_INITIALIZER, BH_LIST_EMPTY(service.posts)};

static _Thread_local bool is_service_thread;

static void run_posts(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    for (;;) {
        pthread_mutex_lock(&service.mutex);
        struct bh_list *link = bh_list_pop(&service.posts);
        pthread_mutex_unlock(&service.mutex);
        if (link == NULL)
            return;

        struct post *post = bh_container_of(link, struct post, link);
        post->run(post->data, post->size);
        free(post);
    }
}

static bool enqueue(void (*run)(const void *data, size_t size), const void *data, size_t size,
                    bool is_last)
{
    struct post *post = bh_alloc(sizeof *post + size);

    post->run = run;
    post->size = size;
    if (size > 0)
        memcpy(post->data, data, size);

    pthread_mutex_lock(&service.mutex);
    bool accepted = service.accepting;
    if (accepted)
        bh_list_append(&service.posts, &post->link);
    service.accepting = accepted && !is_last;
    pthread_mutex_unlock(&service.mutex);

    if (accepted)
        event_active(service.doorbell, 0, 0);
    else
        free(post);
    return accepted;
}

static void *serve(void *unused BH_UNUSED)
{
    is_service_thread = true;
    pthread_setname_np(pthread_self(), BH_SERVICE_THREAD_NAME);
    if (event_base_loop(service.base, EVLOOP_NO_EXIT_ON_EMPTY) < 0)
        bh_die("the service thread cannot wait for events: %s", bh_explain_errno(errno));
    return NULL;
}

/* libevent exits, with a message of its own, if it lacks the descriptors for a base. */
static bool has_descriptors(void)
{
    int spares[4], count = 0;

    while (count < (int)BH_COUNT_OF(spares) && (spares[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    for (int i = 0; i < count; i++)
        close(spares[i]);
    return count == BH_COUNT_OF(spares);
}

static int create_base(void)
{
    evthread_use_pthreads();
    service.base = has_descriptors() ? event_base_new() : NULL;
    service.doorbell =
        service.base == NULL ? NULL : event_new(service.base, -1, 0, run_posts, NULL);
    if (service.doorbell == NULL)
        return bh_error(MPI_ERR_OTHER, "cannot create the service thread's event loop: %s",
                        bh_explain_errno(errno));
    return MPI_SUCCESS;
}

int bh_service_init(void)
{
    sigset_t all, previous;
    int error = service.doorbell == NULL ? create_base() : MPI_SUCCESS;

    if (error != MPI_SUCCESS)
        return error;
    bh_log_defer();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    errno = 0;
    error = pthread_create(&service.thread, NULL, serve, NULL);
    /* It returns EAGAIN also when there is no room for the stack. */
    if (error == EAGAIN && errno == ENOMEM)
        error = ENOMEM;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error != 0)
        return bh_error(MPI_ERR_OTHER, "cannot start the service thread: %s%s",
                        bh_explain_errno(error), error == EAGAIN ? " (see `ulimit -u`)" : "");

    pthread_mutex_lock(&service.mutex);
    service.accepting = true;
    pthread_mutex_unlock(&service.mutex);
    return MPI_SUCCESS;
}

static void leave_loop(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    event_base_loopbreak(service.base);
}

void bh_service_fini(void)
{
    bh_assert(!is_service_thread);
    if (enqueue(leave_loop, NULL, 0, true))
        pthread_join(service.thread, NULL);
    bh_workers_flush();
}

struct event_base *bh_service_base(void)
{
    return service.base;
}

void bh_service_post(void (*run)(const void *data, size_t size), const void *data, size_t size)
{
    enqueue(run, data, size, false);
}

static void run_call(const void *data, size_t size BH_UNUSED)
{
    const struct call *call = data;

    call->run(call->argument);
    sem_post(call->done);
}

void bh_service_call(void (*run)(void *argument), void *argument)
{
    sem_t done;
    struct call call = {run, argument, &done};

    sem_init(&done, 0, 0);
    if (is_service_thread || !enqueue(run_call, &call, sizeof call, false))
        run(argument);
    else
        while (sem_wait(&done) != 0)
            continue;
    sem_destroy(&done);
}

bool bh_service_is_this_thread(void)
{
    return is_service_thread;
}
