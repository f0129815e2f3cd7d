/* The arguments of one collective call at all its processes, and the results that the standard
 * defines for them. */
#ifndef BH_TEST_UNIT_COLL_REFERENCE_H
#define BH_TEST_UNIT_COLL_REFERENCE_H

#include "coll/call.h"

struct trial {
    enum bh_coll_kind kind;
    int size;  /* of both groups */
    int low;   /* processes in the first group; `size` on an intracommunicator */
    int root;  /* a process */
    int count; /* 8-byte elements in a block; where counts vary, 0, 1 or 2 times this */
    bool in_place;
    bool ordered; /* the operator does not commute */
    bool sparse;  /* the datatype has gaps; unless the call reduces, at some ranks only */
    uint64_t seed;
};

void reference_init(void);

/* Makes the buffers of all processes. The neighbor collectives run on a periodic grid of one
 * dimension. Only one trial exists at a time. */
void reference_open(const struct trial *trial);

/* As the entry point would describe it. */
struct bh_call reference_call(int process);

/* Returns a process with a wrong word in its buffers, gaps and inputs included, or -1. */
int reference_close(void);

#endif
