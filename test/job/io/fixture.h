/* Files for job tests, in the runner's private TMPDIR, and their bytes as POSIX sees them. */
#ifndef BH_TEST_JOB_IO_FIXTURE_H
#define BH_TEST_JOB_IO_FIXTURE_H

#include "check.h"

/* The path of `name`; valid until the next call. */
const char *fixture_path(const char *name);

/* Collective: all ranks use the directory of rank 0, since each host has its own. */
void fixture_share_directory(void);

/* Creates the file on test_comm for reading and writing, to be deleted when it is closed. `hints`
 * is NULL or like "key=value key=value". */
MPI_File fixture_open(const char *name, const char *hints);

/* All of the file; the caller frees it. */
unsigned char *fixture_read(const char *name, size_t *size);

MPI_Datatype fixture_commit(MPI_Datatype type);

/* Gives each rank every test_size-th block of `block` bytes. */
int fixture_interleave(MPI_File file, int block);

#define CHECK_MESSAGE(call, class, text)                                                           \
    fixture_check_message(call, class, text, __FILE__, __LINE__)
void fixture_check_message(int error, int error_class, const char *text, const char *file,
                           int line);

int fixture_count(const MPI_Status *status, MPI_Datatype type);

#endif
