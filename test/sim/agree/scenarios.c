#include "test/sim/agree/world.h"

#include <inttypes.h>
#include <stdio.h>

static int pick(struct sim *sim, const int *choices, size_t count)
{
    return choices[sim_below(sim, (int)count)];
}

/* Low ranks are the roots and inner nodes, whose failures matter most. */
static int pick_failing_rank(struct sim *sim)
{
    return sim_below(sim, 1 + sim_below(sim, sim->size));
}

static void random_schedule(struct sim *sim)
{
    static const int sizes[] = {4, 6, 8, 8, 12, 16, 64},
                     radixes[] = {1, 2, 2, 3, BH_AGREE_TREE_RADIX};
    static const int times[] = {1, 3, 10, 100};
    struct plan plan;
    struct world world;

    plan.size = 1 + sim_below(sim, pick(sim, sizes, BH_COUNT_OF(sizes)));
    plan.radix = pick(sim, radixes, BH_COUNT_OF(radixes));
    plan.rounds = 1 + sim_below(sim, 1 + sim_below(sim, MAX_ROUNDS));
    plan.window = sim_one_in(sim, 3) ? 1 + sim_below(sim, plan.rounds) : 1;
    plan.pause = pick(sim, times, BH_COUNT_OF(times));
    plan.report_time = pick(sim, times, BH_COUNT_OF(times));
    plan.per_node = sim_below(sim, 5);
    world_create(&world, sim, &plan);
    sim->is_erratic = true;
    sim->latency = pick(sim, times, BH_COUNT_OF(times));

    /* A round takes a rank about five steps for each neighbor in the tree. */
    int steps = 5 * plan.rounds * (1 + BH_MIN(plan.radix, plan.size));

    for (int crashes = sim_below(sim, plan.size + 1); crashes > 0; crashes--) {
        int failed_rank = pick_failing_rank(sim);

        sim_crash_after(sim, failed_rank, sim_below(sim, steps));
    }
    world_run(&world);
    world_destroy(&world);
}

/* The root, and maybe others, are evicted in the middle of a round and run on. Others crash. */
static void evictions(struct sim *sim)
{
    struct plan plan = {4 + sim_below(sim, 6), 1 + sim_below(sim, 3), 1 + sim_below(sim, 2),
                        .window = 1, .report_time = 1 + sim_below(sim, 6)};
    struct world world;

    plan.per_node = sim_below(sim, 4);
    world_create(&world, sim, &plan);
    sim->is_erratic = true;
    world_evict(&world, 0, sim_below(sim, 40));
    for (int faults = 1 + sim_below(sim, plan.size - 2); faults > 0; faults--) {
        int failed_rank = pick_failing_rank(sim);

        if (sim_one_in(sim, 2))
            world_evict(&world, failed_rank, sim_below(sim, 80));
        else
            sim_crash_after(sim, failed_rank, sim_below(sim, 20));
    }
    world_run(&world);
    world_destroy(&world);
}

enum {
    SWEEP_SIZE = 5,
    SWEEP_STEPS = 20, /* more than any rank takes in an undisturbed round */
    SWEEP_POINTS = SWEEP_SIZE * SWEEP_STEPS,
    SWEEP_SCHEDULES = SWEEP_POINTS * SWEEP_POINTS
};

/* Consecutive seeds go through every pair of a rank and the step at which it crashes. */
static void sweep(struct sim *sim)
{
    const struct plan plan = {SWEEP_SIZE, 2, .rounds = 1, .window = 1, .report_time = 3};
    int first = (int)(sim->seed % SWEEP_POINTS);
    int second = (int)(sim->seed / SWEEP_POINTS % SWEEP_POINTS);
    struct world world;

    world_create(&world, sim, &plan);
    sim->is_erratic = true;
    sim->latency = 3;
    sim_crash_after(sim, first / SWEEP_STEPS, first % SWEEP_STEPS);
    sim_crash_after(sim, second / SWEEP_STEPS, second % SWEEP_STEPS);
    world_run(&world);
    world_destroy(&world);
}

