/* Every collective, algorithm and form against a serial reference. */
#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MIB = 1024 * 1024 / 8 /* in elements */
};

static const struct {
    const char *algorithm, *types[10];
} algorithms[] = {
    {"tree",
     {"barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce", "allreduce",
      "reduce_scatter"}},
    {"tree4", {"barrier", "bcast", "gather", "scatter", "reduce"}},
    {"tree64", {"barrier", "bcast", "gather", "scatter", "reduce"}},
    {"doubling", {"barrier", "alltoall", "allreduce", "scan"}},
    {"sliced", {"bcast", "allgather", "reduce", "allreduce", "reduce_scatter"}},
    {"direct", {"gather", "scatter", "allgather", "alltoall", "allreduce", "reduce_scatter"}},
    {"chain", {"scan"}},
};

enum {
    ALGORITHMS = TEST_COUNT_OF(algorithms) /* and as an index, the table's own choice */
};

/* With `per_leader`, runs of that many world ranks count as a node. */
static MPI_Comm ring_with(MPI_Comm comm, size_t algorithm, const char *per_leader)
{
    MPI_Info info;
    MPI_Comm ring;

    CHECK_OK(MPI_Info_create(&info));
    for (int i = 0; algorithm < ALGORITHMS && algorithms[algorithm].types[i] != NULL; i++) {
        char key[64];

        snprintf(key, sizeof key, "bulkhead_%s", algorithms[algorithm].types[i]);
        CHECK_OK(MPI_Info_set(info, key, algorithms[algorithm].algorithm));
    }
    if (per_leader != NULL)
        CHECK_OK(MPI_Info_set(info, "bulkhead_ranks_per_leader", per_leader));
    ring = trial_ring(comm, info);
    CHECK_OK(MPI_Info_free(&info));
    return ring;
}

static void try_algorithms(MPI_Comm comm, const char *per_leader, uint64_t seed)
{
    for (size_t algorithm = 0; algorithm <= ALGORITHMS; algorithm++) {
        MPI_Comm ring = ring_with(comm, algorithm, per_leader);

        trial_run_kinds(ring, algorithm < ALGORITHMS ? NEIGHBOR_ALLGATHER : KINDS, &seed);
        CHECK_OK(MPI_Comm_free(&ring));
    }
}

/* Two sizes at a time. */
static void every_size(void)
{
    for (int low_size = 0; low_size <= test_size / 2; low_size++) {
        MPI_Comm part;

        CHECK_OK(MPI_Comm_split(test_comm, test_rank < low_size, 0, &part));
        try_algorithms(part, NULL, 2 * (uint64_t)low_size + (test_rank < low_size) + 1);
        CHECK_OK(MPI_Comm_free(&part));
    }
}

/* More ranks than the widest tree has children, and than an exchange takes on at once. */
static void many_ranks(void)
{
    uint64_t state = 10;

    for (enum kind kind = BARRIER; kind < NEIGHBOR_ALLGATHER; kind++) {
        struct trial trial = trial_draw(kind, 2, &state);

        trial.in_place &= kind < ALLTOALL || kind > ALLTOALLW;
        CHECK_OK(trial_run(&trial, test_comm));
    }
}

static void nodes_in_order(void)
{
    try_algorithms(test_comm, "4", 20);
}

static void nodes_interleaved(void)
{
    MPI_Comm shuffled;

    CHECK_OK(MPI_Comm_split(test_comm, 0, (test_rank * 7 + 3) % 5, &shuffled));
    try_algorithms(shuffled, "2", 21);
    CHECK_OK(MPI_Comm_free(&shuffled));
}

static void intercommunicators(void)
{
    uint64_t state = 30;

    for (int low_size = 1; low_size < test_size; low_size += 2) {
        MPI_Comm inter = trial_intercomm(test_comm, low_size);

        trial_run_kinds(inter, SCAN, &state);
        CHECK_OK(MPI_Comm_free(&inter));
    }
}

static void every_form(void)
{
    MPI_Comm ring = trial_ring(test_comm, MPI_INFO_NULL);
    uint64_t state = 40;

    for (enum kind kind = BARRIER; kind < KINDS; kind++) {
        for (int variant = 0; variant < 4 * FORMS; variant++) {
            struct trial trial = trial_draw(kind, 5, &state);

            trial.form = (enum form)(variant / 4);
            trial.large_counts = variant & 1;
            trial.in_place = variant & 2;
            CHECK_OK(trial_run(&trial, ring));
        }
    }
    CHECK_OK(MPI_Comm_free(&ring));
}

/* All kinds are under way at once, on a communicator that is freed meanwhile. */
static void overlapping(void)
{
    MPI_Comm ring = trial_ring(test_comm, MPI_INFO_NULL);
    struct run *runs[KINDS];
    uint64_t state = 50;

    for (enum kind kind = BARRIER; kind < KINDS; kind++) {
        struct trial trial = trial_draw(kind, kind % 2 ? 9000 : 3, &state);

        trial.form = IMMEDIATE;
        runs[kind] = trial_start(&trial, ring);
    }
    CHECK_OK(MPI_Comm_free(&ring));
    for (int i = 0; i < KINDS; i++)
        CHECK_OK(trial_finish(runs[(i + 5 * test_rank) % KINDS]));
}

