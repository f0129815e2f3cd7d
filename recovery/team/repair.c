/* The repair of a team, in rounds. Each round shrinks the pool, tries one step on it, and ends in
 * one agreement; nothing is kept from a round that failed anywhere. */
#include "recovery/team/team.h"

#include "recovery/team/assignment.h"
#include "runtime/util/assert.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* Spawn attempts in one repair. A process failure can fail any one; an executable that cannot
     * start fails them all. */
    MAX_SPAWNS = 10,
    /* Respawning waits from this crash on: 10 ms, and twice as long each time, up to 5 s. */
    FIRST_BACKOFF = 3,
    BACKOFF_MICROSECONDS = 10000,
    MAX_DOUBLINGS = 9
};

/* What each member of the pool tells the others. A spare knows only its own part. */
struct member_state {
    struct bh_pool_member member;
    int32_t spawns, crashes, added_ranks, added_spares;
    bool is_finishing, has_checkpoint;
    uint64_t drained;
};

enum step {
    ASSIGN,
    SPAWN,
    GIVE_UP,
    REJECT,
    SHUT_DOWN
};

struct round {
    int size, rank;
    struct member_state team; /* the maximum over the members */
    struct bh_pool_member *members;
    struct bh_assignment assignment;
    struct bh_launch_record *records;
    enum step step;
    int rejection;
    MPI_Comm grown, work, side;
};

static bool allows(const struct bh_team_config *config, enum bulkhead_policy policy)
{
    bool has_fallback = config->policy == BULKHEAD_SPARES || config->policy == BULKHEAD_RESPAWN;

    return config->policy == policy || (has_fallback && config->fallback == policy);
}

static int survey(struct bh_team_state *state, struct round *round, bool is_finishing)
{
    struct member_state *team = &round->team, *all = bh_alloc((size_t)round->size * sizeof *all);
    int error;

    all[round->rank].member = (struct bh_pool_member){state->view.origin, bh_recovery_own_node()};
    all[round->rank].spawns = team->spawns;
    all[round->rank].crashes = state->view.origin != BH_NO_ORIGIN ? state->crashes : 0;
    all[round->rank].added_ranks = state->request.ranks;
    all[round->rank].added_spares = state->request.spares;
    all[round->rank].is_finishing = is_finishing;
    all[round->rank].has_checkpoint = state->has_checkpoint;
    all[round->rank].drained = state->drained;
    error =
        PMPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, sizeof *all, MPI_BYTE, state->pool);
    for (int i = 0; i < round->size && error == MPI_SUCCESS; i++) {
        round->members[i] = all[i].member;
        team->spawns = BH_MAX(team->spawns, all[i].spawns);
        team->crashes = BH_MAX(team->crashes, all[i].crashes);
        team->added_ranks = BH_MAX(team->added_ranks, all[i].added_ranks);
        team->added_spares = BH_MAX(team->added_spares, all[i].added_spares);
        team->is_finishing |= all[i].is_finishing;
        team->has_checkpoint |= all[i].has_checkpoint;
        team->drained = BH_MAX(team->drained, all[i].drained);
    }
    free(all);
    return error;
}

static int crashes_with(const struct round *round)
{
    return round->team.crashes + (round->assignment.failed_count > 0);
}

/* Lists in the assignment the processes to spawn, if any. */
static enum step choose_step(const struct bh_team_state *state, struct round *round)
{
    const struct bh_team_config *config = &state->config;
    const struct member_state *team = &round->team;
    bool may_spawn = team->spawns < MAX_SPAWNS;
    struct bh_team_change change = {0};

    if (may_spawn)
        change = (struct bh_team_change){team->added_ranks, team->drained};
    round->assignment = bh_assignment_create(state->origins, state->view.size, round->members,
                                             round->size, &change);
    if (team->is_finishing)
        return SHUT_DOWN;
    if (may_spawn)
        bh_assignment_list_wanted(
            &round->assignment,
            allows(config, BULKHEAD_RESPAWN) &&
                (config->crash_limit == 0 || crashes_with(round) < config->crash_limit),
            team->added_spares > 0 ? config->spares : 0);
    if (round->assignment.wanted_count > 0)
        return SPAWN;
    return round->assignment.vacancies == 0 || allows(config, BULKHEAD_SHRINK) ? ASSIGN : GIVE_UP;
}

