/* Writes the launcher's standard output and error in order, on a thread of its own, so that a slow
 * reader blocks only the output. Main thread. */
#ifndef BH_CLI_RUN_IOF_WRITER_H
#define BH_CLI_RUN_IOF_WRITER_H

#include "runtime/util/util.h"

enum {
    BH_WRITER_FILES = 0
};

/* `on_progress` runs on the loop when the queue has run empty or a write has failed. */
void bh_writer_init(void (*on_progress)(void));

/* `fd` is standard output or error, or a file of a rank's output. */
void bh_writer_add(int fd, const void *bytes, size_t size);

/* Bytes not yet written. */
size_t bh_writer_backlog(void);

/* The errno of the first failed write to `fd`, after which its output is dropped; else 0.
 * BH_WRITER_FILES stands for the first such error of any file. */
int bh_writer_error(int fd);

#endif
