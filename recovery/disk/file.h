/* The files of one checkpoint: its manifest, and one for each rank checkpoint. Any thread.
 *
 * A call that fails leaves its message for bh_error_explanation(MPI_ERR_IO). */
#ifndef BH_RECOVERY_DISK_FILE_H
#define BH_RECOVERY_DISK_FILE_H

#include "recovery/disk/manifest.h"

#include <limits.h>

/* Room for a directory of PATH_MAX / 2 bytes, and any name in it. */
struct bh_path {
    char text[PATH_MAX];
};

struct bh_path bh_path_format(const char *format, ...) BH_PRINTF(1);

/* Sets the message that `verb` has failed on `path` with errno, and returns false. */
bool bh_disk_fail(const char *verb, const char *path);

/* Syncs a directory, so that the names in it last. */
bool bh_disk_sync(const char *path);

/* Each file gets its name only once it is whole and synced. */
bool bh_disk_write_manifest(const char *checkpoint, const struct bh_manifest *manifest);
bool bh_disk_write_rank(const char *checkpoint, int owner, const void *bytes, size_t size);

/* How many files of ranks have their names. */
int bh_disk_count_ranks(const char *checkpoint);

enum bh_disk_status bh_disk_read_manifest(const char *checkpoint, struct bh_manifest *manifest);

/* Verifies the file, and copies it to `bytes` unless that is NULL. */
enum bh_disk_status bh_disk_read_rank(const char *checkpoint, int owner,
                                      const struct bh_rank_checkpoint *saved, void *bytes);

#endif