static int make_communicators(const struct bh_team_state *state, struct round *round)
{
    int color = MPI_UNDEFINED, key = 0, error;

    for (int rank = 0; rank < round->assignment.width; rank++) {
        if (round->assignment.pool_ranks[rank] == round->rank) {
            color = 0;
            key = rank;
        }
    }
    /* Both from the pool, where the failure of a spare also ends the call. */
    error = PMPI_Comm_split(state->pool, color, key, &round->work);
    return error == MPI_SUCCESS ? PMPI_Comm_split(state->pool, color, key, &round->side) : error;
}

static int spawn(struct bh_team_state *state, struct round *round)
{
    const struct bh_spawn_order order = {round->assignment.wanted_count, round->assignment.wanted,
                                         ++round->team.spawns, round->team.drained};
    int excess = crashes_with(round) - FIRST_BACKOFF;

    if (excess >= 0 && order.attempt == 1)
        usleep(BACKOFF_MICROSECONDS << BH_MIN(excess, MAX_DOUBLINGS));
    return bh_recovery_spawn(state, &order, &round->grown);
}

/* At the start, of those that live to see it; and each time for a team that regrows. */
static int gather_records(const struct bh_team_state *state, struct round *round)
{
    const struct bh_launch_record own = bh_launch_own_record();

    if (!state->config.regrows &&
        !(state->initial_size > 0 && allows(&state->config, BULKHEAD_RESPAWN)))
        return MPI_SUCCESS;
    round->records = bh_alloc((size_t)round->size * sizeof own);
    return PMPI_Allgather(&own, sizeof own, MPI_BYTE, round->records, sizeof own, MPI_BYTE,
                          state->pool);
}

static void keep_records(struct bh_team_state *state, const struct round *round)
{
    state->record_count = state->config.width;
    state->records = bh_alloc((size_t)state->record_count * sizeof *state->records);
    for (int member = 0; member < round->size; member++)
        if (round->members[member].origin != BH_NO_ORIGIN)
            state->records[round->members[member].origin] = round->records[member];
}

static int attempt(struct bh_team_state *state, struct round *round, bool is_finishing)
{
    int error = MPI_SUCCESS;

    if (state->initial_size > 0)
        error = bh_options_agree(state, state->pool, &round->rejection);
    round->step = REJECT;
    if (error != MPI_SUCCESS || round->rejection != MPI_SUCCESS)
        return error;
    error = survey(state, round, is_finishing);
    if (error == MPI_SUCCESS)
        error = gather_records(state, round);
    if (error != MPI_SUCCESS)
        return error;
    round->step = choose_step(state, round);
    if (round->step == SPAWN)
        return spawn(state, round);
    return round->step == ASSIGN ? make_communicators(state, round) : MPI_SUCCESS;
}

static void swap_comms(MPI_Comm *a, MPI_Comm *b)
{
    MPI_Comm first = *a;

    *a = *b;
    *b = first;
}

/* Before the team takes its new members: counts the failures against their hosts. A process that
 * has just joined does not know where the failed ones ran. */
static void count_failures(struct bh_team_state *state, const struct round *round)
{
    const struct bh_assignment *assignment = &round->assignment;

    for (int i = 0, rank = 0; i < assignment->lost_count && state->nodes != NULL; i++) {
        int origin = assignment->lost[i];

        while (state->origins[rank] != origin)
            rank++;
        if (origin < state->record_count && state->records[origin].node == state->nodes[rank])
            state->records[origin].failures++;
    }
    for (int origin = 0; origin < state->record_count; origin++)
        if (assignment->drained != 0 && state->records[origin].node == assignment->drained)
            state->records[origin] = (struct bh_launch_record){0};
}

static void take_ranks(struct bh_team_state *state, const struct round *round)
{
    const struct bh_assignment *assignment = &round->assignment;
    size_t width = (size_t)assignment->width;
    bulkhead_team *view = &state->view;

    state->nodes = bh_realloc(state->nodes, width * sizeof *state->nodes);
    state->origins = bh_realloc(state->origins, width * sizeof *state->origins);
    state->pool_ranks = bh_realloc(state->pool_ranks, width * sizeof *state->pool_ranks);
    view->size = 0;
    for (int rank = 0; rank < assignment->width; rank++) {
        int member = assignment->pool_ranks[rank];

        if (member == BH_NO_ORIGIN)
            continue;
        if (member == round->rank) {
            view->rank = view->size;
            view->origin = assignment->origins[rank];
        }
        state->nodes[view->size] = round->members[member].node;
        state->origins[view->size] = assignment->origins[rank];
        if (assignment->origins[rank] < state->record_count) {
            struct bh_launch_record *record = &state->records[assignment->origins[rank]];

            record->is_away = record->node != round->members[member].node;
        }
        state->pool_ranks[view->size++] = member;
    }
    bh_assert(view->size == assignment->width - assignment->vacancies);
}

