/* Checks each system call of the service and liveness threads, and of the application's thread on
 * the failure paths: none may be able to wait for another process, a pipe or a file system. A call
 * that is not known to be safe counts as one that may. Waits on futexes and timers are not judged;
 * the chaos scenarios with stalls cover those.
 *
 *     audit BULKHEAD finalize|abort|planted
 *
 * The job has a kill, a freeze, a status query, a new writer of the journal and a recovery. */
#include "check.h"
#include "tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Numbers of no system call, through which the rank talks to its tracer. */
enum {
    FAILURE_PATH = 30000,
    END_OF_AUDIT
};

enum {
    KILLED = 0,
    AUDITED = 1,
    CLIENT = 2,
    FROZEN = 3,
    ABORT_STATUS = 5
};

/* clang-format off */
static const long harmless[] = {
    SYS_brk, SYS_clock_gettime, SYS_clock_nanosleep, SYS_clone, SYS_clone3, SYS_dup3, SYS_epoll_ctl,
    SYS_epoll_pwait, SYS_exit, SYS_exit_group, SYS_fcntl, SYS_futex, SYS_geteuid, SYS_getpid,
    SYS_getrandom, SYS_getsockname, SYS_getsockopt, SYS_gettid, SYS_madvise, SYS_mmap, SYS_mprotect,
    SYS_munmap, SYS_pidfd_open, SYS_pidfd_send_signal, SYS_prctl, SYS_prlimit64, SYS_getrusage,
    SYS_getpeername, SYS_process_vm_readv,
    SYS_restart_syscall, SYS_rt_sigprocmask, SYS_sched_getaffinity, SYS_sched_yield,
    SYS_sched_setaffinity, /* it waits for a core's scheduler, never for the process that it moves */
    SYS_set_robust_list, SYS_setsockopt, SYS_shutdown, SYS_sigaltstack, SYS_socket,
#ifdef SYS_epoll_wait
    SYS_epoll_wait,
#endif
};
static const long on_descriptors[] = {
    SYS_accept4, SYS_close, SYS_connect, SYS_fallocate, SYS_fstat, SYS_getdents64, SYS_ioctl,
    SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg, SYS_sendmsg, SYS_sendto, SYS_write, SYS_writev,
};
static const long on_paths[] = {SYS_newfstatat, SYS_openat, SYS_readlinkat};
/* clang-format on */

static struct {
    bool is_on_failure_path;
    long checked;
    pid_t launcher;
} audit;

