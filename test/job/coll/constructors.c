/* What the constructors build. Needs at least 4 ranks, on one node. */
#include "trial.h"

#include <hwloc.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RANKS = 64
};

/* Checks that the group, or the remote one, is these ranks of test_comm in this order. */
static void check_group(MPI_Comm comm, bool remote, const int *ranks, int count)
{
    MPI_Group all, wanted, actual;
    int result;

    CHECK_OK(MPI_Comm_group(test_comm, &all));
    CHECK_OK(MPI_Group_incl(all, count, ranks, &wanted));
    CHECK_OK(remote ? MPI_Comm_remote_group(comm, &actual) : MPI_Comm_group(comm, &actual));
    CHECK_OK(MPI_Group_compare(wanted, actual, &result));
    CHECK_EQ(result, MPI_IDENT);
    CHECK_OK(MPI_Group_free(&all));
    CHECK_OK(MPI_Group_free(&wanted));
    CHECK_OK(MPI_Group_free(&actual));
}

/* Checks the members, uses the communicator, and frees it. */
static void check_comm(MPI_Comm comm, const int *ranks, int count)
{
    int gathered[MAX_RANKS];

    check_group(comm, false, ranks, count);
    CHECK_OK(MPI_Allgather(&test_rank, 1, MPI_INT, gathered, 1, MPI_INT, comm));
    CHECK(memcmp(gathered, ranks, (size_t)count * sizeof *ranks) == 0);
    CHECK_OK(MPI_Comm_free(&comm));
}

/* Lists first, first + step, ... while they are in [low, end). */
static int list(int *ranks, int first, int step, int low, int end)
{
    int count = 0;

    for (int rank = first; rank >= low && rank < end; rank += step)
        ranks[count++] = rank;
    return count;
}

static void check_run(MPI_Comm comm, int first, int step)
{
    int ranks[MAX_RANKS];

    check_comm(comm, ranks, list(ranks, first, step, 0, test_size));
}

static MPI_Group subgroup(MPI_Comm comm, const int *ranks, int count)
{
    MPI_Group all, group;

    CHECK_OK(MPI_Comm_group(comm, &all));
    CHECK_OK(MPI_Group_incl(all, count, ranks, &group));
    CHECK_OK(MPI_Group_free(&all));
    return group;
}

static bool has_hint(MPI_Comm comm, const char *key)
{
    MPI_Info info;
    int length = 0, found;

    CHECK_OK(MPI_Comm_get_info(comm, &info));
    CHECK_OK(MPI_Info_get_string(info, key, &length, NULL, &found));
    CHECK_OK(MPI_Info_free(&info));
    return found;
}

static void duplicates_keep_messages_apart(void)
{
    MPI_Comm comms[4];
    MPI_Request requests[4];
    int values[4] = {0, 1, 2, 3}, value;

    CHECK_OK(MPI_Comm_dup(test_comm, &comms[0]));
    CHECK_OK(MPI_Comm_idup(test_comm, &comms[1], &requests[0]));
    CHECK_OK(MPI_Comm_idup(comms[0], &comms[2], &requests[1]));
    CHECK_OK(MPI_Comm_idup(test_comm, &comms[3], &requests[2]));
    CHECK_OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 4; i++)
        CHECK_OK(MPI_Isend(&values[i], 1, MPI_INT, (test_rank + 1) % test_size, 0, comms[i],
                           &requests[i]));
    for (int i = 3; i >= 0; i--) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE));
        CHECK_EQ(value, i);
    }
    CHECK_OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 4; i++)
        check_run(comms[i], 0, 1);
}

