/* The buffer calls, for a communicator, for the one that a session owns, or with NULL for the
 * process. Under the library lock. */
#ifndef BH_MPI_P2P_BUFFER_H
#define BH_MPI_P2P_BUFFER_H

#include "comm/communicator/comm.h"

int bh_buffer_attach(struct bh_comm *comm, void *buffer, MPI_Count size);
void bh_buffer_detach(struct bh_comm *comm, void *buffer_addr, MPI_Count *size);
void bh_buffer_flush(struct bh_comm *comm);

#endif
