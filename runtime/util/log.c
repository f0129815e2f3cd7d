#include "runtime/util/log.h"

#include "runtime/util/worker.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    LINE_BYTES = 2048, /* below PIPE_BUF, so that lines of different ranks never mix */
    EXPLANATION_BYTES = 400
};

/* So that a thread's messages keep their place among the application's own. */
static const int64_t PATIENCE = 100 * BH_MILLISECOND;

static struct {
    _Atomic pid_t deferring; /* the process that uses the worker; a forked child has none */
    atomic_int dropped;
} output;

static _Thread_local struct {
    int code;
    char text[EXPLANATION_BYTES];
} latest;

/* The C0 controls and DEL are one byte; the C1 controls are two in UTF-8. */
static size_t control_length(const unsigned char *text)
{
    if (text[0] < 0x20 || text[0] == 0x7f)
        return 1;
    return text[0] == 0xc2 && text[1] >= 0x80 && text[1] <= 0x9f ? 2 : 0;
}

void bh_escape(char *out, size_t size, const char *text)
{
    size_t used = 0, to_escape = 0;

    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        if (to_escape == 0)
            to_escape = control_length(at);
        if (used + (to_escape > 0 ? 4 : 1) >= size)
            break;
        if (to_escape > 0) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", *at);
            to_escape--;
        } else {
            out[used++] = (char)*at;
        }
    }
    out[used] = '\0';
}

static void write_line(const void *line, size_t length)
{
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
}

static void write_deferred(const void *line, size_t length)
{
    int dropped;

    write_line(line, length);
    dropped = atomic_exchange(&output.dropped, 0);
    if (dropped > 0)
        dprintf(STDERR_FILENO, "bulkhead: %d messages were dropped while nothing read them\n",
                dropped);
}

void bh_log_defer(void)
{
    output.deferring = getpid();
}

void bh_vlog(const char *format, va_list arguments)
{
    char text[LINE_BYTES], line[LINE_BYTES] = "bulkhead: ";
    size_t length = strlen(line);

    vsnprintf(text, sizeof text, format, arguments);
    bh_escape(line + length, sizeof line - length, text);
    length = strlen(line);
    line[length++] = '\n';
    if (output.deferring != getpid())
        write_line(line, length);
    else if (!bh_worker_post(BH_WORKER_LOG, write_deferred, line, length))
        output.dropped++;
    else
        bh_worker_wait(BH_WORKER_LOG, PATIENCE);
}

void bh_log(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    bh_vlog(format, arguments);
    va_end(arguments);
}

void bh_die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    bh_vlog(format, arguments);
    va_end(arguments);
    bh_exit(1);
}

void bh_error_explain(int code, const char *format, ...)
{
    char text[EXPLANATION_BYTES]; /* an argument may be the previous explanation */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest.text, text, strlen(text) + 1);
    latest.code = code;
}

const char *bh_error_explanation(int code)
{
    return latest.code == code && latest.text[0] != '\0' ? latest.text : NULL;
}

static bool explain_limit(char *out, size_t size, int resource, const char *option, rlim_t unit)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return false;
    snprintf(out, size, " (`ulimit %s` is %llu; raise it)", option,
             (unsigned long long)(limit.rlim_cur / unit));
    return true;
}

const char *bh_explain_errno(int number)
{
    static _Thread_local char text[256];
    char plain[128];
    size_t used =
        (size_t)snprintf(text, sizeof text, "%s", strerror_r(number, plain, sizeof plain));
    char *rest = text + used;
    size_t left = sizeof text - used;

    if (number == EMFILE)
        explain_limit(rest, left, RLIMIT_NOFILE, "-n", 1);
    else if (number == EFBIG)
        explain_limit(rest, left, RLIMIT_FSIZE, "-f", 1024);
    else if (number == ENFILE)
        snprintf(rest, left, " (the limit is the sysctl fs.file-max)");
    else if (number == ENOMEM && !explain_limit(rest, left, RLIMIT_AS, "-v", 1024) &&
             !explain_limit(rest, left, RLIMIT_DATA, "-d", 1024))
        snprintf(rest, left, " (the limit is the node's or cgroup's memory, or vm.max_map_count)");
    return text;
}