static void persistent_in_any_order(void)
{
    int values[2], order = test_rank % 2;
    MPI_Request requests[2];

    for (int i = 0; i < 2; i++)
        CHECK_OK(MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_SUM, test_comm,
                                    MPI_INFO_NULL, &requests[i]));
    for (int round = 1; round <= 3; round++) {
        values[0] = round;
        values[1] = 100 * round;
        CHECK_OK(MPI_Start(&requests[order]));
        CHECK_OK(MPI_Start(&requests[1 - order]));
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        CHECK_EQ(values[0], round * test_size);
        CHECK_EQ(values[1], 100 * round * test_size);
    }
    for (int i = 0; i < 2; i++)
        CHECK_OK(MPI_Request_free(&requests[i]));
}

/* Each rank in turn enters last, and watches that nobody has left before. */
static void barrier_holds_everyone(void)
{
    for (size_t algorithm = 0; algorithm < 5; algorithm++) {
        MPI_Comm ring = ring_with(test_comm, algorithm, algorithm == 4 ? "2" : NULL);

        for (int last = 0; last < test_size; last++) {
            MPI_Request request;
            int done = 0;

            if (test_rank != last)
                CHECK_OK(MPI_Ibarrier(ring, &request));
            for (int i = 0; i < 4; i++) {
                CHECK_OK(MPI_Barrier(test_comm));
                if (test_rank != last)
                    CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
                CHECK(!done);
            }
            CHECK_OK(MPI_Barrier(test_comm));
            if (test_rank == last)
                CHECK_OK(MPI_Ibarrier(ring, &request));
            CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        }
        CHECK_OK(MPI_Comm_free(&ring));
    }
}

/* Sums that depend on the order of addition, and maxima that depend on the order of operands. */
static void same_bits_everywhere(void)
{
    enum {
        COUNT = 67
    };
    double in[COUNT];
    uint64_t state = 60 + (uint64_t)test_rank, first[COUNT], again[COUNT];

    for (int i = 0; i < COUNT; i++)
        in[i] = ldexp((double)(int64_t)test_random(&state), (int)(test_random(&state) % 40));
    in[0] = test_rank % 2 ? 0.0 : -0.0;
    in[1] = test_rank == 1 ? NAN : 1.0;
    in[2] = test_rank % 2 ? NAN : -NAN;
    for (size_t variant = 0; variant < 4 * (ALGORITHMS + 1); variant++) {
        MPI_Comm ring = ring_with(test_comm, variant / 4, variant & 2 ? "2" : NULL);
        MPI_Op op = variant & 1 ? MPI_MAX : MPI_SUM;
        MPI_Request request;

        CHECK_OK(MPI_Allreduce(in, first, COUNT, MPI_DOUBLE, op, ring));
        memcpy(again, in, sizeof again);
        CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, again, COUNT, MPI_DOUBLE, op, ring, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(memcmp(first, again, sizeof first) == 0);
        CHECK_OK(MPI_Bcast(again, COUNT, MPI_UINT64_T, 0, ring));
        CHECK(memcmp(first, again, sizeof first) == 0);
        CHECK_OK(MPI_Comm_free(&ring));
    }
}

static void try_large(enum kind kind, size_t total, enum flavor flavor)
{
    bool is_vector = kind == BCAST || kind == REDUCE || kind == ALLREDUCE || kind >= SCAN;
    struct trial trial = {.kind = kind,
                          .flavor = flavor,
                          .root = 2,
                          .count = is_vector ? total : total / (size_t)test_size,
                          .seed = kind};

    CHECK_OK(trial_run(&trial, test_comm));
}

static void large(void)
{
    for (enum kind kind = BCAST; kind < NEIGHBOR_ALLGATHER; kind++)
        for (enum flavor flavor = PLAIN; flavor < FLAVORS; flavor++)
            try_large(kind, MIB + 11, flavor);
}

static void huge(void)
{
    static const enum kind kinds[] = {BCAST, ALLGATHER, ALLTOALL, ALLREDUCE};

    for (size_t i = 0; i < TEST_COUNT_OF(kinds); i++)
        try_large(kinds[i], 64 * MIB, PLAIN);
}

/* Not part of the suite. */
static void huge_every_kind(void)
{
    for (enum kind kind = BCAST; kind < NEIGHBOR_ALLGATHER; kind++)
        try_large(kind, 64 * MIB, PLAIN);
}

/* Not part of the suite: each rank needs 2 GiB. */
static void past_two_gibibytes(void)
{
    size_t size = ((size_t)1 << 31) + 4099;
    uint8_t *bytes = test_alloc_pattern(size, (uint64_t)test_rank), last;

    CHECK_OK(MPI_Bcast_c(bytes, (MPI_Count)size, MPI_UINT8_T, 1, test_comm));
    CHECK_PATTERN(bytes, size, 1);
    last = bytes[size - 1];
    CHECK_OK(
        MPI_Allreduce_c(MPI_IN_PLACE, bytes, (MPI_Count)size, MPI_UINT8_T, MPI_SUM, test_comm));
    CHECK_EQ(bytes[size - 1], (uint8_t)(last * test_size));
    free(bytes);
}

static const struct test_case cases[] = {
    TEST_CASE(every_size),
    TEST_CASE(many_ranks),
    TEST_CASE(nodes_in_order),
    TEST_CASE(nodes_interleaved),
    TEST_CASE(intercommunicators),
    TEST_CASE(every_form),
    TEST_CASE(overlapping),
    TEST_CASE(persistent_in_any_order),
    TEST_CASE(barrier_holds_everyone),
    TEST_CASE(same_bits_everywhere),
    TEST_CASE(large),
    TEST_CASE(huge),
    TEST_CASE(huge_every_kind),
    TEST_CASE(past_two_gibibytes),
};

TEST_MAIN(cases)
