/* Support for job tests: programs that runner.c starts under `bulkhead run`.
 *
 * A job tolerates deaths, so its exit status alone cannot tell a rank that was killed on purpose
 * from one that crashed. Each process therefore keeps a result log for the runner, and must either
 * reach test_finalize or announce its death. Only the public MPI interface is used. Checks may run
 * on any thread. */
#ifndef BH_TEST_JOB_CHECK_H
#define BH_TEST_JOB_CHECK_H

#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define TEST_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The communicator of the running case, which returns errors, and the caller's place in it. */
extern MPI_Comm test_comm;
extern int test_rank, test_size;

/* Checks. A failure prints the rank, case, line and values, and aborts the job. */

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) test_check((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(actual, expected)                                                                 \
    test_check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_CLASS(call, MPI_SUCCESS)
#define CHECK_CLASS(call, expected) CHECK_CLASS_EITHER_(call, #call, expected, -1)
#define CHECK_CLASS_EITHER(call, one, other) CHECK_CLASS_EITHER_(call, #call, one, other)
#define CHECK_CLASS_EITHER_(call, text, one, other)                                                \
    test_check_class((call), (one), (other), text, __FILE__, __LINE__)
#define CHECK_PATTERN(buffer, bytes, seed)                                                         \
    test_check_pattern((buffer), (bytes), (seed), __FILE__, __LINE__)

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void test_check_equal(long long actual, long long expected, const char *text, const char *file,
                      int line);
/* Returns the class of `error`. */
int test_check_class(int error, int one, int other, const char *text, const char *file, int line);
void test_check_pattern(const void *buffer, size_t bytes, uint64_t seed, const char *file,
                        int line);

static inline void test_check(bool holds, const char *text, const char *file, int line)
{
    if (!holds)
        test_fail(file, line, "%s is false", text);
}

/* Running. The arguments of a program name the cases to run; without any, all run in order. */

struct test_case {
    const char *name;
    void (*run)(void);
    int ranks; /* read by test_main_pool only */
};

/* clang-format off */
#define TEST_CASE(function) {#function, function, 0}
#define TEST_CASE_ON(ranks, function) {#function, function, ranks}
/* clang-format on */

/* Runs each case on MPI_COMM_WORLD, with nothing between one case and the next. */
#define TEST_MAIN(cases) TEST_MAIN_(test_main, cases)

/* For cases that kill or revoke: each gets a new test_comm of its first `ranks` survivors (0: all),
 * while the rest wait. Start the job with enough ranks to replace every victim. A victim must not
 * return from its case. Whatever test_comm holds after the case is freed. */
#define TEST_MAIN_POOL(cases) TEST_MAIN_(test_main_pool, cases)

#define TEST_MAIN_(runner, cases)                                                                  \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        return runner(argc, argv, cases, TEST_COUNT_OF(cases));                                    \
    }

int test_main(int argc, char **argv, const struct test_case *cases, size_t count);
int test_main_pool(int argc, char **argv, const struct test_case *cases, size_t count);

/* For a program with a main of its own. test_init asks for MPI_THREAD_MULTIPLE if TEST_THREADS is
 * set in the environment. test_finalize returns 0. */
void test_init(int *argc, char ***argv);
int test_finalize(void);
void test_use_comm(MPI_Comm comm);
void test_run_cases(int argc, char **argv, const struct test_case *cases, size_t count,
                    void (*run)(const struct test_case *));

/* Names what the caller is doing, in the report of a failed check. */
void test_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Dying. These work before test_init too. */

/* Announces that the caller may be killed, by the launcher or by eviction for example. */
void test_expect_death(void);
_Noreturn void test_die(void);
/* Stops the caller with SIGSTOP. */
void test_freeze(void);
/* Returns at once; the kernel sends `signal` (SIGKILL, SIGSTOP) later, at whatever instruction. */
void test_signal_after(int signal, double seconds);
/* Sleeps outside MPI until the caller is killed. */
_Noreturn void test_await_own_death(void);

/* Return once the caller knows that `rank` of `comm` is dead, or that `comm` is revoked. */
void test_await_death(MPI_Comm comm, int rank);
void test_await_revoke(MPI_Comm comm);
/* Whether MPIX_Comm_get_failed lists `rank`. */
bool test_is_failed(MPI_Comm comm, int rank);

/* Data and time. */

uint64_t test_random(uint64_t *state);
/* Fills with bytes that depend on the seed and the offset, for CHECK_PATTERN. */
void test_fill(void *buffer, size_t bytes, uint64_t seed);
/* Zeroed memory, or memory that test_fill has filled; never NULL. The caller frees it. */
void *test_alloc(size_t bytes);
void *test_alloc_pattern(size_t bytes, uint64_t seed);
void test_sleep(double seconds);

/* Blocks SIGUSR1, and makes `awaited` the set with which to wait for it outside MPI. */
void test_block_signal(sigset_t *awaited);

size_t test_resident_bytes(void);
int test_open_descriptors(void);

#endif
