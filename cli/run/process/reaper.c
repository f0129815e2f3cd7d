#include "cli/run/process/reaper.h"

#include "cli/common/launch_status.h"
#include "ras/journal/journal.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_JOBS = 1 << 16,
    MAX_PIDS = 1 << 22 /* the kernel's own limit; only the pages in use take memory */
};

/* Shared with the reaper, which reads it only after the launcher has closed the socket. */
struct groups {
    volatile int count, job_count;
    volatile bool has_relay;
    volatile uint32_t relayed_job, jobs[MAX_JOBS];
    volatile pid_t ids[MAX_PIDS];
};

static struct {
    struct groups *groups;
    int fd; /* the reaper acts when this socket closes */
    /* Children from before exec, such as the `tee` of `bulkhead run ... > >(tee log)`. */
    pid_t *foreign;
    size_t foreign_count;
} reaper;

static void add_foreign(pid_t child)
{
    reaper.foreign =
        bh_realloc(reaper.foreign, (reaper.foreign_count + 1) * sizeof *reaper.foreign);
    reaper.foreign[reaper.foreign_count++] = child;
}

void bh_reaper_exempt(pid_t child, bool is_exempt)
{
    if (is_exempt)
        add_foreign(child);
    for (size_t i = 0; i < reaper.foreign_count && !is_exempt; i++)
        if (reaper.foreign[i] == child)
            reaper.foreign[i] = reaper.foreign[--reaper.foreign_count];
}

static bool is_foreign(pid_t child)
{
    for (size_t i = 0; i < reaper.foreign_count; i++)
        if (reaper.foreign[i] == child)
            return true;
    return false;
}

/* Visits and counts the children that are not foreign. The kernel gives orphans to the main
 * thread. */
static int visit_children(void (*visit)(pid_t child))
{
    FILE *children = fopen("/proc/thread-self/children", "re");
    char word[16];
    int count = 0;

    if (children == NULL)
        return 0;
    while (fscanf(children, "%15s", word) == 1) {
        pid_t child = bh_procfs_own_pid((pid_t)strtol(word, NULL, 10));

        if (child == 0 || is_foreign(child))
            continue;
        count++;
        if (visit != NULL)
            visit(child);
    }
    fclose(children);
    return count;
}

static void kill_groups(void)
{
    for (int i = 0; i < reaper.groups->count; i++)
        kill(-reaper.groups->ids[i], SIGKILL);
}

static void wait_for_hangup(int fd)
{
    char byte;

    while (read(fd, &byte, 1) < 0 && errno == EINTR)
        continue;
}

static _Noreturn void run_reaper(int fd)
{
    /* Its own session, so that a signal to the launcher's group or terminal misses it. */
    setsid();
    prctl(PR_SET_NAME, "bh-reaper");
    dup2(fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    wait_for_hangup(STDIN_FILENO);
    kill_groups();
    if (reaper.groups->has_relay)
        unlinkat(bh_ras_journal_find(reaper.groups->relayed_job), BH_RAS_RELAY ".sock", 0);
    if (reaper.groups->job_count > 0) {
        bh_launch_status_remove(reaper.groups->jobs[0]);
        bh_ras_journal_exit((const uint32_t *)reaper.groups->jobs, reaper.groups->job_count,
                            128 + SIGKILL, "the launcher was killed");
    }
    _exit(0);
}

void bh_reaper_init(bool adopts_orphans)
{
    int ends[2], status = 1;

    reaper.groups = mmap(NULL, sizeof *reaper.groups, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reaper.groups == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        bh_die("cannot prepare the job: %s", bh_explain_errno(errno));
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, exit statuses are thrown away */
    visit_children(add_foreign);

    /* Forked twice, so that the launcher's children are the ranks and nothing else. */
    pid_t child = fork();

    if (child == 0) {
        close(ends[0]);
        child = fork();
        if (child == 0)
            run_reaper(ends[1]);
        _exit(child < 0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        bh_die("cannot start a process; raise `ulimit -u`");
    close(ends[1]);
    reaper.fd = ends[0];
    prctl(PR_SET_CHILD_SUBREAPER, (long)adopts_orphans);
}

void bh_reaper_fini(void)
{
    reaper.groups->job_count = 0;
    shutdown(reaper.fd, SHUT_WR);
    wait_for_hangup(reaper.fd);
}

void bh_reaper_add(pid_t group)
{
    bh_check(group > 1); /* 0 and 1 would kill the reaper's group, or every process */
    reaper.groups->ids[reaper.groups->count] = group;
    reaper.groups->count++;
}

void bh_reaper_add_job(uint32_t job)
{
    if (reaper.groups->job_count == MAX_JOBS)
        return;
    reaper.groups->jobs[reaper.groups->job_count] = job;
    reaper.groups->job_count++;
}

void bh_reaper_add_relay(uint32_t job)
{
    reaper.groups->relayed_job = job;
    reaper.groups->has_relay = true;
}

void bh_reaper_prune(void)
{
    for (int i = reaper.groups->count - 1; i >= 0; i--) {
        if (kill(-reaper.groups->ids[i], 0) != 0 && errno == ESRCH) {
            reaper.groups->ids[i] = reaper.groups->ids[reaper.groups->count - 1];
            reaper.groups->count--;
        }
    }
}

bool bh_reaper_has_children(void)
{
    return reaper.groups->count > 0 || visit_children(NULL) > 0;
}

static void kill_child(pid_t child)
{
    kill(child, SIGKILL);
}

void bh_reaper_kill_all(void)
{
    kill_groups();
    visit_children(kill_child);
}