static void duplicates_take_attributes_and_given_hints(void)
{
    MPI_Comm parent, copies[2];
    MPI_Request request;
    MPI_Info info;
    int key, found, early, late, *value;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "bulkhead_bcast", "sliced"));
    CHECK_OK(MPI_Comm_dup_with_info(test_comm, info, &parent));
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
    CHECK_OK(MPI_Comm_set_attr(parent, key, &early));
    CHECK_OK(MPI_Comm_dup(parent, &copies[0]));
    CHECK_OK(MPI_Comm_idup_with_info(parent, info, &copies[1], &request));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_set_attr(parent, key, &late));
    CHECK(has_hint(parent, "bulkhead_bcast"));
    CHECK_OK(MPI_Comm_free(&parent));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(MPI_Comm_get_attr(copies[i], key, &value, &found));
        CHECK(found && value == &early);
        CHECK_EQ(has_hint(copies[i], "bulkhead_bcast"), i);
        check_run(copies[i], 0, 1);
    }
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

static int fail_copy(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep)
{
    (void)comm, (void)key, (void)state, (void)in, (void)out;
    *keep = 0;
    return test_rank == 1 ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void a_failed_copy_holds_nobody_up(void)
{
    int key, expected = test_rank == 1 ? MPI_ERR_OTHER : MPI_SUCCESS;
    MPI_Comm copies[2];
    MPI_Request request;

    CHECK_OK(MPI_Comm_create_keyval(fail_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL));
    CHECK_OK(MPI_Comm_set_attr(test_comm, key, NULL));
    CHECK_CLASS(MPI_Comm_dup(test_comm, &copies[0]), expected);
    CHECK_OK(MPI_Comm_idup(test_comm, &copies[1], &request));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), expected);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(copies[i] == MPI_COMM_NULL, test_rank == 1);
        if (test_rank != 1)
            CHECK_OK(MPI_Comm_free(&copies[i]));
    }
    CHECK_OK(MPI_Comm_delete_attr(test_comm, key));
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

static void split_orders_by_key_then_rank(void)
{
    MPI_Comm made;

    CHECK_OK(MPI_Comm_split(test_comm, test_rank % 3, 7, &made));
    check_run(made, test_rank % 3, 3);
    CHECK_OK(
        MPI_Comm_split(test_comm, INT_MAX, test_rank ? INT_MIN + 99 - test_rank : INT_MAX, &made));
    check_run(made, test_size - 1, -1);
    CHECK_OK(MPI_Comm_split(test_comm, test_rank == 0 ? MPI_UNDEFINED : 0, 0, &made));
    if (test_rank == 0)
        CHECK(made == MPI_COMM_NULL);
    else
        check_run(made, 1, 1);
}

/* A revoke is addressed to a context id, so it shows whether two colors share one. */
static void colors_are_revoked_apart(void)
{
    MPI_Comm made, signal;

    CHECK_OK(MPI_Comm_dup(test_comm, &signal));
    CHECK_OK(MPI_Comm_split(test_comm, test_rank % 2, 0, &made));
    CHECK_OK(MPI_Barrier(test_comm));
    if (test_rank == 0) {
        CHECK_OK(MPIX_Comm_revoke(made));
        CHECK_OK(MPIX_Comm_revoke(signal));
    }
    test_await_revoke(signal);
    CHECK_CLASS(MPI_Barrier(made), test_rank % 2 ? MPI_SUCCESS : MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&made));
    CHECK_OK(MPI_Comm_free(&signal));
}

static void create_takes_disjoint_groups(void)
{
    int ranks[MAX_RANKS], last = test_size - 1 - (test_size - 1 - test_rank) % 2;
    int count = list(ranks, last, -2, 1, test_size);
    MPI_Group group = test_rank == 0 ? MPI_GROUP_EMPTY : subgroup(test_comm, ranks, count);
    MPI_Comm made[3];

    CHECK_OK(MPI_Comm_create(test_comm, group, &made[0]));
    CHECK_OK(MPI_Comm_create_group(test_comm, group, 0, &made[1]));
    CHECK_OK(MPI_Comm_create_group(test_comm, group, 0, &made[2]));
    for (int i = 0; i < 3; i++) {
        if (test_rank == 0)
            CHECK(made[i] == MPI_COMM_NULL);
        else
            check_comm(made[i], ranks, count);
    }
    if (test_rank != 0)
        CHECK_OK(MPI_Group_free(&group));
}

