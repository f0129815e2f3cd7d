#include "traffic.h"

enum {
    MAX_WORDS = 128 << 10,
    MAX_MESSAGES = 4,
    RECLAIMED = 7 /* the seed of what overwrites the buffers */
};

static uint32_t out[MAX_WORDS], in[MAX_WORDS];

struct operation {
    MPI_Comm comm;
    int rank, size, root;
    int words; /* in a whole buffer */
    int block; /* in one rank's part of it */
    uint32_t salt;
    MPI_Request *request; /* NULL for the blocking form */
};

/* Word `index` of what `rank` contributes. It is linear in the rank, so sums are easy to predict.
 */
static uint32_t word_of(const struct operation *op, int rank, int index)
{
    return op->salt + (uint32_t)rank * 0x01000193U + (uint32_t)index * 0x9e3779b1U;
}

static uint32_t sum_of(const struct operation *op, int ranks, int index)
{
    return (uint32_t)ranks * word_of(op, 0, index) +
           (uint32_t)(ranks * (ranks - 1) / 2) * 0x01000193U;
}

/* Checks `count` words at `offset` of the result against those from `first` on of `source`: a rank
 * for word_of, a number of ranks for sum_of. */
static void expect(const struct operation *op, uint32_t (*rule)(const struct operation *, int, int),
                   int source, int first, int offset, int count)
{
    for (int i = 0; i < count; i++)
        if (in[offset + i] != rule(op, source, first + i))
            FAIL("word %d of %d from %d is wrong", i, count, source);
}

static bool succeeded(MPI_Comm comm, int error)
{
    MPI_Group failed;
    int count;

    if (error == MPI_SUCCESS)
        return true;
    if (error == MPIX_ERR_REVOKED) {
        CHECK_OK(MPIX_Comm_is_revoked(comm, &count));
    } else {
        CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPIX_ERR_PROC_FAILED_PENDING);
        CHECK_OK(MPIX_Comm_get_failed(comm, &failed));
        CHECK_OK(MPI_Group_size(failed, &count));
        CHECK_OK(MPI_Group_free(&failed));
    }
    if (count == 0)
        FAIL("error %d, but no death or revoke is known", error);
    return false;
}

static bool finish(const struct operation *op, int error)
{
    if (op->request != NULL) {
        CHECK_OK(error);
        error = MPI_Wait(op->request, MPI_STATUS_IGNORE);
    }
    return succeeded(op->comm, error);
}

/* Runs the blocking or the non-blocking form of a collective. */
#define RUN(op, blocking, immediate, ...)                                                          \
    finish(op, (op)->request == NULL ? blocking(__VA_ARGS__, (op)->comm)                           \
                                     : immediate(__VA_ARGS__, (op)->comm, (op)->request))

static bool barrier(const struct operation *op)
{
    return finish(op, op->request ? MPI_Ibarrier(op->comm, op->request) : MPI_Barrier(op->comm));
}

static bool bcast(const struct operation *op)
{
    bool is_root = op->rank == op->root;
    bool ok = RUN(op, MPI_Bcast, MPI_Ibcast, is_root ? out : in, op->words, MPI_UINT32_T, op->root);

    expect(op, word_of, op->root, 0, 0, ok && !is_root ? op->words : 0);
    return ok;
}

static bool reduce(const struct operation *op)
{
    bool ok = RUN(op, MPI_Reduce, MPI_Ireduce, out, in, op->words, MPI_UINT32_T, MPI_SUM, op->root);

    expect(op, sum_of, op->size, 0, 0, ok && op->rank == op->root ? op->words : 0);
    return ok;
}

static bool allreduce(const struct operation *op)
{
    bool ok = RUN(op, MPI_Allreduce, MPI_Iallreduce, out, in, op->words, MPI_UINT32_T, MPI_SUM);

    expect(op, sum_of, op->size, 0, 0, ok ? op->words : 0);
    return ok;
}

static bool scan(const struct operation *op)
{
    bool ok = RUN(op, MPI_Scan, MPI_Iscan, out, in, op->block, MPI_UINT32_T, MPI_SUM);

    expect(op, sum_of, op->rank + 1, 0, 0, ok ? op->block : 0);
    return ok;
}

static bool reduce_scatter(const struct operation *op)
{
    bool ok = RUN(op, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, op->block,
                  MPI_UINT32_T, MPI_SUM);

    expect(op, sum_of, op->size, op->rank * op->block, 0, ok ? op->block : 0);
    return ok;
}

#define BLOCKS(op) out, (op)->block, MPI_UINT32_T, in, (op)->block, MPI_UINT32_T

static void expect_blocks(const struct operation *op, int first)
{
    for (int rank = 0; rank < op->size; rank++)
        expect(op, word_of, rank, first, rank * op->block, op->block);
}

static bool gather(const struct operation *op)
{
    bool ok = RUN(op, MPI_Gather, MPI_Igather, BLOCKS(op), op->root);

    if (ok && op->rank == op->root)
        expect_blocks(op, 0);
    return ok;
}

static bool scatter(const struct operation *op)
{
    bool ok = RUN(op, MPI_Scatter, MPI_Iscatter, BLOCKS(op), op->root);

    expect(op, word_of, op->root, op->rank * op->block, 0, ok ? op->block : 0);
    return ok;
}

static bool allgather(const struct operation *op)
{
    bool ok = RUN(op, MPI_Allgather, MPI_Iallgather, BLOCKS(op));

    if (ok)
        expect_blocks(op, 0);
    return ok;
}

static bool alltoall(const struct operation *op)
{
    bool ok = RUN(op, MPI_Alltoall, MPI_Ialltoall, BLOCKS(op));

    if (ok)
        expect_blocks(op, op->rank * op->block);
    return ok;
}

