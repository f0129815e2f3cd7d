/* The arguments of a trial at one rank, between trial.c, which makes and checks them, and
 * invoke.c. */
#ifndef BH_TEST_JOB_COLL_RUN_H
#define BH_TEST_JOB_COLL_RUN_H

#include "trial.h"

enum {
    MAX_BLOCKS = 128
};

struct side {
    uint64_t *words;
    size_t word_count;
    bool sparse; /* an element is the middle one of three words */
    int blocks, count, counts[MAX_BLOCKS], displs[MAX_BLOCKS], byte_displs[MAX_BLOCKS];
    MPI_Count large_counts[MAX_BLOCKS];
    MPI_Aint large_displs[MAX_BLOCKS], large_byte_displs[MAX_BLOCKS];
    MPI_Datatype type, types[MAX_BLOCKS];
    void *argument; /* `words` or MPI_IN_PLACE */
};

struct run {
    struct trial trial;
    MPI_Comm comm;
    bool inter, sends, receives;
    int rank, size, remote_size, group; /* which of the two; 0 on an intracommunicator */
    int root, root_argument;
    MPI_Op op;
    struct side send, receive;
    uint64_t *expected; /* the receive side's words after the call */
    MPI_Request request;
};

int run_invoke(struct run *run);

#endif
