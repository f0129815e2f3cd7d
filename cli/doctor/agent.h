/* The two programs that `bulkhead doctor` runs on the hosts. They report through finding.h, and
 * return an exit status. */
#ifndef BH_CLI_DOCTOR_AGENT_H
#define BH_CLI_DOCTOR_AGENT_H

/* Checks this host by itself, without MPI, for a job of that many ranks and hosts. */
int bh_doctor_check_host(int ranks, int hosts);

/* An MPI program: tries the route between each pair of ranks, and measures those between
 * neighbors. `hosts` has the name of each rank's. */
int bh_doctor_check_routes(char *const *hosts);

#endif