/* Mostly small, so that a job gets through many operations. */
static int draw_words(uint64_t *state)
{
    static const int bounds[] = {4, 4, 16, 16, 300, 300, 5000, 30000, MAX_WORDS};

    return draw(state, bounds[draw(state, TEST_COUNT_OF(bounds))]);
}

static struct operation prepare(MPI_Comm comm, uint64_t *state)
{
    struct operation op = {.comm = comm, .salt = (uint32_t)test_random(state)};

    CHECK_OK(MPI_Comm_rank(comm, &op.rank));
    CHECK_OK(MPI_Comm_size(comm, &op.size));
    op.root = draw(state, op.size);
    op.words = draw_words(state);
    op.block = op.words < op.size ? op.words % 2 : op.words / op.size;
    for (int i = 0; i < op.words || i < op.block * op.size; i++)
        out[i] = word_of(&op, op.rank, i);
    return op;
}

bool traffic_collective(MPI_Comm comm, uint64_t key)
{
    static const struct {
        const char *name;
        bool (*run)(const struct operation *);
    } kinds[] = {{"barrier", barrier},
                 {"bcast", bcast},
                 {"reduce", reduce},
                 {"allreduce", allreduce},
                 {"allreduce", allreduce},
                 {"scan", scan},
                 {"gather", gather},
                 {"scatter", scatter},
                 {"allgather", allgather},
                 {"alltoall", alltoall},
                 {"reduce_scatter", reduce_scatter}};
    struct operation op = prepare(comm, &key);
    int kind = draw(&key, TEST_COUNT_OF(kinds));
    MPI_Request request;

    op.request = draw(&key, 3) == 0 ? &request : NULL;
    test_context("%s%s of %d words on %d ranks, root %d", op.request != NULL ? "i" : "",
                 kinds[kind].name, op.words, op.size, op.root);
    return kinds[kind].run(&op);
}

/* Each rank sends the parts of its buffer to ranks at different distances. The receives are the
 * even requests. */
static void start_exchange(const struct operation *op, uint64_t *state, int tag, int messages,
                           MPI_Request *requests, int *sources)
{
    int words = op->words / messages;
    bool wild = draw(state, 2), synchronous = draw(state, 4) == 0;

    test_context("exchange of %d x %d words on %d ranks%s%s", messages, words, op->size,
                 wild ? ", wildcards" : "", synchronous ? ", synchronous" : "");
    for (int i = 0; i < messages; i++) {
        int distance = draw(state, op->size), offset = i * words;

        sources[i] = (op->rank + op->size - distance) % op->size;
        CHECK_OK(MPI_Irecv(in + offset, words, MPI_UINT32_T, wild ? MPI_ANY_SOURCE : sources[i],
                           tag * MAX_MESSAGES + i, op->comm, requests++));
        CHECK_OK((synchronous ? MPI_Issend : MPI_Isend)(
            out + offset, words, MPI_UINT32_T, (op->rank + distance) % op->size,
            tag * MAX_MESSAGES + i, op->comm, requests++));
    }
}

bool traffic_exchange(MPI_Comm comm, uint64_t key, int tag)
{
    struct operation op = prepare(comm, &key);
    int messages = 1 + draw(&key, MAX_MESSAGES), words = op.words / messages;
    MPI_Request requests[2 * MAX_MESSAGES];
    int sources[MAX_MESSAGES];
    bool ok = true;

    start_exchange(&op, &key, tag, messages, requests, sources);
    for (;;) {
        MPI_Status status;
        int index = MPI_UNDEFINED, error = MPI_Waitany(2 * messages, requests, &index, &status);

        if (!succeeded(comm, error)) {
            ok = false;
            CHECK_OK(MPIX_Comm_revoke(comm));
        } else if (index == MPI_UNDEFINED) {
            return ok;
        } else if (index % 2 == 0) {
            CHECK_EQ(status.MPI_SOURCE, sources[index / 2]);
            expect(&op, word_of, status.MPI_SOURCE, index / 2 * words, index / 2 * words, words);
        }
    }
}

bool traffic_construct(MPI_Comm comm, uint64_t key, MPI_Comm *made)
{
    int kind = draw(&key, 4), colors = 1 + draw(&key, 3), rank, size, error;
    MPI_Comm result = MPI_COMM_NULL;
    MPI_Request request;
    MPI_Group group;

    test_context("constructor %d", kind);
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_OK(MPI_Comm_size(comm, &size));
    if (kind == 0) {
        error = MPI_Comm_split(comm, rank % colors, -rank, &result);
        size = (size - rank % colors + colors - 1) / colors;
    } else if (kind == 1) {
        error = MPI_Comm_dup(comm, &result);
    } else if (kind == 2) {
        CHECK_OK(MPI_Comm_idup(comm, &result, &request));
        error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        CHECK_OK(MPI_Comm_group(comm, &group));
        error = MPI_Comm_create(comm, group, &result);
        CHECK_OK(MPI_Group_free(&group));
    }
    if (!succeeded(comm, error))
        return false;
    CHECK_OK(MPI_Comm_size(result, &rank));
    CHECK_EQ(rank, size);
    *made = result;
    return true;
}

void traffic_reclaim_buffers(void)
{
    test_fill(in, sizeof in, RECLAIMED);
    test_fill(out, sizeof out, RECLAIMED);
}

void traffic_check_reclaimed(void)
{
    CHECK_PATTERN(in, sizeof in, RECLAIMED);
    CHECK_PATTERN(out, sizeof out, RECLAIMED);
}
