/* Follows the system calls of all threads of this process, from a child that uses ptrace. */
#ifndef BH_TEST_JOB_TRACER_H
#define BH_TEST_JOB_TRACER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct test_syscall {
    pid_t process, thread;
    long number;
    uint64_t arguments[6];
    int64_t result; /* in on_exit; an error is its negated number */
};

/* They run in the child, while the thread is held. To end the tracing, _exit. */
struct test_tracer {
    bool (*on_entry)(const struct test_syscall *call); /* whether to call on_exit */
    void (*on_exit)(const struct test_syscall *call);
};

/* Returns once all threads are traced. Without permission to trace, the process exits with 77. */
void test_trace(const struct test_tracer *tracer);

/* In a callback: what the descriptor in the call's first argument leads to, as /proc has it. */
void test_syscall_object(const struct test_syscall *call, char object[PATH_MAX]);

#endif
