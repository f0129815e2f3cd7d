/* The error handler of a communicator, or of the window, file or session that owns it.
 * Under the library lock. */
#ifndef BH_MPI_OBJECT_ERROR_H
#define BH_MPI_OBJECT_ERROR_H

#include "comm/communicator/comm.h"

int bh_object_set_errhandler(struct bh_comm *comm, struct bh_errhandler *errhandler);
int bh_object_get_errhandler(const struct bh_comm *comm, MPI_Errhandler *handle);

/* It leaves. */
int bh_object_call_errhandler(struct bh_comm *comm, int errorcode);

#endif
