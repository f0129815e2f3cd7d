/* Schedules for the detector and its floods. `sim-detector --schedules N` soaks them all. */
#include "test/sim/detector/world.h"

#include <inttypes.h>
#include <stdio.h>

/* Enough for floods, however erratic the links. */
#define SPREAD (TIMEOUT * 3 / 4)

static int64_t moment(struct sim *sim, int64_t span)
{
    return (int64_t)(sim_random(sim) % (uint64_t)span);
}

static struct world_options random_layout(struct sim *sim, int least_nodes)
{
    struct world_options options = {.size = BH_MAX(least_nodes, 2) + sim_below(sim, 20)};

    options.nodes = least_nodes + sim_below(sim, BH_MIN(options.size, MAX_NODES) - least_nodes + 1);
    options.is_round_robin = sim_one_in(sim, 3);
    return options;
}

/* Faults then fall at any phase of the heartbeats. */
static struct world *warm_world(struct sim *sim, struct world_options options)
{
    struct world *world = world_create(sim, options);

    world_run_for(sim, TIMEOUT / 4 + moment(sim, TIMEOUT / 8));
    return world;
}

static void check_nobody_evicted(const struct sim *sim)
{
    for (int rank = 0; rank < sim->size; rank++)
        SIM_CHECK(sim,
                  world_process(sim, rank)->exit_reason == STAYS &&
                      !world_process(sim, rank)->was_fenced,
                  "%d was evicted", rank);
}

static void check_revoked(const struct sim *sim, int origin, int context)
{
    SIM_CHECK(sim,
              !world_is_running(sim, origin) ||
                  set_has(&world_process(sim, origin)->revoked, context),
              "revoke %d is lost at its origin", context);
}

static void crashes(struct sim *sim)
{
    world_create(sim, random_layout(sim, 1));

    int origin = sim_below(sim, sim->size);
    for (int count = sim_below(sim, sim->size + 1); count > 0; count--) {
        int target = sim_below(sim, sim->size);

        sim_crash_after(sim, target, sim_below(sim, 40));
        world_plan(sim, sim_below(sim, sim->size), moment(sim, BH_MILLISECOND), REPORT_FAILURE,
                   target);
    }
    world_plan(sim, origin, moment(sim, BH_MILLISECOND), REVOKE, 100);
    for (int revokes = sim_below(sim, 12); revokes > 0; revokes--)
        world_plan(sim, sim_below(sim, sim->size), moment(sim, BH_MILLISECOND), REVOKE,
                   sim_below(sim, 4));
    world_run_for(sim, TIMEOUT / 4);
    for (int rank = 0; rank < sim->size; rank++)
        sim_crash_after(sim, rank, -1);
    world_run_for(sim, SPREAD);
    check_settled(sim);
    check_revoked(sim, origin, 100);
    check_nobody_evicted(sim);
    world_destroy(sim);
}

/* The origin of a revoke and each other rank in turn crash at every pair of steps. */
static void sweep(struct sim *sim)
{
    int size = 3 + (int)(sim->seed % 7);

    for (int second = 1; second < size; second++)
        for (int steps = 0; steps < 8 * 16; steps++) {
            world_create(sim, (struct world_options){size, 1, .is_timeless = true});
            sim->is_erratic = true;
            sim_crash_after(sim, 0, steps % 8);
            sim_crash_after(sim, second, steps / 8);
            world_plan(sim, 0, 0, REVOKE, 1);
            world_run_for(sim, SPREAD);
            check_settled(sim);
            check_revoked(sim, 0, 1);
            world_destroy(sim);
        }
}

/* Whether the ranks for which `side` is 1 outnumber those for which it is -1. */
static bool side_wins(const struct sim *sim, const int *side)
{
    int lead = 0, first = 0;

    for (int rank = sim->size - 1; rank >= 0; rank--) {
        lead += side[rank];
        first = side[rank] != 0 ? side[rank] : first;
    }
    return (lead != 0 ? lead : first) > 0;
}

static bool has_running_node_peer(const struct sim *sim, int rank)
{
    for (int other = 0; other < sim->size; other++)
        if (world_is_running(sim, other) &&
            world_process(sim, other)->node == world_process(sim, rank)->node)
            return true;
    return false;
}

