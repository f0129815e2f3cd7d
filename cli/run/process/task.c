#include "cli/run/process/task.h"

#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/process/process.h"
#include "cli/run/process/reaper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_OUTPUT = 1 << 20
};

struct task {
    struct task *next;
    char **argv;
    struct bh_task_spec spec;
};

static struct queue {
    struct task *first;
    int count;
    /* Of the first. */
    pid_t pid; /* 0 until it runs */
    int output;
    struct event *timer;
} queues[BH_TASK_QUEUES];

static void free_task(struct task *task)
{
    bh_argv_free(task->argv);
    free((void *)task->spec.input);
    free(task);
}

/* Between fork and exec in a process with threads: system calls only. Files in memory take input
 * and output, so neither side waits for the other. */
static _Noreturn void exec_task(const struct task *task, int output, pid_t parent)
{
    int input = memfd_create("input", 0);
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    if (getppid() != parent || pwrite(input, task->spec.input, task->spec.input_size, 0) < 0)
        _exit(BH_EXIT_CANNOT_RUN);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(task->argv[0], task->argv);
    _exit(BH_EXIT_CANNOT_RUN);
}

static void start_first(struct queue *queue)
{
    pid_t parent = getpid(), pid;

    if (queue->first == NULL || queue->pid != 0)
        return;
    queue->output = memfd_create("output", MFD_CLOEXEC);
    pid = queue->output >= 0 ? fork() : -1;
    if (pid == 0)
        exec_task(queue->first, queue->output, parent);
    queue->pid = pid;
    if (pid > 0) {
        setpgid(pid, pid);
        bh_reaper_exempt(pid, true);
    }
    if (pid < 0 || queue->first->spec.time_limit != 0)
        bh_loop_arm(queue->timer, pid < 0 ? 0 : queue->first->spec.time_limit);
}

static void finish_first(struct queue *queue, int wait_status)
{
    struct task *task = queue->first;
    off_t written = lseek(queue->output, 0, SEEK_END);
    size_t size = (size_t)BH_MIN(BH_MAX(written, 0), MAX_OUTPUT);
    char *output = bh_alloc(size + 1);

    if (pread(queue->output, output, size, 0) < 0)
        output[0] = '\0';
    if (queue->output >= 0)
        close(queue->output);
    event_del(queue->timer);
    queue->first = task->next;
    queue->count--;
    queue->pid = 0;
    if (task->spec.done != NULL)
        task->spec.done(wait_status, output);
    free(output);
    free_task(task);
    start_first(queue);
}

static void on_timer(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct queue *queue = context;

    if (queue->pid > 0)
        bh_process_signal(queue->pid, SIGKILL);
    else
        finish_first(queue, W_EXITCODE(BH_EXIT_CANNOT_RUN, 0));
}

void bh_task_add(enum bh_task_queue which, const struct bh_task_spec *spec)
{
    struct queue *queue = &queues[which];
    struct task *task = bh_alloc(sizeof *task), **last = &queue->first;

    if (queue->timer == NULL)
        queue->timer = bh_loop_timer(on_timer, queue);
    task->spec = *spec;
    task->spec.input = bh_memdup(spec->input != NULL ? spec->input : "", spec->input_size);
    bh_argv_add_all(&task->argv, spec->argv);
    while (*last != NULL)
        last = &(*last)->next;
    *last = task;
    queue->count++;
    start_first(queue);
}

int bh_task_count(enum bh_task_queue which)
{
    return queues[which].count;
}

bool bh_tasks_are_pending(void)
{
    for (int i = 0; i < BH_TASK_QUEUES; i++)
        if (queues[i].count > 0)
            return true;
    return false;
}

void bh_task_cancel(enum bh_task_queue which)
{
    struct queue *queue = &queues[which];

    if (queue->first == NULL)
        return;
    for (struct task *task; (task = queue->first->next) != NULL; queue->count--) {
        queue->first->next = task->next;
        free_task(task);
    }
    queue->first->spec.done = NULL;
    if (queue->pid > 0)
        bh_process_signal(queue->pid, SIGKILL);
}

bool bh_task_on_reaped(pid_t pid, int wait_status)
{
    for (struct queue *queue = queues; queue < queues + BH_TASK_QUEUES; queue++) {
        if (queue->pid == pid) {
            bh_reaper_exempt(pid, false);
            finish_first(queue, wait_status);
            return true;
        }
    }
    return false;
}
