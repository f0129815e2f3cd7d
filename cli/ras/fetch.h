/* Asking a running job for a snapshot. */
#ifndef BH_CLI_RAS_FETCH_H
#define BH_CLI_RAS_FETCH_H

#include "cli/ras/connect.h"

struct bh_reply {
    struct bh_ras_snapshot *snapshot; /* or NULL, and then `why` */
    struct bh_ras_string why;
    char *bytes;
    size_t size;
};

/* Sends `command`, which is answered with a snapshot. If that `is_required`, its lack ends the
 * program. */
struct bh_reply bh_fetch(struct bh_job_addresses *addresses, int64_t timeout, const char *command,
                         bool is_required);
void bh_reply_free(struct bh_reply *reply);

#endif
