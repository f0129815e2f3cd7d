#include "runtime/hw/cpu_quota.h"

#include "runtime/util/procfs.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* 0 without a limit, which is "max" in v2 and -1 in v1. */
static uint32_t read_millicores(const char *directory)
{
    char quota[64], period[64], *period_text = period;

    if (bh_procfs_read(quota, sizeof quota, "%s/cpu.max", directory) > 0)
        period_text = quota + strcspn(quota, " ");
    else if (bh_procfs_read(quota, sizeof quota, "%s/cpu.cfs_quota_us", directory) <= 0 ||
             bh_procfs_read(period, sizeof period, "%s/cpu.cfs_period_us", directory) <= 0)
        return 0;

    long long allowed = strtoll(quota, NULL, 10), length = strtoll(period_text, NULL, 10);
    if (allowed <= 0 || length <= 0)
        return 0;
    return (uint32_t)BH_MIN(BH_MAX(1000.0 * (double)allowed / (double)length, 1), UINT32_MAX);
}

/* In a container the group's path may not exist, while its limit stands at the top. */
static void tighten(struct bh_cpu_quota *quota, const char *top, char *group)
{
    for (char *end = group + strlen(group); end != NULL; end = strrchr(group, '/')) {
        char directory[PATH_MAX];
        struct stat status;

        *end = '\0';
        snprintf(directory, sizeof directory, "%s%s", top, group);

        uint32_t millicores = read_millicores(directory);
        if (millicores != 0 && (quota->millicores == 0 || millicores <= quota->millicores) &&
            stat(directory, &status) == 0) {
            *quota = (struct bh_cpu_quota){millicores, (uint32_t)status.st_ino};
            if (strlen(directory) < sizeof quota->directory)
                memcpy(quota->directory, directory, strlen(directory));
        }
    }
}

static bool names_cpu(char *controllers)
{
    while (controllers != NULL)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

struct bh_cpu_quota bh_cpu_quota_read(const char *membership, const char *mount)
{
    struct bh_cpu_quota quota = {0};
    char text[8192], top[256], *rest = text;

    bh_procfs_read(text, sizeof text, "%s", membership);
    while (rest != NULL) {
        char *group = strsep(&rest, "\n"), *controllers;

        strsep(&group, ":");
        controllers = strsep(&group, ":");
        if (group == NULL)
            continue;
        snprintf(top, sizeof top, "%s%s", mount, *controllers != '\0' ? "/cpu" : "");
        if (*controllers == '\0' || names_cpu(controllers))
            tighten(&quota, top, group);
    }
    return quota;
}

int64_t bh_cpu_quota_throttled_time(const struct bh_cpu_quota *quota)
{
    char text[1024];

    if (quota->directory[0] == '\0')
        return 0;
    bh_procfs_read(text, sizeof text, "%s/cpu.stat", quota->directory);
    /* The first is v2's, the second v1's. */
    return strtoll(bh_procfs_field(text, "\nthrottled_usec "), NULL, 10) * BH_MICROSECOND +
           strtoll(bh_procfs_field(text, "\nthrottled_time "), NULL, 10);
}
