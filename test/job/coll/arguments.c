/* Bad and unusual arguments. Needs 3 ranks. */
#include "trial.h"

#include <stdlib.h>
#include <string.h>

static int in[16], out[16];
static const int ones[] = {1, 1, 1}, displs[] = {0, 1, 2}, negative[] = {1, -1, 1};

static void collectives_reject(void)
{
    MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT};
    MPI_Comm comm = test_comm;
    MPI_Request request;

    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Ibarrier(comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Barrier_init(comm, (MPI_Info)0, &request), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, 3, comm), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, comm), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, (test_rank + 1) % 3, comm),
                MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Scatterv(in, NULL, displs, MPI_INT, out, 1, MPI_INT, test_rank, comm),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Allgather(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgatherv(in, 1, MPI_INT, out, negative, displs, MPI_INT, comm),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Allgatherv(in, 1, MPI_INT, NULL, ones, displs, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoallw(in, ones, displs, types, out, ones, displs, types, comm),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Reduce(in, out, 1, MPI_INT, MPI_OP_NULL, 0, comm), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(in, NULL, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Iscan(in, out, 1, MPI_INT, MPI_REPLACE, comm, &request), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Reduce_scatter(in, out, NULL, MPI_INT, MPI_SUM, comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Reduce_scatter_block_c(in, out, INT64_MAX / 2, MPI_INT, MPI_SUM, comm),
                MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    /* A rejected call takes no place in the order of collectives. */
    if (test_rank == 0)
        CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, -1, comm), MPI_ERR_ROOT);
    CHECK_OK(MPI_Barrier(comm));
}

static void constructors_reject(void)
{
    MPI_Comm comm = test_comm, inter = trial_intercomm(comm, 1), made = MPI_COMM_SELF;
    int dims[] = {2, 0}, three = 3;
    MPI_Group all;

    CHECK_OK(MPI_Comm_group(comm, &all));
    CHECK_CLASS(MPI_Comm_dup(comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_split(comm, -5, 0, &made), MPI_ERR_ARG);
    CHECK(made == MPI_COMM_NULL);
    CHECK_CLASS(MPI_Comm_idup(comm, &made, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_split_type(comm, 5, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Comm_create(comm, MPI_GROUP_NULL, &made), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Comm_create(MPI_COMM_SELF, all, &made), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Comm_create_group(comm, all, -1, &made), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Comm_create_group(inter, all, 0, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_merge(comm, 0, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_create(comm, 3, comm, 0, 0, &made), MPI_ERR_RANK);
    /* Only the leader can tell. */
    CHECK_CLASS(MPI_Intercomm_create(comm, 0, comm, 1, 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Cart_create(inter, 1, ones, ones, 0, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Cart_create(comm, 2, dims, ones, 0, &made), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(comm, 2, (int[]){2, 1 << 30}, ones, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_sub(comm, ones, &made), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Dims_create(7, 2, dims), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(4, 1, dims), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(0, 2, dims), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(comm, 3, negative, displs, 0, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(comm, 3, ones, &three, 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create(comm, 1, ones, ones, &three, ones, MPI_INFO_NULL, 0, &made),
                MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create_adjacent(comm, 3, displs, negative, 0, NULL, ones,
                                               MPI_INFO_NULL, 0, &made),
                MPI_ERR_ARG);
    CHECK_OK(MPI_Group_free(&all));
    CHECK_OK(MPI_Comm_free(&inter));
}

static void truncation_is_reported_and_passes(void)
{
    static const int counts[] = {4, 100000};

    for (size_t i = 0; i < TEST_COUNT_OF(counts); i++) {
        int count = counts[i], *all = test_alloc(3 * (size_t)count * sizeof *all);
        int *own = test_alloc_pattern(((size_t)count + 1) * sizeof *own, 1);
        int expected = test_rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
        MPI_Request request;

        CHECK_CLASS(
            MPI_Gather(own, count + (test_rank == 1), MPI_INT, all, count, MPI_INT, 0, test_comm),
            expected);
        if (test_rank == 0)
            CHECK_PATTERN(all + 2 * count, (size_t)count * sizeof *all, 1);
        CHECK_OK(MPI_Igather(own, count + (test_rank == 0), MPI_INT, all, count, MPI_INT, 0,
                             test_comm, &request));
        CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), expected);
        free(all);
        free(own);
    }
}

static void unused_arguments_are_not_read(void)
{
    int value = test_rank + 1, sum = 0;
    bool root = test_rank == 1;

    CHECK_OK(MPI_Gatherv(&value, 1, MPI_INT, root ? out : NULL, root ? ones : NULL,
                         root ? displs : NULL, root ? MPI_INT : MPI_DATATYPE_NULL, 1, test_comm));
    CHECK_OK(MPI_Reduce(&value, root ? &sum : NULL, 1, MPI_INT, MPI_SUM, 1, test_comm));
    CHECK(!root || (sum == 6 && out[2] == 3));
    CHECK_OK(MPI_Exscan(&value, test_rank > 0 ? &sum : NULL, 1, MPI_INT, MPI_SUM, test_comm));
    CHECK_EQ(sum, test_rank * (test_rank + 1) / 2);
    CHECK_OK(MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, NULL, 0, MPI_INT, test_comm));
}

static void absolute_addresses(void)
{
    MPI_Datatype type;
    MPI_Aint address;
    int one = 1, value = test_rank + 1;

    CHECK_OK(MPI_Get_address(&value, &address));
    CHECK_OK(MPI_Type_create_hindexed(1, &one, &address, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Allgather(MPI_BOTTOM, 1, type, out, 1, MPI_INT, test_comm));
    CHECK(out[0] == 1 && out[2] == 3);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, type, MPI_SUM, test_comm));
    CHECK_EQ(value, 6);
    CHECK_OK(MPI_Type_free(&type));
}

/* A predefined type with padding, so it cannot be reduced as it arrives. */
static void pairs(void)
{
    struct {
        double value;
        int rank;
    } pair[2] = {{test_rank % 2, test_rank}, {test_rank, test_rank}};

    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, pair, 2, MPI_DOUBLE_INT, MPI_MAXLOC, test_comm));
    CHECK(pair[0].rank == 1 && pair[1].rank == 2 && pair[1].value == 2);
}

/* The scratch space is more than any allocator is asked for, and the buffers are never touched. */
static void lack_of_memory(void)
{
    CHECK_CLASS(
        MPI_Alltoall_c(MPI_IN_PLACE, 0, MPI_BYTE, out, INT64_C(1) << 62, MPI_BYTE, test_comm),
        MPI_ERR_NO_MEM);
    CHECK_OK(MPI_Barrier(test_comm));
}

static void unknown_algorithm_is_ignored(void)
{
    MPI_Comm comm;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "bulkhead_barrier", "sliced"));
    CHECK_OK(MPI_Info_set(info, "bulkhead_ranks_per_leader", "0"));
    CHECK_OK(MPI_Comm_dup_with_info(test_comm, info, &comm));
    CHECK_OK(MPI_Barrier(comm));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_free(&comm));
}

static const struct test_case cases[] = {
    TEST_CASE(collectives_reject),
    TEST_CASE(constructors_reject),
    TEST_CASE(truncation_is_reported_and_passes),
    TEST_CASE(unused_arguments_are_not_read),
    TEST_CASE(absolute_addresses),
    TEST_CASE(pairs),
    TEST_CASE(lack_of_memory),
    TEST_CASE(unknown_algorithm_is_ignored),
};

TEST_MAIN(cases)
