/* Every blocking collective and constructor meets a process failure and a revoke. A job needs
 * ACTIVE_RANKS ranks, and one more for each failure. */
#include "trial.h"

#include <signal.h>
#include <stdlib.h>

enum {
    ACTIVE_RANKS = 4
};

/* Lets the others enter the call first. Either order must work, so this is no timing test. */
static const double HEAD_START = 0.002;

enum constructor {
    DUP,
    IDUP,
    SPLIT,
    SPLIT_TYPE,
    CREATE,
    CREATE_GROUP,
    CART_CREATE,
    CART_SUB,
    GRAPH_CREATE,
    DIST_GRAPH_CREATE,
    DIST_GRAPH_CREATE_ADJACENT,
    MERGE, /* of an intercommunicator */
    CONSTRUCTORS
};

/* The ranks that are left, and the first ACTIVE_RANKS of them as a ring. */
static MPI_Comm pool = MPI_COMM_WORLD, comm_under_test;
static int pool_rank; /* the rank in `comm_under_test` */

static int call_constructor(enum constructor which, MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
    int size = ACTIVE_RANKS, one = 1, next = (pool_rank + 1) % ACTIVE_RANKS,
        index[ACTIVE_RANKS] = {0};
    int previous = (pool_rank + ACTIVE_RANKS - 1) % ACTIVE_RANKS;
    MPI_Request request;

    switch (which) {
    case DUP:
        return MPI_Comm_dup(comm, made);
    case IDUP:
        CHECK_OK(MPI_Comm_idup(comm, made, &request));
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
    case SPLIT:
        return MPI_Comm_split(comm, pool_rank % 2, 0, made);
    case SPLIT_TYPE:
        return MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made);
    case CREATE:
        return MPI_Comm_create(comm, group, made);
    case CREATE_GROUP:
        return MPI_Comm_create_group(comm, group, 3, made);
    case CART_CREATE:
        return MPI_Cart_create(comm, 1, &size, &one, 0, made);
    case CART_SUB:
        return MPI_Cart_sub(comm, &one, made);
    case GRAPH_CREATE:
        return MPI_Graph_create(comm, ACTIVE_RANKS, index, index, 0, made);
    case DIST_GRAPH_CREATE:
        return MPI_Dist_graph_create(comm, 1, &pool_rank, &one, &next, &one, MPI_INFO_NULL, 0,
                                     made);
    case DIST_GRAPH_CREATE_ADJACENT:
        return MPI_Dist_graph_create_adjacent(comm, 1, &previous, &one, 1, &next, &one,
                                              MPI_INFO_NULL, 0, made);
    default:
        return MPI_Intercomm_merge(comm, 0, made);
    }
}

static int construct(enum constructor which, MPI_Comm comm)
{
    MPI_Comm made = MPI_COMM_SELF;
    MPI_Group group;
    int error;

    test_context("constructor %d", which);
    CHECK_OK(MPI_Comm_group(comm, &group));
    error = call_constructor(which, comm, group, &made);
    CHECK_EQ(made == MPI_COMM_NULL, error != MPI_SUCCESS);
    if (made != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&made));
    CHECK_OK(MPI_Group_free(&group));
    return error;
}

/* Makes `comm_under_test`, an intercommunicator if `inter`. Returns whether this rank is in it. */
static bool enter(bool inter)
{
    MPI_Comm active;
    int flag = 1, size;

    CHECK_OK(MPI_Comm_set_errhandler(pool, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_size(pool, &size));
    CHECK(size >= ACTIVE_RANKS);
    CHECK_OK(MPI_Comm_rank(pool, &pool_rank));
    CHECK_OK(MPI_Comm_split(pool, pool_rank < ACTIVE_RANKS ? 0 : MPI_UNDEFINED, 0, &active));
    comm_under_test = MPI_COMM_NULL;
    if (pool_rank < ACTIVE_RANKS) {
        comm_under_test =
            inter ? trial_intercomm(active, ACTIVE_RANKS / 2) : trial_ring(active, MPI_INFO_NULL);
        CHECK_OK(MPI_Comm_free(&active));
    }
    CHECK_OK(MPIX_Comm_agree(pool, &flag));
    return pool_rank < ACTIVE_RANKS;
}

static void leave(void)
{
    MPI_Comm survivors;

    if (comm_under_test != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&comm_under_test));
    CHECK_OK(MPIX_Comm_shrink(pool, &survivors));
    if (pool != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&pool));
    pool = survivors;
}

/* One rank fails or revokes in place of making the call. Returns true for the others. */
static bool inject_fault(int faulty_rank, int fault)
{
    if (pool_rank != faulty_rank % ACTIVE_RANKS)
        return true;
    test_sleep(HEAD_START);
    if (fault == MPIX_ERR_PROC_FAILED)
        test_die();
    CHECK_OK(MPIX_Comm_revoke(comm_under_test));
    return false;
}

