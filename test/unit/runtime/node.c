/* What a rank assumes of its node: quotas of control groups, and a launcher or a reader of its
 * messages that stands still. */
#include "cli/common/loop.h"
#include "cli/run/job/notify.h"
#include "runtime/hw/cpu_quota.h"
#include "runtime/proc/notify.h"
#include "runtime/util/assert.h"
#include "runtime/util/worker.h"

#include <ftw.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    bh_check(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

static struct bh_cpu_quota quota_in(const char *membership)
{
    put("membership", membership);
    return bh_cpu_quota_read("membership", ".");
}

static int64_t throttled_in(const char *membership)
{
    struct bh_cpu_quota quota = quota_in(membership);

    return bh_cpu_quota_throttled_time(&quota);
}

static int remove_entry(const char *path, const struct stat *status BH_UNUSED, int kind BH_UNUSED,
                        struct FTW *place BH_UNUSED)
{
    return remove(path);
}

static void quotas_are_found(void)
{
    static const char *const groups[] = {"pod", "pod/a", "pod/b", "pod/c", "cpu", "cpu/job"};
    char top[] = "/tmp/bh-cgroup-XXXXXX";

    bh_check(mkdtemp(top) != NULL && chdir(top) == 0);
    for (size_t i = 0; i < BH_COUNT_OF(groups); i++)
        bh_check(mkdir(groups[i], 0700) == 0);
    put("pod/cpu.max", "250000 100000\n");
    put("pod/a/cpu.max", "max 100000\n");
    put("pod/b/cpu.max", "400000 100000\n");
    put("pod/c/cpu.max", "25000 50000\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/job/cpu.cfs_quota_us", "150000\n");
    put("cpu/job/cpu.cfs_period_us", "100000\n");

    bh_check(quota_in("0::/\n").millicores == 0);
    bh_check(quota_in("0::/pod/a\n").millicores == 2500);
    bh_check(quota_in("0::/pod/c\n").millicores == 500);
    bh_check(quota_in("0::/pod/a\n").group == quota_in("0::/pod/b\n").group);
    bh_check(quota_in("0::/pod/a\n").group != quota_in("0::/pod/c\n").group);
    bh_check(quota_in("4:cpuset:/job\n3:cpu,cpuacct:/\n0::/\n").millicores == 0);
    bh_check(quota_in("3:cpu,cpuacct:/job\n0::/\n").millicores == 1500);
    bh_check(quota_in("junk\n").millicores == 0);
    put("pod/cpu.stat", "nr_throttled 3\nthrottled_usec 1500\n");
    put("cpu/job/cpu.stat", "nr_throttled 3\nthrottled_time 700\n");
    bh_check(throttled_in("0::/pod/a\n") == 1500000 && throttled_in("3:cpu:/job\n") == 700);
    bh_check(throttled_in("0::/\n") == 0);
    put("cpu/cpu.cfs_quota_us", "300000\n");
    bh_check(quota_in("3:cpu:/docker/not-mounted\n").millicores == 3000);
    bh_check(chdir("/") == 0 && nftw(top, remove_entry, 8, FTW_DEPTH) == 0);
}

static bh_peer_id received;

static void on_notification(const struct bh_notification *notification)
{
    bh_check(notification->failed == received++);
}

static void on_signal(int number BH_UNUSED)
{
    abort();
}

/* Many times what one connection holds. */
static void notifications_wait_for_the_launcher(void)
{
    enum {
        COUNT = 5000
    };
    static char *assignment;

    bh_loop_init(on_signal);
    assignment = bh_notify_server_init(on_notification);
    bh_check(putenv(assignment) == 0);
    for (bh_peer_id id = 0; id < COUNT; id++)
        bh_notify_handled(id);
    bh_notify_server_drain();
    bh_check(received == COUNT);
}

static sem_t released;
static int tasks_done;

static void stall(const void *data BH_UNUSED, size_t size BH_UNUSED)
{
    sem_wait(&released);
}

static void count_task(const void *number, size_t size BH_UNUSED)
{
    bh_check(*(const int *)number == tasks_done++);
}

static void stalled_worker_keeps_a_bounded_backlog(void)
{
    int task[1024] = {0};

    sem_init(&released, 0, 0);
    bh_check(bh_worker_post(BH_WORKER_DISK, stall, NULL, 0));
    while (bh_worker_post(BH_WORKER_DISK, count_task, task, sizeof task))
        bh_check(++task[0] < 10000);
    bh_check(task[0] > 0 && !bh_worker_wait(BH_WORKER_DISK, BH_MILLISECOND));
    bh_check(bh_worker_wait(BH_WORKER_LOG, 0));
    sem_post(&released);
    bh_check(bh_worker_wait(BH_WORKER_DISK, 60 * BH_SECOND) && tasks_done == task[0]);
}

int main(void)
{
    quotas_are_found();
    stalled_worker_keeps_a_bounded_backlog();
    notifications_wait_for_the_launcher();
    return 0;
}
