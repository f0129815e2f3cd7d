/* Rounds of checked traffic, during which ranks are killed or frozen by timers.
 *
 *     chaos SCENARIO SEED [DEATHS]
 *
 * The seed fixes the victims, their timers and the traffic, though not how the kernel interleaves
 * them. The job runs until every victim is gone. It fails if data is wrong, if survivors decide
 * differently, or if a rank that was no victim is dropped; the runner catches hangs. */
#include "stall.h"
#include "traffic.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where a victim sets its timer. */
enum trigger {
    NEVER,
    IN_TRAFFIC,
    IN_RECOVERY,
    IN_CONSTRUCTOR,
    IN_FINALIZE
};

static const struct scenario {
    const char *name;
    enum trigger trigger; /* of most victims; the first dies in traffic */
    bool freezes, leaves_one;
    enum stall stall;
} scenarios[] = {
    {"kills", IN_TRAFFIC},
    {"freezes", IN_TRAFFIC, .freezes = true},
    {"recovery", IN_RECOVERY},
    {"constructors", IN_CONSTRUCTOR},
    {"finalize", IN_FINALIZE},
    {"last-survivor", IN_RECOVERY, .leaves_one = true},
    {"stopped-launcher", IN_TRAFFIC, .freezes = true, .stall = STALLED_LAUNCHER},
    {"stalled-disk", IN_TRAFFIC, .freezes = true, .stall = STALLED_DISK},
};

enum {
    DEADLY_ROUNDS = 12, /* over which deaths are spread at most; a large job's rounds are slow */
    QUIET_ROUNDS = 3,   /* that must succeed after the last death */
    VOTE_BITS = 30
};

static struct fault_plan {
    enum trigger trigger;
    int round; /* the earliest in which it is triggered */
    int signal;
    double delay; /* as a share of the time that the triggering step usually takes */
} * fault_plans;

static enum stall stall;
static int world_rank, world_size, round_number;
static MPI_Comm side = MPI_COMM_NULL; /* made from test_comm, and used beside it */
static uint64_t history;              /* a hash of every decision */
static double agree_seconds = 100e-6, round_seconds = 1e-3;

static void plan(const struct scenario *scenario, uint64_t state, int deaths)
{
    int first_round = draw(&state, 4);

    if (deaths == 0)
        deaths = scenario->leaves_one ? world_size - 1 : 1 + draw(&state, (world_size + 1) / 2);
    CHECK(deaths > 0 && deaths < world_size);
    fault_plans = test_alloc(world_size * sizeof *fault_plans);
    for (int i = 0; i < deaths; i++) {
        int victim = draw(&state, 4) == 0 ? 0 : draw(&state, world_size);
        struct fault_plan fault_plan = {
            .trigger = scenario->trigger, .round = first_round, .signal = SIGKILL};

        while (fault_plans[victim].trigger != NEVER)
            victim = (victim + 1) % world_size;
        fault_plan.delay = draw(&state, 1000) / 1000.0;
        if (i == 0 && deaths > 1 && fault_plan.trigger != IN_CONSTRUCTOR)
            fault_plan.trigger = IN_TRAFFIC;
        if (i > 0 && (fault_plan.trigger != IN_RECOVERY || draw(&state, 3) == 0))
            fault_plan.round +=
                draw(&state, 2 * deaths < DEADLY_ROUNDS ? 2 * deaths : DEADLY_ROUNDS);
        /* Each freeze costs a timeout, so there are few. */
        if (scenario->freezes && i < 2)
            fault_plan.signal = SIGSTOP;
        fault_plans[victim] = fault_plan;
    }
}

static void reach(enum trigger trigger, double usual_seconds)
{
    static bool armed;
    const struct fault_plan *fault_plan = &fault_plans[world_rank];

    if (armed || fault_plan->trigger != trigger ||
        (round_number < fault_plan->round && trigger != IN_FINALIZE))
        return;
    armed = true;
    test_signal_after(fault_plan->signal, fault_plan->delay * usual_seconds);
}

static void remember(uint64_t decision)
{
    history ^= decision;
    history = test_random(&history);
}

static bool is_member(int rank)
{
    MPI_Group world, members;
    int place;

    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Comm_group(test_comm, &members));
    CHECK_OK(MPI_Group_translate_ranks(world, 1, &rank, members, &place));
    CHECK_OK(MPI_Group_free(&members));
    CHECK_OK(MPI_Group_free(&world));
    return place != MPI_UNDEFINED;
}

static bool is_doomed(int rank)
{
    return fault_plans[rank].trigger != NEVER && fault_plans[rank].trigger != IN_FINALIZE;
}

static bool victims_are_left(void)
{
    for (int rank = 0; rank < world_size; rank++)
        if (is_doomed(rank) && is_member(rank))
            return true;
    return false;
}

static bool histories_match(void)
{
    uint64_t both[2] = {history, ~history};

    test_context("comparing decisions");
    if (MPI_Allreduce(MPI_IN_PLACE, both, 2, MPI_UINT64_T, MPI_BAND, test_comm) != MPI_SUCCESS)
        return false;
    if (both[0] != history || both[1] != ~history)
        FAIL("survivors have decided differently before round %d", round_number);
    return true;
}

static void revoke_all(void)
{
    CHECK_OK(MPIX_Comm_revoke(test_comm));
    if (side != MPI_COMM_NULL)
        CHECK_OK(MPIX_Comm_revoke(side));
}

