/* A team under kills: `stress POLICY SEED` has them land inside its calls, as fault_plan.h
 * describes; `stress marathon KILLS` has one rank after another die and be respawned.
 *
 * Every cell follows a recurrence that depends on a sum over all ranks, and each rank checks what
 * it restores against the same recurrence computed alone. Data may be reported lost only if the
 * failures could have taken every replica. */
#include "check.h"
#include "fault_plan.h"

#include <bulkhead.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CELLS = 30000,
    STEPS = 40,
    /* From here on each step fails once, so failing ranks that wait for a repair get one. */
    FIRST_FAILING_STEP = 30,
    WARM_UP_KILLS = 10
};

static bulkhead_team *team;
static struct bulkhead_options options;
static uint64_t cells[CELLS];
static int kills_wanted;
static uint64_t seed;
static bool is_survivor; /* the one rank that never dies */
static bool has_seen_failure;
static int saved_step = -1; /* of the latest checkpoint; a replacement does not know it */

/* The same at all ranks. */
static struct {
    int step;
    uint64_t mix;
} progress;

/* Failures since the checkpoint last had all its replicas, as far as this process has seen. */
static int exposure;

static uint64_t cell_at(int index, uint64_t mix)
{
    return mix * (2 * (uint64_t)index + 1);
}

static uint64_t expected_mix(int step)
{
    uint64_t mix = 1;

    /* The odd numbers below 2n sum to n squared. */
    while (step-- > 0)
        mix *= (uint64_t)CELLS * CELLS * 3 + 1;
    return mix;
}

/* What a rank saves as its own. */
static int signature;

static int expected_signature(void)
{
    return 1000 * progress.step + team->origin;
}

static bool is_late(void)
{
    return progress.step >= FIRST_FAILING_STEP;
}

static bool take_step(int first, int count)
{
    static int failed_step;
    uint64_t sum = 0;
    int error;

    if (is_survivor && is_late() && failed_step < progress.step) {
        failed_step = progress.step;
        return false;
    }
    for (int i = 0; i < count; i++)
        sum += cells[i];
    fault_plan_enter(IN_STEP, fault_plan_is_due(progress.step));
    error = MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, team->comm);
    fault_plan_leave();
    if (error != MPI_SUCCESS)
        return false;
    progress.mix += 3 * sum;
    progress.step++;
    CHECK_EQ(progress.mix, expected_mix(progress.step));
    for (int i = 0; i < count; i++)
        cells[i] = cell_at(first + i, progress.mix);
    signature = expected_signature();
    fault_plan_enter(IN_SAVE, fault_plan_is_due(progress.step));
    error = bulkhead_save(team);
    fault_plan_leave();
    if (error == MPI_SUCCESS)
        saved_step = progress.step;
    return error == MPI_SUCCESS;
}

static bool resume(int first, int count)
{
    int found, error;

    memset(cells, 0xee, sizeof cells);
    signature = -1;
    CHECK_OK(bulkhead_protect(team, 2, &signature, sizeof signature));
    CHECK_OK(bulkhead_protect_slice(team, 0, &progress, sizeof progress, 0));
    CHECK_OK(bulkhead_protect_slice(team, 1, cells, count * sizeof *cells, first * sizeof *cells));
    fault_plan_enter(IN_RESTORE, has_seen_failure || is_late());
    error = bulkhead_restore(team, &found);
    fault_plan_leave();
    if (error != MPI_SUCCESS) {
        CHECK(signature == -1 && cells[0] == cells[CELLS - 1]);
        return false;
    }
    if (!found) {
        progress.step = 0;
        progress.mix = 1;
    }
    CHECK(saved_step < 0 || progress.step == saved_step);
    saved_step = progress.step;
    CHECK_EQ(signature, found ? expected_signature() : -1);
    CHECK_EQ(progress.mix, expected_mix(progress.step));
    for (int i = 0; i < count; i++) {
        if (found)
            CHECK_EQ(cells[i], cell_at(first + i, progress.mix));
        cells[i] = cell_at(first + i, progress.mix);
    }
    exposure = 0;
    return true;
}

/* Ranks 0 and 1 stay, to watch their own memory and descriptors. Rank 0 does the spawning, for
 * which PMIx keeps a record of each job. */
