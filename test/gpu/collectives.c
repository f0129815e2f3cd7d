/* Collectives on device memory must give the very bytes that they give on host memory. */
#include "device.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANKS = 16
};

/* Each buffer has room for `count` elements for every rank. */
struct call {
    int count;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Comm comm;
};

typedef int collective(const struct call *call, void *in, void *out);

#define EACH call->count, call->type
#define COLLECTIVE(name, expression)                                                               \
    static int name(const struct call *call, void *in, void *out)                                  \
    {                                                                                              \
        int root = test_size - 1, counts[MOST_RANKS], places[MOST_RANKS];                          \
        MPI_Request request;                                                                       \
                                                                                                   \
        vary(call, counts, places);                                                                \
        (void)in, (void)root, (void)&request;                                                      \
        return expression;                                                                         \
    }

/* Blocks of several sizes, some empty, in reverse order. */
static void vary(const struct call *call, int *counts, int *places)
{
    for (int rank = 0; rank < test_size; rank++) {
        counts[rank] = call->count / 2 * ((rank + 2) % 3);
        places[rank] = (test_size - 1 - rank) * call->count;
    }
}

static int await(int error, MPI_Request *request)
{
    return error != MPI_SUCCESS ? error : MPI_Wait(request, MPI_STATUS_IGNORE);
}

static int start_twice(int error, MPI_Request *request)
{
    for (int round = 0; round < 2 && error == MPI_SUCCESS; round++)
        error = await(MPI_Start(request), request);
    return error != MPI_SUCCESS ? error : MPI_Request_free(request);
}

COLLECTIVE(bcast, MPI_Bcast(out, EACH, root, call->comm))
COLLECTIVE(gather, MPI_Gather(in, EACH, out, EACH, root, call->comm))
COLLECTIVE(gatherv, MPI_Gatherv(in, counts[test_rank], call->type, out, counts, places, call->type,
                                root, call->comm))
COLLECTIVE(scatter, MPI_Scatter(in, EACH, out, EACH, root, call->comm))
COLLECTIVE(scatterv, MPI_Scatterv(in, counts, places, call->type, out, counts[test_rank],
                                  call->type, root, call->comm))
COLLECTIVE(allgather, MPI_Allgather(in, EACH, out, EACH, call->comm))
COLLECTIVE(allgatherv,
           MPI_Allgatherv(MPI_IN_PLACE, EACH, out, counts, places, call->type, call->comm))
COLLECTIVE(alltoall, MPI_Alltoall(in, EACH, out, EACH, call->comm))
COLLECTIVE(alltoall_in_place, MPI_Alltoall(MPI_IN_PLACE, EACH, out, EACH, call->comm))
COLLECTIVE(reduce, MPI_Reduce(in, out, EACH, call->op, root, call->comm))
COLLECTIVE(allreduce, MPI_Allreduce(in, out, EACH, call->op, call->comm))
COLLECTIVE(allreduce_in_place, MPI_Allreduce(MPI_IN_PLACE, out, EACH, call->op, call->comm))
COLLECTIVE(reduce_scatter, MPI_Reduce_scatter(in, out, counts, call->type, call->op, call->comm))
COLLECTIVE(reduce_scatter_in_place,
           MPI_Reduce_scatter_block(MPI_IN_PLACE, out, EACH, call->op, call->comm))
COLLECTIVE(scan, MPI_Scan(in, out, EACH, call->op, call->comm))
COLLECTIVE(exscan, MPI_Exscan(in, out, EACH, call->op, call->comm))
COLLECTIVE(iallreduce,
           await(MPI_Iallreduce(in, out, EACH, call->op, call->comm, &request), &request))
COLLECTIVE(persistent, start_twice(MPI_Allreduce_init(MPI_IN_PLACE, out, EACH, call->op, call->comm,
                                                      MPI_INFO_NULL, &request),
                                   &request))
COLLECTIVE(reduce_local, MPI_Reduce_local(in, out, EACH, call->op))

COLLECTIVE(neighbors, MPI_Neighbor_alltoall(in, EACH, out, EACH, call->comm))

static collective *const collectives[] = {bcast,
                                          gather,
                                          gatherv,
                                          scatter,
                                          scatterv,
                                          allgather,
                                          allgatherv,
                                          alltoall,
                                          alltoall_in_place,
                                          reduce,
                                          allreduce,
                                          allreduce_in_place,
                                          reduce_scatter,
                                          reduce_scatter_in_place,
                                          scan,
                                          exscan,
                                          iallreduce,
                                          persistent};

/* Random bytes, but no NaN of any width (whose payload a device may change), and with many zeroes
 * and ties. Long doubles, whose bytes are not all data, get numbers. */
