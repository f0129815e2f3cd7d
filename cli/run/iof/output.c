#include "cli/run/iof/output.h"

#include "cli/common/loop.h"
#include "cli/run/iof/writer.h"
#include "cli/run/process/process.h"
#include "runtime/util/list.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    BACKLOG_BYTES = 1 << 20,
    LINE_BYTES = 4 << 20, /* a longer line is written in fragments */
    BUFFER_BYTES = 1024 /* a write of so much may be a full buffer, which ends anywhere in a line */
};

/* An unfinished line on a terminal is probably a prompt; this long a wait is hardly noticed. */
#define PROMPT_DELAY (200 * BH_MILLISECOND)
/* In a file it is probably a progress bar, but showing it early can split a line. */
#define PROGRESS_DELAY BH_SECOND

/* A file that output goes to. Standard output and error share one if they are the same file. */
struct sink {
    bool is_terminal;
    int holders;                        /* streams that hold the start of a line */
    const struct bh_stream *unfinished; /* the stream that has written part of a line */
};

struct bh_stream {
    struct bh_list link, stalled;
    int destination, file; /* `file` is -1 without one */
    bool on_hold, muted, is_printed, has_timestamps;
    bool is_holder, is_redrawn; /* it holds the start of a line; with a carriage return */
    bool file_is_unfinished;
    char *tag;
    struct event *readable, *prompt; /* `readable` is NULL without a source */
    struct evbuffer *held;           /* the start of a line */
};

static struct {
    struct bh_list streams, stalled;
    struct sink files[2], *sinks[STDERR_FILENO + 1];
    bool is_single_rank;
} output = {BH_LIST_EMPTY(output.streams), BH_LIST_EMPTY(output.stalled)};

void bh_output_init(bool single_rank)
{
    struct stat out, error;
    bool same = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
                out.st_dev == error.st_dev && out.st_ino == error.st_ino;

    output.is_single_rank = single_rank;
    output.files[0].is_terminal = isatty(STDOUT_FILENO);
    output.files[1].is_terminal = isatty(STDERR_FILENO);
    output.sinks[STDOUT_FILENO] = &output.files[0];
    output.sinks[STDERR_FILENO] = &output.files[same ? 0 : 1];
}

/* Returns whether `stream` continues its own unfinished line. Terminates that of another stream. */
static bool take_sink(int destination, const struct bh_stream *stream)
{
    const struct bh_stream *unfinished = output.sinks[destination]->unfinished;

    if (unfinished != NULL && unfinished != stream)
        bh_writer_add(destination, "\n", 1);
    output.sinks[destination]->unfinished = NULL;
    return unfinished != NULL && unfinished == stream;
}

static void add_timestamp(struct evbuffer *buffer)
{
    int64_t now = bh_wall_time();
    char text[32];

    strftime(text, sizeof text, "%F %T", localtime_r(&(time_t){now / BH_SECOND}, &(struct tm){0}));
    evbuffer_add_printf(buffer, "[%s.%03d] ", text, (int)(now % BH_SECOND / BH_MILLISECOND));
}

static void write_tagged(const struct bh_stream *stream, int fd, const char *bytes, size_t size,
                         bool continues)
{
    if (*stream->tag == '\0' && !stream->has_timestamps) {
        bh_writer_add(fd, bytes, size);
        return;
    }

    struct evbuffer *tagged = evbuffer_new();

    while (size > 0) {
        const char *newline = memchr(bytes, '\n', size);
        size_t length = newline != NULL ? (size_t)(newline - bytes) + 1 : size;

        if (!continues && stream->has_timestamps)
            add_timestamp(tagged);
        if (!continues)
            evbuffer_add(tagged, stream->tag, strlen(stream->tag));
        evbuffer_add(tagged, bytes, length);
        continues = false;
        bytes += length;
        size -= length;
    }
    bh_writer_add(fd, evbuffer_pullup(tagged, -1), evbuffer_get_length(tagged));
    evbuffer_free(tagged);
}

static void release_held(struct bh_stream *stream)
{
    size_t size = evbuffer_get_length(stream->held);

    if (size == 0)
        return;

    const char *bytes = (const char *)evbuffer_pullup(stream->held, -1);
    bool is_unfinished = bytes[size - 1] != '\n';
    struct sink *sink = output.sinks[stream->destination];

    if (stream->file >= 0)
        write_tagged(stream, stream->file, bytes, size, stream->file_is_unfinished);
    stream->file_is_unfinished = is_unfinished;
    if (stream->is_printed) {
        write_tagged(stream, stream->destination, bytes, size,
                     take_sink(stream->destination, stream));
        sink->unfinished = is_unfinished ? stream : NULL;
    }
    sink->holders -= stream->is_holder;
    stream->is_holder = stream->is_redrawn = false;
    evbuffer_drain(stream->held, size);
}

static bool shows_at_once(const struct bh_stream *stream)
{
    return output.is_single_rank || output.sinks[stream->destination]->is_terminal ||
           stream->is_redrawn || !stream->is_printed;
}

