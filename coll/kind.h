/* The kinds of collective operation. Any thread. */
#ifndef BH_COLL_KIND_H
#define BH_COLL_KIND_H

#include <stdbool.h>
#include <stdint.h>

/* The blocking, non-blocking and persistent call are of one kind. */
enum bh_coll_kind {
    BH_COLL_BARRIER,
    BH_COLL_BCAST,
    BH_COLL_GATHER,
    BH_COLL_GATHERV,
    BH_COLL_SCATTER,
    BH_COLL_SCATTERV,
    BH_COLL_ALLGATHER,
    BH_COLL_ALLGATHERV,
    BH_COLL_ALLTOALL,
    BH_COLL_ALLTOALLV,
    BH_COLL_ALLTOALLW,
    BH_COLL_REDUCE,
    BH_COLL_ALLREDUCE,
    BH_COLL_REDUCE_SCATTER,
    BH_COLL_REDUCE_SCATTER_BLOCK,
    BH_COLL_SCAN,
    BH_COLL_EXSCAN,
    BH_COLL_NEIGHBOR_ALLGATHER,
    BH_COLL_NEIGHBOR_ALLGATHERV,
    BH_COLL_NEIGHBOR_ALLTOALL,
    BH_COLL_NEIGHBOR_ALLTOALLV,
    BH_COLL_NEIGHBOR_ALLTOALLW,

    BH_COLL_FIRST_CONSTRUCTOR,
    BH_COLL_COMM_DUP = BH_COLL_FIRST_CONSTRUCTOR,
    BH_COLL_COMM_SPLIT,
    BH_COLL_COMM_SPLIT_TYPE,
    BH_COLL_COMM_CREATE,
    BH_COLL_CART_CREATE,
    BH_COLL_CART_SUB,
    BH_COLL_GRAPH_CREATE,
    BH_COLL_DIST_GRAPH_CREATE,
    BH_COLL_DIST_GRAPH_CREATE_ADJACENT,
    BH_COLL_INTERCOMM_CREATE,
    BH_COLL_INTERCOMM_MERGE,

    /* On a file's own communicator, and the first also on the one that it is opened on. */
    BH_COLL_FILE_OPEN,
    BH_COLL_FILE_CLOSE,
    BH_COLL_FILE_SET_VIEW,
    BH_COLL_FILE_SET_INFO,
    BH_COLL_FILE_SET_ATOMICITY,
    BH_COLL_FILE_SET_SIZE,
    BH_COLL_FILE_PREALLOCATE,
    BH_COLL_FILE_SYNC,
    BH_COLL_FILE_SEEK_SHARED,
    BH_COLL_FILE_READ_ALL,
    BH_COLL_FILE_WRITE_ALL,
    BH_COLL_FILE_READ_ORDERED,
    BH_COLL_FILE_WRITE_ORDERED,

    /* The last two are on a window's own communicator. */
    BH_COLL_WIN_CREATE,
    BH_COLL_WIN_ALLOCATE,
    BH_COLL_WIN_ALLOCATE_SHARED,
    BH_COLL_WIN_CREATE_DYNAMIC,
    BH_COLL_WIN_FENCE,
    BH_COLL_WIN_FREE,
    BH_COLL_KINDS
};

enum {
    BH_COLL_NONE = -1
};

/* What a correct application makes equal at all members. `root` and `size` (in bytes) are
 * BH_COLL_NONE where the kind has no such value, and on an intercommunicator. */
struct bh_coll_signature {
    enum bh_coll_kind kind;
    int root;
    int64_t size;
    uint8_t operation;  /* enum bh_operation plus 1; 0 without one */
    uint16_t type_code; /* see bh_datatype_signature_code; 0 without one */
};

/* Whether a sender has other data to copy too: what it receives, or the blocks for others. */
static inline bool bh_coll_kind_has_busy_senders(enum bh_coll_kind kind)
{
    return kind >= BH_COLL_SCATTER && kind != BH_COLL_REDUCE && kind != BH_COLL_SCAN &&
           kind != BH_COLL_EXSCAN;
}

/* The name of the blocking call, as "MPI_Allreduce"; "unknown" for a value that is no kind. */
const char *bh_coll_kind_name(int kind);

#endif
