/* What the generated wrappers of all bindings share. Handles are in their integer form here, so
 * that one source serves both ABIs. Any thread. */
#ifndef BH_BINDINGS_COMMON_SUPPORT_H
#define BH_BINDINGS_COMMON_SUPPORT_H

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

/* Zeroed. Ends the process if there is no memory, as the library does. */
void *bh_binding_alloc(size_t count, size_t size) __attribute__((returns_nonnull));

/* Room for a converted array, on the stack if it is small. */
struct bh_scratch {
    void *allocated;
    void *local[256];
};

static inline void *bh_scratch_get(struct bh_scratch *scratch, MPI_Count count, size_t size)
{
    scratch->allocated = NULL;
    if (count <= (MPI_Count)(sizeof scratch->local / size))
        return scratch->local;
    return scratch->allocated = bh_binding_alloc((size_t)count, size);
}

static inline void bh_scratch_free(struct bh_scratch *scratch)
{
    if (scratch->allocated != NULL)
        free(scratch->allocated);
}

/* The lengths of arrays that a communicator decides. */
enum bh_ranks {
    BH_SIZE,
    BH_PEERS,
    BH_INDEGREE,
    BH_OUTDEGREE
};

int bh_count_ranks(int comm, enum bh_ranks which);
bool bh_is_root(int comm, int root);

/* A new error code of that class, whose string is the formatted text. */
int bh_binding_error(int error_class, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Runs the error handler of MPI_COMM_SELF, and returns `code`. */
int bh_binding_raise(int code);

#endif
