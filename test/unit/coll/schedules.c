/* Builds the stored schedules of all ranks for every collective and algorithm, without a job, and
 * runs them on the interpreter. An argument replaces the seed. */
#include "../expect.h"
#include "coll/engine/execute.h"
#include "coll/init.h"
#include "coll/topology/topology.h"
#include "comm/communicator/registry.h"
#include "comm/object/info.h"
#include "interpreter.h"
#include "reference.h"

enum {
    EVERY_ROOT_UP_TO = 6,
    EVERY_SIZE_UP_TO = 40,
    WINDOW = 64 /* of the linear exchange */
};

/* Past the widest tree and the window, and with two levels of either. */
static const int large_sizes[] = {64, 65, 128, 257};

/* The rounds that an algorithm takes on P ranks, with L the logarithm of P to its radix, rounded
 * up. */
enum rounds {
    UNSPECIFIED, /* it consists of other collectives */
    ONE,
    L,
    L_PLUS_ONE,
    TWO_L,
    L_AND_FOLDING, /* one more unless P is a power of two */
    P_MINUS_ONE,
    P_BY_WINDOW
};

struct algorithm {
    enum bh_coll_kind kind;
    const char *key, *value; /* of its hint */
    enum rounds rounds;
    int radix;
    int vectors; /* if not 0, no rank sends more than this many times the whole vector */
};

/* clang-format off */
#define KNOMIAL(kind, key, rounds) \
    {kind, key, "knomial", rounds, 2}, \
    {kind, key, "knomial4", rounds, 4}, \
    {kind, key, "knomial64", rounds, 64}
/* clang-format on */

static const struct algorithm algorithms[] = {
    KNOMIAL(BH_COLL_BARRIER, "bulkhead_barrier", TWO_L),
    {BH_COLL_BARRIER, "bulkhead_barrier", "dissemination", L, 2},
    KNOMIAL(BH_COLL_BCAST, "bulkhead_bcast", L),
    {BH_COLL_BCAST, "bulkhead_bcast", "scatter_allgather", L_PLUS_ONE, 2, 2},
    KNOMIAL(BH_COLL_GATHER, "bulkhead_gather", L),
    {BH_COLL_GATHER, "bulkhead_gather", "linear", ONE},
    KNOMIAL(BH_COLL_SCATTER, "bulkhead_scatter", L),
    {BH_COLL_SCATTER, "bulkhead_scatter", "linear", ONE},
    {BH_COLL_ALLGATHER, "bulkhead_allgather", "gather_bcast"},
    {BH_COLL_ALLGATHER, "bulkhead_allgather", "circulant", L, 2, 1},
    {BH_COLL_ALLGATHER, "bulkhead_allgather", "linear", P_BY_WINDOW, 0, 1},
    {BH_COLL_ALLGATHERV, "bulkhead_allgather", "gather_bcast"},
    {BH_COLL_ALLGATHERV, "bulkhead_allgather", "circulant"},
    {BH_COLL_ALLGATHERV, "bulkhead_allgather", "linear"},
    {BH_COLL_ALLTOALL, "bulkhead_alltoall", "gather_scatter"},
    {BH_COLL_ALLTOALL, "bulkhead_alltoall", "bruck", L, 2},
    {BH_COLL_ALLTOALL, "bulkhead_alltoall", "linear", P_BY_WINDOW, 0, 1},
    KNOMIAL(BH_COLL_REDUCE, "bulkhead_reduce", L),
    {BH_COLL_REDUCE, "bulkhead_reduce", "rabenseifner", L_PLUS_ONE, 2, 1},
    {BH_COLL_ALLREDUCE, "bulkhead_allreduce", "reduce_bcast"},
    {BH_COLL_ALLREDUCE, "bulkhead_allreduce", "recursive_doubling", L_AND_FOLDING, 2},
    {BH_COLL_ALLREDUCE, "bulkhead_allreduce", "rabenseifner", TWO_L, 2, 2},
    {BH_COLL_ALLREDUCE, "bulkhead_allreduce", "linear", L_PLUS_ONE, 2, 2},
    {BH_COLL_REDUCE_SCATTER_BLOCK, "bulkhead_reduce_scatter", "reduce_scatterv"},
    {BH_COLL_REDUCE_SCATTER_BLOCK, "bulkhead_reduce_scatter", "circulant", L, 2, 1},
    {BH_COLL_REDUCE_SCATTER_BLOCK, "bulkhead_reduce_scatter", "linear", ONE, 0, 1},
    {BH_COLL_REDUCE_SCATTER, "bulkhead_reduce_scatter", "reduce_scatterv"},
    {BH_COLL_REDUCE_SCATTER, "bulkhead_reduce_scatter", "circulant"},
    {BH_COLL_REDUCE_SCATTER, "bulkhead_reduce_scatter", "linear"},
    {BH_COLL_SCAN, "bulkhead_scan", "recursive_doubling", L, 2},
    {BH_COLL_SCAN, "bulkhead_scan", "chain", P_MINUS_ONE, 0, 1},
    {BH_COLL_EXSCAN, "bulkhead_scan", "recursive_doubling"},
    {BH_COLL_EXSCAN, "bulkhead_scan", "chain", P_MINUS_ONE},
};

