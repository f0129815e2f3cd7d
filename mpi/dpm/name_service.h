/* The name service. Under the library lock. */
#ifndef BH_MPI_DPM_NAME_SERVICE_H
#define BH_MPI_DPM_NAME_SERVICE_H

/* Withdraws the names that this process has published. */
void bh_name_service_fini(void);

#endif
