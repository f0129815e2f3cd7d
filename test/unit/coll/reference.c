#include "reference.h"

#include "comm/datatype/contents.h"
#include "interpreter.h"

#include <stdlib.h>
#include <string.h>

enum trait {
    FROM_ROOT = 1,
    TO_ROOT = 2,
    SENDS_MANY = 4,
    RECEIVES_MANY = 8,
    EXCHANGES = SENDS_MANY | RECEIVES_MANY,
    VARIES = 16,
    TYPED = 32,
    REDUCES = 64,
    NEIGHBORS = 128
};

static const int traits[BH_COLL_FIRST_CONSTRUCTOR] = {
    [BH_COLL_BCAST] = FROM_ROOT,
    [BH_COLL_GATHER] = TO_ROOT | RECEIVES_MANY,
    [BH_COLL_GATHERV] = TO_ROOT | RECEIVES_MANY | VARIES,
    [BH_COLL_SCATTER] = FROM_ROOT | SENDS_MANY,
    [BH_COLL_SCATTERV] = FROM_ROOT | SENDS_MANY | VARIES,
    [BH_COLL_ALLGATHER] = RECEIVES_MANY,
    [BH_COLL_ALLGATHERV] = RECEIVES_MANY | VARIES,
    [BH_COLL_ALLTOALL] = EXCHANGES,
    [BH_COLL_ALLTOALLV] = EXCHANGES | VARIES,
    [BH_COLL_ALLTOALLW] = EXCHANGES | VARIES | TYPED,
    [BH_COLL_REDUCE] = REDUCES | TO_ROOT,
    [BH_COLL_ALLREDUCE] = REDUCES,
    [BH_COLL_REDUCE_SCATTER] = REDUCES | SENDS_MANY | VARIES,
    [BH_COLL_REDUCE_SCATTER_BLOCK] = REDUCES | SENDS_MANY,
    [BH_COLL_SCAN] = REDUCES,
    [BH_COLL_EXSCAN] = REDUCES,
    [BH_COLL_NEIGHBOR_ALLGATHER] = NEIGHBORS | RECEIVES_MANY,
    [BH_COLL_NEIGHBOR_ALLGATHERV] = NEIGHBORS | RECEIVES_MANY | VARIES,
    [BH_COLL_NEIGHBOR_ALLTOALL] = NEIGHBORS | EXCHANGES,
    [BH_COLL_NEIGHBOR_ALLTOALLV] = NEIGHBORS | EXCHANGES | VARIES,
    [BH_COLL_NEIGHBOR_ALLTOALLW] = NEIGHBORS | EXCHANGES | VARIES | TYPED,
};

/* The send or the receive arguments of a process. */
struct side {
    uint64_t *words, *expected;
    size_t word_count;
    int stride; /* words in an element; only the first is data */
    int blocks, counts[MAX_PROCESSES], displs[MAX_PROCESSES], byte_displs[MAX_PROCESSES];
    MPI_Datatype types[MAX_PROCESSES];
};

struct process {
    int rank, size, remote_first, remote_size;
    bool sends, receives, in_place;
    struct side send, receive;
    uint64_t *prefix; /* the reduction of its group's inputs up to its own */
};

static struct {
    struct trial trial;
    struct process processes[MAX_PROCESSES];
    MPI_Datatype sparse_type;
    struct bh_op *ordered_op;
} state;

static bool has(int trait)
{
    return (traits[state.trial.kind] & trait) == trait;
}

/* The halves of a word are the map x -> a x + b. Composition associates, but does not commute. */
static uint64_t compose(uint64_t left, uint64_t right)
{
    uint32_t a = (uint32_t)(left >> 32) * (uint32_t)(right >> 32);
    uint32_t b = (uint32_t)left * (uint32_t)(right >> 32) + (uint32_t)right;

    return (uint64_t)a << 32 | b;
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    const uint64_t *left = in;
    uint64_t *right = inout;
    int stride = *type == MPI_UINT64_T ? 1 : 2;

    for (int i = 0; i < *count * stride; i += stride)
        right[i] = compose(left[i], right[i]);
}

void reference_init(void)
{
    static const MPI_Aint lb = 0, extent = 2 * sizeof(uint64_t);
    const struct bh_type_contents contents = {
        MPI_COMBINER_RESIZED, {{"lb", BH_ADDRESSES, &lb, 1}, {"extent", BH_ADDRESSES, &extent, 1}}};
    struct bh_datatype *type = NULL;

    bh_check(bh_datatype_create(&contents, &(MPI_Datatype){MPI_UINT64_T}, &type) == MPI_SUCCESS);
    state.sparse_type = bh_datatype_to_handle(type);
    state.ordered_op = bh_op_create(compose_all, NULL, false);
}