/* In a file, ranks that are all in the middle of a line keep their lines whole. */
static void show_prompt(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_stream *stream = context;

    if (shows_at_once(stream) || output.sinks[stream->destination]->holders <= 1)
        release_held(stream);
    else
        bh_loop_arm(stream->prompt, PROGRESS_DELAY);
}

static void hold_start_of_line(struct bh_stream *stream, const char *bytes, size_t size,
                               bool is_deliberate)
{
    evbuffer_add(stream->held, bytes, size);
    if (evbuffer_get_length(stream->held) > LINE_BYTES)
        release_held(stream);
    if (stream->on_hold || evbuffer_get_length(stream->held) == 0)
        return;
    output.sinks[stream->destination]->holders += !stream->is_holder;
    stream->is_holder = true;
    stream->is_redrawn |= memchr(bytes, '\r', size) != NULL;
    if (!is_deliberate && !shows_at_once(stream))
        event_del(stream->prompt);
    else if (!event_pending(stream->prompt, EV_TIMEOUT, NULL))
        bh_loop_arm(stream->prompt, shows_at_once(stream) ? PROMPT_DELAY : PROGRESS_DELAY);
}

void bh_stream_feed(struct bh_stream *stream, const void *bytes, size_t size)
{
    const char *newline = stream->on_hold ? NULL : memrchr(bytes, '\n', size);
    size_t whole = newline != NULL ? (size_t)(newline - (const char *)bytes) + 1 : 0;

    if (stream->muted)
        return;
    if (whole > 0) {
        evbuffer_add(stream->held, bytes, whole);
        release_held(stream);
        event_del(stream->prompt);
    }
    if (whole < size)
        hold_start_of_line(stream, (const char *)bytes + whole, size - whole, size < BUFFER_BYTES);
}

/* Returns the number of bytes read. */
static size_t read_source(struct bh_stream *stream)
{
    char bytes[BH_READ_BYTES];
    int source = event_get_fd(stream->readable);
    ssize_t size = read(source, bytes, sizeof bytes);

    if (size > 0) {
        bh_stream_feed(stream, bytes, (size_t)size);
        return (size_t)size;
    }
    if (size == 0 || errno != EAGAIN) {
        release_held(stream);
        bh_list_remove(&stream->stalled);
        event_free(stream->readable);
        stream->readable = NULL;
        close(source);
    }
    return 0;
}

static void on_readable(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_stream *stream = context;

    if (bh_output_is_congested()) {
        event_del(stream->readable);
        bh_list_append(&output.stalled, &stream->stalled);
    } else {
        read_source(stream);
    }
}

struct bh_stream *bh_stream_open(int source, int destination, const char *tag)
{
    struct bh_stream *stream = bh_alloc(sizeof *stream);

    stream->destination = destination;
    stream->file = -1;
    stream->is_printed = true;
    stream->tag = bh_strdup(tag);
    stream->held = evbuffer_new();
    stream->prompt = bh_loop_timer(show_prompt, stream);
    if (source >= 0) {
        evutil_make_socket_nonblocking(source);
        stream->readable = bh_loop_watch(source, on_readable, stream);
    }
    bh_list_init(&stream->stalled);
    bh_list_append(&output.streams, &stream->link);
    return stream;
}

void bh_stream_add_timestamps(struct bh_stream *stream)
{
    stream->has_timestamps = true;
}

void bh_stream_write_to_file(struct bh_stream *stream, int file, bool copy)
{
    stream->file = file;
    stream->is_printed = copy;
}

void bh_stream_hold(struct bh_stream *stream)
{
    stream->on_hold = true;
}

void bh_stream_mute(struct bh_stream *stream)
{
    stream->muted = true;
    evbuffer_drain(stream->held, evbuffer_get_length(stream->held));
}

void bh_stream_drain(struct bh_stream *stream)
{
    if (stream == NULL)
        return;
    /* Bounded, because a child of the rank may still be writing. */
    for (size_t total = 0, size = 1; stream->readable != NULL && size > 0 && total < BH_PIPE_BYTES;
         total += size)
        size = read_source(stream);
    release_held(stream);
}

void bh_output_drain(void)
{
    bh_list_for_each (link, &output.streams)
        bh_stream_drain(bh_container_of(link, struct bh_stream, link));
}

bool bh_output_is_congested(void)
{
    return bh_writer_backlog() > BACKLOG_BYTES;
}

void bh_output_resume(void)
{
    while (!bh_list_is_empty(&output.stalled))
        event_add(
            bh_container_of(bh_list_pop(&output.stalled), struct bh_stream, stalled)->readable,
            NULL);
}

void bh_output_log(const char *format, ...)
{
    char text[2048], line[sizeof text] = "bulkhead: ";
    size_t length = strlen(line);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bh_escape(line + length, sizeof line - length, text);
    length = strlen(line);
    line[length++] = '\n';
    take_sink(STDERR_FILENO, NULL);
    bh_writer_add(STDERR_FILENO, line, length);
}