static void kill_next(void)
{
    enum {
        RINGS_FILLING = 1 << 20,
        PMIX_RECORD = 64 << 10
    };
    size_t allowed = RINGS_FILLING + (team->rank == 0 ? (size_t)kills_wanted * PMIX_RECORD : 0);
    static size_t memory;
    static int descriptors;

    if (team->repairs < kills_wanted && team->rank == 2 + team->repairs % (team->size - 2))
        test_die();
    if (team->rank < 2 && team->repairs == WARM_UP_KILLS) {
        memory = test_resident_bytes();
        descriptors = test_open_descriptors();
    } else if (team->rank < 2 && team->repairs == kills_wanted) {
        printf("rank %d after %d kills: %zu KiB and %d descriptors; after %d: %zu KiB and %d\n",
               team->rank, WARM_UP_KILLS, memory >> 10, descriptors, kills_wanted,
               test_resident_bytes() >> 10, test_open_descriptors());
        CHECK(test_resident_bytes() < memory + allowed);
        CHECK(test_open_descriptors() <= descriptors + 8);
    }
}

/* Else one could die when nobody is left to handle it. */
static void await_failing_spares(void)
{
    for (int spare = test_size - options.spares; spare < test_size; spare++)
        if (fault_plan_kills_spare(seed, spare))
            test_await_death(MPI_COMM_WORLD, spare);
}

static bool work(void)
{
    int first = CELLS * team->rank / team->size;
    int count = CELLS * (team->rank + 1) / team->size - first;
    bool ok = resume(first, count) && (kills_wanted == 0 || take_step(first, count));

    if (ok && kills_wanted > 0)
        kill_next();
    while (ok && kills_wanted == 0 && progress.step < STEPS)
        ok = take_step(first, count);
    if (ok && is_survivor)
        await_failing_spares();
    return ok;
}

static void choose_policy(const char *name)
{
    options.copies = 2 + (int)(seed % 2);
    options.fallback = BULKHEAD_SHRINK;
    if (strcmp(name, "spares") == 0) {
        options.policy = BULKHEAD_SPARES;
        options.spares = test_size / 3;
        options.fallback = seed % 5 == 2 ? BULKHEAD_RESPAWN : BULKHEAD_SHRINK;
    } else if (strcmp(name, "shrink") != 0) {
        options.policy = BULKHEAD_RESPAWN;
    }
}

/* Ranks may go missing only when there was nobody to replace them. */
static void check_origins(int size_before)
{
    bool respawns = options.policy == BULKHEAD_RESPAWN || options.fallback == BULKHEAD_RESPAWN;

    if (respawns)
        CHECK(team->size == size_before && team->rank == team->origin);
    else if (options.policy == BULKHEAD_SPARES)
        CHECK(team->size == size_before || team->spares == 0);
    else
        CHECK_EQ(team->size, size_before - team->lost_count);
}

static int work_and_repair(void)
{
    int error;

    /* A replacement cannot know what happened before it came; the surviving rank does. */
    exposure = team->is_new ? options.copies : 0;
    has_seen_failure = team->is_new;
    while ((error = bulkhead_commit(team, work())) != MPI_SUCCESS) {
        int size = team->size;

        has_seen_failure = error == MPIX_ERR_PROC_FAILED;
        fault_plan_enter(IN_REPAIR, has_seen_failure || is_late());
        error = bulkhead_repair(team);
        fault_plan_leave();
        if (error != MPI_SUCCESS)
            break;
        exposure += team->lost_count;
        check_origins(size);
    }
    return error;
}

int main(int argc, char **argv)
{
    bool is_replacement = getenv("BULKHEAD_REPLACEMENT") != NULL;
    bool is_stress = strcmp(argv[1], "marathon") != 0;

    seed = strtoull(argv[2], NULL, 10);
    kills_wanted = is_stress ? 0 : (int)seed;
    if (is_replacement)
        test_expect_death(); /* it exits unused if its parents revoke */
    if (is_stress && is_replacement)
        fault_plan_draw_for_replacement(seed);
    test_init(&argc, &argv);
    choose_policy(argv[1]);
    if (is_stress && !is_replacement) {
        is_survivor = test_rank == fault_plan_survivor(seed);
        fault_plan_draw(seed, test_rank, test_rank >= test_size - options.spares);
        fault_plan_enter(IN_START, true);
    }
    CHECK_OK(bulkhead_start(MPI_COMM_WORLD, &options, &team));
    fault_plan_leave();
    if (team != NULL) {
        int error = work_and_repair();

        if (error != MPI_SUCCESS) {
            CHECK_CLASS(error, BULKHEAD_ERR_DATA_LOST);
            CHECK(exposure >= options.copies);
        }
        CHECK(error != MPI_SUCCESS || !is_stress || progress.step == STEPS);
        /* Every rank says it, for stress.sh to compare. */
        printf("%s after %d repairs on %d ranks\n", error == MPI_SUCCESS ? "finished" : "lost",
               team->repairs, team->size);
        if (is_survivor && error != MPI_SUCCESS)
            await_failing_spares();
    }
    CHECK_OK(bulkhead_finish(&team));
    return test_finalize();
}
