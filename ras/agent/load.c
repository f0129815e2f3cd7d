#include "ras/agent/load.h"

#include "runtime/hw/cpu_quota.h"
#include "runtime/util/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PROCESSOR_FIELD = 39 /* of a thread's stat file */
};

static struct {
    char thread[64]; /* its directory in /proc */
    struct bh_cpu_quota quota;
    int processor;
    int64_t totals[BH_RAS_LOADS];
} load;

void bh_ras_load_init(void)
{
    ssize_t length = readlink("/proc/thread-self", load.thread, sizeof load.thread - 1);

    load.thread[BH_MAX(length, 0)] = '\0';
    load.quota = bh_cpu_quota_read("/proc/thread-self/cgroup", "/sys/fs/cgroup");
}

static int64_t time_in_run_queue(void)
{
    char text[128];

    bh_procfs_read(text, sizeof text, "/proc/%s/schedstat", load.thread);
    return strtoll(text + strcspn(text, " "), NULL, 10);
}

static int latest_processor(void)
{
    char text[1024];
    const char *at;

    bh_procfs_read(text, sizeof text, "/proc/%s/stat", load.thread);
    at = strrchr(text, ')');
    for (int field = 2; field < PROCESSOR_FIELD && at != NULL; field++)
        at = strchr(at + 1, ' ');
    return at != NULL ? (int)strtol(at, NULL, 10) : 0;
}

static int64_t time_too_hot(int processor)
{
    char text[32];

    bh_procfs_read(text, sizeof text,
                   "/sys/devices/system/cpu/cpu%d/thermal_throttle/core_throttle_total_time_ms",
                   processor);
    return strtoll(text, NULL, 10) * BH_MILLISECOND;
}

void bh_ras_load_take(int64_t growth[BH_RAS_LOADS])
{
    int processor = latest_processor();
    int64_t totals[BH_RAS_LOADS] = {[BH_RAS_THROTTLED] = bh_cpu_quota_throttled_time(&load.quota),
                                    [BH_RAS_TOO_HOT] = time_too_hot(processor),
                                    [BH_RAS_QUEUED] = time_in_run_queue()};
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    totals[BH_RAS_MAJOR_FAULTS] = usage.ru_majflt;
    for (int i = 0; i < BH_RAS_LOADS; i++) {
        growth[i] = BH_MAX(totals[i] - load.totals[i], 0);
        load.totals[i] = totals[i];
    }
    if (processor != load.processor)
        growth[BH_RAS_TOO_HOT] = 0;
    load.processor = processor;
}
