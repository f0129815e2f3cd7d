/* Cartesian, graph and distributed graph topologies. Needs 7 ranks. */
#include "check.h"

#include <string.h>

#define CHECK_INTS(actual, ...)                                                                    \
    CHECK(memcmp(actual, (const int[]){__VA_ARGS__}, sizeof((const int[]){__VA_ARGS__})) == 0)

static void check_kind(MPI_Comm comm, int expected)
{
    int kind;

    CHECK_OK(MPI_Topo_test(comm, &kind));
    CHECK_EQ(kind, expected);
}

/* The least difference between the largest and smallest of three factors. */
static int least_spread(int product)
{
    int least = product;

    for (int a = 1; a * a * a <= product; a++)
        for (int b = a; a * b * b <= product; b++)
            if (product % (a * b) == 0 && product / (a * b) - a < least)
                least = product / (a * b) - a;
    return least;
}

static void dims_are_balanced(void)
{
    int fixed[] = {0, 3, 0, 0}, many[40] = {0}, rich[6] = {0}, prime[2] = {0}, tied[5] = {0};

    for (int product = 1 + test_rank; product < 3000; product += test_size) {
        int dims[3] = {0};

        CHECK_OK(MPI_Dims_create(product, 3, dims));
        CHECK_EQ(dims[0] * dims[1] * dims[2], product);
        CHECK(dims[0] >= dims[1] && dims[1] >= dims[2]);
        CHECK_EQ(dims[0] - dims[2], least_spread(product));
    }
    CHECK_OK(MPI_Dims_create(98784, 5, tied));
    CHECK_INTS(tied, 14, 14, 9, 8, 7);
    CHECK_OK(MPI_Dims_create(72, 4, fixed));
    CHECK_INTS(fixed, 4, 3, 3, 2);
    CHECK_OK(MPI_Dims_create(2095133040, 40, many));
    CHECK_INTS(many, 19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1);
    CHECK_EQ(many[39], 1);
    CHECK_OK(MPI_Dims_create(1 << 30, 6, rich));
    CHECK_INTS(rich, 32, 32, 32, 32, 32, 32);
    CHECK_OK(MPI_Dims_create(2147483647, 2, prime));
    CHECK_INTS(prime, 2147483647, 1);
    CHECK_OK(MPI_Dims_create(1, 0, NULL));
}

/* 2 periodic rows, 3 open columns and 1 periodic layer, through a duplicate. */
static MPI_Comm make_grid(void)
{
    int dims[] = {2, 3, 1}, periods[] = {7, 0, 1}, mapped;
    MPI_Comm grid, copy;

    CHECK_OK(MPI_Cart_map(test_comm, 3, dims, periods, &mapped));
    CHECK_EQ(mapped, test_rank < 6 ? test_rank : MPI_UNDEFINED);
    CHECK_OK(MPI_Cart_create(test_comm, 3, dims, periods, 1, &grid));
    CHECK_EQ(grid == MPI_COMM_NULL, test_rank >= 6);
    if (grid == MPI_COMM_NULL)
        return grid;
    CHECK_OK(MPI_Comm_dup(grid, &copy));
    CHECK_OK(MPI_Comm_free(&grid));
    return copy;
}

static void grid_answers_queries(void)
{
    MPI_Comm grid = make_grid();
    int row = test_rank / 3, column = test_rank % 3, dims[3], periods[3], coords[3], from, to;

    check_kind(test_comm, MPI_UNDEFINED);
    if (grid == MPI_COMM_NULL)
        return;
    check_kind(grid, MPI_CART);
    CHECK_OK(MPI_Cartdim_get(grid, &to));
    CHECK_EQ(to, 3);
    CHECK_OK(MPI_Cart_get(grid, 3, dims, periods, coords));
    CHECK_INTS(dims, 2, 3, 1);
    CHECK_INTS(periods, 1, 0, 1);
    CHECK_INTS(coords, row, column, 0);
    CHECK_OK(MPI_Cart_coords(grid, 5, 3, coords));
    CHECK_INTS(coords, 1, 2, 0);
    CHECK_OK(MPI_Cart_rank(grid, (int[]){-3, 1, 9}, &to));
    CHECK_EQ(to, 4);
    CHECK_CLASS(MPI_Cart_rank(grid, (int[]){0, 3, 0}, &to), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(grid, 6, 3, coords), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Cart_coords(grid, 0, 2, coords), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_shift(grid, 3, 1, &from, &to), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graphdims_get(grid, &from, &to), MPI_ERR_TOPOLOGY);
    CHECK_OK(MPI_Cart_shift(grid, 0, -2147483647, &from, &to));
    CHECK(from == (test_rank + 3) % 6 && to == from);
    CHECK_OK(MPI_Cart_shift(grid, 1, 2, &from, &to));
    CHECK_EQ(from, column == 2 ? test_rank - 2 : MPI_PROC_NULL);
    CHECK_EQ(to, column == 0 ? test_rank + 2 : MPI_PROC_NULL);
    CHECK_OK(MPI_Comm_free(&grid));
}

