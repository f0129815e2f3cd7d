/* What a team decides without a message: ranks for members, hosts for new processes, and the
 * interval between durable checkpoints. */
#include "recovery/checkpoint/durable.h"
#include "recovery/team/hosts.h"
#include "test/unit/expect.h"

#define EXPECT_INTS(array, count, ...)                                                             \
    EXPECT((size_t)(count) == BH_COUNT_OF(((int[]){__VA_ARGS__})) &&                               \
           memcmp(array, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})) == 0)

enum {
    NONE = BH_NO_ORIGIN
};

static void growth_fills_gaps_first(void)
{
    const struct bh_pool_member members[] = {{0, 1}, {4, 1}, {NONE, 1}};
    struct bh_assignment plan =
        bh_assignment_create((int[]){0, 2, 4}, 3, members, 3, &(struct bh_team_change){3});

    EXPECT_INTS(plan.origins, plan.width, 0, 1, 2, 3, 4, 5);
    EXPECT_INTS(plan.pool_ranks, plan.width, 0, 2, NONE, NONE, 1, NONE);
    EXPECT_INTS(plan.lost, plan.lost_count, 2);
    bh_assignment_list_wanted(&plan, false, 1);
    EXPECT_INTS(plan.wanted, plan.wanted_count, 3, 5, NONE);
    bh_assignment_destroy(&plan);
}

static void drain_moves_ranks_and_drops_spares(void)
{
    const struct bh_pool_member members[] = {{0, 1}, {1, 2}, {2, 2}, {NONE, 2}, {NONE, 1}};
    struct bh_assignment plan =
        bh_assignment_create((int[]){0, 1, 2}, 3, members, 5, &(struct bh_team_change){0, 2});

    EXPECT_INTS(plan.pool_ranks, plan.width, 0, 4, NONE);
    EXPECT_INTS(plan.lost, plan.lost_count, 1, 2);
    EXPECT(plan.failed_count == 0 && plan.spares == 0);
    bh_assignment_list_wanted(&plan, false, 0);
    EXPECT_INTS(plan.wanted, plan.wanted_count, 2);
    bh_assignment_destroy(&plan);
}

/* The first letters of the hosts for these origins; a capital where it is the original's. */
static void expect_hosts(struct bh_host_chooser chooser, const char *origins, const char *expected)
{
    chooser.requested = chooser.requested != NULL ? chooser.requested : "";
    bh_host_chooser_init(&chooser);
    for (; *origins != '\0'; origins++, expected++) {
        struct bh_host_choice choice = bh_spawn_host_choose(&chooser, *origins - '0');

        EXPECT(choice.host[0] - (choice.original != NULL ? 'a' - 'A' : 0) == *expected);
    }
    bh_host_chooser_fini(&chooser);
}

static void hosts(void)
{
    const struct bh_launch_record a = {1, 10, 0, "a"}, b = {2, 20, 0, "b"}, c = {3, 30, 0, "c"};
    const struct bh_launch_record d = {4, 40, 0, "d"}, members[] = {a, a, b};
    struct bh_launch_record originals[] = {a, a, b, b, c, c, d};
    struct bh_host_chooser chooser = {members, 3, originals, 7};

    expect_hosts(chooser, "3", "B");
    expect_hosts(chooser, "45", "ba"); /* c has lost all of several */
    originals[4].is_away = originals[5].is_away = true;
    expect_hosts(chooser, "45", "CC"); /* it may be back */
    expect_hosts(chooser, "6", "D");
    chooser.is_retry = true;
    expect_hosts(chooser, "6", "b");
    chooser.is_retry = false;
    originals[3].failures = 1;
    expect_hosts(chooser, "3", "B");
    originals[3].failures = 2;
    expect_hosts(chooser, "39", "aa");
    originals[0].failures = 1; /* where all hosts fail, none stands out */
    expect_hosts(chooser, "3", "B");
    chooser.drained = b.node;
    expect_hosts(chooser, "23", "aa");
    chooser.requested = "x,y";
    expect_hosts(chooser, "999", "xyx");
}

static void intervals(void)
{
    /* The square root of 2 * 2 s * 3600 s is 120 s. */
    EXPECT(bh_durable_interval(2 * BH_SECOND, 0, 0) / BH_MILLISECOND == 118000);
    EXPECT(bh_durable_interval(2 * BH_SECOND, 3600 * BH_SECOND, 7) / BH_MILLISECOND == 58000);
    EXPECT(bh_durable_interval(100 * BH_SECOND, 0, 1000) == 200 * BH_SECOND);
}

int main(void)
{
    growth_fills_gaps_first();
    drain_moves_ranks_and_drops_spares();
    hosts();
    intervals();
    return 0;
}
