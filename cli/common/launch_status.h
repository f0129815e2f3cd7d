/* The launch status: the state of a job according to `bulkhead run`, for when no rank on the
 * launcher's node can answer a query. The launcher holds a lock on launch-NUMBER.jsonl in the state
 * directory while it runs; the last complete line is current. Main thread. */
#ifndef BH_CLI_COMMON_LAUNCH_STATUS_H
#define BH_CLI_COMMON_LAUNCH_STATUS_H

#include "ras/model/string.h"

struct bh_launch_status {
    uint32_t job;
    int size;
    bool is_starting; /* false: it runs on other nodes */
    char program[256], started[32];
    struct bh_ras_string summary; /* a sentence, of which the job is the subject */
};

/* A launcher writes the status of its first job only. Errors are ignored: the file is optional. */
void bh_launch_status_write(const struct bh_launch_status *status);
void bh_launch_status_remove(uint32_t job);

/* Reads the statuses of running launchers and returns their number. The caller frees the array. */
int bh_launch_status_read_all(int state, struct bh_launch_status **statuses);

#endif
