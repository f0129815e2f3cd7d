#include "run.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t UNTOUCHED = UINT64_C(0xa5a5a5a5a5a5a5a5);

/* What a kind does with its blocks. */
enum trait {
    FROM_ROOT = 1,
    TO_ROOT = 2,
    SENDS_MANY = 4,
    RECEIVES_MANY = 8,
    VARIES = 16,
    REDUCES = 32,
    EXCHANGES = SENDS_MANY | RECEIVES_MANY
};

static const int traits[KINDS] = {
    [BCAST] = FROM_ROOT,
    [GATHER] = TO_ROOT | RECEIVES_MANY,
    [GATHERV] = TO_ROOT | RECEIVES_MANY | VARIES,
    [SCATTER] = FROM_ROOT | SENDS_MANY,
    [SCATTERV] = FROM_ROOT | SENDS_MANY | VARIES,
    [ALLGATHER] = RECEIVES_MANY,
    [ALLGATHERV] = RECEIVES_MANY | VARIES,
    [ALLTOALL] = EXCHANGES,
    [ALLTOALLV] = EXCHANGES | VARIES,
    [ALLTOALLW] = EXCHANGES | VARIES,
    [REDUCE] = REDUCES | TO_ROOT,
    [ALLREDUCE] = REDUCES,
    [REDUCE_SCATTER] = REDUCES | SENDS_MANY | VARIES,
    [REDUCE_SCATTER_BLOCK] = REDUCES | SENDS_MANY,
    [SCAN] = REDUCES,
    [EXSCAN] = REDUCES,
    [NEIGHBOR_ALLGATHER] = RECEIVES_MANY,
    [NEIGHBOR_ALLGATHERV] = RECEIVES_MANY | VARIES,
    [NEIGHBOR_ALLTOALL] = EXCHANGES,
    [NEIGHBOR_ALLTOALLV] = EXCHANGES | VARIES,
    [NEIGHBOR_ALLTOALLW] = EXCHANGES | VARIES,
};

static bool has(const struct run *run, int trait)
{
    return (traits[run->trial.kind] & trait) == trait;
}

/* The halves of a word are the map x -> a x + b; this composes two. */
static uint64_t compose(uint64_t left, uint64_t right)
{
    uint32_t a = (uint32_t)(left >> 32) * (uint32_t)(right >> 32);
    uint32_t b = (uint32_t)left * (uint32_t)(right >> 32) + (uint32_t)right;

    return (uint64_t)a << 32 | b;
}

static void apply(const uint64_t *in, uint64_t *inout, int count, MPI_Datatype type, bool ordered)
{
    size_t stride = type == MPI_UINT64_T ? 1 : 3;

    for (size_t i = stride / 2; i < (size_t)count * stride; i += stride)
        inout[i] = ordered ? compose(in[i], inout[i]) : in[i] + inout[i];
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(in, inout, *count, *type, true);
}

static void add_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    apply(in, inout, *count, *type, false);
}

/* Element `index` of the block `slot` of a rank. The high half is odd, so that no factor of a
 * composition wipes out the others. */
static uint64_t value(const struct run *run, int group, int rank, int slot, size_t index)
{
    uint64_t x = run->trial.seed + ((uint64_t)(group * MAX_BLOCKS + rank) * MAX_BLOCKS + slot);

    x = ((x << 28) + index + (x >> 36)) * UINT64_C(0x9e3779b97f4a7c15);
    return (x ^ x >> 29) | UINT64_C(1) << 32;
}

/* The rank at the other end of a block. */
static int partner(const struct run *run, int block)
{
    if (run->trial.kind < NEIGHBOR_ALLGATHER)
        return block;
    return (run->rank + run->size + 2 * block - 1) % run->size;
}

static int count_between(const struct run *run, int from, int to)
{
    int count = (int)run->trial.count;
    int weight = (has(run, SENDS_MANY) ? to : 0) + (has(run, RECEIVES_MANY) ? from : 0);

    /* Both groups of an intercommunicator share out vectors of one length. */
    if (has(run, REDUCES | SENDS_MANY) && run->inter)
        return count * run->remote_size;
    return has(run, VARIES) ? count * ((weight + 1) % 3) : count;
}

