/* The hosts and slots that a batch system has given to the script that runs this launcher. Main
 * thread. */
#ifndef BH_CLI_RUN_CONFIG_ALLOCATION_H
#define BH_CLI_RUN_CONFIG_ALLOCATION_H

#include "cli/run/config/hosts.h"

struct bh_allocation {
    const char *system; /* such as "Slurm"; NULL outside an allocation */
    bool is_slurm;
    struct bh_hosts hosts;
};

/* Reads the variables of Slurm, PBS, LSF or Grid Engine. Returns 0 or EINVAL, with a message. */
int bh_allocation_read(struct bh_allocation *allocation);

#endif
