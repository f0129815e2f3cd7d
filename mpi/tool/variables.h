/* How many variables the tool information interface has. Any thread. */
#ifndef BH_MPI_TOOL_VARIABLES_H
#define BH_MPI_TOOL_VARIABLES_H

int bh_cvar_count(void);
int bh_pvar_count(void);

#endif
