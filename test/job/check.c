/* Checks, cases and the result log. */
#include "check.h"

#include "result_log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FAILED_STATUS = 98
};

MPI_Comm test_comm;
int test_rank = -1, test_size;

static int world_rank = -1;
static const char *case_name = "main";
static _Thread_local char context[200];

static void record(enum result_event event)
{
    /* Kept open, because some tests use up their descriptors. */
    static int results = -1;
    struct result_record entry = {event, getpid(), world_rank};
    const char *path = getenv(RESULT_LOG_VARIABLE);

    if (path == NULL)
        return;
    if (results < 0)
        results = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    snprintf(entry.test_case, sizeof entry.test_case, "%s", case_name);
    if (write(results, &entry, sizeof entry) != sizeof entry) {
        perror(path);
        _exit(FAILED_STATUS);
    }
}

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[2000];
    int finalized = 0;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED %s:%d: rank %d (world rank %d) in %s%s%s: %s\n", file, line, test_rank,
            world_rank, case_name, *context != '\0' ? ", " : "", context, message);
    record(RESULT_FAILED);
    MPI_Finalized(&finalized);
    if (world_rank >= 0 && !finalized)
        MPI_Abort(MPI_COMM_WORLD, FAILED_STATUS);
    _exit(FAILED_STATUS);
}

void test_check_equal(long long actual, long long expected, const char *text, const char *file,
                      int line)
{
    if (actual != expected)
        test_fail(file, line, "%s is %lld, expected %lld", text, actual, expected);
}

int test_check_class(int error, int one, int other, const char *text, const char *file, int line)
{
    char got[MPI_MAX_ERROR_STRING] = "", wanted[MPI_MAX_ERROR_STRING] = "";
    int class = error, length;

    if (error != MPI_SUCCESS)
        MPI_Error_class(error, &class);
    if (class == one || class == other)
        return class;
    MPI_Error_string(error, got, &length);
    MPI_Error_string(one, wanted, &length);
    test_fail(file, line, "%s gave class %d (%s), expected %d (%s)%s", text, class, got, one,
              wanted, other >= 0 ? " or its alternative" : "");
}

void test_context(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void test_use_comm(MPI_Comm comm)
{
    test_comm = comm;
    CHECK_OK(MPI_Comm_rank(comm, &test_rank));
    CHECK_OK(MPI_Comm_size(comm, &test_size));
}

void test_init(int *argc, char ***argv)
{
    int required = getenv("TEST_THREADS") != NULL ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided;

    record(RESULT_STARTED);
    CHECK_OK(MPI_Init_thread(argc, argv, required, &provided));
    CHECK(provided >= required);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    test_use_comm(MPI_COMM_WORLD);
    world_rank = test_rank;
    record(RESULT_STARTED);
}

int test_finalize(void)
{
    case_name = "MPI_Finalize";
    record(RESULT_STARTED);
    CHECK_OK(MPI_Finalize());
    record(RESULT_FINISHED);
    return 0;
}

static const struct test_case *find_case(const char *name, const struct test_case *cases,
                                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(cases[i].name, name) == 0)
            return &cases[i];
    FAIL("there is no case named %s", name);
}

void test_run_cases(int argc, char **argv, const struct test_case *cases, size_t count,
                    void (*run)(const struct test_case *))
{
    size_t runs = argc > 1 ? (size_t)argc - 1 : count;

    for (size_t i = 0; i < runs; i++) {
        const struct test_case *chosen =
            argc > 1 ? find_case(argv[i + 1], cases, count) : cases + i;

        case_name = chosen->name;
        context[0] = '\0';
        record(RESULT_STARTED);
        run(chosen);
    }
}

static void run_on_world(const struct test_case *chosen)
{
    test_use_comm(MPI_COMM_WORLD);
    chosen->run();
}

int test_main(int argc, char **argv, const struct test_case *cases, size_t count)
{
    test_init(&argc, &argv);
    test_run_cases(argc, argv, cases, count, run_on_world);
    return test_finalize();
}

void test_expect_death(void)
{
    record(RESULT_MAY_DIE);
}

void test_await_own_death(void)
{
    test_expect_death();
    for (;;)
        pause();
}

void test_die(void)
{
    test_expect_death();
    raise(SIGKILL);
    abort();
}

void test_freeze(void)
{
    test_expect_death();
    raise(SIGSTOP);
}

void test_signal_after(int signal, double seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    /* Zero would disarm the timer. */
    int64_t nanoseconds = (int64_t)(seconds * 1e9) + 1;
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    timer_t timer;

    test_expect_death();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}