/* Any set of ranks freezes for good, or until after its eviction. */
static void freezes(struct sim *sim)
{
    int side[32] = {0}, running = 0;

    warm_world(sim, random_layout(sim, 1));
    for (int count = 1 + sim_below(sim, sim->size / 2); count > 0; count--) {
        int target = sim_below(sim, sim->size);

        world_plan(sim, target, 0, FREEZE, 0);
        /* It does this as it wakes, before it has read of its eviction. */
        if (sim_one_in(sim, 2))
            world_plan(sim, target, 1, ABORT, 9);
    }
    world_plan(sim, sim_below(sim, sim->size), moment(sim, TIMEOUT), REVOKE, 1);
    world_run_for(sim, TIMEOUT * 7 / 8);
    check_nobody_evicted(sim);
    for (int rank = 0; rank < sim->size; rank++) {
        side[rank] = world_is_running(sim, rank) ? 1 : has_running_node_peer(sim, rank) ? 0 : -1;
        running += side[rank] == 1;
    }
    world_run_for(sim, TIMEOUT * 9 / 8);
    running = side_wins(sim, side) ? running : 0;
    SIM_CHECK(sim, check_settled(sim) == running, "not the expected %d ranks go on", running);

    for (int rank = 0; rank < sim->size && running > 0; rank++)
        world_plan(sim, rank, 0, THAW, 0);
    world_run_for(sim, 3 * TIMEOUT);
    SIM_CHECK(sim, check_settled(sim) == running, "an evicted rank has harmed the job");
    world_destroy(sim);
}

/* Short freezes, debuggers and a suspended job evict nobody. */
static void pauses(struct sim *sim)
{
    warm_world(sim, random_layout(sim, 1));

    int kind = sim_below(sim, 3);
    for (int rank = 0; rank < sim->size; rank++) {
        int64_t start = moment(sim, TIMEOUT / 4), end = 4 * TIMEOUT + moment(sim, TIMEOUT / 4);
        struct process *process = world_process(sim, rank);

        if (kind != 0 && !sim_one_in(sim, 3))
            continue;
        if (kind == 1)
            end = start + moment(sim, TIMEOUT * 3 / 4);
        if (kind == 2) {
            /* Somebody on its node must be there to see the debugger. */
            process->is_frozen = true;
            process->is_frozen = process->is_delayed = has_running_node_peer(sim, rank);
            if (!process->is_delayed)
                continue;
        }
        world_plan(sim, rank, start, FREEZE, 0);
        world_plan(sim, rank, end, THAW, 0);
    }
    world_plan(sim, sim_below(sim, sim->size), moment(sim, TIMEOUT), REVOKE, 1);
    world_run_for(sim, 6 * TIMEOUT);
    check_nobody_evicted(sim);
    SIM_CHECK(sim, check_settled(sim) == sim->size, "a rank is gone");
    world_destroy(sim);
}

/* Cuts the nodes in `mask` off from the rest, in one direction or both. */
static void split(struct sim *sim, int nodes, int mask)
{
    int directions = 1 + sim_below(sim, 3);

    for (int a = 0; a < nodes; a++)
        for (int b = 0; b < nodes; b++)
            if ((mask >> a & 1) && !(mask >> b & 1)) {
                if (directions & 1)
                    world_partition(sim, a, b, true);
                if (directions & 2)
                    world_partition(sim, b, a, true);
            }
}

static void partitions(struct sim *sim)
{
    struct world_options options = random_layout(sim, 2);
    int mask = 1 + sim_below(sim, (1 << options.nodes) - 2), side[32] = {0};

    options.all_sides_continue = sim_one_in(sim, 8);
    warm_world(sim, options);
    split(sim, options.nodes, mask);
    for (int rank = 0; rank < sim->size; rank++)
        side[rank] = mask >> world_process(sim, rank)->node & 1 ? 1 : -1;
    world_run_for(sim, 2 * TIMEOUT);

    int winner = side_wins(sim, side) ? 1 : -1;
    for (int rank = 0; rank < sim->size && !options.all_sides_continue; rank++)
        SIM_CHECK(sim, world_is_running(sim, rank) == (side[rank] == winner),
                  "%d does not end like its side", rank);
    for (int rank = 0; rank < sim->size && options.all_sides_continue; rank++)
        SIM_CHECK(sim, world_process(sim, rank)->exit_reason != BH_EXIT_MINORITY, "%d stops", rank);
    if (!options.all_sides_continue)
        check_settled(sim);
    world_destroy(sim);
}