static MPI_Comm split_by_resource(const char *resource)
{
    MPI_Comm made;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_hw_resource_type", resource));
    CHECK_OK(MPI_Comm_split_type(test_comm, MPI_COMM_TYPE_HW_GUIDED, 0, info, &made));
    CHECK_OK(MPI_Info_free(&info));
    return made;
}

static void split_type_follows_the_hardware(void)
{
    MPI_Comm made;
    int size = 0;

    CHECK_OK(
        MPI_Comm_split_type(test_comm, MPI_COMM_TYPE_SHARED, -test_rank, MPI_INFO_NULL, &made));
    check_run(made, test_size - 1, -1);
    CHECK_OK(MPI_Comm_split_type(test_comm, MPI_UNDEFINED, 0, MPI_INFO_NULL, &made));
    CHECK(made == MPI_COMM_NULL);
    check_run(split_by_resource("mpi_shared_memory"), 0, 1);
    check_run(split_by_resource("hwloc://Machine"), 0, 1);
    CHECK(split_by_resource("teapot") == MPI_COMM_NULL);
    CHECK_OK(MPI_Comm_split_type(test_comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &made));
    if (made != MPI_COMM_NULL) {
        CHECK_OK(MPI_Comm_size(made, &size));
        CHECK(has_hint(made, "mpi_hw_resource_type"));
        CHECK_OK(MPI_Comm_free(&made));
    }
    CHECK(size < test_size);
}

static void check_unguided_split_names_its_resource(void)
{
    MPI_Info info;
    MPI_Comm made;
    int keys;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Comm_split_type(test_comm, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &made));
    CHECK_OK(MPI_Info_get_nkeys(info, &keys));
    CHECK_EQ(keys, made != MPI_COMM_NULL);
    if (made != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&made));
    CHECK_OK(MPI_Info_free(&info));
}

static void split_type_follows_the_binding(void)
{
    int cpus[MAX_RANKS], ranks[MAX_RANKS], count = 0, cpu = sched_getcpu();
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    hwloc_topology_t topology;

    CHECK_EQ(hwloc_topology_init(&topology), 0);
    CHECK_EQ(hwloc_topology_load(topology), 0);
    CHECK_EQ(hwloc_bitmap_only(set, (unsigned)cpu), 0);
    CHECK_EQ(hwloc_set_cpubind(topology, set, HWLOC_CPUBIND_PROCESS), 0);
    CHECK_OK(MPI_Allgather(&cpu, 1, MPI_INT, cpus, 1, MPI_INT, test_comm));
    for (int rank = 0; rank < test_size; rank++)
        if (cpus[rank] == cpu)
            ranks[count++] = rank;
    check_comm(split_by_resource("PU"), ranks, count);
    check_unguided_split_names_its_resource();
    hwloc_bitmap_free(set);
    hwloc_topology_destroy(topology);
}

/* The even ranks face the odd ones, and the last of each side leads. */
static MPI_Comm even_and_odd(void)
{
    int side = test_rank % 2, size, other_leader = test_size - 1 - (test_size - side) % 2;
    MPI_Comm half, inter;

    CHECK_OK(MPI_Comm_split(test_comm, side, 0, &half));
    CHECK_OK(MPI_Comm_size(half, &size));
    CHECK_OK(MPI_Intercomm_create(half, size - 1, test_rank + 2 >= test_size ? test_comm : NULL,
                                  other_leader, 9, &inter));
    CHECK_OK(MPI_Comm_free(&half));
    return inter;
}

/* For one between the even and the odd ranks from `low` up. */
static void check_inter(MPI_Comm inter, int low)
{
    int ranks[MAX_RANKS], gathered[MAX_RANKS], count;

    check_group(inter, false, ranks, list(ranks, low + test_rank % 2, 2, 0, test_size));
    count = list(ranks, low + 1 - test_rank % 2, 2, 0, test_size);
    check_group(inter, true, ranks, count);
    CHECK_OK(MPI_Allgather(&test_rank, 1, MPI_INT, gathered, 1, MPI_INT, inter));
    CHECK(memcmp(gathered, ranks, (size_t)count * sizeof *ranks) == 0);
    CHECK_OK(MPI_Comm_free(&inter));
}

