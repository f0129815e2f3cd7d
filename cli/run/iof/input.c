#include "cli/run/iof/input.h"

#include "cli/common/loop.h"
#include "cli/run/process/process.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

/* No event says that `fg` has brought a running job to the foreground, so this polls. */
enum {
    BACKGROUND_POLL_MILLISECONDS = 100
};

struct copy {
    struct bh_input_reader reader;
    struct bh_input_pipe pipe;
};

static struct {
    int channel[2];
    struct event *readable; /* NULL until the first reader comes */
    struct bh_list readers;
    int busy_count;
    struct copy **copies;
    size_t copy_count;
} input = {.readers = BH_LIST_EMPTY(input.readers)};

static bool write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written; size > 0; bytes += written, size -= (size_t)written)
        if ((written = write(fd, bytes, size)) < 0)
            return false;
    return true;
}

static void *copy_input(void *context BH_UNUSED)
{
    char bytes[BH_READ_BYTES];

    for (;;) {
        ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);

        if (size < 0 && (errno == EAGAIN || (errno == EIO && isatty(STDIN_FILENO))))
            poll(NULL, 0, BACKGROUND_POLL_MILLISECONDS);
        else if (size <= 0 || !write_all(input.channel[1], bytes, (size_t)size))
            break;
    }
    close(input.channel[1]);
    return NULL;
}

/* A thread does the reading, since files and terminals can block. */
static int open_channel(void)
{
    pthread_t thread;

    if (pipe2(input.channel, O_CLOEXEC) != 0 ||
        pthread_create(&thread, NULL, copy_input, NULL) != 0)
        bh_die("cannot forward standard input: %s", bh_explain_errno(errno));
    pthread_detach(thread);
    return input.channel[0];
}

/* Only the foreground process group may read a terminal, and each rank has its own group. */
int bh_input_open(void)
{
    return isatty(STDIN_FILENO) ? open_channel() : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}

static void on_readable(evutil_socket_t fd, short what BH_UNUSED, void *context BH_UNUSED)
{
    char bytes[BH_READ_BYTES];
    ssize_t size = read(fd, bytes, sizeof bytes);

    event_del(input.readable);
    bh_list_for_each (link, &input.readers) {
        struct bh_input_reader *reader = bh_container_of(link, struct bh_input_reader, link);

        reader->is_busy = true;
        input.busy_count++;
        reader->deliver(reader, bytes, size > 0 ? (size_t)size : 0);
    }
}

void bh_input_subscribe(struct bh_input_reader *reader)
{
    if (input.readable == NULL)
        input.readable = bh_loop_watch(open_channel(), on_readable, NULL);
    reader->is_subscribed = true;
    bh_list_append(&input.readers, &reader->link);
}

void bh_input_acknowledge(struct bh_input_reader *reader, bool wants_more)
{
    if (!reader->is_subscribed)
        return;
    input.busy_count -= reader->is_busy;
    reader->is_busy = false;
    reader->is_subscribed = wants_more;
    if (!wants_more)
        bh_list_remove(&reader->link);
    if (bh_list_is_empty(&input.readers))
        event_del(input.readable);
    else if (input.busy_count == 0)
        event_add(input.readable, NULL);
}

static void on_pipe_empty(struct bufferevent *writer BH_UNUSED, void *context)
{
    struct bh_input_pipe *pipe = context;

    pipe->on_taken(pipe, true);
}

static void on_pipe_error(struct bufferevent *writer BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_input_pipe *pipe = context;

    bh_input_pipe_write(pipe, NULL, 0);
    pipe->on_taken(pipe, false);
}

int bh_input_pipe_open(struct bh_input_pipe *pipe)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0 || evutil_make_socket_nonblocking(ends[1]) != 0 ||
        (pipe->writer = bufferevent_socket_new(bh_loop, ends[1], BEV_OPT_CLOSE_ON_FREE)) == NULL)
        bh_die("cannot forward standard input: %s", bh_explain_errno(errno));
    bufferevent_setcb(pipe->writer, NULL, on_pipe_empty, on_pipe_error, pipe);
    return ends[0];
}

void bh_input_pipe_write(struct bh_input_pipe *pipe, const void *bytes, size_t size)
{
    if (pipe->writer == NULL)
        return;
    if (size > 0) {
        bufferevent_write(pipe->writer, bytes, size);
    } else {
        bufferevent_free(pipe->writer);
        pipe->writer = NULL;
    }
}

static void deliver_to_copy(struct bh_input_reader *reader, const void *bytes, size_t size)
{
    bh_input_pipe_write(&bh_container_of(reader, struct copy, reader)->pipe, bytes, size);
}

static void on_copy_taken(struct bh_input_pipe *pipe, bool wants_more)
{
    bh_input_acknowledge(&bh_container_of(pipe, struct copy, pipe)->reader, wants_more);
}

int bh_input_open_copy(void)
{
    struct copy *copy = bh_alloc(sizeof *copy);

    *copy = (struct copy){{deliver_to_copy}, {.on_taken = on_copy_taken}};
    input.copies = bh_realloc(input.copies, (input.copy_count + 1) * sizeof(struct copy *));
    input.copies[input.copy_count++] = copy;
    bh_input_subscribe(&copy->reader);
    return bh_input_pipe_open(&copy->pipe);
}
