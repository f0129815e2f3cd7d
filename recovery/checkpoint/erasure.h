/* Reed-Solomon groups, as in RAID 6: who is in which, and where the blocks of a stripe lie. Pure
 * computations, with the same result at every rank.
 *
 * A group of G owners with a parity of M cuts each rank checkpoint into G - M blocks, and has G
 * stripes. Stripe S has at place P a block of member (S + P) mod G: its data block P, or past the
 * data its parity block P - (G - M). So any M members can be lost. */
#ifndef BH_RECOVERY_CHECKPOINT_ERASURE_H
#define BH_RECOVERY_CHECKPOINT_ERASURE_H

#include "recovery/disk/manifest.h"

struct bh_erasure_group {
    const struct bh_checkpoint_index *index;
    int size, data_blocks;
    size_t block_size;
    int *owners;           /* ascending */
    unsigned char *matrix; /* for each place, the coefficients of the data blocks */
};

struct bh_erasure_block {
    int owner;
    int object;            /* an index of bh_checkpoint's `held` */
    size_t position, size; /* a data block may be short, and is then padded with zeros */
};

/* Puts the owners, which are on `nodes`, in groups of at most `size`, such that one node has no
 * more than `parity` of a group. An owner gets BH_NO_GROUP if its group would have no room for
 * data. */
void bh_erasure_assign(struct bh_checkpoint_index *index, const uint64_t *nodes, int parity,
                       int size);

struct bh_erasure_group bh_erasure_group_create(const struct bh_checkpoint_index *index, int number,
                                                int parity);
void bh_erasure_group_destroy(struct bh_erasure_group *group);

struct bh_erasure_block bh_erasure_block_at(const struct bh_erasure_group *group, int stripe,
                                            int place);

/* The coefficients that make the block at `wanted` from those at the `data_blocks` other `places`.
 */
void bh_erasure_solve(const struct bh_erasure_group *group, const int *places, int wanted,
                      unsigned char *coefficients);

/* sum += coefficient * block, in GF(256). */
void bh_erasure_accumulate(unsigned char *sum, unsigned char coefficient, unsigned char *block,
                           size_t size);

#endif