/* A rank that needs nothing from the faulty rank may succeed, which trial_run checks. */
static void fault_in_collective(enum kind kind, bool inter, int fault, uint64_t *state)
{
    struct trial trial = trial_draw(kind, test_random(state) % 2 ? 3 : 30000, state);
    int faulty_rank = (int)(test_random(state) % ACTIVE_RANKS);

    trial.form = BLOCKING;
    if (enter(inter) && inject_fault(faulty_rank, fault)) {
        CHECK_CLASS_EITHER(trial_run(&trial, comm_under_test), fault,
                           kind == BARRIER ? fault : MPI_SUCCESS);
        CHECK_CLASS(MPI_Barrier(comm_under_test), fault);
        for (trial.form = BLOCKING; trial.form < FORMS; trial.form++)
            CHECK_CLASS(trial_run(&trial, comm_under_test), fault);
    }
    leave();
}

static void fault_in_constructor(enum constructor which, bool inter, int fault)
{
    if (enter(inter) && inject_fault((int)which, fault)) {
        CHECK_CLASS(construct(which, comm_under_test), fault);
        CHECK_CLASS(construct(which, comm_under_test), fault);
    }
    leave();
}

static void collectives_revoked(void)
{
    uint64_t state = 1;

    for (enum kind kind = BARRIER; kind < KINDS; kind++)
        fault_in_collective(kind, false, MPIX_ERR_REVOKED, &state);
    for (enum kind kind = BARRIER; kind < SCAN; kind++)
        fault_in_collective(kind, true, MPIX_ERR_REVOKED, &state);
}

/* 22 failures */
static void collectives_lose_a_rank(void)
{
    uint64_t state = 2;

    for (enum kind kind = BARRIER; kind < KINDS; kind++)
        fault_in_collective(kind, false, MPIX_ERR_PROC_FAILED, &state);
}

static void fault_in_constructors(int fault)
{
    for (enum constructor which = DUP; which < CONSTRUCTORS; which++)
        fault_in_constructor(which, which == MERGE, fault);
    fault_in_constructor(DUP, true, fault);
    fault_in_constructor(SPLIT, true, fault);
}

static void constructors_revoked(void)
{
    fault_in_constructors(MPIX_ERR_REVOKED);
}

/* 14 failures */
static void constructors_lose_a_rank(void)
{
    fault_in_constructors(MPIX_ERR_PROC_FAILED);
}

