#ifndef BH_TEST_UNIT_RECOVERY_DRAW_H
#define BH_TEST_UNIT_RECOVERY_DRAW_H

#include "runtime/util/util.h"

/* A seeded number from 0 up to `below`. */
static inline int draw(uint64_t *state, int below)
{
    *state = bh_hash(*state, state, sizeof *state);
    return (int)(*state % (uint64_t)below);
}

#endif
