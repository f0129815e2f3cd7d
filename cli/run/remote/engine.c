#include "cli/run/remote/engine.h"

#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Slurm may be built without PMIx, or be out of reach, as from inside a container. */
static bool find_srun(char **path)
{
    char *plugins = NULL;
    bool has_pmix = bh_process_find("srun", NULL, path) == 0 &&
                    bh_capture((char *[]){*path, "--mpi=list", NULL}, true, &plugins) == 0 &&
                    strstr(plugins, "pmix") != NULL;

    free(plugins);
    if (!has_pmix) {
        free(*path);
        *path = NULL;
    }
    return has_pmix;
}

int bh_engine_choose(const struct bh_engine **engine, char **path)
{
    const char *chosen = getenv("BULKHEAD_PRTERUN");
    bool is_in_slurm = bh_placement.allocation.is_slurm && bh_placement.is_in_allocation;

    *path = NULL;
    if (bh_hosts_are_local(&bh_placement.hosts)) {
        *engine = &bh_local_engine;
        *path = bh_own_path();
        return 0;
    }
    *engine = is_in_slurm && find_srun(path) ? &bh_srun : &bh_prterun;
    if (*engine == &bh_srun && bh_options.detach)
        return bh_error(ENOTSUP, "Slurm ends a step with its srun, so --detach cannot work inside "
                                 "an allocation; submit the job with sbatch");
    if (*engine == &bh_srun)
        return 0;
    if (chosen != NULL && *chosen != '\0')
        return bh_process_find(chosen, NULL, path);
    if (bh_process_find("prterun", NULL, path) == 0)
        return 0;
    return bh_error(ENOENT,
                    "%sother hosts need prterun, which is not in PATH; install PRRTE 3 (it comes "
                    "with Open MPI 5), or name it in BULKHEAD_PRTERUN",
                    is_in_slurm ? "`srun --mpi=list` shows no pmix, so " : "");
}

/* A file that needs no directory and no cleaning up. */
static int list_host_of_each_rank(const struct bh_launch_job *job, int *ranks)
{
    int fd = memfd_create("hosts", MFD_CLOEXEC);

    for (const struct bh_rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        dprintf(fd, "%s\n", bh_placement.hosts.hosts[rank->host_index].name);
        ranks[rank->host_index]++;
    }
    return fd;
}

int bh_engine_start(const struct bh_engine *engine, const char *path, const char *address,
                    const struct bh_launch_job *job, struct bh_process *process)
{
    int *ranks = bh_alloc((size_t)bh_placement.hosts.count * sizeof *ranks);
    char *self = bh_own_path(), *assignment = bh_format("BULKHEAD_LAUNCHER=%s", address);
    struct bh_process_spec spec = {
        .path = path, .input = list_host_of_each_rank(job, ranks), .await_exec = true};

    bh_argv_add(&spec.argv, path);
    bh_argv_add_all(&spec.environment, environ);
    bh_argv_assign(&spec.environment, assignment);
    engine->prepare(&spec, self, ranks, job->size);
    bh_argv_add(&spec.argv, "keeper"); /* the name of `proxy` that every release knows */
    bh_argv_addf(&spec.argv, "%d", job->ordinal);

    int error = bh_process_start(&spec, process);

    close(spec.input);
    bh_argv_free(spec.argv);
    bh_argv_free(spec.environment);
    free(ranks);
    free(assignment);
    free(self);
    return error;
}
