#include "syscall_fault.h"

#include "check.h"
#include "tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No kernel has a system call of this number. It tells the tracer that the region has ended. */
enum {
    REGION_END = 30000
};

static struct {
    char region[32];
    int victim, signal;
    long after, count;
    bool is_armed;
} fault = {.victim = -1};

static void read_plan(void)
{
    const char *text = getenv("TEST_SYSCALL_FAULT");
    char *rest;

    if (text == NULL || fault.region[0] != '\0')
        return;
    rest = strchr(text, ':');
    CHECK(rest != NULL);
    snprintf(fault.region, sizeof fault.region, "%.*s", (int)(rest - text), text);
    fault.victim = (int)strtol(rest + 1, &rest, 10);
    CHECK(*rest == ':');
    fault.signal = (int)strtol(rest + 1, &rest, 10);
    CHECK(*rest == ':');
    fault.after = strtol(rest + 1, NULL, 10);
}

/* UCX opens and closes many sockets only to ask about devices. */
static bool is_unused_socket(const struct test_syscall *call)
{
    int process = (int)syscall(SYS_pidfd_open, call->process, 0);
    int fd = (int)syscall(SYS_pidfd_getfd, process, call->arguments[0], 0);
    struct sockaddr_in address = {0};
    bool is_unused =
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
        address.sin_family != AF_UNIX && address.sin_port == 0;

    close(fd);
    close(process);
    return is_unused;
}

/* Whether no other process could tell a fault after this call from one before it. */
static bool is_private(const struct test_syscall *call)
{
    /* clang-format off */
    static const long numbers[] = {
        SYS_brk, SYS_clock_gettime, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2,
        SYS_faccessat, SYS_faccessat2, SYS_fcntl, SYS_fstat, SYS_fstatfs, SYS_get_mempolicy,
        SYS_getcwd, SYS_getdents64, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpeername, SYS_getpid,
        SYS_getrandom, SYS_getrusage, SYS_getsockname, SYS_getsockopt, SYS_gettid, SYS_getuid,
        SYS_ioctl, SYS_lseek, SYS_madvise, SYS_mprotect, SYS_munmap, SYS_newfstatat, SYS_pipe2,
        SYS_ppoll, SYS_prctl, SYS_pread64, SYS_prlimit64, SYS_readlinkat, SYS_rseq, SYS_rt_sigaction,
        SYS_rt_sigprocmask, SYS_sched_getaffinity, SYS_sched_setaffinity, SYS_set_mempolicy,
        SYS_setsockopt, SYS_sigaltstack, SYS_socket, SYS_statfs, SYS_uname,
#ifdef SYS_access
        SYS_access, SYS_epoll_create, SYS_epoll_wait, SYS_poll, SYS_readlink,
#endif
    };
    /* clang-format on */
    char object[PATH_MAX];

    for (size_t i = 0; i < TEST_COUNT_OF(numbers); i++)
        if (call->number == numbers[i])
            return true;
    if (call->number == SYS_mmap)
        return (call->arguments[3] & MAP_SHARED) == 0;
    if (call->number == SYS_openat)
        return (call->arguments[2] & (O_ACCMODE | O_CREAT)) == O_RDONLY;
    if (call->number == SYS_futex)
        return (call->arguments[1] & FUTEX_PRIVATE_FLAG) != 0 ||
               (call->arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAKE;
    if (call->number != SYS_read && call->number != SYS_write && call->number != SYS_close)
        return false;
    test_syscall_object(call, object);
    if (call->number == SYS_write)
        return strcmp(object, "anon_inode:[eventfd]") == 0;
    if (strncmp(object, "socket:", strlen("socket:")) == 0)
        return is_unused_socket(call);
    return strncmp(object, "/memfd:", strlen("/memfd:")) != 0;
}

static bool is_counted(const struct test_syscall *call)
{
    return call->number != SYS_sched_yield &&
           (getenv("TEST_SYSCALL_FAULT_PRIVATE") != NULL || !is_private(call));
}

/* The thread takes the signal before its next instruction. The tracer then leaves, since a rank
 * that is traced is never evicted. */
static void count(const struct test_syscall *call)
{
    if (call->result == -EAGAIN)
        return;
    if (call->number == REGION_END)
        dprintf(STDOUT_FILENO, "the region made %ld system calls\n", fault.count);
    else if (++fault.count < fault.after)
        return;
    else
        dprintf(STDOUT_FILENO, "the fault follows a system call with the number %ld\n",
                call->number);
    tgkill(call->process, call->thread, fault.signal);
    _exit(0);
}

void test_region_begin(const char *region, int number)
{
    if (strcmp(region, test_fault_region()) != 0 || number != fault.victim)
        return;
    fault.is_armed = true;
    test_expect_death();
    test_trace(&(struct test_tracer){is_counted, count});
}

void test_region_end(void)
{
    if (!fault.is_armed)
        return;
    syscall(REGION_END);
    test_await_own_death();
}

const char *test_fault_region(void)
{
    read_plan();
    return fault.region;
}

int test_fault_victim(void)
{
    read_plan();
    return fault.victim;
}