static void choose_type(struct side *side, bool sparse)
{
    MPI_Aint place = sizeof(uint64_t);
    MPI_Datatype inner;

    side->sparse = sparse;
    side->type = MPI_UINT64_T;
    if (!sparse)
        return;
    CHECK_OK(MPI_Type_create_hindexed_block(1, 1, &place, MPI_UINT64_T, &inner));
    CHECK_OK(MPI_Type_create_resized(inner, 0, 3 * place, &side->type));
    CHECK_OK(MPI_Type_commit(&side->type));
    CHECK_OK(MPI_Type_free(&inner));
}

/* Places blocks whose counts are set: in order, or backwards and with gaps. */
static void lay_out(struct side *side, bool scattered, int at_least)
{
    int end = 0, stride = side->sparse ? 3 : 1;

    for (int i = 0; i < side->blocks; i++) {
        int block = scattered ? side->blocks - 1 - i : i;

        side->large_displs[block] = side->displs[block] = end + scattered;
        side->large_counts[block] = side->counts[block];
        side->large_byte_displs[block] = side->byte_displs[block] =
            side->displs[block] * stride * 8;
        side->types[block] = side->type;
        end += scattered + side->counts[block];
    }
    side->count = side->counts[0];
    side->word_count = (size_t)(end > at_least ? end : at_least) * stride + 1;
    side->argument = side->words = malloc(side->word_count * sizeof *side->words);
    CHECK(side->words != NULL);
    memset(side->words, (uint8_t)UNTOUCHED, side->word_count * sizeof *side->words);
}

static size_t word_of(const struct side *side, int block, size_t index)
{
    size_t element = (size_t)side->displs[block] + index;

    return side->sparse ? 3 * element + 1 : element;
}

static void find_roles(struct run *run)
{
    bool rooted = has(run, FROM_ROOT) || has(run, TO_ROOT), at_root, at_leaf = true;
    /* On an intercommunicator the low bit picks the root's group. */
    bool in_root_group = !run->inter || (int)(run->trial.root % 2) == run->group;

    run->root = (int)(run->trial.root / 2) % (in_root_group ? run->size : run->remote_size);
    run->root_argument = run->root;
    at_root = in_root_group && run->rank == run->root;
    if (run->inter && in_root_group) {
        run->root_argument = at_root ? MPI_ROOT : MPI_PROC_NULL;
        at_leaf = false;
    }
    run->sends = !rooted || (has(run, FROM_ROOT) ? at_root : at_leaf);
    run->receives = !rooted || (has(run, TO_ROOT) ? at_root : at_leaf);
    if (run->trial.kind == BARRIER || (run->trial.kind == BCAST && at_root) ||
        (run->trial.kind == EXSCAN && run->rank == 0))
        run->receives = false;
    run->trial.in_place &= !run->inter && run->trial.kind < NEIGHBOR_ALLGATHER &&
                           run->trial.kind > BCAST && (!rooted || at_root);
}

static void query_comm(struct run *run)
{
    int inter;

    CHECK_OK(MPI_Comm_rank(run->comm, &run->rank));
    CHECK_OK(MPI_Comm_size(run->comm, &run->size));
    CHECK_OK(MPI_Comm_test_inter(run->comm, &inter));
    run->inter = inter;
    run->remote_size = run->size;
    if (inter) {
        MPI_Group remote, world;
        int first = 0, theirs, ours;

        CHECK_OK(MPI_Comm_remote_size(run->comm, &run->remote_size));
        CHECK_OK(MPI_Comm_remote_group(run->comm, &remote));
        CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
        CHECK_OK(MPI_Group_translate_ranks(remote, 1, &first, world, &theirs));
        CHECK_OK(MPI_Comm_rank(MPI_COMM_WORLD, &ours));
        run->group = ours > theirs;
        CHECK_OK(MPI_Group_free(&remote));
        CHECK_OK(MPI_Group_free(&world));
    }
    CHECK(run->size <= MAX_BLOCKS && run->remote_size <= MAX_BLOCKS);
    find_roles(run);
}