static void grid_neighbors_keep_their_directions(void)
{
    MPI_Comm grid = make_grid();
    int out[6], in[6], across = 10 * ((test_rank + 3) % 6), own = 10 * test_rank;

    if (grid == MPI_COMM_NULL)
        return;
    for (int i = 0; i < 6; i++) {
        out[i] = own + i;
        in[i] = -1;
    }
    CHECK_OK(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid));
    CHECK_INTS(in, across + 1, across, test_rank % 3 > 0 ? own - 10 + 3 : -1,
               test_rank % 3 < 2 ? own + 10 + 2 : -1, own + 5, own + 4);
    CHECK_OK(MPI_Comm_free(&grid));
}

static void grid_is_cut(void)
{
    MPI_Comm grid = make_grid(), part;
    int dims[2], periods[2], coords[2], ranks[2], count;

    if (grid == MPI_COMM_NULL)
        return;
    CHECK_OK(MPI_Cart_sub(grid, (int[]){1, 0, 1}, &part));
    CHECK_OK(MPI_Cart_get(part, 2, dims, periods, coords));
    CHECK_INTS(dims, 2, 1);
    CHECK_INTS(coords, test_rank / 3, 0);
    CHECK_OK(MPI_Allgather(&test_rank, 1, MPI_INT, ranks, 1, MPI_INT, part));
    CHECK_INTS(ranks, test_rank % 3, test_rank % 3 + 3);
    CHECK_OK(MPI_Comm_free(&part));
    CHECK_OK(MPI_Cart_sub(grid, (int[]){0, 0, 0}, &part));
    CHECK_OK(MPI_Cartdim_get(part, &count));
    CHECK_EQ(count, 0);
    CHECK_OK(MPI_Comm_size(part, &count));
    CHECK_EQ(count, 1);
    CHECK_OK(MPI_Neighbor_allgather(NULL, 1, MPI_INT, NULL, 1, MPI_INT, part));
    CHECK_OK(MPI_Comm_free(&part));
    CHECK_OK(MPI_Comm_free(&grid));
}

static void graph_answers_queries(void)
{
    const int index[] = {3, 5, 5, 7}, edges[] = {1, 3, 1, 0, 0, 3, 0};
    int got_index[4], got[8] = {0}, nodes, count, first;
    MPI_Comm graph;

    CHECK_OK(MPI_Graph_create(test_comm, 0, NULL, NULL, 0, &graph));
    CHECK(graph == MPI_COMM_NULL);
    CHECK_OK(MPI_Graph_map(test_comm, 4, index, edges, &count));
    CHECK_EQ(count, test_rank < 4 ? test_rank : MPI_UNDEFINED);
    CHECK_OK(MPI_Graph_create(test_comm, 4, index, edges, 0, &graph));
    CHECK_EQ(graph == MPI_COMM_NULL, test_rank >= 4);
    if (graph == MPI_COMM_NULL)
        return;
    check_kind(graph, MPI_GRAPH);
    CHECK_OK(MPI_Graphdims_get(graph, &nodes, &count));
    CHECK(nodes == 4 && count == 7);
    CHECK_OK(MPI_Graph_get(graph, 4, 6, got_index, got));
    CHECK_INTS(got_index, 3, 5, 5, 7);
    CHECK_INTS(got, 1, 3, 1, 0, 0, 3, 0, 0);
    CHECK_OK(MPI_Graph_neighbors(graph, 3, 8, got));
    CHECK_INTS(got, 3, 0);
    CHECK_OK(MPI_Graph_neighbors_count(graph, test_rank, &count));
    first = test_rank > 0 ? index[test_rank - 1] : 0;
    CHECK_EQ(count, index[test_rank] - first);
    CHECK_OK(MPI_Neighbor_allgather(&test_rank, 1, MPI_INT, got, 1, MPI_INT, graph));
    CHECK(memcmp(got, edges + first, (size_t)count * sizeof *got) == 0);
    CHECK_OK(MPI_Comm_free(&graph));
}

