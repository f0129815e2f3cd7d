/* Reads and writes of a block list, with data sieving: blocks that lie close together move in one
 * system call, with the gaps between them. Under the library lock. */
#ifndef BH_IO_POSIX_SIEVE_H
#define BH_IO_POSIX_SIEVE_H

#include "io/posix/storage.h"

/* Where the blocks are in memory: packed from `base` on, or each at `base` plus its offset. */
struct bh_sieve_memory {
    char *base;
    bool is_packed;
};

int bh_sieve_write(struct bh_storage *storage, const struct bh_type_flat *blocks,
                   struct bh_sieve_memory memory);

/* Stops at the end of the file, and lowers `*end` to there. */
int bh_sieve_read(struct bh_storage *storage, const struct bh_type_flat *blocks,
                  struct bh_sieve_memory memory, int64_t *end);

#endif