static void *make_data(size_t size, uint64_t seed, MPI_Datatype type)
{
    unsigned char *bytes = test_alloc_pattern(size, seed);

    for (size_t i = 0; i < size; i++)
        bytes[i] = bytes[i / 32 * 32] % 4 == 0 ? 0 : bytes[i] & (i % 2 == 1 ? 0xbf : 0xff);
    for (size_t i = 0; type == MPI_LONG_DOUBLE && i < size / sizeof(long double); i++)
        ((long double *)bytes)[i] = (long double)(i % 7 + seed);
    return bytes;
}

/* `shift` misaligns the buffers. */
static void compare(collective *run, const struct call *call, enum place from, enum place to,
                    int shift)
{
    MPI_Aint lb, extent;

    CHECK_OK(MPI_Type_get_extent(call->type, &lb, &extent));

    size_t size = (size_t)(extent * call->count * test_size);
    char *in = make_data(size, test_rank, call->type),
         *out = make_data(size, 50 + test_rank, call->type);
    char *source = place_alloc(from, size + shift), *target = place_alloc(to, size + shift);

    place_write(source + shift, in, size);
    place_write(target + shift, out, size);
    CHECK_OK(run(call, in, out));
    CHECK_OK(run(call, source + shift, target + shift));
    CHECK_PLACE_EQUALS(source + shift, in, size);
    if (call->type == MPI_LONG_DOUBLE) {
        long double *actual = place_read(target + shift, size);

        for (int i = 0; i < call->count; i++)
            CHECK(actual[i] == ((long double *)out)[i]);
        free(actual);
    } else {
        CHECK_PLACE_EQUALS(target + shift, out, size);
    }
    place_free(from, source);
    place_free(to, target);
    free(in);
    free(out);
}

static void compare_all(const struct call *call, enum place from, enum place to)
{
    CHECK(test_size <= MOST_RANKS);
    for (size_t i = 0; i < TEST_COUNT_OF(collectives); i++) {
        test_context("collective %zu on %d elements", i, call->count);
        compare(collectives[i], call, from, to, 0);
    }
}

static void small_and_large(void)
{
    compare_all(&(struct call){3, MPI_FLOAT, MPI_SUM, test_comm}, DEVICE, DEVICE);
    compare_all(&(struct call){70001, MPI_FLOAT, MPI_SUM, test_comm}, DEVICE, DEVICE);
}

static void mixed_places(void)
{
    static const enum place places[] = {DEVICE, HOST, MANAGED, DEVICE, PINNED};
    struct call call = {2001, MPI_DOUBLE, MPI_SUM, test_comm};

    compare_all(&call, places[test_rank % 5], places[test_rank % 5]);
    compare_all(&call, places[test_rank % 5], places[(test_rank + 1) % 5]);
}

static void strided(void)
{
    struct call call = {1001, .op = MPI_MAX, .comm = test_comm};

    CHECK_OK(MPI_Type_vector(3, 2, 3, MPI_INT, &call.type));
    CHECK_OK(MPI_Type_commit(&call.type));
    compare_all(&call, DEVICE, DEVICE);
    CHECK_OK(MPI_Type_free(&call.type));
}

/* Composes the maps x -> ax + b, which does not commute. It would fault on device memory. */
static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    const unsigned *f = left;
    unsigned *g = right;

    CHECK(*type == MPI_2INT);
    for (int i = 0; i < 2 * *count; i += 2) {
        g[i + 1] += g[i] * f[i + 1];
        g[i] *= f[i];
    }
}

static void user_defined_operator(void)
{
    struct call call = {1001, MPI_2INT, .comm = test_comm};

    CHECK_OK(MPI_Op_create(compose, 0, &call.op));
    compare_all(&call, DEVICE, DEVICE);
    CHECK_OK(MPI_Op_free(&call.op));
}

static void every_algorithm(void)
{
    static const struct {
        const char *key, *values[4];
        collective *run;
    } hints[] = {
        {"bulkhead_allreduce", {"tree", "doubling", "sliced", "direct"}, allreduce_in_place},
        {"bulkhead_reduce", {"tree", "sliced"}, reduce},
        {"bulkhead_reduce_scatter", {"tree", "sliced", "direct"}, reduce_scatter_in_place},
        {"bulkhead_bcast", {"tree", "sliced"}, bcast},
        {"bulkhead_gather", {"tree", "direct"}, gather},
        {"bulkhead_scatter", {"tree", "direct"}, scatter},
        {"bulkhead_allgather", {"tree", "sliced", "direct"}, allgatherv},
        {"bulkhead_alltoall", {"doubling", "direct"}, alltoall},
        {"bulkhead_scan", {"doubling", "chain"}, exscan}};

    for (size_t i = 0; i < TEST_COUNT_OF(hints); i++)
        for (int j = 0; j < 4 && hints[i].values[j] != NULL; j++) {
            struct call call = {9001, MPI_DOUBLE, MPI_SUM};
            MPI_Info info;

            test_context("%s=%s", hints[i].key, hints[i].values[j]);
            CHECK_OK(MPI_Info_create(&info));
            CHECK_OK(MPI_Info_set(info, hints[i].key, hints[i].values[j]));
            CHECK_OK(MPI_Comm_dup_with_info(test_comm, info, &call.comm));
            compare(hints[i].run, &call, DEVICE, DEVICE, 0);
            CHECK_OK(MPI_Comm_free(&call.comm));
            CHECK_OK(MPI_Info_free(&info));
        }
}

