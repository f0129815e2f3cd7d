/* Virtual topologies: immutable, reference-counted, and shared by a communicator's duplicates.
 * Ranks are never reordered. Under the library lock. */
#ifndef BH_COLL_TOPOLOGY_TOPOLOGY_H
#define BH_COLL_TOPOLOGY_TOPOLOGY_H

#include "comm/communicator/comm.h"

struct bh_edges {
    int count;
    int *ranks;   /* MPI_PROC_NULL past the border of a grid */
    int *weights; /* NULL without any */
};

struct bh_virtual_topology {
    int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    struct bh_edges in, out;
    int dimensions, *sizes, *periodic; /* of a grid */
    int *index, *edges;                /* of a graph, as the application gave them */
};

/* Before the predefined communicators are made. */
void bh_virtual_topology_init(void);

/* NULL if it has none. */
static inline struct bh_virtual_topology *bh_virtual_topology_of(const struct bh_comm *comm)
{
    return comm->layers[BH_LAYER_TOPOLOGY];
}

/* Gives `comm` an empty one, whose arrays are freed with it. */
struct bh_virtual_topology *bh_virtual_topology_attach(struct bh_comm *comm, int kind);
void bh_virtual_topology_share(struct bh_comm *to, const struct bh_comm *from);

/* Never NULL. With `values` NULL the numbers are zero. */
int *bh_copy_ints(const int *values, int count);

/* Grids are in row-major order. */
void bh_cart_coordinates(const struct bh_virtual_topology *grid, int rank, int *coordinates);

/* The rank `steps` away from `rank` along a dimension, or MPI_PROC_NULL. */
int bh_cart_step(const struct bh_virtual_topology *grid, int rank, int dimension, int64_t steps);

/* Fills the zeros among `sizes`, in descending order, with factors of `product` that are as close
 * to each other as can be. */
void bh_cart_balance(int product, int dimensions, int *sizes);

/* The constructors take checked arguments; see coll/construct/construct.h for `made`. */
int bh_cart_create(struct bh_comm *parent, int dimensions, const int *sizes, const int *periodic,
                   struct bh_comm **made);
int bh_cart_sub(struct bh_comm *parent, const int *remain, struct bh_comm **made);
int bh_graph_create(struct bh_comm *parent, int nodes, const int *index, const int *edges,
                    struct bh_comm **made);

/* Edges as the application gives them. */
struct bh_edge_list {
    int count;
    const int *ranks, *weights;
    bool weighted;
};
int bh_dist_graph_create_adjacent(struct bh_comm *parent, const struct bh_edge_list *in,
                                  const struct bh_edge_list *out, struct bh_comm **made);

/* The first degrees[0] of `destinations` are those of sources[0], and so on. */
int bh_dist_graph_create(struct bh_comm *parent, int count, const int *sources, const int *degrees,
                         const struct bh_edge_list *destinations, struct bh_comm **made);

#endif