/* Each rank has an edge to every higher one, of weight 10 * source + destination. */
static void check_tournament(MPI_Comm graph, bool weighted)
{
    int sources[8], destinations[8], in_weights[8], out_weights[8], got[8], in, out, flag;
    int seen = 1 << test_rank;

    check_kind(graph, MPI_DIST_GRAPH);
    CHECK_OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &flag));
    CHECK(in == test_rank && out == test_size - 1 - test_rank && flag == weighted);
    CHECK_OK(MPI_Dist_graph_neighbors(graph, 8, sources, in_weights, 8, destinations, out_weights));
    CHECK_OK(MPI_Neighbor_alltoall(destinations, 1, MPI_INT, got, 1, MPI_INT, graph));
    for (int i = 0; i < in; i++) {
        CHECK(sources[i] < test_rank && got[i] == test_rank);
        CHECK(!weighted || in_weights[i] == 10 * sources[i] + test_rank);
        seen |= 1 << sources[i];
    }
    for (int i = 0; i < out; i++) {
        CHECK(!weighted || out_weights[i] == 10 * test_rank + destinations[i]);
        seen |= 1 << destinations[i];
    }
    CHECK_EQ(seen, (1 << test_size) - 1);
    CHECK_OK(MPI_Comm_free(&graph));
}

static void distributed_graph_from_neighbors(void)
{
    int ranks[8], weights[8], out = test_size - 1 - test_rank;
    MPI_Comm graph;

    for (int rank = 0; rank < test_size; rank++) {
        ranks[rank] = rank;
        weights[rank] = rank < test_rank ? 10 * rank + test_rank : 10 * test_rank + rank;
    }
    CHECK_OK(MPI_Dist_graph_create_adjacent(
        test_comm, test_rank, ranks, test_rank > 0 ? weights : MPI_WEIGHTS_EMPTY, out,
        ranks + test_rank + 1, weights + test_rank + 1, MPI_INFO_NULL, 0, &graph));
    check_tournament(graph, true);
    CHECK_OK(MPI_Dist_graph_create_adjacent(test_comm, test_rank, ranks, MPI_UNWEIGHTED, out,
                                            ranks + test_rank + 1, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                            &graph));
    check_tournament(graph, false);
}

/* Three of the ranks know a third of the edges each. */
static void distributed_graph_from_third_ranks(void)
{
    int sources[8], degrees[8] = {0}, destinations[32], weights[32], edges = 0;
    MPI_Comm graph;

    for (int from = 0; from < test_size; from++) {
        sources[from] = from;
        for (int to = from + 1; to < test_size; to++) {
            if ((from + to) % 3 != test_rank - 2)
                continue;
            degrees[from]++;
            destinations[edges] = to;
            weights[edges++] = 10 * from + to;
        }
    }
    for (int weighted = 0; weighted < 2; weighted++) {
        CHECK_OK(MPI_Dist_graph_create(test_comm, edges > 0 ? test_size : 0, sources, degrees,
                                       destinations, weighted ? weights : MPI_UNWEIGHTED,
                                       MPI_INFO_NULL, 1, &graph));
        check_tournament(graph, weighted);
    }
}

static const struct test_case cases[] = {
    TEST_CASE(dims_are_balanced),
    TEST_CASE(grid_answers_queries),
    TEST_CASE(grid_neighbors_keep_their_directions),
    TEST_CASE(grid_is_cut),
    TEST_CASE(graph_answers_queries),
    TEST_CASE(distributed_graph_from_neighbors),
    TEST_CASE(distributed_graph_from_third_ranks),
};

TEST_MAIN(cases)