enum placement {
    ONE_NODE,
    NODE_EACH,
    BY_BLOCK, /* each node holds consecutive ranks */
    ROUND_ROBIN,
    SCATTERED,
    BY_HINT, /* one node, which bulkhead_ranks_per_leader divides */
    DOMAINS, /* one node, with NUMA domains and caches */
    PLACEMENTS
};

struct setup {
    const struct algorithm *algorithm; /* NULL for the table's choice */
    enum placement placement;
    bool oversubscribed;
    bool mixed; /* the collectives that it consists of get random algorithms */
};

/* The processes of a mock job. */
static struct {
    struct bh_address *addresses[MAX_PROCESSES];
    struct bh_group *groups[2];
    struct bh_comm comms[MAX_PROCESSES];
    struct bh_schedule schedules[MAX_PROCESSES];
    struct bh_step_list steps[MAX_PROCESSES];
    struct bh_info *hints;
    uint64_t random;
    long trials;
} job;

static int draw(int limit)
{
    job.random = job.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((job.random >> 33) % (uint64_t)limit);
}

static void place(int size, const struct setup *setup)
{
    int width = 2 + draw(size / 2 + 1);
    bool has_domains = setup->placement == DOMAINS || (setup->placement > NODE_EACH && draw(2));
    bool in_order = draw(2);

    for (int i = 0; i < size; i++) {
        const int nodes[PLACEMENTS] = {[NODE_EACH] = i,
                                       [BY_BLOCK] = i / width,
                                       [ROUND_ROBIN] = i % width,
                                       [SCATTERED] = draw(width)};
        struct bh_address *address = job.addresses[i];

        address->node = (uint64_t)nodes[setup->placement];
        memset(address->cpus, setup->oversubscribed ? 0 : 0xff, sizeof address->cpus);
        address->cpus[0] |= 1;
        address->domains[0] = has_domains ? (uint16_t)(in_order ? i / 8 : draw(2)) : 0;
        address->domains[1] = has_domains ? (uint16_t)(in_order ? i / 3 : draw(3)) : 0;
    }
    if (setup->placement == BY_HINT)
        bh_info_set_number(job.hints, "bulkhead_ranks_per_leader", width);
}

static void attach_ring(struct bh_comm *comm)
{
    struct bh_virtual_topology *ring = bh_virtual_topology_attach(comm, MPI_CART);
    int neighbors[] = {(comm->rank + comm->size - 1) % comm->size, (comm->rank + 1) % comm->size};

    ring->in = (struct bh_edges){2, bh_copy_ints(neighbors, 2)};
    ring->out = (struct bh_edges){2, bh_copy_ints(neighbors, 2)};
}

