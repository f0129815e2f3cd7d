/* Starts and stops the layer of one-sided communication. Under the library lock. */
#ifndef BH_RMA_INIT_H
#define BH_RMA_INIT_H

void bh_rma_init(void);

/* Drops the windows that were not freed, once no rank can access them, and before their
 * communicators go. */
void bh_rma_fini(void);

#endif