static void apply_assignment(struct bh_team_state *state, struct round *round)
{
    const struct bh_assignment *assignment = &round->assignment;
    bulkhead_team *view = &state->view;
    bool was_spare = view->origin == BH_NO_ORIGIN;

    if (assignment->drained != 0 && assignment->drained == bh_recovery_own_node())
        bh_recovery_leave_drained_host();
    if (round->rank == 0 && round->team.spawns == MAX_SPAWNS && bh_team_has_request(state))
        bh_log("warning: the team stays as it is, because no new process could be started; "
               "BULKHEAD_LOG=recovery says why");
    count_failures(state, round);
    take_ranks(state, round);
    view->repairs++;
    view->spares = assignment->spares;
    view->is_new = was_spare && view->repairs > 0;
    free(state->lost);
    view->lost = state->lost =
        bh_memdup(assignment->lost, (size_t)assignment->lost_count * sizeof(int));
    view->lost_count = assignment->lost_count;
    bh_recovery_move_revoke_root(view->comm, round->work);
    swap_comms(&view->comm, &round->work);
    swap_comms(&state->side, &round->side);
    state->broken = MPI_SUCCESS;
    state->has_checkpoint = round->team.has_checkpoint;
    free(state->members);
    state->members = round->rank == 0 ? round->records : NULL;
    if (round->rank == 0)
        round->records = NULL;
    state->request = (struct bh_team_request){0};
    state->drained = 0;
}

/* Returns whether the repair is over. */
static bool run_round(struct bh_team_state *state, struct round *round, bool is_finishing)
{
    int ok = attempt(state, round, is_finishing) == MPI_SUCCESS;

    if (!ok)
        PMPIX_Comm_revoke(state->pool);
    ok = PMPIX_Comm_agree(state->pool, &ok) == MPI_SUCCESS && ok;
    bh_trace(BH_LOG_RECOVERY, "repair round of %d processes: step %d, %d vacancies, ok %d",
             round->size, round->step, round->assignment.vacancies, ok);
    if (ok && round->records != NULL && state->initial_size > 0)
        keep_records(state, round);
    if (ok)
        state->initial_size = 0;
    if (ok && round->step != SPAWN)
        state->crashes = crashes_with(round);
    if (!ok && round->grown != MPI_COMM_NULL)
        PMPIX_Comm_revoke(round->grown);
    if (ok && round->step == SPAWN) {
        bh_recovery_send_state(state, round->grown);
        swap_comms(&state->pool, &round->grown);
    } else if (ok && round->step == ASSIGN) {
        apply_assignment(state, round);
    } else if (ok) {
        state->is_shut_down = true;
        bh_respawn_cancel_early(state);
    }
    return ok && round->step != SPAWN;
}

int bh_recovery_repair(struct bh_team_state *state, MPI_Comm from, bool is_finishing)
{
    struct round round = {0};
    MPI_Comm pool;
    bool is_over = false;

    /* This wakes the spares. */
    if (state->view.spares > 0)
        PMPIX_Comm_revoke(state->pool);
    for (; !is_over; from = state->pool) {
        round = (struct round){.team.spawns = round.team.spawns,
                               .grown = MPI_COMM_NULL,
                               .work = MPI_COMM_NULL,
                               .side = MPI_COMM_NULL};
        PMPIX_Comm_shrink(from, &pool);
        bh_recovery_clear_revoke_root(pool);
        PMPI_Comm_set_errhandler(pool, MPI_ERRORS_RETURN);
        PMPI_Comm_size(pool, &round.size);
        PMPI_Comm_rank(pool, &round.rank);
        bh_free_comm(&state->pool);
        state->pool = pool;
        round.members = bh_alloc((size_t)round.size * sizeof *round.members);
        is_over = run_round(state, &round, is_finishing);
        bh_free_comm(&round.grown);
        bh_free_comm(&round.work);
        bh_free_comm(&round.side);
        free(round.members);
        free(round.records);
        bh_assignment_destroy(&round.assignment);
    }
    bh_team_publish(state);
    if (allows(&state->config, BULKHEAD_RESPAWN) || round.team.spawns > 0)
        bh_recovery_ignore_unused_replacements();
    return round.step == ASSIGN    ? MPI_SUCCESS
           : round.step == GIVE_UP ? BULKHEAD_ERR_NO_REPLACEMENT
           : round.step == REJECT  ? round.rejection
                                   : MPIX_ERR_REVOKED;
}