/* One pair of nodes cannot talk, or one pair of ranks has lost messages. One end goes. */
static void links(struct sim *sim)
{
    int per_node = 1 + sim_below(sim, 5), lost = 1;
    struct world_options options = {3 * per_node, 3, sim_one_in(sim, 3)};

    warm_world(sim, options);
    if (sim_one_in(sim, 2)) {
        int a = sim_below(sim, 3), b = (a + 1 + sim_below(sim, 2)) % 3;

        world_partition(sim, a, b, true);
        world_partition(sim, b, a, sim_one_in(sim, 2));
        lost = per_node;
    } else {
        int a = sim_below(sim, sim->size), b = (a + 1 + sim_below(sim, sim->size - 1)) % sim->size;

        world_plan(sim, a, 0, BREAK_LINK, b);
        if (sim_one_in(sim, 2))
            world_plan(sim, b, moment(sim, TIMEOUT), BREAK_LINK, a);
    }
    world_run_for(sim, 2 * TIMEOUT);
    SIM_CHECK(sim, check_settled(sim) == sim->size - lost, "not %d ranks were lost", lost);
    SIM_CHECK(sim, world_is_running(sim, 0), "a tie went against the lowest rank");
    world_destroy(sim);
}

/* Two nodes that no link joins are partitioned, and some of their ranks find out. The higher one
 * goes. */
static void probes(struct sim *sim)
{
    enum {
        NODES = 8,
        APART = 2
    };
    int low = sim_below(sim, NODES - APART), per_node = 1 + sim_below(sim, 3);

    warm_world(sim, (struct world_options){NODES * per_node, NODES, .is_round_robin = true});
    world_partition(sim, low, low + APART, true);
    world_partition(sim, low + APART, low, true);
    for (int finders = 1 + sim_below(sim, 4); finders > 0; finders--) {
        int a = low + NODES * sim_below(sim, per_node);
        int b = low + APART + NODES * sim_below(sim, per_node);
        bool is_swapped = sim_one_in(sim, 2);

        world_plan(sim, is_swapped ? b : a, moment(sim, 2 * TIMEOUT), FAIL_PROBE,
                   is_swapped ? a : b);
    }
    world_run_for(sim, 4 * TIMEOUT);
    SIM_CHECK(sim, check_settled(sim) == sim->size - per_node, "not one node was lost");
    for (int rank = low + APART; rank < sim->size; rank += NODES)
        SIM_CHECK(sim, world_process(sim, rank)->exit_reason == BH_EXIT_PARTITIONED, "%d goes on",
                  rank);
    world_destroy(sim);
}

/* A rank that nobody can kill freezes during the quorum round for another. */
static void late_freezes(struct sim *sim)
{
    int size = 5 + sim_below(sim, 4), first = sim_below(sim, size);

    warm_world(sim, (struct world_options){size, size});
    world_plan(sim, first, 0, FREEZE, 0);
    world_run_for(sim, moment(sim, 2 * TIMEOUT));
    world_plan(sim, (first + 1 + sim_below(sim, size - 1)) % size, 0, FREEZE, 0);
    world_run_for(sim, TIMEOUT * 5 / 2);
    SIM_CHECK(sim, check_settled(sim) == size - 2, "not 2 ranks were lost");
    world_destroy(sim);
}

/* Ranks 0 and 1 would win a tie, but rank 1 dies, and the other side hears of that first. */
static void late_proofs(struct sim *sim)
{
    warm_world(sim, (struct world_options){4, 4});
    split(sim, 4, 3);
    /* That side may be late too, and decide only after the first has gone on. */
    for (int rank = 2; rank < 4 && sim->seed % 2 == 1; rank++) {
        world_plan(sim, rank, 0, FREEZE, 0);
        world_plan(sim, rank, TIMEOUT, THAW, 0);
    }
    world_run_for(sim, moment(sim, 2 * TIMEOUT));
    world_partition(sim, 1, 0, true);
    world_plan(sim, 1, 0, CRASH, 0);
    world_plan(sim, 2, BH_MILLISECOND, REPORT_FAILURE, 1);
    world_run_for(sim, moment(sim, 2 * TIMEOUT));
    world_partition(sim, 1, 0, false);
    world_run_for(sim, 10 * TIMEOUT);
    SIM_CHECK(sim, !world_is_running(sim, 0) || !world_is_running(sim, 2), "both sides go on");
    world_destroy(sim);
}

