/* The hwloc topology of the CPUs that this process may use. Main thread, before others start. */
#ifndef BH_CLI_COMMON_CPUS_H
#define BH_CLI_COMMON_CPUS_H

#include <hwloc.h>

/* Loaded by the first call and cached, since most subcommands never need it. */
hwloc_topology_t bh_cpu_topology(void);

#endif
