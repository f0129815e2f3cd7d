/* The calls that change the state of an open file. All but bh_file_seek are collective, and have
 * one outcome at all ranks unless a process fails. Under the library lock. */
#ifndef BH_IO_FILE_MANAGE_H
#define BH_IO_FILE_MANAGE_H

#include "io/file/file.h"

int bh_file_set_view(struct bh_file *file, int64_t displacement, struct bh_datatype *etype,
                     struct bh_datatype *filetype, const char *datarep, const struct bh_info *info);
int bh_file_set_info(struct bh_file *file, const struct bh_info *info);
int bh_file_set_atomicity(struct bh_file *file, bool is_atomic);

/* With `preallocates` it never shrinks the file. */
int bh_file_set_size(struct bh_file *file, int64_t size, bool preallocates);

/* This rank's writes reach the device even if the call then fails because of another rank. */
int bh_file_sync(struct bh_file *file);

int bh_file_seek(struct bh_file *file, int64_t etypes, int whence);
int bh_file_seek_shared(struct bh_file *file, int64_t etypes, int whence);

#endif