static int pick_running(struct sim *sim)
{
    int rank;

    do
        rank = sim_below(sim, sim->size);
    while (!world_is_running(sim, rank));
    return rank;
}

/* The dead and the evicted leave the count, so a job outlives any number of them, one by one. */
static void attrition(struct sim *sim)
{
    int size = 5 + sim_below(sim, 8), running = size;

    warm_world(sim, (struct world_options){size, size});
    while (running > 2) {
        for (int deaths = sim_below(sim, running - 2); deaths > 0; deaths--, running--)
            sim_crash(sim, pick_running(sim));
        world_run_for(sim, TIMEOUT / 2);
        world_plan(sim, pick_running(sim), 0, FREEZE, 0);
        world_run_for(sim, 2 * TIMEOUT);
        SIM_CHECK(sim, check_settled(sim) == --running, "not %d ranks go on", running);
    }
    world_destroy(sim);
}

static void random_fault(struct sim *sim, int nodes)
{
    int rank = sim_below(sim, sim->size), a = sim_below(sim, nodes), b = sim_below(sim, nodes);

    switch (sim_below(sim, 7)) {
    case 0:
        sim_crash_after(sim, rank, sim_below(sim, 20));
        break;
    case 1:
        world_plan(sim, rank, 0, FREEZE, 0);
        world_plan(sim, rank, moment(sim, 3 * TIMEOUT), THAW, 0);
        break;
    case 2:
        world_plan(sim, rank, 0, REVOKE, sim_below(sim, 50));
        break;
    case 3:
        split(sim, nodes, sim_below(sim, 1 << nodes));
        break;
    case 4:
        world_partition(sim, a, b, a != b);
        break;
    default:
        for (int i = 0; i < nodes * nodes; i++)
            world_partition(sim, i / nodes, i % nodes, false);
    }
}

/* Everything at once, with partitions that come and go. Any side may lose, but never do two go
 * on. */
static void chaos(struct sim *sim)
{
    struct world_options options = random_layout(sim, 2);

    warm_world(sim, options);
    for (int faults = 2 + sim_below(sim, 8); faults > 0; faults--) {
        random_fault(sim, options.nodes);
        world_run_for(sim, moment(sim, TIMEOUT * 3 / 2));
    }
    world_run_for(sim, 10 * TIMEOUT);
    check_settled(sim);
    world_destroy(sim);
}

/* No bound on any delay holds, jobs meet at any moment, and a death may be known across a
 * partition. The job may well be lost; only the invariant must hold. */
static void delays(struct sim *sim)
{
    struct world_options options = {3 + sim_below(sim, 6), .cannot_fence = sim_one_in(sim, 8)};
    int joiner = sim_one_in(sim, 3) ? 1 + sim_below(sim, options.size - 1) : 0;

    options.nodes = sim_one_in(sim, 2) ? options.size : 2 + sim_below(sim, options.size - 1);
    options.job_starts[0] = joiner;
    warm_world(sim, options);
    sim->latency = TIMEOUT >> (3 + sim_below(sim, 10));
    if (joiner != 0)
        world_plan(sim, sim_below(sim, joiner), 0, JOIN, joiner);
    world_run_for(sim, moment(sim, 4 * sim->latency));
    split(sim, options.nodes, sim_below(sim, 1 << options.nodes));
    for (int faults = 2 + sim_below(sim, 8); faults > 0; faults--) {
        int target = sim_below(sim, sim->size);

        world_run_for(sim, moment(sim, TIMEOUT * 3 / 2));
        if (sim_one_in(sim, 2)) {
            random_fault(sim, options.nodes);
            continue;
        }
        sim_crash(sim, target);
        for (int rank = 0; rank < sim->size; rank++)
            if (sim_one_in(sim, 2))
                world_plan(sim, rank, 0, REPORT_FAILURE, target);
    }
    world_run_for(sim, 4 * TIMEOUT);
    world_destroy(sim);
}