#define IS_AMONG(number, list) is_among(number, list, TEST_COUNT_OF(list))
static bool is_among(long number, const long *list, size_t count)
{
    while (count > 0 && list[count - 1] != number)
        count--;
    return count > 0;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void read_proc(const struct test_syscall *call, const char *name, char *text, size_t size)
{
    char path[80];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", call->process, call->thread, name);

    int fd = open(path, O_RDONLY);
    ssize_t length = read(fd, text, size - 1);

    text[length > 0 ? length : 0] = '\0';
    close(fd);
}

static bool is_in_memory(const char *path)
{
    return starts_with(path, "/proc/") || starts_with(path, "/sys/") ||
           starts_with(path, "/memfd:") || strcmp(path, "/dev/urandom") == 0 ||
           strcmp(path, "/") == 0;
}

static bool descriptor_is_safe(const struct test_syscall *call, char object[PATH_MAX])
{
    char name[48], description[256];

    test_syscall_object(call, object);
    if (object[0] == '/')
        return is_in_memory(object);
    snprintf(name, sizeof name, "fdinfo/%d", (int)call->arguments[0]);
    read_proc(call, name, description, sizeof description);

    const char *flags = strstr(description, "flags:");
    return call->number == SYS_close ||
           (flags != NULL && (strtol(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK) != 0);
}

static bool path_is_safe(const struct test_syscall *call, int argument, char object[PATH_MAX])
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    struct iovec path = {(void *)call->arguments[argument], PATH_MAX - 1};

    process_vm_readv(call->thread, &(struct iovec){object, PATH_MAX - 1}, 1, &path, 1, 0);
    if (object[0] == '/')
        return is_in_memory(object);
    return argument == 1 && descriptor_is_safe(call, object);
}

static bool is_safe(const struct test_syscall *call, const char *thread, char object[PATH_MAX])
{
    if (IS_AMONG(call->number, on_descriptors))
        return descriptor_is_safe(call, object);
    if (IS_AMONG(call->number, on_paths))
        return path_is_safe(call, 1, object);
    /* Without a name, the kernel chooses one in the abstract namespace. */
    if (call->number == SYS_bind)
        return call->arguments[2] == sizeof(sa_family_t);
#ifdef SYS_poll
    if (call->number == SYS_readlink)
        return path_is_safe(call, 0, object);
    /* No heartbeat depends on the other threads. */
    if (call->number == SYS_poll)
        return call->arguments[2] == 0 ||
               ((int)call->arguments[2] > 0 && strcmp(thread, "bh-service") != 0);
#else
    if (call->number == SYS_ppoll)
        return call->arguments[2] != 0 && thread[0] != '\0';
#endif
    return IS_AMONG(call->number, harmless);
}

static void check_call(const struct test_syscall *call)
{
    char thread[32], object[PATH_MAX] = "";

    if (call->number == FAILURE_PATH) {
        audit.is_on_failure_path = call->arguments[0] != 0;
        return;
    }
    if (call->number == END_OF_AUDIT || call->number == SYS_exit_group) {
        dprintf(STDOUT_FILENO, "the audit has checked %s\n", audit.checked > 0 ? "calls" : "none");
        _exit(0);
    }
    read_proc(call, "comm", thread, sizeof thread);
    thread[strcspn(thread, "\n")] = '\0';
    if (call->thread == call->process
            ? !audit.is_on_failure_path
            : strcmp(thread, "bh-service") != 0 && strcmp(thread, "bh-liveness") != 0)
        return;
    /* A new thread has its creator's name until the C library has set it up. */
    if (call->number == SYS_rseq)
        return;
    audit.checked++;
    if (!is_safe(call, thread, object))
        dprintf(STDOUT_FILENO, "the thread %s may block in system call %ld on `%s`\n", thread,
                call->number, object);
}

static bool on_entry(const struct test_syscall *call)
{
    /* Yama lets the descendants of that process read this one's memory. */
    if (call->number == SYS_prctl && call->arguments[0] == PR_SET_PTRACER &&
        call->arguments[1] == (uint64_t)audit.launcher)
        dprintf(STDOUT_FILENO, "the rank admits its siblings\n");
    check_call(call);
    return false;
}

static void query_status(char *bulkhead)
{
    pid_t child;

    CHECK(posix_spawn(&child, bulkhead, NULL, NULL, (char *[]){bulkhead, "status", NULL},
                      environ) == 0);
    CHECK(waitpid(child, NULL, 0) == child);
}

static void fail_and_recover(char *bulkhead)
{
    MPI_Comm survivors;
    int size;

    CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &(int){1}), MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
    if (test_rank == KILLED)
        test_die();
    if (test_rank == FROZEN)
        test_freeze();
    CHECK_CLASS_EITHER(MPI_Barrier(test_comm), MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED);
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    CHECK_OK(MPI_Comm_size(survivors, &size));
    CHECK_EQ(size, test_size - 2);
    if (test_rank == CLIENT)
        query_status(bulkhead);
    CHECK_CLASS(MPIX_Comm_agree(survivors, &(int){1}), MPI_SUCCESS);
    CHECK_OK(MPI_Comm_free(&survivors));
}

int main(int argc, char **argv)
{
    const char *rank = getenv("PMIX_RANK");

    CHECK(argc == 3 && rank != NULL);
    audit.launcher = getppid();
    if (strtol(rank, NULL, 10) == AUDITED)
        test_trace(&(struct test_tracer){.on_entry = on_entry});
    test_init(&argc, &argv);
    syscall(FAILURE_PATH, 1L);
    if (strcmp(argv[2], "planted") == 0)
        fputs("a write to a pipe\n", stderr);
    else
        fail_and_recover(argv[1]);
    if (strcmp(argv[2], "abort") == 0) {
        if (test_rank == AUDITED)
            MPI_Abort(test_comm, ABORT_STATUS);
        test_await_own_death();
    }
    syscall(FAILURE_PATH, 0L);
    test_finalize();
    syscall(END_OF_AUDIT);
    return 0;
}