/* A failed collective must release everyone without the help of a revoke. */
static bool run_collectives(uint64_t *state)
{
    bool ok = histories_match();

    for (int left = 1 + draw(state, 4); left > 0; left--)
        ok &= traffic_collective(test_comm, test_random(state));
    return ok;
}

static bool run_mixture(uint64_t *state)
{
    int steps = 1 + draw(state, 6), revoker = draw(state, 8 * test_size);
    int revoke_step = draw(state, steps);
    bool ok = histories_match();

    for (int step = 0; ok && step < steps; step++) {
        MPI_Comm comm = draw(state, 3) == 0 && side != MPI_COMM_NULL ? side : test_comm;
        uint64_t key = test_random(state);

        if (test_rank == revoker && step == revoke_step)
            ok = false;
        else
            ok = draw(state, 2) ? traffic_exchange(comm, key, step) : traffic_collective(comm, key);
    }
    if (!ok)
        revoke_all();
    return ok;
}

static void free_side(void)
{
    if (side != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&side));
}

static bool run_constructor(uint64_t *state)
{
    free_side();
    reach(IN_CONSTRUCTOR, agree_seconds);
    return traffic_construct(test_comm, test_random(state), &side);
}

/* Bit 0 is the verdict. Each rank also clears a bit of its own, to show that its vote counted. */
static bool agree(bool ok, bool blocking)
{
    int flag = ~(2 << world_rank % VOTE_BITS) & (ok ? ~0 : ~1), error;
    double start = MPI_Wtime();
    MPI_Request request;

    test_context("agree");
    if (blocking) {
        error = MPIX_Comm_agree(test_comm, &flag);
    } else {
        CHECK_OK(MPIX_Comm_iagree(test_comm, &flag, &request));
        error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_CLASS_EITHER(error, MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
    for (int rank = 0; rank < world_size; rank++)
        CHECK(is_doomed(rank) || (flag & 2 << rank % VOTE_BITS) == 0);
    CHECK(ok || (flag & 1) == 0);
    remember((uint64_t)error << 32 | (uint32_t)flag);
    if (error == MPI_SUCCESS && flag & 1)
        agree_seconds = MPI_Wtime() - start;
    return error == MPI_SUCCESS && flag & 1;
}

static void shrink(bool blocking)
{
    MPI_Comm survivors;
    MPI_Request request;
    int lost = 0, first_lost = -1;

    test_context("shrink");
    if (blocking) {
        CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    } else {
        CHECK_OK(MPIX_Comm_ishrink(test_comm, &survivors, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    if (test_comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&test_comm));
    test_use_comm(survivors);
    for (int rank = 0; rank < world_size; rank++) {
        bool stays = is_member(rank);

        if (!stays && !is_doomed(rank) && lost++ == 0)
            first_lost = rank;
        remember(stays);
    }
    if (lost > 0) {
        stall_end(stall);
        FAIL("%d healthy ranks were lost, among them world rank %d", lost, first_lost);
    }
}

/* Returns whether the round succeeded everywhere. */
static bool run_round(uint64_t state)
{
    bool blocking = draw(&state, 3) > 0, ok, committed;
    int kind = draw(&state, 4);
    double start = MPI_Wtime();

    reach(IN_TRAFFIC, round_seconds);
    ok = kind == 0   ? run_collectives(&state)
         : kind == 1 ? run_constructor(&state)
                     : run_mixture(&state);
    if (!ok) {
        traffic_reclaim_buffers();
        reach(IN_RECOVERY, 3 * agree_seconds);
    }
    committed = agree(ok, blocking);
    if (committed) {
        round_seconds = MPI_Wtime() - start;
        return true;
    }
    reach(IN_RECOVERY, agree_seconds);
    free_side();
    shrink(blocking);
    if (!ok)
        traffic_check_reclaimed();
    return false;
}

static const struct scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < TEST_COUNT_OF(scenarios); i++)
        if (strcmp(scenarios[i].name, name) == 0)
            return &scenarios[i];
    FAIL("there is no scenario named %s", name);
}

int main(int argc, char **argv)
{
    int recoveries = 0;
    uint64_t state;

    test_init(&argc, &argv);
    if (argc < 3)
        FAIL("usage: chaos SCENARIO SEED [DEATHS]");
    world_rank = test_rank;
    world_size = test_size;
    state = strtoull(argv[2], NULL, 10);
    plan(find_scenario(argv[1]), test_random(&state),
         argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0);

    stall = find_scenario(argv[1])->stall;
    stall_begin(stall);
    for (int quiet = 0; quiet < QUIET_ROUNDS; round_number++) {
        bool committed = run_round(test_random(&state));

        recoveries += !committed;
        quiet = committed && !victims_are_left() ? quiet + 1 : 0;
    }
    stall_end(stall);
    if (test_rank == 0)
        printf("%d of %d ranks left after %d rounds and %d recoveries\n", test_size, world_size,
               round_number, recoveries);
    fflush(stdout);

    reach(IN_FINALIZE, 2 * agree_seconds);
    free_side();
    if (test_comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&test_comm));
    test_finalize();
    if (fault_plans[world_rank].trigger == IN_FINALIZE)
        test_await_own_death();
    free(fault_plans);
    return 0;
}
