/* Findings on slow ranks and idle jobs, and the figures that are none. */
#include "test/unit/expect.h"
#include "test/unit/ras/fixture.h"

#define FINDS(fixture, findings) EXPECT_TEXT(fixture_classify(fixture).text, findings)
#define SAYS(fixture, text) EXPECT_IN(fixture_render(fixture, (struct bh_ras_style){0}), text)

/* In collectives on the world. */
static struct bh_ras_activity *waits(struct fixture *fixture, int rank, uint16_t share)
{
    struct fixture_rank *subject = &fixture->ranks[rank];

    subject->activity =
        (struct bh_ras_activity){.span = BH_RAS_PERIODS * BH_RAS_PERIOD,
                                 .awaited = {{BH_RAS_ANYONE, subject->world.context, share}},
                                 .waiting = {share, share, share},
                                 .is_steady = true,
                                 .link_rate = 10000};
    return &subject->activity;
}

static void all_wait(struct fixture *fixture, uint16_t share)
{
    for (int rank = 0; rank < fixture->size; rank++)
        waits(fixture, rank, share);
}

static void those_who_never_wait_are_slow(struct fixture *fixture)
{
    FINDS(fixture, "");
    waits(fixture, 2, 10);
    SAYS(fixture, "rank 2 (pid 1002 on node0) is slow, and costs the job 66% of its time");
    waits(fixture, 5, 100);
    FINDS(fixture, "slow_rank 2 5");
    fixture_barrier_without(fixture, (const int[]){3, -1});
    FINDS(fixture, "straggler 3");
}

static void small_or_passing_differences_are_none(struct fixture *fixture)
{
    waits(fixture, 2, 0)->waiting[1] = 600;
    waits(fixture, 3, 0)->is_steady = false;
    waits(fixture, 4, 500);
    FINDS(fixture, "");
}

static void a_waiting_minority_blames_nobody(struct fixture *fixture)
{
    for (int rank = 3; rank < fixture->size; rank++)
        waits(fixture, rank, 0);
    FINDS(fixture, "");
}

static void a_busy_rank_must_be_awaited(struct fixture *fixture)
{
    waits(fixture, 2, 0);
    waits(fixture, 6, 0);
    for (int rank = 0; rank < fixture->size; rank++)
        fixture->ranks[rank].activity.awaited[0].context = 0;
    FINDS(fixture, "");
    fixture->ranks[7].activity.awaited[0].peer = fixture->ranks[6].answer.id;
    FINDS(fixture, "slow_rank 6");
}

static void the_node_tells_the_cause(struct fixture *fixture)
{
    struct bh_ras_activity *slow = waits(fixture, 2, 0);

    slow->load[BH_RAS_QUEUED] = 600;
    SAYS(fixture, "it shares its core, and waited for it 60% of the time");
    slow->load[BH_RAS_MAJOR_FAULTS] = 300;
    SAYS(fixture, "swapping or paging, with 300 major faults a second");
    slow->load[BH_RAS_TOO_HOT] = 400;
    SAYS(fixture, "throttled by heat for 40%");
    slow->load[BH_RAS_THROTTLED] = 500;
    SAYS(fixture, "its CPU quota throttled it for 50%");
    slow->is_oversubscribed = true;
    FINDS(fixture, "");
}

static void a_slow_link_counts_only_while_ranks_wait(struct fixture *fixture)
{
    fixture->ranks[6].activity.link_rate = fixture->ranks[7].activity.link_rate = 100;
    FINDS(fixture, "slow_rank 6 7");
    SAYS(fixture, "a slow link, of 100 Mb/s where most ranks have 10000");
    all_wait(fixture, 100);
    fixture->ranks[7].activity.link_rate = 100;
    FINDS(fixture, "");
}

static void a_job_is_idle_once_all_are_quiet(struct fixture *fixture)
{
    for (int rank = 1; rank < fixture->size; rank++)
        waits(fixture, rank, 0)->quiet_for = BH_RAS_IDLE_AFTER + 1;
    FINDS(fixture, "");
    fixture->ranks[0].activity.quiet_for = BH_RAS_IDLE_AFTER + 1;
    FINDS(fixture, "idle 0 1 2 3 4 5 6 7");
    fixture_wait(fixture, 0, BH_RAS_RECEIVE, FIXTURE_ANY, 100);
    FINDS(fixture, "idle 1 2 3 4 5 6 7");
    fixture->ranks[0].blocked.waited = BH_SECOND;
    FINDS(fixture, "");
}

static void a_large_job_fits_a_screen(void)
{
    struct fixture fixture = fixture_make(100000, 8);

    all_wait(&fixture, 670);
    for (int rank = 7; rank < fixture.size; rank += 1000)
        waits(&fixture, rank, 0);
    SAYS(&fixture, "slow_rank: 100 ranks (7, 1007, ");
    EXPECT(count_lines(fixture.text) <= 50);
    fixture_free(&fixture);
}

int main(void)
{
    static void (*const cases[])(struct fixture *) = {
        those_who_never_wait_are_slow,    small_or_passing_differences_are_none,
        a_waiting_minority_blames_nobody, a_busy_rank_must_be_awaited,
        the_node_tells_the_cause,         a_slow_link_counts_only_while_ranks_wait,
        a_job_is_idle_once_all_are_quiet};

    for (size_t i = 0; i < BH_COUNT_OF(cases); i++) {
        struct fixture fixture = fixture_make(8, 4);

        all_wait(&fixture, 670);
        cases[i](&fixture);
        fixture_free(&fixture);
    }
    a_large_job_fits_a_screen();
    return 0;
}
