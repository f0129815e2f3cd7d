/* BULKHEAD_LOG, the trace rings, and what a failed check leaves on standard error. */
#include "runtime/util/trace.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "test/unit/runtime/cases.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* Of the numbered records in one reading of the trace. */
struct reading {
    int count;
    long first, last;
};

static atomic_bool stop_writing;

/* Runs `function` in a child; returns its standard error, and its wait status. */
static const char *capture(void (*function)(void), int *status)
{
    static char text[1 << 16];
    int file = memfd_create("stderr", 0);
    pid_t pid = fork_child();
    ssize_t size;

    if (pid == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        dup2(file, STDERR_FILENO);
        function();
        _exit(0);
    }
    *status = wait_for_child(pid);
    size = pread(file, text, sizeof text - 1, 0);
    EXPECT(size >= 0);
    text[size] = '\0';
    close(file);
    return text;
}

static void log_something(void)
{
    bh_debug(BH_LOG_UCX, "<ucx debug>");
    bh_trace(BH_LOG_UCX, "<ucx trace>");
    bh_debug(BH_LOG_AGREE, "<agree debug>");
    bh_trace(BH_LOG_AGREE, "<agree trace>");
}

static void expect_printed(const char *log, const char *verbose, const char *wanted)
{
    char printed[128] = "";
    const char *text;
    int status, used = 0;

    setenv("BULKHEAD_LOG", log, 1);
    setenv("BULKHEAD_VERBOSE", verbose, 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    for (text = capture(log_something, &status); (text = strchr(text, '<')) != NULL; text++)
        used += snprintf(printed + used, sizeof printed - (size_t)used, "%.*s",
                         (int)strcspn(text, "\n"), text);
    EXPECT(status == 0);
    EXPECT_TEXT(printed, wanted);
}

static void levels_select_what_is_printed(void)
{
    expect_printed("", "0", "");
    expect_printed("", "1", "<ucx debug><agree debug>");
    expect_printed("ucx", "0", "<ucx debug>");
    expect_printed("ucx:trace,agree:debug", "0", "<ucx debug><ucx trace><agree debug>");
    expect_printed(" Agree : TRACE ,, ", "0", "<agree debug><agree trace>");
    expect_printed("all:trace,ucx:off", "0", "<agree debug><agree trace>");
    expect_printed("ucx:off", "1", "<agree debug>");
    expect_printed("ucx:trace,all:off", "1", "");
}

static const char *rejection_of(const char *log)
{
    setenv("BULKHEAD_LOG", log, 1);
    EXPECT(bh_settings_load() == MPI_ERR_ARG);
    return bh_error_explanation(MPI_ERR_ARG);
}

static void a_bad_text_says_what_is_allowed(void)
{
    char huge[1000] = "";

    EXPECT_IN(rejection_of("ucx,tcp:debug"),
              "BULKHEAD_LOG=ucx,tcp:debug: `tcp` is not a component");
    EXPECT_IN(rejection_of(":debug"), "choose among: all, pmix, ");
    EXPECT_IN(rejection_of("ucx:loud"), "`loud` is not a level; choose off, debug or trace");
    EXPECT_IN(rejection_of("ucx:"), "is not a level");
    EXPECT_IN(rejection_of("ucx:debug:trace"), "is not a level");
    EXPECT_IN(rejection_of(memset(huge, 'x', sizeof huge - 1)), ", launcher");
}

static void keep_line(const char *line, void *last)
{
    snprintf(last, 512, "%s", line);
}

static void records_are_formatted_when_read(void)
{
    char last[512] = "";

    bh_trace_read(keep_line, last);
    EXPECT_TEXT(last, "");
    bh_trace(BH_LOG_P2P, "%d %x %d %d, 100% of %d", -5, UINT64_MAX, INT64_MAX, true);
    bh_trace_read(keep_line, last);
    EXPECT(last[0] == '[');
    EXPECT_IN(last, "] p2p: -5 ffffffffffffffff 9223372036854775807 1, 100% of %d");
    bh_trace_set_rank(7);
    bh_trace_read(keep_line, last);
    EXPECT(strncmp(last, "rank 7 [", 8) == 0);
}

static void write_numbered(long number)
{
    bh_trace(BH_LOG_COLL, "#%d %d %d %d", number, number + 1, number + 2, number + 3);
}

/* Each record must be whole, and later than the one before. */
static void visit_numbered(const char *line, void *argument)
{
    struct reading *reading = argument;
    char *rest = strchr(line, '#');
    long number;

    EXPECT(rest != NULL);
    number = strtol(rest + 1, &rest, 10);
    for (int i = 1; i < BH_TRACE_VALUES; i++)
        EXPECT(strtol(rest, &rest, 10) == number + i);
    EXPECT(reading->count == 0 || number > reading->last);
    if (reading->count++ == 0)
        reading->first = number;
    reading->last = number;
}

static struct reading read_numbered(void)
{
    struct reading reading = {0};

    bh_trace_read(visit_numbered, &reading);
    return reading;
}

static void a_ring_keeps_the_latest_records_in_order(void)
{
    for (long number = 0; number < 3 * BH_TRACE_RECORDS; number++) {
        struct reading reading;

        write_numbered(number);
        reading = read_numbered();
        EXPECT(reading.count == BH_MIN(number + 1, BH_TRACE_RECORDS));
        EXPECT(reading.last == number && reading.first == number + 1 - reading.count);
    }
}

static void *write_one(void *number)
{
    write_numbered((long)(intptr_t)number);
    return NULL;
}

static void threads_are_merged_by_time_and_their_rings_reused(void)
{
    for (long number = 0; number < 4 * BH_TRACE_RECORDS; number += 2) {
        pthread_t thread;

        write_numbered(number);
        EXPECT(pthread_create(&thread, NULL, write_one, (void *)(intptr_t)(number + 1)) == 0);
        pthread_join(thread, NULL);
    }
    EXPECT(read_numbered().count == 2 * BH_TRACE_RECORDS);
}

static void *keep_writing(void *unused BH_UNUSED)
{
    for (long number = 0; !stop_writing; number++)
        write_numbered(number);
    return NULL;
}

static void a_reader_beside_a_writer_sees_only_whole_records(void)
{
    pthread_t writer;

    EXPECT(pthread_create(&writer, NULL, keep_writing, NULL) == 0);
    for (int readings = 0; readings < 2000;) {
        struct reading reading = read_numbered();

        EXPECT(reading.count <= BH_TRACE_RECORDS);
        readings += reading.last > BH_TRACE_RECORDS;
    }
    stop_writing = true;
    pthread_join(writer, NULL);
}

static void fail_a_check(void)
{
    bh_check(getpid() > 0);
    write_numbered(41);
    bh_check(getpid() < 0);
}

static void fail_an_assertion(void)
{
    bh_assert(write(STDERR_FILENO, "evaluated\n", 10) < 0);
}

static void a_failed_check_dumps_the_trace_and_aborts(void)
{
    int status;
    const char *text = capture(fail_a_check, &status);

    EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    EXPECT_IN(text, "coll: #41 42 43 44\nbulkhead: internal error in pid ");
    EXPECT_IN(text, "`getpid() < 0` is false at ");
    EXPECT_IN(text, "test/unit/runtime/trace.c:");

    text = capture(fail_an_assertion, &status);
    EXPECT(BH_ASSERTIONS ? WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT : status == 0);
    EXPECT((strstr(text, "evaluated") != NULL) == BH_ASSERTIONS);
}

int main(void)
{
    RUN_FORKED(levels_select_what_is_printed);
    RUN_FORKED(a_bad_text_says_what_is_allowed);
    RUN_FORKED(records_are_formatted_when_read);
    RUN_FORKED(a_ring_keeps_the_latest_records_in_order);
    RUN_FORKED(threads_are_merged_by_time_and_their_rings_reused);
    RUN_FORKED(a_reader_beside_a_writer_sees_only_whole_records);
    RUN_FORKED(a_failed_check_dumps_the_trace_and_aborts);
    return 0;
}
