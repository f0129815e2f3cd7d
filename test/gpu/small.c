/* Small and frequent collectives, and sums of 16-bit numbers in 32 bits. On four ranks. */
#include "device.h"

#include <stdlib.h>

enum {
    RANKS = 4,
    STEPS = 2, /* of recursive doubling */
    COUNT = 8,
    ROUNDS = 20
};

static long calls(const char *function)
{
    return on_mock() ? DRIVER(mock_calls)(function) : 0;
}

static long allocations(void)
{
    return calls("cuMemAlloc") + calls("cuMemHostAlloc") + calls("cuEventCreate") +
           calls("cuMemFree") + calls("cuMemFreeHost") + calls("cuEventDestroy");
}

static MPI_Comm with_hint(const char *key, const char *value)
{
    MPI_Comm comm;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, key, value));
    CHECK_OK(MPI_Comm_dup_with_info(test_comm, info, &comm));
    CHECK_OK(MPI_Info_free(&info));
    return comm;
}

/* One copy packs the input. Each step is then one kernel, which also feeds the next send. */
static void repeat_allreduce(bool is_persistent)
{
    int *in = place_alloc(DEVICE, sizeof(int)), *out = place_alloc(DEVICE, sizeof(int));
    MPI_Comm comm = with_hint("bulkhead_allreduce", "recursive_doubling");
    MPI_Request request;
    long allocated = 0;

    CHECK_OK(MPI_Allreduce_init(in, out, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request));
    for (int round = 0; round < ROUNDS; round++) {
        long launches = calls("cuLaunchKernel"), copies = calls("cuMemcpyAsync");

        place_write(in, &(int){round + test_rank}, sizeof(int));
        CU(cuStreamSynchronize, NULL);
        if (is_persistent) {
            CHECK_OK(MPI_Start(&request));
            CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        } else {
            CHECK_OK(MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm));
        }
        CHECK_PLACE_EQUALS(out, &(int){RANKS * round + 6}, sizeof(int));
        CHECK_MOCK(calls("cuLaunchKernel") - launches == STEPS);
        CHECK_MOCK(calls("cuMemcpyAsync") - copies == 1);
        if (round == 0)
            allocated = allocations();
    }
    /* Only a round in which a send and a receive first overlap may add a buffer and an event. */
    CHECK(allocations() - allocated <= 2);
    CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Comm_free(&comm));
    place_free(DEVICE, in);
    place_free(DEVICE, out);
}

static void blocking_steps_are_one_launch(void)
{
    repeat_allreduce(false);
}

static void persistent_steps_replay(void)
{
    repeat_allreduce(true);
}

/* Beside `big`, 1 is too small to count. The ranks take turns to have that, its negative, 1 and 1;
 * so whichever ranks meet first, only a sum in more bits is exact in every element. */
struct format {
    MPI_Datatype type;
    uint16_t big, one, two;
};

enum reduction {
    ALLREDUCE,
    IALLREDUCE_IN_PLACE,
    REDUCE,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    SCAN,
    REDUCTIONS
};

/* Returns how many elements this rank gets that are the whole sum. */
static int reduce(enum reduction reduction, void *in, void **out, MPI_Datatype type, MPI_Comm comm)
{
    static const int counts[RANKS] = {1, 0, 4, 3};
    MPI_Request request;

    switch (reduction) {
    case ALLREDUCE:
        CHECK_OK(MPI_Allreduce(in, *out, COUNT, type, MPI_SUM, comm));
        return COUNT;
    case IALLREDUCE_IN_PLACE:
        CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, *out = in, COUNT, type, MPI_SUM, comm, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        return COUNT;
    case REDUCE:
        CHECK_OK(MPI_Reduce(in, test_rank == 2 ? *out : NULL, COUNT, type, MPI_SUM, 2, comm));
        return test_rank == 2 ? COUNT : 0;
    case REDUCE_SCATTER_BLOCK:
        CHECK_OK(MPI_Reduce_scatter_block(in, *out, COUNT / RANKS, type, MPI_SUM, comm));
        return COUNT / RANKS;
    case REDUCE_SCATTER:
        CHECK_OK(MPI_Reduce_scatter(in, *out, counts, type, MPI_SUM, comm));
        return counts[test_rank];
    default:
        CHECK_OK(MPI_Scan(in, *out, COUNT, type, MPI_SUM, comm));
        return test_rank == RANKS - 1 ? COUNT : 0;
    }
}

static bool is_exact(const struct format *format, enum reduction reduction, enum place from,
                     enum place to, MPI_Comm comm)
{
    uint16_t numbers[COUNT], *sums;
    void *in, *out = place_alloc(to, sizeof numbers), *result = out;
    bool holds = true;
    int count;

    for (int i = 0; i < COUNT; i++) {
        int role = (test_rank + i) % RANKS;

        numbers[i] = role == 0 ? format->big : role == 1 ? format->big | 0x8000 : format->one;
    }
    in = place_alloc_copy(from, numbers, sizeof numbers);
    count = reduce(reduction, in, &result, format->type, comm);
    sums = place_read(result, sizeof numbers);
    for (int i = 0; i < count; i++)
        holds &= sums[i] == format->two;
    free(sums);
    place_free(from, in);
    place_free(to, out);
    return holds;
}

static void hint_sums_in_32_bits(void)
{
    const struct format formats[] = {{MPIX_C_FLOAT16, 0x7400, 0x3c00, 0x4000},
                                     {MPIX_BFLOAT16, 0x4680, 0x3f80, 0x4000}};
    MPI_Comm comm = with_hint("bulkhead_sum_16bit", "float32");

    for (size_t i = 0; i < TEST_COUNT_OF(formats); i++) {
        CHECK(!is_exact(&formats[i], ALLREDUCE, DEVICE, DEVICE, test_comm));
        for (enum reduction reduction = 0; reduction < REDUCTIONS; reduction++) {
            test_context("format %zu, reduction %d", i, reduction);
            CHECK(is_exact(&formats[i], reduction, DEVICE, DEVICE, comm));
            CHECK(is_exact(&formats[i], reduction, test_rank % 2 == 0 ? HOST : DEVICE,
                           test_rank / 2 == 0 ? HOST : DEVICE, comm));
        }
    }
    CHECK_OK(MPI_Comm_free(&comm));
}

static const struct test_case cases[] = {TEST_CASE(blocking_steps_are_one_launch),
                                         TEST_CASE(persistent_steps_replay),
                                         TEST_CASE(hint_sums_in_32_bits)};

TEST_MAIN(cases)
