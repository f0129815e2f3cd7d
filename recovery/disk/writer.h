/* Writing one durable checkpoint in the background. Each rank has a thread write its file. That of
 * rank 0 then waits for the others' files to appear, and commits: so the commit needs no message,
 * and no call of the application's. One thread at a time for each writer. */
#ifndef BH_RECOVERY_DISK_WRITER_H
#define BH_RECOVERY_DISK_WRITER_H

#include "recovery/disk/directory.h"

#include <pthread.h>
#include <stdatomic.h>

enum bh_writer_phase {
    BH_WRITER_WRITING,
    BH_WRITER_COMMITTING,
    BH_WRITER_DONE
};

struct bh_writer {
    /* Set by the caller. */
    const struct bh_disk_config *config;
    struct bh_path partial;
    int owner;
    const void *bytes; /* needed while it is writing */
    size_t size;
    struct bh_manifest manifest; /* of rank 0; the writer takes it over */
    struct bh_writer *previous;  /* may be NULL; taken over, and ended before this one writes */

    _Atomic int64_t cost; /* the time that it has taken; the caller sets an estimate */
    atomic_bool has_failed;

    enum bh_writer_phase phase;
    bool is_complete, is_quiet;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
};

/* `writer` comes from bh_alloc. */
void bh_writer_start(struct bh_writer *writer);

enum bh_writer_phase bh_writer_phase(struct bh_writer *writer);

/* Until it has reached `phase`. */
void bh_writer_wait(struct bh_writer *writer, enum bh_writer_phase phase);

/* No rank is writing any more: if a file is missing now, the checkpoint is given up. */
void bh_writer_complete(struct bh_writer *writer);

/* Completes it, waits for it and frees it. Returns whether it had failed. */
bool bh_writer_destroy(struct bh_writer *writer);

#endif
