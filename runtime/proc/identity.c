#include "runtime/proc/identity.h"

#include "runtime/hw/cpu_quota.h"
#include "runtime/proc/job.h"
#include "runtime/util/procfs.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t own_pid_namespace;

/* Not /proc/self, whose entries go with the main thread. */
static uint64_t namespace_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* Processes are on one node if they reach each other's abstract sockets. */
static uint64_t identify_node(const char *host)
{
    const uint64_t numbers[] = {geteuid(), namespace_of("/proc/thread-self/ns/net")};
    char boot[40];

    bh_procfs_read(boot, sizeof boot, "/proc/sys/kernel/random/boot_id");
    return bh_hash(bh_hash(bh_hash(0, host, strlen(host)), numbers, sizeof numbers), boot,
                   strlen(boot));
}

pid_t bh_identity_pid_of(const struct bh_address *address)
{
    return address->pid_namespace == own_pid_namespace ? address->pid : 0;
}

/* Whether the process was started with this variable of this process's environment. */
static bool shares_variable(pid_t shown, const char *name)
{
    const char *value = getenv(name);
    char path[48], wanted[300], *entry = NULL;
    size_t capacity = 0;
    bool is_found = false;

    snprintf(path, sizeof path, "/proc/%d/environ", shown);
    snprintf(wanted, sizeof wanted, "%s=%s", name, value != NULL ? value : "");

    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    while (!is_found && getdelim(&entry, &capacity, '\0', file) > 0)
        is_found = strcmp(entry, wanted) == 0;
    free(entry);
    fclose(file);
    return is_found;
}

/* The launcher's process on this node is the nearest ancestor that is no wrapper of this rank. */
void bh_identity_admit_siblings(void)
{
    char status[1024];
    pid_t ancestor;

    bh_procfs_read(status, sizeof status, "/proc/self/status");
    while ((ancestor = (pid_t)strtol(bh_procfs_field(status, "\nPPid:\t"), NULL, 10)) > 0 &&
           shares_variable(ancestor, "PMIX_NAMESPACE"))
        bh_procfs_read(status, sizeof status, "/proc/%d/status", ancestor);
    ancestor = bh_procfs_own_pid(ancestor);
    /* Everything descends from the first process. */
    if (ancestor > 1)
        prctl(PR_SET_PTRACER, ancestor);
}

void bh_identity_describe(struct bh_address *self)
{
    struct bh_cpu_quota quota = bh_cpu_quota_read("/proc/thread-self/cgroup", "/sys/fs/cgroup");
    cpu_set_t cpus;

    self->version = BH_ADDRESS_VERSION;
    self->job_size = bh_job.size;
    self->id = bh_self->id;
    self->pid = getpid();
    self->pid_namespace = own_pid_namespace = namespace_of("/proc/thread-self/ns/pid");
    self->cpu_quota = quota.millicores;
    self->quota_group = quota.group;
    gethostname(self->host, sizeof self->host - 1);
    self->node = identify_node(self->host);
    bh_random_bytes(&self->nonce, sizeof self->nonce);
    bh_random_bytes(self->key, sizeof self->key);
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        memset(self->cpus, 0xff, sizeof self->cpus);
        return;
    }
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            self->cpus[cpu / 64 % BH_COUNT_OF(self->cpus)] |= UINT64_C(1) << cpu % 64;
}
