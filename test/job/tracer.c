#include "tracer.h"

#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SKIPPED = 77,
    SYSCALL_STOP = SIGTRAP | 0x80,
    MAX_THREADS = 4096
};

static struct test_syscall calls[MAX_THREADS]; /* the latest of each thread */

static struct test_syscall *call_of(pid_t process, pid_t thread)
{
    struct test_syscall *call = calls;

    while (call->thread != 0 && call->thread != thread && call < calls + MAX_THREADS - 1)
        call++;
    if (call->thread != thread)
        *call = (struct test_syscall){process, thread, -1};
    return call;
}

static bool seize(pid_t thread)
{
    return ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE) == 0 &&
           ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0;
}

/* Returns how many threads were not traced yet. */
static int seize_threads(pid_t process)
{
    char path[40];
    int count = 0;

    snprintf(path, sizeof path, "/proc/%d/task", process);

    DIR *threads = opendir(path);
    if (threads == NULL)
        return 0;
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;)
        count += entry->d_name[0] != '.' && seize((pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
    return count;
}

static void on_syscall(const struct test_tracer *tracer, struct test_syscall *call)
{
    struct __ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, call->thread, sizeof info, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        call->number = (long)info.entry.nr;
        for (size_t i = 0; i < TEST_COUNT_OF(call->arguments); i++)
            call->arguments[i] = info.entry.args[i];
        if (!tracer->on_entry(call))
            call->number = -1;
    } else if (info.op == PTRACE_SYSCALL_INFO_EXIT && call->number >= 0) {
        call->result = info.exit.rval;
        tracer->on_exit(call);
    }
}

static void follow(const struct test_tracer *tracer, pid_t process)
{
    int status;

    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        int signal = WSTOPSIG(status), event = status >> 16;

        if (!WIFSTOPPED(status))
            continue;
        if (signal == SYSCALL_STOP)
            on_syscall(tracer, call_of(process, thread));
        if (event == PTRACE_EVENT_STOP && signal == SIGSTOP)
            ptrace(PTRACE_LISTEN, thread, 0, 0);
        else
            ptrace(PTRACE_SYSCALL, thread, 0, (long)(signal == SYSCALL_STOP || event ? 0 : signal));
    }
}

/* The child must keep none of the process's sockets open, or it would hide the process's end. */
static _Noreturn void run_tracer(const struct test_tracer *tracer, pid_t process, int ready)
{
    dup2(ready, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (!seize(process))
        _exit(0);
    while (seize_threads(process) > 0)
        continue;
    if (write(STDIN_FILENO, "", 1) == 1)
        follow(tracer, process);
    _exit(0);
}

void test_syscall_object(const struct test_syscall *call, char object[PATH_MAX])
{
    char link[48];

    snprintf(link, sizeof link, "/proc/%d/fd/%d", call->thread, (int)call->arguments[0]);

    ssize_t length = readlink(link, object, PATH_MAX - 1);
    object[length > 0 ? length : 0] = '\0';
}

void test_trace(const struct test_tracer *tracer)
{
    pid_t process = getpid(), child;
    ssize_t got;
    int ready[2];
    char byte;

    prctl(PR_SET_PTRACER, process); /* under Yama: its descendants may */
    CHECK(pipe(ready) == 0 && (child = fork()) >= 0);
    if (child == 0)
        run_tracer(tracer, process, ready[1]);
    close(ready[1]);
    while ((got = read(ready[0], &byte, 1)) < 0 && errno == EINTR)
        continue;
    close(ready[0]);
    if (got == 1)
        return;
    puts("needs permission to use ptrace");
    fflush(stdout);
    _exit(SKIPPED);
}
