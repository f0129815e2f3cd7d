#include "test/sim/agree/world.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Its vote follows it. */
struct message {
    struct bh_list link;
    int from;
    enum bh_plane plane;
    uint64_t number;
};

static struct member *member_at(struct sim *sim, int rank)
{
    return &((struct world *)sim->world)->members[rank];
}

static struct member *member_of(struct bh_consensus *consensus)
{
    return bh_container_of(consensus, struct member, consensus);
}

static const struct bh_vote *vote_of(const struct message *message)
{
    return (const void *)(message + 1);
}

static bool process_one(struct member *member, enum bh_plane plane)
{
    struct bh_list *link = bh_list_pop(&member->backlog[plane]);

    if (link == NULL)
        return false;

    struct message *message = bh_container_of(link, struct message, link);

    bh_consensus_on_message(&member->consensus, message->from, plane, message->number,
                            vote_of(message));
    free(message);
    return true;
}

static void on_entry(struct sim *sim, int rank, int from, const void *data, size_t size);
static void on_progress(struct sim *sim, int rank, int from, const void *data, size_t size);

/* The lock holder polls some time after an arrival, so the service thread may get in between. */
static void wake(struct member *member)
{
    struct sim *sim = member->world->sim;

    if (member->is_inside)
        sim_post(sim, member->rank, sim->is_erratic ? sim_delay(sim, 1) - 1 : 0, on_progress, NULL,
                 0);
}

static void leave_if_served(struct member *member, int decided_before)
{
    const struct plan *plan = &member->world->plan;
    struct sim *sim = member->world->sim;

    if (member->decided > decided_before) {
        while (process_one(member, BH_PLANE_CONTROL))
            continue;
    }
    if (member->started < plan->rounds && member->started - member->decided < plan->window) {
        member->is_inside = false;
        sim_post(sim, member->rank, plan->pause > 0 ? sim_delay(sim, plan->pause) : 0, on_entry,
                 NULL, 0);
    } else if (member->decided == plan->rounds) {
        member->is_inside = false;
    }
}

static bool process_failure(struct member *member)
{
    for (int i = 0; i < member->log.count; i++) {
        if (!bh_rank_set_has(&member->consensus.tree.failed, member->log.at[i])) {
            bh_consensus_on_failure(&member->consensus, member->log.at[i]);
            return true;
        }
    }
    return false;
}

/* Processes one input, from the three sources in any order. */
static void on_progress(struct sim *sim, int rank, BH_UNUSED int from, BH_UNUSED const void *data,
                        BH_UNUSED size_t size)
{
    struct member *member = member_at(sim, rank);
    int decided_before = member->decided, first = sim_below(sim, 3);

    for (int i = 0; i < 3 && member->is_inside; i++) {
        int source = (first + i) % 3;

        if (source == 2 ? process_failure(member) : process_one(member, source)) {
            leave_if_served(member, decided_before);
            wake(member);
            return;
        }
    }
}

/* Rank r clears bit r % 64 of the flags, so a decision shows who contributed. */
static void on_entry(struct sim *sim, int rank, BH_UNUSED int from, BH_UNUSED const void *data,
                     BH_UNUSED size_t size)
{
    struct member *member = member_at(sim, rank);
    const struct bh_rank_set *failed = &member->consensus.tree.failed;
    int decided_before = member->decided, number = member->started++;
    struct record *record = &member->records[number];
    struct bh_vote vote = BH_VOTE_BLANK(BH_VOTE_UP);

    member->is_inside = true;
    while (sim_below(sim, 4) > 0 && process_failure(member))
        continue;
    for (int i = 0; i < failed->count; i++) {
        bh_rank_set_add(&record->known_failed, failed->at[i]);
        if (!sim_one_in(sim, 8))
            bh_rank_set_add(&record->acknowledged, failed->at[i]);
    }
    record->started = true;
    record->proposal = vote.proposal = sim_random(sim);
    vote.flags[rank / 32 % 2] &= ~(UINT32_C(1) << rank % 32);
    sim_trace(sim, "%d starts round %d", rank, number);
    bh_consensus_start(&member->consensus, (uint64_t)number, &vote, &record->acknowledged);
    leave_if_served(member, decided_before);
    wake(member);
}

static void on_arrival(struct sim *sim, int rank, int from, const void *data, size_t size)
{
    static const char *const kinds[] = {"vote", "decision", "query"};
    struct member *member = member_at(sim, rank);
    const struct message *message = data;
    bool is_control = message->plane == BH_PLANE_CONTROL;

    sim_trace(sim, "%d gets a %s for round %" PRIu64 " from %d on the %s plane", rank,
              kinds[vote_of(message)->kind], message->number, from,
              is_control ? "control" : "data");
    SIM_CHECK(sim, bh_vote_is_valid(vote_of(message), size - sizeof *message, sim->size),
              "%d sent a malformed vote", from);
    if (is_control &&
        (bh_rank_set_has(&member->log, from) ||
         bh_consensus_answer(&member->consensus, from, message->number, vote_of(message))))
        return;
    bh_list_append(&member->backlog[message->plane],
                   &((struct message *)bh_memdup(data, size))->link);
    wake(member);
}

