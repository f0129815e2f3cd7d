/* The engine: the program that starts a proxy for each rank of a job, and is the ranks' PMIx
 * server. It is Slurm's srun inside an allocation, this program for a detached job on this host,
 * and otherwise PRRTE's prterun. Main thread. */
#ifndef BH_CLI_RUN_REMOTE_ENGINE_H
#define BH_CLI_RUN_REMOTE_ENGINE_H

#include "cli/run/job/proc_table.h"
#include "cli/run/process/process.h"

struct bh_engine {
    const char *name;
    const char *advice; /* what to check if it starts no proxy */
    /* Appends the arguments that start `self` for each line of standard input, on the host that the
     * line names, and changes the environment as needed. `ranks` has the count for each host of
     * bh_placement. */
    void (*prepare)(struct bh_process_spec *spec, const char *self, const int *ranks, int size);
};

extern const struct bh_engine bh_prterun, bh_srun, bh_local_engine;

/* Is that engine, for `size` copies of the command. */
int bh_local_engine_run(int size, char **argv);

/* Runs a program, so call it before the supervisor starts. Returns an errno value, with a message
 * from bh_error. The caller frees `path`. */
int bh_engine_choose(const struct bh_engine **engine, char **path);

/* Proxies connect to `address`. Errors are as above. */
int bh_engine_start(const struct bh_engine *engine, const char *path, const char *address,
                    const struct bh_launch_job *job, struct bh_process *process);

#endif
