/* The check of a file handle. Under the library lock. */
#ifndef BH_MPI_IO_HANDLE_H
#define BH_MPI_IO_HANDLE_H

#include "io/file/file.h"
#include "mpi/api/check.h"

static inline int bh_check_file(MPI_File handle, struct bh_file **file)
{
    *file = bh_handle_object(BH_OBJECT_FILE, handle);
    return *file != NULL ? MPI_SUCCESS
                         : bh_handle_reject(MPI_ERR_FILE, "fh", handle == MPI_FILE_NULL, "file");
}

#endif