static long launches(void)
{
    return on_mock() ? DRIVER(mock_calls)("cuLaunchKernel") : 0;
}

/* Aligned for wide loads, aligned like a number, and not at all. */
static void every_operator_and_type(void)
{
    const MPI_Op ops[] = {MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,   MPI_LOR,
                          MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};
    const MPI_Datatype types[] = {MPI_INT8_T,
                                  MPI_INT16_T,
                                  MPI_INT,
                                  MPI_LONG,
                                  MPI_UINT8_T,
                                  MPI_UINT16_T,
                                  MPI_UNSIGNED,
                                  MPI_UINT64_T,
                                  MPI_BYTE,
                                  MPI_C_BOOL,
                                  MPI_LOGICAL,
                                  MPIX_BFLOAT16,
                                  MPIX_C_FLOAT16,
                                  MPI_FLOAT,
                                  MPI_DOUBLE,
                                  MPI_COMPLEX4,
                                  MPI_C_FLOAT_COMPLEX,
                                  MPI_C_DOUBLE_COMPLEX,
                                  MPI_SHORT_INT,
                                  MPI_2INT,
                                  MPI_LONG_INT,
                                  MPI_FLOAT_INT,
                                  MPI_DOUBLE_INT,
                                  MPI_2REAL,
                                  MPI_2DOUBLE_PRECISION,
                                  MPI_LONG_DOUBLE};

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    for (size_t i = test_rank; i < TEST_COUNT_OF(types); i += test_size) {
        int defined = 0;

        for (size_t j = 0; j < TEST_COUNT_OF(ops); j++) {
            struct call call = {1203, types[i], ops[j]};
            long before = launches();

            if (MPI_Reduce_local(&call, &before, 0, call.type, call.op) != MPI_SUCCESS)
                continue;
            test_context("type %zu, operator %zu", i, j);
            compare(reduce_local, &call, DEVICE, DEVICE, 0);
            CHECK_MOCK((launches() > before) == (call.type != MPI_LONG_DOUBLE));
            if (defined++ > 0)
                continue;
            compare(reduce_local, &call, DEVICE, DEVICE, 8);
            compare(reduce_local, &call, DEVICE, DEVICE, 1);
        }
        CHECK(defined >= 2);
    }
}

static void misaligned_allreduce(void)
{
    compare(allreduce, &(struct call){40001, MPI_DOUBLE, MPI_SUM, test_comm}, DEVICE, DEVICE, 4);
}

static void other_communicators(void)
{
    struct call call = {40001, MPI_FLOAT, MPI_SUM};
    MPI_Comm half;

    CHECK_OK(MPI_Cart_create(test_comm, 1, &test_size, &(int){1}, 0, &call.comm));
    compare(neighbors, &call, DEVICE, DEVICE, 0);
    CHECK_OK(MPI_Comm_free(&call.comm));
    CHECK_OK(MPI_Comm_split(test_comm, test_rank % 2, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, test_comm, 1 - test_rank % 2, 0, &call.comm));
    compare(allreduce, &call, DEVICE, DEVICE, 0);
    compare(allgather, &call, DEVICE, DEVICE, 0);
    CHECK_OK(MPI_Comm_free(&call.comm));
    CHECK_OK(MPI_Comm_free(&half));
}

/* The standard forbids it, but applications get away with it on the host. */
static void overlapping_buffers(void)
{
    char *buffer = place_alloc_pattern(DEVICE, 1000, 1);

    CHECK_OK(MPI_Allgather(buffer, 900, MPI_BYTE, buffer + 100, 900, MPI_BYTE, MPI_COMM_SELF));
    CHECK_PLACE_PATTERN(buffer + 100, 900, 1);
    place_free(DEVICE, buffer);
}

static const struct test_case cases[] = {TEST_CASE(small_and_large),
                                         TEST_CASE(mixed_places),
                                         TEST_CASE(strided),
                                         TEST_CASE(user_defined_operator),
                                         TEST_CASE(every_algorithm),
                                         TEST_CASE(every_operator_and_type),
                                         TEST_CASE(misaligned_allreduce),
                                         TEST_CASE(other_communicators),
                                         TEST_CASE(overlapping_buffers)};

TEST_MAIN(cases)