/* Gives each process its communicator and an empty stored schedule. */
static void open_job(int size, int low, const struct setup *setup)
{
    job.hints = bh_info_create();
    for (int i = 0; setup->mixed && i < 12; i++) {
        const struct algorithm *other = &algorithms[draw(BH_COUNT_OF(algorithms))];

        bh_info_set(job.hints, other->key, other->value);
    }
    if (setup->algorithm != NULL)
        bh_info_set(job.hints, setup->algorithm->key, setup->algorithm->value);
    place(size, setup);
    job.groups[0] = bh_group_of_range(0, low);
    job.groups[1] = bh_group_of_range(low, size - low);
    for (int i = 0; i < size; i++) {
        struct bh_group *group = job.groups[i >= low];

        job.comms[i] = (struct bh_comm){.group = group,
                                        .remote = low < size ? job.groups[i < low] : group,
                                        .rank = i < low ? i : i - low,
                                        .size = group->size,
                                        .properties.hints = job.hints};
        job.steps[i].count = 0;
        bh_schedule_init(&job.schedules[i], &job.comms[i], NULL, &job.steps[i]);
    }
}

static struct outcome close_job(int size)
{
    struct outcome outcome = interpret(job.schedules, size);

    for (int process = 0; process < size; process++) {
        EXPECT(job.schedules[process].error == MPI_SUCCESS);
        bh_arena_release(&job.schedules[process].arena);
        BH_COMM_ANNOUNCE(destroyed, &job.comms[process]);
        EXPECT(job.comms[process].layers[BH_LAYER_COLLECTIVES] == NULL);
        EXPECT(job.comms[process].layers[BH_LAYER_TOPOLOGY] == NULL);
    }
    bh_info_destroy(job.hints);
    bh_group_release(job.groups[0]);
    bh_group_release(job.groups[1]);
    return outcome;
}

static void require(bool holds, const char *problem, const struct trial *trial,
                    const struct setup *setup)
{
    if (holds)
        return;
    fprintf(stderr,
            "trial %ld: %s\n%s (%s) on %d + %d ranks: root %d, count %d, in place %d, ordered %d, "
            "sparse %d, placement %d, oversubscribed %d, mixed %d\n",
            job.trials, problem, bh_coll_kind_name(trial->kind),
            setup->algorithm != NULL ? setup->algorithm->value : "by the table", trial->low,
            trial->size - trial->low, trial->root, trial->count, trial->in_place, trial->ordered,
            trial->sparse, setup->placement, setup->oversubscribed, setup->mixed);
    exit(1);
}

static struct outcome run(struct trial *trial, const struct setup *setup)
{
    struct outcome outcome;

    job.trials++;
    open_job(trial->size, trial->low, setup);
    trial->seed = job.random;
    reference_open(trial);
    for (int i = 0; i < trial->size; i++) {
        struct bh_call call = reference_call(i);

        if (trial->kind >= BH_COLL_NEIGHBOR_ALLGATHER)
            attach_ring(&job.comms[i]);
        job.schedules[i].op = call.op;
        bh_call_build(&job.schedules[i], &call);
    }
    outcome = close_job(trial->size);
    require(outcome.violation == NULL, outcome.violation, trial, setup);
    require(reference_close() < 0, "wrong data", trial, setup);
    require(trial->kind != BH_COLL_BARRIER || outcome.is_barrier, "a rank leaves early", trial,
            setup);
    return outcome;
}

/* Its count is that of a vector which is cut into one slice for each rank. */
static bool is_sliced(enum bh_coll_kind kind)
{
    return kind == BH_COLL_BCAST || kind == BH_COLL_REDUCE || kind == BH_COLL_ALLREDUCE ||
           kind == BH_COLL_SCAN || kind == BH_COLL_EXSCAN;
}