/* All leave, whoever crashes or freezes meanwhile, and no finalize passes for a failure. */
static void finalizes(struct sim *sim)
{
    int first;

    warm_world(sim, random_layout(sim, 1));
    first = sim_below(sim, sim->size);
    for (int rank = 0; rank < sim->size; rank++) {
        world_process(sim, rank)->is_finalizing = true;
        if (rank == first || sim_one_in(sim, 4))
            world_plan(sim, rank, moment(sim, BH_MILLISECOND), FINALIZE, 0);
        if (rank != first && sim_one_in(sim, 6))
            sim_crash_after(sim, rank, sim_below(sim, 12));
        else if (rank != first && sim_one_in(sim, 12))
            world_plan(sim, rank, moment(sim, BH_MILLISECOND), FREEZE, 0);
    }
    world_run_for(sim, 3 * TIMEOUT);
    /* A rank that no event could reach takes the finalized ones for failed, and agrees without
     * them. */
    for (int rank = 0; rank < sim->size; rank++)
        if (set_has(&world_process(sim, rank)->failed, first))
            world_plan(sim, rank, 0, FINALIZE, 0);
    world_run_for(sim, 3 * TIMEOUT);
    for (int rank = 0; rank < sim->size; rank++) {
        const struct process *process = world_process(sim, rank);

        SIM_CHECK(sim, !world_is_running(sim, rank), "%d does not leave", rank);
        SIM_CHECK(sim, process->exit_reason == STAYS, "%d exits with an error", rank);
    }
    world_destroy(sim);
}

/* All exit with the status, and none takes another's exit for a failure: any two ranks may share
 * memory or a connection, so none exits before all know. */
static void aborts(struct sim *sim)
{
    warm_world(sim, random_layout(sim, 1));
    for (int origins = 1 + sim_below(sim, 3); origins > 0; origins--)
        world_plan(sim, sim_below(sim, sim->size), moment(sim, BH_MILLISECOND), ABORT, 7);
    world_run_for(sim, SPREAD);
    for (int rank = 0; rank < sim->size; rank++) {
        const struct process *process = world_process(sim, rank);

        SIM_CHECK(sim, !world_is_running(sim, rank) && process->abort_status == 7,
                  "%d does not abort", rank);
        SIM_CHECK(sim, process->exits_before_abort == 0, "%d hears of the abort after %d exits",
                  rank, process->exits_before_abort);
        SIM_CHECK(sim, process->failed.count == 0, "%d reports a failure", rank);
    }
    world_destroy(sim);
}

/* Three jobs merge, with failures before and after; then one of them ends. */
static void joins(struct sim *sim)
{
    int second = 2 + sim_below(sim, 8), third = second + 2 + sim_below(sim, 8);

    warm_world(sim, (struct world_options){third + 1 + sim_below(sim, 4), 1,
                                           .job_starts = {second, third}});
    world_plan(sim, 1, 0, CRASH, 0);
    world_plan(sim, 0, 0, REVOKE, 1);
    world_plan(sim, 0, 0, BREAK_LINK, third); /* which is nothing to it yet */
    world_plan(sim, 0, moment(sim, BH_MILLISECOND), JOIN, second);
    world_plan(sim, third, moment(sim, BH_MILLISECOND), JOIN, sim_one_in(sim, 2) ? 0 : second);
    world_plan(sim, second, moment(sim, BH_MILLISECOND), REVOKE, 2);
    world_run_for(sim, SPREAD);
    world_plan(sim, second + 1, 0, sim_one_in(sim, 2) ? CRASH : FREEZE, 0);
    world_run_for(sim, 2 * TIMEOUT);
    SIM_CHECK(sim, check_settled(sim) == sim->size - 2, "a rank was lost in the merger");

    for (int rank = third; rank < sim->size; rank++)
        world_process(sim, rank)->is_finalizing = true;
    world_plan(sim, third, 0, FINALIZE, 0);
    world_plan(sim, second, moment(sim, BH_MILLISECOND), REVOKE, 3);
    world_run_for(sim, 2 * TIMEOUT);
    SIM_CHECK(sim, check_settled(sim) == third - 2, "the end of one job has harmed the others");
    SIM_CHECK(sim, world_process(sim, 0)->revoked.count == 3, "a revoke is missing");
    SIM_CHECK(sim, world_process(sim, 0)->failed.count == 2, "a finalize passed for a failure");
    world_destroy(sim);
}

/* Three jobs have met, and the first aborts. That ends those that are still connected to it, by any
 * one rank and also through each other, and costs the others nothing. */