static void make_sides(struct run *run)
{
    struct side *in = &run->send, *out = &run->receive;
    int partners = run->trial.kind >= NEIGHBOR_ALLGATHER ? 2 : run->remote_size, total = 0;
    unsigned random_bits = (unsigned)(run->trial.seed >> 8) + (has(run, REDUCES) ? 0 : run->rank);
    bool sparse = run->trial.flavor == SPARSE || (run->trial.flavor == ORDERED && random_bits % 2);
    bool scattered = has(run, VARIES) && !has(run, REDUCES) && random_bits % 3 == 0;

    choose_type(in, sparse && (has(run, REDUCES) || random_bits % 4 != 1));
    choose_type(out, sparse && (has(run, REDUCES) || random_bits % 4 != 2));
    in->blocks = !has(run, SENDS_MANY) ? 1 : has(run, REDUCES) ? run->size : partners;
    out->blocks = has(run, RECEIVES_MANY) ? partners : 1;
    for (int i = 0; i < in->blocks; i++)
        total += in->counts[i] = count_between(run, run->rank, partner(run, i));
    for (int i = 0; i < out->blocks; i++)
        out->counts[i] = count_between(run, partner(run, i), run->rank);
    lay_out(in, scattered && has(run, SENDS_MANY), 0);
    lay_out(out, scattered && has(run, RECEIVES_MANY), has(run, REDUCES) ? total : 0);
    run->op = MPI_SUM;
    if (has(run, REDUCES) && run->trial.flavor != PLAIN)
        CHECK_OK(MPI_Op_create(run->trial.flavor == ORDERED ? compose_all : add_all,
                               run->trial.flavor != ORDERED, &run->op));
}

static void fill_input(struct run *run)
{
    struct side *in = &run->send, *out = &run->receive;
    bool moves = run->trial.in_place && !has(run, FROM_ROOT);

    if (run->trial.in_place)
        (moves ? in : out)->argument = MPI_IN_PLACE;
    for (int block = 0; block < in->blocks; block++) {
        for (size_t i = 0; i < (size_t)in->counts[block]; i++) {
            size_t word = word_of(in, block, i);
            uint64_t v = has(run, REDUCES)
                             ? value(run, run->group, run->rank, 0, in->displs[block] + i)
                             : value(run, run->group, run->rank, block, i);

            if (moves && !has(run, REDUCES))
                word = word_of(out, has(run, SENDS_MANY) ? block : run->rank, i);
            (moves ? out : in)->words[word] = v;
        }
    }
}

static uint64_t reduced(const struct run *run, size_t index)
{
    enum kind kind = run->trial.kind;
    int end = kind == SCAN ? run->rank + 1 : kind == EXSCAN ? run->rank : run->remote_size;
    int group = run->group ^ run->inter;
    uint64_t sum = value(run, group, 0, 0, index);

    for (int rank = 1; rank < end; rank++) {
        uint64_t next = value(run, group, rank, 0, index);

        sum = run->trial.flavor == ORDERED ? compose(sum, next) : sum + next;
    }
    return sum;
}

static void expect_output(struct run *run)
{
    const struct side *out = &run->receive;
    size_t first = has(run, REDUCES | SENDS_MANY) ? (size_t)run->send.displs[run->rank] : 0;

    memcpy(run->expected, out->words, out->word_count * sizeof *out->words);
    if (!run->receives || out->argument == MPI_IN_PLACE)
        return;
    for (int block = 0; block < out->blocks; block++) {
        int from = has(run, FROM_ROOT) ? run->root : partner(run, block);
        int slot = run->trial.kind >= NEIGHBOR_ALLGATHER ? 1 - block : run->rank;

        for (size_t i = 0; i < (size_t)out->counts[block]; i++)
            run->expected[word_of(out, block, i)] =
                has(run, REDUCES)
                    ? reduced(run, first + i)
                    : value(run, run->group ^ run->inter, from, has(run, SENDS_MANY) ? slot : 0, i);
    }
}

static void name_trial(const struct run *run)
{
    const struct trial *trial = &run->trial;

    test_context("kind %d, form %d, flavor %d, large %d, in place %d, root %d, count %zu, rank %d "
                 "of %d (remote %d)",
                 trial->kind, trial->form, trial->flavor, trial->large_counts, trial->in_place,
                 run->root_argument, trial->count, run->rank, run->size, run->remote_size);
}

static void check_output(const struct run *run)
{
    const struct side *out = &run->receive;
    size_t words = out->word_count;

    /* What is left of the input of an in-place reduce-scatter is undefined. */
    if (run->trial.in_place && has(run, REDUCES | SENDS_MANY))
        words = (size_t)out->count * (out->sparse ? 3 : 1);
    if (memcmp(out->words, run->expected, words * sizeof *out->words) == 0)
        return;
    for (size_t i = 0; i < words; i++)
        if (out->words[i] != run->expected[i])
            FAIL("word %zu of %zu is %llx, not %llx", i, words, (unsigned long long)out->words[i],
                 (unsigned long long)run->expected[i]);
}