static void send_vote(struct bh_consensus *consensus, int to, enum bh_plane plane, uint64_t number,
                      const struct bh_vote *vote)
{
    struct member *member = member_of(consensus);
    struct sim *sim = member->world->sim;
    size_t size = sizeof(struct message) + bh_vote_size(vote);
    struct message *message = bh_alloc(size);

    /* The library sends a vote that is too long for an active message over the control plane
     * alone. */
    if (sim->is_erratic && vote->failure_count > sim->seed % 8)
        plane = BH_PLANE_CONTROL;
    int per_node = BH_MAX(member->world->plan.per_node, 1);

    member->world->sent_between_nodes += member->rank / per_node != to / per_node;
    *message = (struct message){.from = member->rank, .plane = plane, .number = number};
    memcpy(message + 1, vote, bh_vote_size(vote));
    sim_send(sim, member->rank, to, plane, on_arrival, message, size);
    /* The library repeats a message on the control plane when the data plane is full. */
    if (plane == BH_PLANE_DATA && sim->is_erratic && sim_one_in(sim, 16)) {
        message->plane = BH_PLANE_CONTROL;
        sim_send(sim, member->rank, to, BH_PLANE_CONTROL, on_arrival, message, size);
    }
    free(message);
}

static void failure_reported(struct bh_consensus *consensus, int rank)
{
    struct member *member = member_of(consensus);
    struct sim *sim = member->world->sim;

    SIM_CHECK(sim, !world_survives(member->world, rank),
              "%d was told that %d has failed, which lives", member->rank, rank);
    if (rank == member->rank)
        sim_crash(sim, rank);
    else
        bh_rank_set_add(&member->log, rank);
}

static void decided(struct bh_consensus *consensus, uint64_t number, const struct bh_vote *decision)
{
    struct member *member = member_of(consensus);
    struct world *world = member->world;
    struct record *record = &member->records[number];

    record->is_decided_alive = !world->sim->ranks[member->rank].crashed;
    sim_trace(world->sim, "%d decides round %" PRIu64 ": flags %08x%08x, %u failed", member->rank,
              number, decision->flags[1], decision->flags[0], decision->failure_count);
    SIM_CHECK(world->sim, record->started && record->decision == NULL,
              "%d decided round %" PRIu64 " twice or unasked", member->rank, number);
    record->decision = bh_memdup(decision, bh_vote_size(decision));
    member->decided++;
    world->last_decision = world->sim->now;
}

static void on_failure_report(struct sim *sim, int rank, BH_UNUSED int from, const void *data,
                              BH_UNUSED size_t size)
{
    int failed_rank = *(const int *)data;

    sim_trace(sim, "%d hears that %d has failed", rank, failed_rank);
    bh_rank_set_add(&member_at(sim, rank)->log, failed_rank);
    wake(member_at(sim, rank));
}

static void report_failure(struct sim *sim, int failed_rank)
{
    const struct world *world = sim->world;

    for (int rank = 0; rank < sim->size; rank++)
        if (rank != failed_rank)
            sim_post(sim, rank, sim_delay(sim, world->plan.report_time), on_failure_report,
                     &failed_rank, sizeof failed_rank);
}

static void on_eviction(struct sim *sim, int rank, BH_UNUSED int from, BH_UNUSED const void *data,
                        BH_UNUSED size_t size)
{
    sim_trace(sim, "%d is evicted", rank);
    member_at(sim, rank)->is_evicted = true;
    report_failure(sim, rank);
}

void world_evict(struct world *world, int rank, int64_t delay)
{
    sim_post(world->sim, rank, delay, on_eviction, NULL, 0);
}

bool world_survives(const struct world *world, int rank)
{
    return !world->sim->ranks[rank].crashed && !world->members[rank].is_evicted;
}

/* Every other node is short of a rank, unless the schedule is that of seed 0. */
static struct bh_rank_set leaders_of(const struct sim *sim, const struct plan *plan)
{
    struct bh_rank_set leaders = {0};

    for (int rank = 0; rank < plan->size && plan->per_node > 1;
         rank += plan->per_node - (sim->seed != 0 && leaders.count % 2 == 0))
        bh_rank_set_add(&leaders, rank);
    return leaders;
}

void world_create(struct world *world, struct sim *sim, const struct plan *plan)
{
    static const struct bh_consensus_callbacks callbacks = {send_vote, failure_reported, decided};

    sim_populate(sim, plan->size);
    sim->world = world;
    sim->on_crash = report_failure;
    *world = (struct world){sim, *plan, bh_alloc((size_t)plan->size * sizeof(struct member))};
    for (int rank = 0; rank < plan->size; rank++) {
        struct member *member = &world->members[rank];

        member->world = world;
        member->rank = rank;
        member->records = bh_alloc((size_t)plan->rounds * sizeof *member->records);
        bh_list_init(&member->backlog[BH_PLANE_DATA]);
        bh_list_init(&member->backlog[BH_PLANE_CONTROL]);
        bh_consensus_init(&member->consensus, &callbacks, plan->size, rank, plan->radix,
                          leaders_of(sim, plan));
    }
}

void world_run(struct world *world)
{
    /* Far beyond any sum of delays: only a protocol that never falls silent gets there. */
    const int64_t deadline = INT64_C(1) << 30;

    for (int rank = 0; rank < world->plan.size; rank++)
        leave_if_served(&world->members[rank], 0);
    SIM_CHECK(world->sim, sim_run(world->sim, deadline), "messages never stop");
    world_check(world);
}

void world_destroy(struct world *world)
{
    for (int rank = 0; rank < world->plan.size; rank++) {
        struct member *member = &world->members[rank];

        for (int number = 0; number < world->plan.rounds; number++) {
            free(member->records[number].known_failed.at);
            free(member->records[number].acknowledged.at);
            free(member->records[number].decision);
        }
        for (int plane = BH_PLANE_DATA; plane <= BH_PLANE_CONTROL; plane++) {
            bh_list_for_each_safe (link, &member->backlog[plane])
                free(bh_container_of(link, struct message, link));
        }
        bh_consensus_destroy(&member->consensus);
        free(member->records);
        free(member->log.at);
    }
    free(world->members);
}