static void partings(struct sim *sim)
{
    int second = 1 + sim_below(sim, 8), third = second + 1 + sim_below(sim, 8);
    int ending = 1 + sim_below(sim, 3), size = third + 1 + sim_below(sim, 8);
    int first_left = ending == 1 ? second : ending == 2 ? third : size;

    warm_world(sim, (struct world_options){size, 1, .job_starts = {second, third}});
    world_plan(sim, 0, 0, JOIN, second);
    world_plan(sim, third, 0, JOIN, second);
    world_run_for(sim, SPREAD);
    world_process(sim, second + sim_below(sim, third - second))->connected_jobs = ending > 1;
    world_process(sim, third + sim_below(sim, size - third))->connected_jobs = ending != 2 ? 2 : 0;
    world_plan(sim, sim_below(sim, second), 0, ABORT, 7);
    world_run_for(sim, 4 * TIMEOUT);
    for (int rank = 0; rank < size; rank++) {
        const struct process *process = world_process(sim, rank);

        SIM_CHECK(sim, world_is_running(sim, rank) == (rank >= first_left),
                  "%d does not end like its job", rank);
        SIM_CHECK(sim, process->abort_status == (rank < first_left ? 7 : 0), "%d has status %d",
                  rank, process->abort_status);
        SIM_CHECK(sim, process->failed.count == 0, "%d reports a failure", rank);
    }
    world_destroy(sim);
}

/* A rank wakes to more revokes than anyone remembers. Passing them on starts no new flood. */
static void backlog(struct sim *sim)
{
    enum {
        REVOKES = 1500
    };

    warm_world(sim, (struct world_options){6, 1});
    world_plan(sim, 3, 0, FREEZE, 0);
    world_plan(sim, 3, TIMEOUT / 2, THAW, 0);
    for (int context = 0; context < REVOKES; context++)
        world_plan(sim, context % 2, 50 * BH_MICROSECOND * context, REVOKE, context);
    world_run_for(sim, 2 * TIMEOUT);
    check_settled(sim);
    SIM_CHECK(sim, world_process(sim, 3)->revoked.count == REVOKES, "a revoke is missing");
    world_destroy(sim);
}

/* A rank dies, and a far one revokes. */
static void scale(struct sim *sim)
{
    printf("%8s %10s %14s %6s\n", "ranks", "most links", "most messages", "hops");
    for (int log = 4; log <= 16; log += 4) {
        int64_t most_sent = 0, last_event = 0;
        int most_links = 0;

        world_create(sim, (struct world_options){1 << log, 1, .is_timeless = true});
        world_plan(sim, sim_below(sim, sim->size / 2), 0, CRASH, 0);
        world_plan(sim, sim->size - 1, 0, REVOKE, 1);
        world_run_for(sim, TIMEOUT / 16);
        SIM_CHECK(sim, check_settled(sim) == sim->size - 1, "a rank is gone");
        check_revoked(sim, sim->size - 1, 1);
        for (int rank = 0; rank < sim->size; rank++) {
            const struct process *process = world_process(sim, rank);

            most_sent = BH_MAX(most_sent, sim->ranks[rank].sent);
            most_links = BH_MAX(most_links, bh_detector_neighbor_count(process->detector));
            last_event = BH_MAX(last_event, process->last_event);
        }

        int64_t hops = last_event / sim->latency;
        printf("%8d %10d %14" PRId64 " %6" PRId64 "\n", sim->size, most_links, most_sent, hops);
        SIM_CHECK(sim, most_links <= log && most_sent <= 2 * (int64_t)log && hops <= log,
                  "the cost on %d ranks is not logarithmic", sim->size);
        world_destroy(sim);
    }
}

int main(int argc, char **argv)
{
    static const struct sim_scenario scenarios[] = {{"crashes", crashes, 200},
                                                    {"sweep", sweep, 7},
                                                    {"freezes", freezes, 100},
                                                    {"pauses", pauses, 60},
                                                    {"partitions", partitions, 150},
                                                    {"links", links, 100},
                                                    {"chaos", chaos, 100},
                                                    {"finalizes", finalizes, 300},
                                                    {"aborts", aborts, 100},
                                                    {"joins", joins, 60},
                                                    {"partings", partings, 60},
                                                    {"probes", probes, 60},
                                                    {"late_freezes", late_freezes, 100},
                                                    {"backlog", backlog, 1},
                                                    {"late_proofs", late_proofs, 100},
                                                    {"attrition", attrition, 40},
                                                    {"delays", delays, 400},
                                                    {"scale", scale, 1}};

    return sim_main(argc, argv, scenarios, BH_COUNT_OF(scenarios));
}
