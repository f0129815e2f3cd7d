/* Slurm's srun as the engine: one step, which has all that the allocation has on its hosts. */
#include "cli/common/argv.h"
#include "cli/run/config/environment.h"
#include "cli/run/config/placement.h"
#include "cli/run/remote/engine.h"

#include <string.h>

static bool is_oversubscribed(const int *ranks)
{
    for (int i = 0; i < bh_placement.hosts.count; i++)
        if (ranks[i] >
            bh_hosts_find(&bh_placement.allocation.hosts, bh_placement.hosts.hosts[i].name)->slots)
            return true;
    return false;
}

static void prepare(struct bh_process_spec *spec, const char *self, const int *ranks, int size)
{
    static char *const options[] = {"--mpi=pmix",
                                    "--kill-on-bad-exit=0",
                                    "--no-kill",
                                    "--wait=0",
                                    "--overlap",
                                    "--whole",
                                    "--cpu-bind=none",
                                    "--distribution=arbitrary",
                                    "--input=none",
                                    "--chdir=/",
                                    NULL};
    /* srun takes these for options, and they describe the tasks of the batch script. */
    static const char *const options_by_variable[] = {
        "SLURM_NTASKS_PER_",    "SLURM_CPUS_PER_TASK=", "SRUN_CPUS_PER_TASK=",
        "SLURM_TRES_PER_TASK=", "SLURM_GPUS_PER_TASK=", "SLURM_NNODES=",
        "SLURM_JOB_NUM_NODES=", "SLURM_CPU_BIND",       "SLURM_GPU_BIND=",
        "SLURM_TRES_BIND=",     "SLURM_DIST",           "SLURM_STDOUTMODE=",
        "SLURM_STDERRMODE="};

    bh_argv_add_all(&spec->argv, options);
    bh_argv_addf(&spec->argv, "--ntasks=%d", size);
    bh_argv_addf(&spec->argv, "--job-name=%s", basename(bh_options.apps[0].argv[0]));
    bh_argv_addf(&spec->argv, "--export=%s",
                 bh_environment_is_restricted() ? "BULKHEAD_LAUNCHER,LD_LIBRARY_PATH" : "ALL");
    if (is_oversubscribed(ranks))
        bh_argv_add(&spec->argv, "--overcommit");
    bh_argv_add(&spec->argv, self);
    for (size_t i = 0; i < BH_COUNT_OF(options_by_variable); i++)
        bh_argv_remove(spec->environment, options_by_variable[i]);
    bh_argv_assign(&spec->environment, "SLURM_HOSTFILE=/dev/stdin");
}

const struct bh_engine bh_srun = {
    "srun",
    "check that `srun --mpi=pmix true` works, and that each host has this program at the "
    "same path",
    prepare};