/* The high half is odd, so that no factor of a composition wipes out the others. */
static uint64_t value(int process, int block, int index)
{
    uint64_t x = state.trial.seed + ((uint64_t)(process * MAX_PROCESSES + block) << 32 | index);

    x *= UINT64_C(0x9e3779b97f4a7c15);
    return (x ^ x >> 29) | UINT64_C(1) << 32;
}

/* The rank at the other end of a block. */
static int partner(const struct process *process, int block)
{
    return has(NEIGHBORS) ? (process->rank + process->size + 2 * block - 1) % process->size : block;
}

static int count_between(const struct process *process, int from, int to)
{
    int weight = (has(SENDS_MANY) ? to : 0) + (has(RECEIVES_MANY) ? from : 0);

    /* Both groups of an intercommunicator scatter vectors of one length. */
    if (has(REDUCES | SENDS_MANY) && state.trial.low < state.trial.size)
        return state.trial.count * process->remote_size;
    return state.trial.count * (has(VARIES) ? (weight + 1) % 3 : 1);
}

/* Places blocks whose counts are set: in order, or backwards and with gaps. */
static void lay_out(struct side *side, bool sparse, bool backwards, int min_elements)
{
    int end = 0;

    side->stride = sparse ? 2 : 1;
    for (int i = 0; i < side->blocks; i++) {
        int block = backwards ? side->blocks - 1 - i : i;

        side->displs[block] = end + backwards;
        side->byte_displs[block] = side->displs[block] * side->stride * (int)sizeof(uint64_t);
        side->types[block] = sparse ? state.sparse_type : MPI_UINT64_T;
        end = side->displs[block] + side->counts[block];
    }
    side->word_count = (size_t)BH_MAX(end, min_elements) * side->stride + 1;
    side->words = bh_alloc(2 * side->word_count * sizeof *side->words);
    side->expected = side->words + side->word_count;
}

static size_t word_of(const struct side *side, int block, int index)
{
    return (size_t)(side->displs[block] + index) * side->stride;
}

static void find_roles(struct process *process, int index)
{
    const struct trial *trial = &state.trial;
    bool inter = trial->low < trial->size, is_high = index >= trial->low;
    bool rooted = has(FROM_ROOT) || has(TO_ROOT), is_root = index == trial->root;
    bool is_leaf = !inter || is_high != (trial->root >= trial->low);

    process->rank = is_high ? index - trial->low : index;
    process->size = is_high ? trial->size - trial->low : trial->low;
    process->remote_first = inter && !is_high ? trial->low : 0;
    process->remote_size = inter ? trial->size - process->size : trial->size;
    process->sends = !rooted || (has(FROM_ROOT) ? is_root : is_leaf);
    process->receives = !rooted || (has(TO_ROOT) ? is_root : is_leaf);
    process->in_place = trial->in_place && !inter && !has(NEIGHBORS) &&
                        trial->kind > BH_COLL_BCAST && (!rooted || is_root);
    if (trial->kind == BH_COLL_BARRIER || (trial->kind == BH_COLL_EXSCAN && index == 0) ||
        (has(FROM_ROOT) && is_root && (trial->kind == BH_COLL_BCAST || process->in_place)))
        process->receives = false;
}

static void make_sides(struct process *process, int index)
{
    struct side *in = &process->send, *out = &process->receive;
    int partners = has(NEIGHBORS) ? 2 : process->remote_size, total = 0;
    uint64_t bits = has(REDUCES) ? 3 : value(index, 0, 0) >> 40;

    in->blocks = !has(SENDS_MANY) ? 1 : has(REDUCES) ? process->size : partners;
    out->blocks = has(RECEIVES_MANY) ? partners : 1;
    for (int i = 0; i < in->blocks; i++)
        total += in->counts[i] = count_between(process, process->rank, partner(process, i));
    for (int i = 0; i < out->blocks; i++)
        out->counts[i] = count_between(process, partner(process, i), process->rank);
    lay_out(in, state.trial.sparse && bits & 1, has(VARIES | SENDS_MANY) && bits & 4, 0);
    lay_out(out, state.trial.sparse && bits & 2, has(VARIES | RECEIVES_MANY) && bits & 8,
            has(REDUCES) ? total : 0);
}

