/* One collective call with generated data, checked against a serial reference. */
#ifndef BH_TEST_JOB_COLL_TRIAL_H
#define BH_TEST_JOB_COLL_TRIAL_H

#include "check.h"

enum kind {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN, /* from here on for intracommunicators only */
    EXSCAN,
    NEIGHBOR_ALLGATHER, /* from here on for a periodic grid of one dimension only */
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    KINDS
};

enum form {
    BLOCKING,
    IMMEDIATE,
    PERSISTENT,
    FORMS
};

enum flavor {
    PLAIN,   /* MPI_UINT64_T and MPI_SUM */
    SPARSE,  /* a datatype with gaps, at some ranks or all, and an operator of the application's */
    ORDERED, /* an operator that does not commute */
    FLAVORS
};

/* The same at all ranks. */
struct trial {
    enum kind kind;
    enum form form;
    enum flavor flavor;
    bool large_counts, in_place;
    unsigned root; /* taken modulo the size */
    size_t count;  /* 8-byte elements in a block, on average */
    uint64_t seed;
};

/* A trial whose other choices are drawn from `state`. */
struct trial trial_draw(enum kind kind, size_t count, uint64_t *state);

/* Returns the call's error. Fails the test if a call that succeeded left wrong data. */
int trial_run(const struct trial *trial, MPI_Comm comm);

/* The same in two halves, for a form that does not block. */
struct run *trial_start(const struct trial *trial, MPI_Comm comm);
int trial_finish(struct run *run);

/* Runs drawn trials of several sizes for each kind before `end`; all must succeed. */
void trial_run_kinds(MPI_Comm comm, enum kind end, uint64_t *state);

/* The ranks of `comm` as a periodic grid of one dimension, with the hints of `info`. */
MPI_Comm trial_ring(MPI_Comm comm, MPI_Info info);

/* An intercommunicator between the first `low_size` ranks of `comm` and the rest. */
MPI_Comm trial_intercomm(MPI_Comm comm, int low_size);

#endif
