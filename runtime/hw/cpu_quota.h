/* The CPU time that control groups allow this process, as containers and batch systems limit it.
 * Any thread. */
#ifndef BH_RUNTIME_HW_CPU_QUOTA_H
#define BH_RUNTIME_HW_CPU_QUOTA_H

#include "runtime/util/util.h"

struct bh_cpu_quota {
    uint32_t millicores; /* 0 without a limit */
    uint32_t group;      /* equal for the processes of a node that share it */
    char directory[256]; /* of that group, unless its path is too long */
};

/* The tightest limit of the process's group and its ancestors, in cgroup v1 or v2. `membership` is
 * a file like /proc/self/cgroup, and `mount` a directory like /sys/fs/cgroup. */
struct bh_cpu_quota bh_cpu_quota_read(const char *membership, const char *mount);

/* For how many nanoseconds the limit has held its group back so far. */
int64_t bh_cpu_quota_throttled_time(const struct bh_cpu_quota *quota);

#endif