/* Every kind is under way on the same communicator when the faulty rank fails. */
static void pending_lose_a_rank(bool inter, int faulty_rank)
{
    enum kind end = inter ? SCAN : KINDS;
    uint64_t state = 3 + (uint64_t)faulty_rank;
    struct run *runs[KINDS];

    if (enter(inter) && inject_fault(faulty_rank, MPIX_ERR_PROC_FAILED)) {
        for (enum kind kind = BARRIER; kind < end; kind++) {
            struct trial trial = trial_draw(kind, (kind + faulty_rank) % 2 ? 3 : 30000, &state);

            trial.form = kind % 3 == 0 ? PERSISTENT : IMMEDIATE;
            runs[kind] = trial_start(&trial, comm_under_test);
        }
        for (enum kind kind = BARRIER; kind < end; kind++)
            CHECK_CLASS_EITHER(trial_finish(runs[kind]), MPIX_ERR_PROC_FAILED,
                               kind == BARRIER ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
    }
    leave();
}

/* 3 failures: of a rank, of a group's leader, and of another member of a group. */
static void requests_lose_a_rank(void)
{
    pending_lose_a_rank(false, 1);
    pending_lose_a_rank(true, 2);
    pending_lose_a_rank(true, 1);
}

/* `comm_under_test` connects the leaders, 0 and 2. */
static void fault_in_intercomm_create(int faulty_rank, int fault)
{
    bool is_active = enter(false);
    MPI_Comm half = MPI_COMM_NULL, made = MPI_COMM_SELF;
    int flag = 1;

    if (is_active)
        CHECK_OK(MPI_Comm_split(comm_under_test, pool_rank / 2, 0, &half));
    CHECK_OK(MPIX_Comm_agree(pool, &flag));
    if (is_active) {
        inject_fault(faulty_rank, fault);
        CHECK_CLASS(MPI_Intercomm_create(half, 0, comm_under_test, 2 - pool_rank / 2 * 2, 5, &made),
                    fault);
        CHECK(made == MPI_COMM_NULL);
        CHECK_OK(MPI_Comm_free(&half));
    }
    leave();
}

/* 2 failures */
static void intercomm_create_under_faults(void)
{
    fault_in_intercomm_create(0, MPIX_ERR_PROC_FAILED);
    fault_in_intercomm_create(3, MPIX_ERR_PROC_FAILED);
    fault_in_intercomm_create(0, MPIX_ERR_REVOKED);
}

static void fault_in_from_groups(int fault)
{
    MPI_Group all, halves[2];
    MPI_Comm made;

    CHECK_OK(MPI_Comm_group(comm_under_test, &all));
    for (int half = 0; half < 2; half++)
        CHECK_OK(MPI_Group_incl(all, 2, (int[]){2 * half, 2 * half + 1}, &halves[half]));
    CHECK_CLASS(MPI_Intercomm_create_from_groups(halves[pool_rank / 2], 0,
                                                 halves[1 - pool_rank / 2], 0, "a", MPI_INFO_NULL,
                                                 MPI_ERRORS_RETURN, &made),
                fault);
    if (fault == MPI_SUCCESS)
        CHECK_OK(MPI_Comm_free(&made));
    CHECK_CLASS(MPI_Comm_create_from_group(all, "b", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made),
                fault);
    if (fault == MPI_SUCCESS)
        CHECK_OK(MPI_Comm_free(&made));
    CHECK_OK(MPI_Group_free(&halves[0]));
    CHECK_OK(MPI_Group_free(&halves[1]));
    CHECK_OK(MPI_Group_free(&all));
}

/* 1 failure. These calls depend on their groups alone, not on MPI_COMM_WORLD. */
static void from_groups_under_faults(void)
{
    if (enter(false) && inject_fault(2, MPIX_ERR_PROC_FAILED))
        fault_in_from_groups(MPIX_ERR_PROC_FAILED);
    leave();
    if (enter(false)) {
        if (pool_rank == 0)
            CHECK_OK(MPIX_Comm_revoke(MPI_COMM_WORLD));
        fault_in_from_groups(MPI_SUCCESS);
    }
    leave();
}

/* 6 failures */
static void failure_right_after_success(void)
{
    for (int round = 0; round < 6; round++) {
        if (enter(false)) {
            CHECK_OK(round % 3 == 0 ? MPI_Barrier(comm_under_test)
                                    : construct(round % 3 == 1 ? DUP : SPLIT, comm_under_test));
            if (pool_rank == (round < 3 ? 0 : round - 2))
                test_die();
        }
        leave();
    }
}

/* 1 failure, of a rank outside the group. */
static void create_group_without_the_failed(void)
{
    if (enter(false) && inject_fault(3, MPIX_ERR_PROC_FAILED)) {
        MPI_Group all, survivors;
        MPI_Comm made;
        int failed = 3, sum;

        CHECK_CLASS(construct(CREATE_GROUP, comm_under_test), MPIX_ERR_PROC_FAILED);
        CHECK_OK(MPI_Comm_group(comm_under_test, &all));
        CHECK_OK(MPI_Group_excl(all, 1, &failed, &survivors));
        CHECK_OK(MPI_Comm_create_group(comm_under_test, survivors, 3, &made));
        CHECK_OK(MPI_Allreduce(&pool_rank, &sum, 1, MPI_INT, MPI_SUM, made));
        CHECK_EQ(sum, 3);
        CHECK_OK(MPI_Comm_free(&made));
        CHECK_OK(MPI_Group_free(&all));
        CHECK_OK(MPI_Group_free(&survivors));
    }
    leave();
}

/* Kills at arbitrary instructions until ACTIVE_RANKS - 1 ranks are left. COLL_SEED varies them. */
static void killed_at_any_moment(void)
{
    const char *seed = getenv("COLL_SEED");
    uint64_t state = seed != NULL ? strtoull(seed, NULL, 10) : 4;
    int size;

    for (CHECK_OK(MPI_Comm_size(pool, &size)); size >= ACTIVE_RANKS; size--) {
        uint64_t random_bits = test_random(&state);
        bool inter = random_bits % 4 == 0;
        int error = MPI_SUCCESS;

        if (enter(inter) && pool_rank == (int)(random_bits >> 8 & 0xff) % ACTIVE_RANKS)
            test_signal_after(SIGKILL, 1e-5 * (double)(1 + (random_bits >> 16) % 1000));
        while (pool_rank < ACTIVE_RANKS && error == MPI_SUCCESS) {
            enum kind kind = (enum kind)(test_random(&random_bits) % (inter ? SCAN : KINDS));
            struct trial trial =
                trial_draw(kind, test_random(&random_bits) % 4 ? 10 : 20000, &random_bits);

            error = test_random(&random_bits) % 8 ? trial_run(&trial, comm_under_test)
                                                  : construct(SPLIT, comm_under_test);
        }
        if (pool_rank < ACTIVE_RANKS)
            CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
        leave();
    }
}

static const struct test_case cases[] = {
    TEST_CASE(collectives_revoked),         TEST_CASE(constructors_revoked),
    TEST_CASE(collectives_lose_a_rank),     TEST_CASE(constructors_lose_a_rank),
    TEST_CASE(requests_lose_a_rank),        TEST_CASE(intercomm_create_under_faults),
    TEST_CASE(failure_right_after_success), TEST_CASE(create_group_without_the_failed),
    TEST_CASE(from_groups_under_faults),    TEST_CASE(killed_at_any_moment),
};

TEST_MAIN(cases)
