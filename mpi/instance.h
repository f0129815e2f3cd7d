/* The instance: all of the library that exists between MPI_Init and MPI_Finalize. It is counted, so
 * that a session can hold it too. The handle table, info objects, error codes and settings live
 * outside it. Under the library lock. */
#ifndef BH_MPI_INSTANCE_H
#define BH_MPI_INSTANCE_H

#include "runtime/util/util.h"

extern int bh_instance_references BH_HIDDEN;

static inline bool bh_instance_exists(void)
{
    return bh_instance_references > 0;
}

/* The first reference starts every layer, and joins the job. After an error the process can only
 * abort. */
int bh_instance_acquire(void);

/* The last one waits for the other ranks, and leaves the job, which cannot be joined again. */
void bh_instance_release(void);

#endif
