/* Open files. Each owns a private communicator, which carries its collectives, its error handler
 * and its revoke. Under the library lock. */
#ifndef BH_IO_FILE_FILE_H
#define BH_IO_FILE_FILE_H

#include "comm/request/request.h"
#include "io/file/hints.h"
#include "io/file/shared_pointer.h"
#include "io/posix/storage.h"

struct bh_file {
    struct bh_object object;
    struct bh_list link; /* among those that the application has open */
    struct bh_comm *comm;
    char *filename;
    char *path_to_delete; /* absolute; NULL without MPI_MODE_DELETE_ON_CLOSE */
    int amode;
    bool is_atomic;
    struct bh_storage storage;
    struct bh_file_hints hints;
    struct bh_file_view *view;
    int64_t pointer; /* the individual one, in etypes */
    struct bh_shared_pointer shared_pointer;
    struct bh_request *split; /* the split collective in progress, or NULL */
    int split_mode;
};

/* After the predefined communicators are made, and before they go. The second closes the files that
 * the application has left open. */
void bh_files_init(void);
void bh_files_fini(void);

/* The communicator that holds the error handler of `file`, or with NULL that of MPI_FILE_NULL. */
struct bh_comm *bh_file_comm(const struct bh_file *file);

/* Collective over the intracommunicator `parent`. `info` may be NULL, here and below. */
int bh_file_open(struct bh_comm *parent, const char *filename, int amode,
                 const struct bh_info *info, struct bh_file **file);

/* Collective. Takes back the application's handle and reference, also with an error. */
int bh_file_close(struct bh_file *file);

/* An access in progress holds a reference. */
void bh_file_release(struct bh_file *file);

/* Takes hints on which the ranks agree. */
void bh_file_apply_hints(struct bh_file *file, const int64_t values[BH_FILE_HINTS]);

/* Rejects what the access mode forbids. */
int bh_file_check_access(const struct bh_file *file, bool is_write);
int bh_file_check_not_sequential(const struct bh_file *file);

#endif
