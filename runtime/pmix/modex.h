/* The modex: the exchange of the ranks' addresses through PMIx. For the thread in MPI_Init. */
#ifndef BH_RUNTIME_PMIX_MODEX_H
#define BH_RUNTIME_PMIX_MODEX_H

#include "runtime/proc/address.h"

/* Before this rank's address is final. */
void bh_pmix_modex_prepare(struct bh_address *self);

/* Publishes this rank's address, and returns when each other rank of the job has its own in the
 * peer table or is in the failure log, and the others have come as far. `check_routes` runs
 * once the addresses are here, while the launcher still reports failures and no detector runs. */
int bh_pmix_modex(int (*check_routes)(void));

#endif