static void intercomms_are_copied_and_cut(void)
{
    MPI_Comm inter = even_and_odd(), made[2];
    int ranks[MAX_RANKS], size;
    MPI_Request request;
    MPI_Group group;

    CHECK_OK(MPI_Comm_dup(inter, &made[0]));
    check_inter(made[0], 0);
    CHECK_OK(MPI_Comm_idup(inter, &made[0], &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_inter(made[0], 0);
    /* Ranks 0 and 1 pick colors that the other side lacks. */
    CHECK_OK(MPI_Comm_split(inter, test_rank < 2 ? test_rank : 2, 0, &made[0]));
    CHECK_OK(MPI_Comm_size(inter, &size));
    group = subgroup(inter, ranks, list(ranks, 1, 1, 0, size));
    CHECK_OK(MPI_Comm_create(inter, group, &made[1]));
    CHECK_OK(MPI_Group_free(&group));
    for (int i = 0; i < 2; i++) {
        if (test_rank < 2)
            CHECK(made[i] == MPI_COMM_NULL);
        else
            check_inter(made[i], 2);
    }
    check_inter(inter, 0);
}

static void merge_puts_the_high_side_last(void)
{
    MPI_Comm inter = even_and_odd(), made;
    int ranks[MAX_RANKS];

    /* In the last round both sides say the same, and the side with the lowest rank goes first. */
    for (int high_side = 0; high_side <= 2; high_side++) {
        int first = high_side == 0, count = list(ranks, first, 2, 0, test_size);

        count += list(ranks + count, 1 - first, 2, 0, test_size);
        CHECK_OK(MPI_Intercomm_merge(inter, test_rank % 2 == high_side ? 5 : 0, &made));
        check_comm(made, ranks, count);
    }
    CHECK_OK(MPI_Comm_free(&inter));
}

static void groups_need_no_parent(void)
{
    int ranks[MAX_RANKS], side = test_rank % 2;
    MPI_Group own = subgroup(test_comm, ranks, list(ranks, side, 2, 0, test_size));
    MPI_Group other = subgroup(test_comm, ranks, list(ranks, 1 - side, 2, 0, test_size));
    MPI_Errhandler handler;
    MPI_Comm made;

    CHECK_OK(MPI_Comm_create_from_group(own, "a", MPI_INFO_NULL, MPI_ERRORS_ABORT, &made));
    CHECK_OK(MPI_Comm_get_errhandler(made, &handler));
    CHECK(handler == MPI_ERRORS_ABORT);
    check_run(made, side, 2);
    CHECK_OK(MPI_Intercomm_create_from_groups(own, 1, test_rank / 2 == 1 ? other : MPI_GROUP_NULL,
                                              1, "a", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    check_inter(made, 0);
    CHECK_CLASS(MPI_Comm_create_from_group(own, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &made),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Intercomm_create_from_groups(own, 0, other, test_size, "b", MPI_INFO_NULL,
                                                 MPI_ERRORS_RETURN, &made),
                MPI_ERR_RANK);
    CHECK_OK(MPI_Group_free(&own));
    CHECK_OK(MPI_Group_free(&other));
}

static const struct test_case cases[] = {
    TEST_CASE(duplicates_keep_messages_apart),
    TEST_CASE(duplicates_take_attributes_and_given_hints),
    TEST_CASE(a_failed_copy_holds_nobody_up),
    TEST_CASE(split_orders_by_key_then_rank),
    TEST_CASE(colors_are_revoked_apart),
    TEST_CASE(create_takes_disjoint_groups),
    TEST_CASE(split_type_follows_the_hardware),
    TEST_CASE(intercomms_are_copied_and_cut),
    TEST_CASE(groups_need_no_parent),
    TEST_CASE(merge_puts_the_high_side_last),
    TEST_CASE(split_type_follows_the_binding), /* last, since the binding stays */
};

TEST_MAIN(cases)
