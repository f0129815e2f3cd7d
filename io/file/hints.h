/* The hints of a file, and the aggregators that follow from them. Under the library lock. */
#ifndef BH_IO_FILE_HINTS_H
#define BH_IO_FILE_HINTS_H

#include "comm/communicator/comm.h"

enum bh_file_hint {
    BH_HINT_BUFFER_SIZE,
    BH_HINT_AGGREGATORS,
    BH_HINT_STRIPE_SIZE,
    BH_HINT_PERMISSIONS,
    BH_HINT_COLLECTIVE_READ, /* this and the rest are an enum bh_hint_switch */
    BH_HINT_COLLECTIVE_WRITE,
    BH_HINT_SIEVE_READ,
    BH_HINT_SIEVE_WRITE,
    BH_FILE_HINTS
};

enum bh_hint_switch {
    BH_HINT_AUTOMATIC,
    BH_HINT_ENABLE,
    BH_HINT_DISABLE
};

enum {
    BH_HINT_UNSET = -1
};

struct bh_file_hints {
    int64_t values[BH_FILE_HINTS];
    int node_count;
    int *aggregators; /* their ranks */
};

void bh_file_hints_init(struct bh_file_hints *hints, struct bh_comm *comm);
void bh_file_hints_destroy(struct bh_file_hints *hints);

/* Each value becomes that of `info`, which may be NULL, or else BH_HINT_UNSET. With `warns` a value
 * that cannot be used is logged. */
void bh_file_hints_parse(const struct bh_info *info, bool warns, int64_t values[BH_FILE_HINTS]);

/* Takes those that are set. All ranks pass the same. */
void bh_file_hints_apply(struct bh_file_hints *hints, struct bh_comm *comm,
                         const int64_t values[BH_FILE_HINTS]);

void bh_file_hints_export(const struct bh_file_hints *hints, struct bh_info *info);

#endif