struct cost {
    int64_t messages, busiest, hops;
};

enum {
    DEATHS = 3
};

/* With every hop taking one unit of time. Three ranks from `first_dead` on, unless that is
 * BH_NOBODY, die when the votes of their children are just arriving, so that these have to be sent
 * again. */
static struct cost measure(struct sim *sim, int size, int first_dead)
{
    const struct plan plan = {size, BH_AGREE_TREE_RADIX, .rounds = 1, .window = 1,
                              .report_time = 1};
    struct world world;
    struct cost cost = {0};

    world_create(&world, sim, &plan);
    for (int i = 0; i < DEATHS && first_dead != BH_NOBODY; i++)
        sim_crash_after(sim, first_dead + i, 2);
    world_run(&world);
    cost.messages = sim->sent;
    cost.hops = world.last_decision;
    for (int rank = 0; rank < size; rank++)
        cost.busiest = BH_MAX(cost.busiest, sim->ranks[rank].sent);
    world_destroy(&world);
    printf(" %9" PRId64 " %8" PRId64 " %5" PRId64, cost.messages, cost.busiest, cost.hops);
    return cost;
}

static int64_t depth_of(int size)
{
    int depth = 0;

    for (int rank = size - 1; rank > 0; rank = (rank - 1) / BH_AGREE_TREE_RADIX)
        depth++;
    return depth;
}

static void scale(struct sim *sim)
{
    printf("        without failures         ranks 1 to 3 die         ranks 0 to 2 die\n"
           " ranks  messages  busiest  hops  messages  busiest  hops  messages  busiest  hops\n");
    for (int size = 16; size <= 65536; size *= 16) {
        const int64_t radix = BH_AGREE_TREE_RADIX;

        printf("%6d", size);

        struct cost failure_free = measure(sim, size, BH_NOBODY);
        struct cost hit = measure(sim, size, 1);
        struct cost rootless = measure(sim, size, 0);

        putchar('\n');
        SIM_CHECK(sim,
                  failure_free.messages == 2 * (int64_t)(size - 1) &&
                      failure_free.busiest <= radix + 1 && failure_free.hops == 2 * depth_of(size),
                  "%d ranks took more than two sweeps of the tree", size);
        /* Each orphan may be queried, vote again and be answered twice. */
        SIM_CHECK(sim,
                  hit.messages <= failure_free.messages + 3 * radix * 4 &&
                      hit.busiest <= 4 * radix * 3 && hit.hops <= failure_free.hops + 4,
                  "3 failures among %d ranks cost more than their orphans explain", size);
        /* Once the root has failed, each failure also has everyone vote again. */
        SIM_CHECK(sim,
                  rootless.messages <= failure_free.messages + DEATHS * (radix * 4 + size) &&
                      rootless.busiest <= 4 * radix * 3 && rootless.hops <= failure_free.hops + 4,
                  "the root's failure among %d ranks costs more than a sweep a view", size);
    }
}

/* Only one vote leaves each node, and only one decision enters it. */
static void nodes(struct sim *sim)
{
    const struct plan plan = {64 * 128,    BH_AGREE_TREE_RADIX, .rounds = 1,
                              .window = 1, .report_time = 1,    .per_node = 128};
    struct world world;

    world_create(&world, sim, &plan);
    world_run(&world);
    SIM_CHECK(sim, world.sent_between_nodes == 2 * (int64_t)(64 - 1),
              "%" PRId64 " messages went between 64 nodes", world.sent_between_nodes);
    world_destroy(&world);
}

int main(int argc, char **argv)
{
    static const struct sim_scenario scenarios[] = {{"random", random_schedule, 5000},
                                                    {"evictions", evictions, 10000},
                                                    {"sweep", sweep, SWEEP_SCHEDULES},
                                                    {"nodes", nodes, 1},
                                                    {"scale", scale, 1}};

    return sim_main(argc, argv, scenarios, BH_COUNT_OF(scenarios));
}
