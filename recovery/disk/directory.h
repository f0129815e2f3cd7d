/* The directory of a team's durable checkpoints. Each is written as a sub-directory `partial-*`,
 * and committed by renaming that to `checkpoint-NUMBER`. Any thread.
 *
 * A call that fails leaves its message for bh_error_explanation(MPI_ERR_IO). */
#ifndef BH_RECOVERY_DISK_DIRECTORY_H
#define BH_RECOVERY_DISK_DIRECTORY_H

#include "recovery/disk/file.h"

/* Sent as bytes. */
struct bh_disk_config {
    char directory[PATH_MAX / 2]; /* absolute; empty if checkpoints stay in memory */
    int keep;
    int64_t interval; /* negative: chosen from measurements */
    /* `time` is when the job began, and the history is that of the jobs before it. */
    struct bh_provenance provenance;
};

struct bh_disk_entry {
    int64_t number;
    bool is_set_aside; /* a restore has found it damaged */
};

/* The committed checkpoints, the newest first, which the caller frees. Returns their count, or -1.
 */
int bh_disk_list(const char *directory, struct bh_disk_entry **entries);

struct bh_path bh_disk_path(const char *directory, struct bh_disk_entry entry);
struct bh_path bh_disk_partial_path(const struct bh_disk_config *config, int repairs,
                                    int64_t serial);

/* Claims the directory for a new job: creates it, refuses it if it belongs to another program or to
 * a running job, and reads the history. Returns a descriptor as bh_disk_lock does. */
int bh_disk_claim(struct bh_disk_config *config);

/* Marks the directory as in use by this job, until the descriptor is closed; or returns -1. */
int bh_disk_lock(const struct bh_disk_config *config);

/* With all files of the ranks in `partial`: adds the manifest, commits, and removes the checkpoints
 * that are not to be kept. */
bool bh_disk_commit(const struct bh_disk_config *config, const char *partial,
                    const struct bh_manifest *manifest);

/* Removes a checkpoint that was not committed; all of those but `spared`. */
void bh_disk_remove(const char *partial);
void bh_disk_remove_partials(const struct bh_disk_config *config, const char *spared);

/* Renames a damaged checkpoint, so that it neither counts as kept nor is removed. */
void bh_disk_set_aside(const char *directory, struct bh_disk_entry entry);

#endif