/* The application may free these as soon as the call returns. */
static void free_handles(struct run *run)
{
    if (run->send.sparse)
        CHECK_OK(MPI_Type_free(&run->send.type));
    if (run->receive.sparse)
        CHECK_OK(MPI_Type_free(&run->receive.type));
    if (run->op != MPI_SUM)
        CHECK_OK(MPI_Op_free(&run->op));
}

static struct run *prepare(const struct trial *trial, MPI_Comm comm)
{
    struct run *run = test_alloc(sizeof *run);

    run->trial = *trial;
    run->comm = comm;
    query_comm(run);
    name_trial(run);
    make_sides(run);
    run->expected = test_alloc(run->receive.word_count * sizeof *run->expected);
    fill_input(run);
    expect_output(run);
    return run;
}

static int finalize(struct run *run, int error)
{
    if (error == MPI_SUCCESS)
        check_output(run);
    free(run->send.words);
    free(run->receive.words);
    free(run->expected);
    free(run);
    return error;
}

struct run *trial_start(const struct trial *trial, MPI_Comm comm)
{
    struct run *run = prepare(trial, comm);

    CHECK_OK(run_invoke(run));
    free_handles(run);
    if (trial->form == PERSISTENT)
        CHECK_OK(MPI_Start(&run->request));
    return run;
}

int trial_finish(struct run *run)
{
    name_trial(run);
    int error = MPI_Wait(&run->request, MPI_STATUS_IGNORE);

    if (run->trial.form == PERSISTENT) {
        if (error == MPI_SUCCESS) {
            check_output(run);
            run->trial.seed++;
            fill_input(run);
            expect_output(run);
        }
        CHECK_OK(MPI_Start(&run->request));
        int second = MPI_Wait(&run->request, MPI_STATUS_IGNORE);

        CHECK(error == MPI_SUCCESS || second != MPI_SUCCESS);
        error = second;
        CHECK_OK(MPI_Request_free(&run->request));
    }
    return finalize(run, error);
}

int trial_run(const struct trial *trial, MPI_Comm comm)
{
    if (trial->form != BLOCKING)
        return trial_finish(trial_start(trial, comm));

    struct run *run = prepare(trial, comm);
    int error = run_invoke(run);

    free_handles(run);
    return finalize(run, error);
}

struct trial trial_draw(enum kind kind, size_t count, uint64_t *state)
{
    uint64_t random_bits = test_random(state);

    return (struct trial){.kind = kind,
                          .form = (enum form)((random_bits >> 8) % FORMS),
                          .flavor = (enum flavor)((random_bits >> 24) % FLAVORS),
                          .large_counts = random_bits >> 62 & 1,
                          .in_place = random_bits >> 63,
                          .root = (unsigned)(random_bits >> 40) % 4096,
                          .count = count,
                          .seed = test_random(state)};
}

/* COLL_ROUNDS makes a soak of it. */
static int rounds(void)
{
    const char *text = getenv("COLL_ROUNDS");

    return text != NULL ? (int)strtol(text, NULL, 10) : 1;
}

void trial_run_kinds(MPI_Comm comm, enum kind end, uint64_t *state)
{
    for (int round = 0; round < rounds(); round++) {
        for (enum kind kind = BARRIER; kind < end; kind++) {
            /* Fewer elements than ranks; a short message; now and then one that is not. */
            size_t counts[] = {test_random(state) % 4, 4 + test_random(state) % 100,
                               2000 + test_random(state) % 20000};
            size_t tries = test_random(state) % 8 == 0 ? 3 : 2;

            for (size_t i = 0; i < tries; i++) {
                struct trial trial = trial_draw(kind, counts[i], state);

                CHECK_OK(trial_run(&trial, comm));
            }
        }
    }
}

MPI_Comm trial_ring(MPI_Comm comm, MPI_Info info)
{
    int size, periodic = 1;
    MPI_Comm ring;

    CHECK_OK(MPI_Comm_size(comm, &size));
    CHECK_OK(MPI_Cart_create(comm, 1, &size, &periodic, 0, &ring));
    if (info != MPI_INFO_NULL)
        CHECK_OK(MPI_Comm_set_info(ring, info));
    return ring;
}

MPI_Comm trial_intercomm(MPI_Comm comm, int low_size)
{
    MPI_Comm half, inter;
    int rank;

    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_OK(MPI_Comm_split(comm, rank < low_size, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, comm, rank < low_size ? low_size : 0, 7, &inter));
    CHECK_OK(MPI_Comm_free(&half));
    return inter;
}