static void run_random(enum bh_coll_kind kind, const struct algorithm *algorithm, int size, int low)
{
    struct trial trial = {kind, size, low};
    struct setup setup = {algorithm};

    trial.root = draw(size);
    /* Nothing; fewer elements than ranks; uneven slices. */
    trial.count = draw(16) == 0 ? 0 : 1 + draw(is_sliced(kind) && draw(2) ? 2 * size : 3);
    trial.in_place = draw(2);
    trial.ordered = draw(2);
    trial.sparse = draw(2);
    setup.placement = (enum placement)draw(PLACEMENTS);
    setup.oversubscribed = draw(2);
    setup.mixed = draw(2);
    run(&trial, &setup);
}

/* Each algorithm, then each kind with the table's choice. */
static void run_all_random(int size)
{
    for (size_t i = 0; i < BH_COUNT_OF(algorithms); i++)
        run_random(algorithms[i].kind, &algorithms[i], size, size);
    for (enum bh_coll_kind kind = 0; kind < BH_COLL_FIRST_CONSTRUCTOR; kind++)
        run_random(kind, NULL, size, size);
}

static void every_root_and_form(const struct algorithm *algorithm, int size)
{
    for (int root = 0; root < size; root++)
        for (int form = 0; form < 8; form++)
            run(&(struct trial){algorithm->kind, size, size, root, size + 1, form & 1, form & 2,
                                form & 4},
                &(struct setup){algorithm, (enum placement)draw(PLACEMENTS)});
}

static int claimed_rounds(const struct algorithm *algorithm, int size)
{
    int log = 0;

    for (int reach = 1; algorithm->radix > 1 && reach < size; reach *= algorithm->radix)
        log++;
    return (int[]){[ONE] = 1,
                   [L] = log,
                   [L_PLUS_ONE] = log + 1,
                   [TWO_L] = 2 * log,
                   [L_AND_FOLDING] = log + ((size & (size - 1)) != 0),
                   [P_MINUS_ONE] = size - 1,
                   [P_BY_WINDOW] = (size + WINDOW - 1) / WINDOW}[algorithm->rounds];
}

/* The claim is reached on powers of two, which tells the algorithms apart. */
static void costs_are_as_claimed(const struct algorithm *algorithm, int size)
{
    struct trial trial = {algorithm->kind, size, size, size / 2,
                          is_sliced(algorithm->kind) ? size : 1};
    struct setup setup = {algorithm, ONE_NODE};
    int rounds = claimed_rounds(algorithm, size);
    size_t bytes = (size_t)algorithm->vectors * (size_t)size * sizeof(uint64_t);
    struct outcome outcome;

    if (algorithm->rounds == UNSPECIFIED)
        return;
    outcome = run(&trial, &setup);
    require(outcome.rounds <= rounds, "more rounds than claimed", &trial, &setup);
    require(outcome.rounds == rounds || size < 4 || (size & (size - 1)) != 0,
            "fewer rounds than claimed", &trial, &setup);
    require(bytes == 0 || outcome.most_sent <= bytes, "more bytes than claimed", &trial, &setup);
}

static void intracommunicators(int size)
{
    for (size_t i = 0; i < BH_COUNT_OF(algorithms); i++) {
        costs_are_as_claimed(&algorithms[i], size);
        if (size <= EVERY_ROOT_UP_TO)
            every_root_and_form(&algorithms[i], size);
    }
    run_all_random(size);
}

static void intercommunicators(int size)
{
    for (enum bh_coll_kind kind = 0; kind < BH_COLL_SCAN; kind++)
        run_random(kind, NULL, size, 1 + draw(size - 1));
}

static void ranks_on_one_core_take_one_turn_each_way(void)
{
    const struct setup one_core = {.placement = ONE_NODE, .oversubscribed = true};

    EXPECT(run(&(struct trial){BH_COLL_BARRIER, 256, 256, 0, 1}, &one_core).rounds == 2);
    EXPECT(run(&(struct trial){BH_COLL_ALLREDUCE, 256, 256, 0, 1}, &one_core).rounds == 2);
}