static void fill_input(struct process *process, int index)
{
    struct side *in = &process->send, *out = &process->receive;
    const uint64_t *before = process->rank > 0 ? process[-1].prefix : NULL;

    process->prefix = has(REDUCES) ? bh_alloc(in->word_count * sizeof *process->prefix) : NULL;
    for (int block = 0; block < in->blocks; block++) {
        for (int i = 0; i < in->counts[block]; i++) {
            size_t word = word_of(in, block, i);
            uint64_t own = value(index, block, i);

            if (!process->in_place || has(FROM_ROOT))
                in->words[word] = own;
            else if (has(REDUCES))
                out->words[word] = own;
            else
                out->words[word_of(out, has(SENDS_MANY) ? block : process->rank, i)] = own;
            if (process->prefix != NULL)
                process->prefix[word] = before == NULL        ? own
                                        : state.trial.ordered ? compose(before[word], own)
                                                              : before[word] + own;
        }
    }
    memcpy(in->expected, in->words, in->word_count * sizeof *in->words);
    memcpy(out->expected, out->words, out->word_count * sizeof *out->words);
}

static uint64_t result(const struct process *process, int block, int index)
{
    int last = process->remote_first + process->remote_size - 1;
    int from = has(FROM_ROOT) ? state.trial.root : process->remote_first + partner(process, block);

    if (!has(REDUCES))
        return value(from,
                     !has(SENDS_MANY) ? 0
                     : has(NEIGHBORS) ? 1 - block
                                      : process->rank,
                     index);
    if (state.trial.kind == BH_COLL_SCAN || state.trial.kind == BH_COLL_EXSCAN)
        last = process->rank - (state.trial.kind == BH_COLL_EXSCAN);
    return state.processes[last]
        .prefix[word_of(&process->send, has(SENDS_MANY) ? process->rank : 0, index)];
}

void reference_open(const struct trial *trial)
{
    state.trial = *trial;
    for (int i = 0; i < trial->size; i++) {
        find_roles(&state.processes[i], i);
        make_sides(&state.processes[i], i);
        fill_input(&state.processes[i], i);
    }
    for (struct process *process = state.processes; process < state.processes + trial->size;
         process++) {
        struct side *out = &process->receive;

        for (int block = 0; process->receives && block < out->blocks; block++)
            for (int i = 0; i < out->counts[block]; i++)
                out->expected[word_of(out, block, i)] = result(process, block, i);
        /* The rest of the input of an in-place reduce-scatter is undefined. */
        if (process->in_place && has(REDUCES | SENDS_MANY))
            out->word_count = word_of(out, 0, out->counts[0]);
    }
}

static struct bh_blocks blocks_of(const struct side *side, bool many)
{
    struct bh_blocks blocks = {
        {side->words, (size_t)side->counts[0], bh_datatype_from_handle(side->types[0])}};

    if (many && has(VARIES)) {
        blocks.counts.values = side->counts;
        blocks.displacements.values = has(TYPED) ? side->byte_displs : side->displs;
    }
    if (has(TYPED)) {
        blocks.each = bh_buffer_of_bytes(side->words, 0);
        blocks.types = side->types;
    }
    return blocks;
}

struct bh_call reference_call(int index)
{
    const struct trial *trial = &state.trial;
    const struct process *process = &state.processes[index];
    struct bh_call call = {.signature.kind = trial->kind};

    if (has(FROM_ROOT) || has(TO_ROOT)) {
        call.root = trial->root - process->remote_first;
        if (call.root < 0 || call.root >= process->remote_size)
            call.root = index == trial->root ? MPI_ROOT : MPI_PROC_NULL;
    }
    if (has(REDUCES))
        call.op = trial->ordered ? state.ordered_op : bh_op_from_handle(MPI_SUM);
    if (process->sends)
        call.send = blocks_of(&process->send, has(SENDS_MANY));
    if (process->receives)
        *(trial->kind == BH_COLL_BCAST ? &call.send : &call.receive) =
            blocks_of(&process->receive, has(RECEIVES_MANY));
    if (!process->in_place)
        return call;
    if (has(REDUCES))
        call.send.each.base = process->receive.words;
    else if (has(EXCHANGES))
        call.in_place = true;
    else if (has(FROM_ROOT) && call.send.each.type != NULL)
        call.receive.each = bh_block(&call.send, process->rank);
    else if (call.receive.each.type != NULL)
        call.send.each = bh_block(&call.receive, process->rank);
    return call;
}

/* Returns whether it held what was expected. */
static bool close_side(struct side *side)
{
    bool is_right = memcmp(side->words, side->expected, side->word_count * sizeof(uint64_t)) == 0;

    free(side->words);
    return is_right;
}

int reference_close(void)
{
    int wrong = -1;

    for (int i = 0; i < state.trial.size; i++) {
        if (!close_side(&state.processes[i].send))
            wrong = i;
        if (!close_side(&state.processes[i].receive))
            wrong = i;
        free(state.processes[i].prefix);
    }
    return wrong;
}
