#include "cli/run/iof/writer.h"

#include "cli/common/loop.h"
#include "runtime/util/assert.h"
#include "runtime/util/list.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct chunk {
    struct bh_list link;
    int fd;
    size_t size;
    char bytes[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct bh_list queue;
    atomic_size_t backlog;
    atomic_int errors[STDERR_FILENO + 1];
    struct event *progress;
    void (*progress_handler)(void);
} writer = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, BH_LIST_EMPTY(writer.queue)};

static void write_chunk(const struct chunk *chunk)
{
    bool is_file = chunk->fd > STDERR_FILENO;
    atomic_int *error = &writer.errors[is_file ? BH_WRITER_FILES : chunk->fd];

    for (size_t done = 0; done < chunk->size && (is_file || *error == 0);) {
        ssize_t written = write(chunk->fd, chunk->bytes + done, chunk->size - done);

        if (written >= 0) {
            done += (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = chunk->fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            *error = errno;
            event_active(writer.progress, 0, 0);
            return;
        }
    }
}

static void *write_chunks(void *context BH_UNUSED)
{
    for (;;) {
        pthread_mutex_lock(&writer.lock);
        while (bh_list_is_empty(&writer.queue))
            pthread_cond_wait(&writer.filled, &writer.lock);

        struct chunk *chunk = bh_container_of(bh_list_pop(&writer.queue), struct chunk, link);
        size_t size = chunk->size;

        pthread_mutex_unlock(&writer.lock);
        write_chunk(chunk);
        free(chunk);
        if (atomic_fetch_sub(&writer.backlog, size) == size)
            event_active(writer.progress, 0, 0);
    }
    return NULL;
}

static void report_progress(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED,
                            void *context BH_UNUSED)
{
    writer.progress_handler();
}

void bh_writer_init(void (*on_progress)(void))
{
    pthread_t thread;

    writer.progress_handler = on_progress;
    writer.progress = bh_loop_timer(report_progress, NULL);

    int error = pthread_create(&thread, NULL, write_chunks, NULL);

    if (error != 0)
        bh_die("cannot start a thread: %s; see `ulimit -u`", bh_explain_errno(error));
    pthread_detach(thread);
}

void bh_writer_add(int fd, const void *bytes, size_t size)
{
    bh_assert(fd >= STDOUT_FILENO);
    if (size == 0)
        return;

    struct chunk *chunk = bh_realloc(NULL, sizeof *chunk + size);

    chunk->fd = fd;
    chunk->size = size;
    memcpy(chunk->bytes, bytes, size);
    writer.backlog += size;
    pthread_mutex_lock(&writer.lock);
    bh_list_append(&writer.queue, &chunk->link);
    pthread_mutex_unlock(&writer.lock);
    pthread_cond_signal(&writer.filled);
}

size_t bh_writer_backlog(void)
{
    return writer.backlog;
}

int bh_writer_error(int fd)
{
    return writer.errors[fd];
}