/* Vectors of several segments: of 128 KiB in the chain, and of 512 KiB a rank in allreduce. */
static void segmented_vectors(void)
{
    for (size_t i = 0; i < BH_COUNT_OF(algorithms); i++) {
        const struct algorithm *algorithm = &algorithms[i];
        bool is_chain = algorithm->rounds == P_MINUS_ONE;

        if (!is_chain && !(algorithm->kind == BH_COLL_ALLREDUCE && algorithm->vectors > 0))
            continue;
        for (int form = 0; form < 2; form++)
            run(&(struct trial){algorithm->kind, 3, 3, 0, is_chain ? 33000 : 3 * 65536 + 5, form,
                                form},
                &(struct setup){algorithm, ONE_NODE});
    }
}

enum bug {
    NO_BUG,
    WAITS_FOR_SEND,
    RECEIVES_MORE,
    RECEIVES_INTO_SEND,
    OVERWRITES_SEND,
    READS_TOO_EARLY
};

/* Two ranks swap a byte. */
static struct outcome swap_with(enum bug bug)
{
    char bytes[2][4] = {{1}, {2}};

    open_job(2, 2, &(struct setup){0});
    for (int rank = 0; rank < 2; rank++) {
        struct bh_schedule *schedule = &job.schedules[rank];
        struct bh_team team = {.size = 2, .rank = rank};
        struct bh_buffer own = bh_buffer_of_bytes(&bytes[rank][0], 1);
        struct bh_buffer other = bh_buffer_of_bytes(&bytes[rank][1], bug == RECEIVES_MORE ? 2 : 1);
        struct bh_buffer copy = bh_buffer_of_bytes(&bytes[rank][3], other.count);

        bh_step_send(schedule, &own, &team, 1 - rank);
        if (bug == WAITS_FOR_SEND)
            bh_step_wait_all(schedule);
        bh_step_receive(schedule, bug == RECEIVES_INTO_SEND ? &own : &other, &team, 1 - rank);
        if (bug != READS_TOO_EARLY)
            bh_step_wait_receives(schedule);
        if (bug != RECEIVES_MORE)
            bh_step_copy(schedule, bug == OVERWRITES_SEND ? &own : &copy, &other);
    }
    return close_job(2);
}

static void interpreter_finds_bugs(void)
{
    EXPECT(swap_with(NO_BUG).violation == NULL);
    EXPECT_TEXT(swap_with(WAITS_FOR_SEND).violation, "deadlock");
    EXPECT_IN(swap_with(RECEIVES_MORE).violation, "another size");
    EXPECT_IN(swap_with(RECEIVES_INTO_SEND).violation, "pending send");
    EXPECT_IN(swap_with(OVERWRITES_SEND).violation, "pending send");
    EXPECT_IN(swap_with(READS_TOO_EARLY).violation, "pending receive");
}

int main(int argc, char **argv)
{
    job.random = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    bh_peers_init(1, MAX_PROCESSES);
    for (int i = 0; i < MAX_PROCESSES; i++)
        bh_peer_at(i)->address = job.addresses[i] = bh_alloc(sizeof(struct bh_address));
    bh_coll_init();
    reference_init();

    interpreter_finds_bugs();
    for (int size = 1; size <= EVERY_SIZE_UP_TO; size++) {
        intracommunicators(size);
        run_all_random(size);
        if (size > 1)
            intercommunicators(size);
    }
    for (size_t i = 0; i < BH_COUNT_OF(large_sizes); i++) {
        intracommunicators(large_sizes[i]);
        intercommunicators(large_sizes[i]);
    }
    ranks_on_one_core_take_one_turn_each_way();
    segmented_vectors();

    bh_coll_fini();
    printf("%ld trials\n", job.trials);
    return 0;
}
