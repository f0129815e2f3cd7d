/* Asking for a Slurm job that has no process on this node, as from a login node. */
#ifndef BH_CLI_RAS_SLURM_H
#define BH_CLI_RAS_SLURM_H

/* If `name` is the id of a running Slurm job, runs this command again on that job's first node, in
 * place of this process. Otherwise it returns. */
void bh_slurm_forward(const char *name, char *const *argv);

#endif
