#include "cli/run/config/allocation.h"

#include "cli/common/argv.h"
#include "cli/run/config/host_range.h"
#include "cli/run/config/text_file.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Goes through Slurm's counts, such as "4(x2),3", as the hosts come. */
struct slurm_counts {
    struct bh_hosts *hosts;
    char *rest;
    int slots, repeats;
};

static int add_slurm_host(void *context, const char *name)
{
    struct slurm_counts *counts = context;

    if (counts->repeats == 0 && counts->rest != NULL) {
        char *repeats = strsep(&counts->rest, ",");

        counts->repeats = 1;
        if (!bh_parse_int(strsep(&repeats, "("), 1, BH_MAX_RANKS, &counts->slots) ||
            (repeats != NULL &&
             (*repeats++ != 'x' ||
              !bh_parse_int(strsep(&repeats, ")"), 1, BH_MAX_RANKS, &counts->repeats))))
            return bh_error(EINVAL, "the count of tasks for %s is not like `4(x2),3`", name);
    }
    counts->repeats -= counts->repeats > 0;
    return bh_hosts_add(counts->hosts, name, counts->slots, 0, BH_ALL_APPS);
}

static int read_slurm(struct bh_hosts *hosts, char *names)
{
    const char *tasks = getenv("SLURM_TASKS_PER_NODE");
    int error = 0;

    if (tasks == NULL)
        tasks = getenv("SLURM_JOB_CPUS_PER_NODE");

    char *copy = bh_strdup(tasks != NULL ? tasks : "1");
    struct slurm_counts counts = {hosts, copy};

    for (char *item; error == 0 && (item = bh_host_range_next(&names)) != NULL;)
        error = bh_host_range_expand(item, add_slurm_host, &counts);
    free(copy);
    return error;
}

/* One line for each slot. */
static int read_pbs(struct bh_hosts *hosts, char *path)
{
    return bh_hosts_add_file(hosts, path, BH_ALL_APPS);
}

static int add_pair(struct bh_hosts *hosts, const char *name, const char *count)
{
    int slots;

    if (count == NULL || !bh_parse_int(count, 1, BH_MAX_RANKS, &slots))
        return bh_error(EINVAL, "%s is not followed by its number of slots", name);
    return bh_hosts_add(hosts, name, slots, 0, BH_ALL_APPS);
}

/* "node1 4 node2 4" */
static int read_lsf(struct bh_hosts *hosts, char *pairs)
{
    int error = 0;

    for (char *name; error == 0 && (name = bh_host_range_next(&pairs)) != NULL;)
        error = add_pair(hosts, name, bh_host_range_next(&pairs));
    return error;
}

/* "node1 4 all.q@node1 UNDEFINED" */
static int add_grid_engine_line(void *hosts, char *line)
{
    const char *name = bh_host_range_next(&line);

    return name != NULL ? add_pair(hosts, name, bh_host_range_next(&line)) : 0;
}

static int read_grid_engine(struct bh_hosts *hosts, char *path)
{
    return bh_text_file_parse(path, add_grid_engine_line, hosts);
}

static const struct system {
    const char *name, *variable;
    int (*read)(struct bh_hosts *hosts, char *value);
} systems[] = {
    {"Slurm", "SLURM_JOB_NODELIST", read_slurm},
    {"Slurm", "SLURM_NODELIST", read_slurm},
    {"PBS", "PBS_NODEFILE", read_pbs},
    {"LSF", "LSB_MCPU_HOSTS", read_lsf},
    {"Grid Engine", "PE_HOSTFILE", read_grid_engine},
};

int bh_allocation_read(struct bh_allocation *allocation)
{
    *allocation = (struct bh_allocation){0};
    for (const struct system *system = systems; system < systems + BH_COUNT_OF(systems); system++) {
        const char *value = getenv(system->variable);

        if (value == NULL || *value == '\0')
            continue;

        char *copy = bh_strdup(value);
        int error = system->read(&allocation->hosts, copy);

        free(copy);
        if (error != 0)
            return bh_error(EINVAL, "the %s allocation in %s: %s; or name hosts with --host",
                            system->name, system->variable, bh_error_explanation(EINVAL));
        allocation->system = system->name;
        allocation->is_slurm = system->read == read_slurm;
        break;
    }
    return 0;
}
