/* Which MPI library the ranks get: `bulkhead run --abi`. Main thread. */
#ifndef BH_CLI_RUN_ABI_H
#define BH_CLI_RUN_ABI_H

/* Sets the variables that give the ranks Bulkhead's library, if --abi or a program's own libraries
 * call for that. Exits with a message for a program that cannot run. After bh_options_parse. */
void bh_abi_prepare(void);

#endif
