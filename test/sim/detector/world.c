#include "test/sim/detector/world.h"

#include <stdlib.h>
#include <string.h>

/* An event that waits for a thaw or for a partition to heal. */
struct deferred {
    struct bh_list link;
    sim_handler *handler;
    int from;
    size_t size;
    uint64_t data[];
};

struct plan {
    enum action action;
    int argument;
};

struct loss {
    int rank;
    enum bh_control_loss kind;
};

bool set_has(const struct int_set *set, int item)
{
    for (int i = set->count - 1; i >= 0; i--)
        if (set->items[i] == item)
            return true;
    return false;
}

static bool set_add(struct int_set *set, int item)
{
    if (set_has(set, item))
        return false;
    set->items = bh_realloc(set->items, (size_t)(set->count + 1) * sizeof item);
    set->items[set->count++] = item;
    return true;
}

static bool set_remove(struct int_set *set, int item)
{
    for (int i = 0; i < set->count; i++)
        if (set->items[i] == item) {
            set->items[i] = set->items[--set->count];
            return true;
        }
    return false;
}

struct process *world_process(const struct sim *sim, int rank)
{
    return &((struct world *)sim->world)->processes[rank];
}

static int job_start(const struct sim *sim, int job)
{
    const struct world *world = sim->world;

    if (job == 0)
        return 0;
    return job < MAX_JOBS && world->options.job_starts[job - 1] != 0
               ? world->options.job_starts[job - 1]
               : sim->size;
}

static int job_of(const struct sim *sim, int rank)
{
    int job = 0;

    while (rank >= job_start(sim, job + 1))
        job++;
    return job;
}

static int job_size(const struct sim *sim, int rank)
{
    return job_start(sim, job_of(sim, rank) + 1) - job_start(sim, job_of(sim, rank));
}

bh_peer_id world_id(const struct sim *sim, int rank)
{
    int job = job_of(sim, rank);

    return bh_peer_id_of((uint32_t)job, rank - job_start(sim, job));
}

int world_rank(const struct sim *sim, bh_peer_id id)
{
    return job_start(sim, (int)bh_job_of(id)) + (int)(uint32_t)id;
}

static bool is_over(const struct sim *sim, int rank)
{
    return sim->ranks[rank].crashed || world_process(sim, rank)->has_left;
}

bool world_is_running(const struct sim *sim, int rank)
{
    return !is_over(sim, rank) && !world_process(sim, rank)->is_frozen;
}

static bool is_partitioned(const struct sim *sim, int from, int to)
{
    const struct world *world = sim->world;
    int a = world->processes[from].node, b = world->processes[to].node;

    return a < MAX_NODES && b < MAX_NODES && world->is_partitioned[a][b];
}

/* Returns whether the event can be handled now; else keeps it for later. */
static bool arrives(struct sim *sim, int rank, int from, sim_handler *handler, const void *data,
                    size_t size)
{
    struct process *process = world_process(sim, rank);

    if (is_over(sim, rank))
        return false;
    if (!process->is_frozen && !is_partitioned(sim, from, rank))
        return true;

    struct deferred *deferred = bh_alloc(sizeof *deferred + size);
    *deferred = (struct deferred){.handler = handler, .from = from, .size = size};
    if (size > 0)
        memcpy(deferred->data, data, size);
    bh_list_append(&process->backlog, &deferred->link);
    return false;
}

static void release_backlog(struct sim *sim, int rank)
{
    struct bh_list *backlog = &world_process(sim, rank)->backlog, end;

    bh_list_append(backlog, &end);
    for (struct bh_list *link; (link = bh_list_pop(backlog)) != &end;) {
        struct deferred *deferred = bh_container_of(link, struct deferred, link);

        deferred->handler(sim, rank, deferred->from, deferred->data, deferred->size);
        free(deferred);
    }
}

static void flush(struct process *process);

static void on_flush(struct sim *sim, int rank, int from, const void *data, size_t size)
{
    if (!arrives(sim, rank, from, on_flush, data, size))
        return;
    world_process(sim, rank)->flush_is_posted = false;
    flush(world_process(sim, rank));
}

static void flush_soon(struct process *process)
{
    if (!process->flush_is_posted)
        sim_post(process->sim, process->rank, 0, on_flush, NULL, 0);
    process->flush_is_posted = true;
}

static void on_timer(struct sim *sim, int rank, int from, const void *data, size_t size)
{
    struct process *process = world_process(sim, rank);

    if (!arrives(sim, rank, from, on_timer, data, size) ||
        *(const int64_t *)data != process->timer_due)
        return;
    process->timer_due = INT64_MAX;
    bh_detector_tick(process->detector);
    flush(process);
}

static void on_loss(struct sim *sim, int rank, int from BH_UNUSED, const void *data, size_t size)
{
    const struct loss *loss = data;
    struct process *process = world_process(sim, rank);

    /* A refusal answers a connect, so it needs both directions. */
    if (loss->kind != BH_CONTROL_GRACEFUL_CLOSE && is_partitioned(sim, rank, loss->rank)) {
        sim_post(sim, rank, TIMEOUT / 4, on_loss, data, size);
    } else if (arrives(sim, rank, loss->rank, on_loss, data, size)) {
        bh_detector_on_loss(process->detector, world_id(sim, loss->rank), loss->kind,
                            process->is_finalizing);
        flush_soon(process);
    }
}

/* Not in order with the last messages of the rank that is lost. */
static void post_loss(struct sim *sim, int rank, int lost, enum bh_control_loss kind)
{
    sim_post(sim, rank, sim_delay(sim, sim->latency), on_loss, &(struct loss){lost, kind},
             sizeof(struct loss));
}

static void close_connections(struct sim *sim, int rank)
{
    const struct process *process = world_process(sim, rank);

    for (int i = 0; i < process->contacts.count; i++)
        post_loss(sim, process->contacts.items[i], rank,
                  process->has_left ? BH_CONTROL_GRACEFUL_CLOSE : BH_CONTROL_CLOSED);
}

static void flush(struct process *process)
{
    struct sim *sim = process->sim;

    bh_detector_flush(process->detector);
    if (process->must_finalize && !process->has_finalized) {
        process->has_finalized = true;
        bh_detector_finalize(process->detector);
        bh_detector_flush(process->detector);
    }
    if (bh_detector_may_leave(process->detector) && !is_over(sim, process->rank)) {
        sim_trace(sim, "%d leaves", process->rank);
        process->has_left = process->abort_status == 0;
        if (process->has_left)
            close_connections(sim, process->rank);
        else
            sim_crash(sim, process->rank);
    }

    int64_t due = BH_MAX(bh_detector_next_tick(process->detector), sim->now);
    if (due < process->timer_due && !((struct world *)sim->world)->options.is_timeless) {
        process->timer_due = due;
        sim_post(sim, process->rank, due - sim->now, on_timer, &due, sizeof due);
    }
}

static void on_message(struct sim *sim, int rank, int from, const void *data, size_t size)
{
    struct bh_heartbeat message;

    if (!arrives(sim, rank, from, on_message, data, size))
        return;
    SIM_CHECK(sim, bh_heartbeat_decode(data, size, &message), "%d sent an invalid message", from);
    bh_detector_on_message(world_process(sim, rank)->detector, world_id(sim, from), &message);
    flush_soon(world_process(sim, rank));
}

static int64_t callback_now(void *context)
{
    return ((struct process *)context)->sim->now;
}

static void callback_send(void *context, bh_peer_id id, const struct bh_heartbeat *message)
{
    struct process *process = context;
    struct sim *sim = process->sim;
    const struct world *world = sim->world;
    int to = world_rank(sim, id);
    size_t size = bh_heartbeat_size(&message->header);

    if (sim->ranks[process->rank].crashed)
        return;
    if (set_add(&process->contacts, to)) {
        set_add(&world_process(sim, to)->contacts, process->rank);
        if (is_over(sim, to))
            post_loss(sim, process->rank, to, BH_CONTROL_REFUSED);
    }
    if (world->is_starting && world->options.is_timeless)
        return;

    void *bytes = bh_realloc(NULL, size);
    bh_heartbeat_encode(message, bytes);
    sim_send(sim, process->rank, to, 0, on_message, bytes, size);
    free(bytes);
}

static struct process *named(void *context, bh_peer_id id)
{
    const struct sim *sim = ((struct process *)context)->sim;

    return world_process(sim, world_rank(sim, id));
}

static uint64_t callback_node_of(void *context, bh_peer_id id)
{
    return (uint64_t)named(context, id)->node;
}

static bool callback_is_delayed(void *context, bh_peer_id id)
{
    return named(context, id)->is_delayed;
}

static bool callback_can_fence(void *context, bh_peer_id id)
{
    const struct sim *sim = named(context, id)->sim;

    return !((struct world *)sim->world)->options.cannot_fence &&
           !is_over(sim, named(context, id)->rank);
}

static bool callback_fence(void *context, bh_peer_id id)
{
    const struct process *process = context;
    struct process *target = named(context, id);

    if (is_over(process->sim, process->rank) || !callback_can_fence(context, id))
        return false;
    target->was_fenced = true;
    sim_crash(target->sim, target->rank);
    return true;
}

static bool callback_is_out_of_descriptors(void *context BH_UNUSED)
{
    return false;
}

/* If all ranks that knew of a finalize have failed, nothing can tell it from a failure. */
static bool is_finalize_known(const struct sim *sim)
{
    for (int rank = 0; rank < sim->size; rank++)
        if (world_is_running(sim, rank) && world_process(sim, rank)->has_finalized)
            return true;
    return false;
}

static void deliver_failure(struct process *process, struct process *target, int detected_by)
{
    struct sim *sim = process->sim;

    sim_trace(sim, "%d learns that %d has failed, by source %d", process->rank, target->rank,
              detected_by);
    set_add(&process->failed, target->rank);
    check_one_side(process, target);
    set_remove(&process->unresponsive, target->rank);
    if (target->has_left) {
        SIM_CHECK(sim, !is_finalize_known(sim), "%d takes the finalize of %d for a failure",
                  process->rank, target->rank);
    } else if (detected_by != BH_DETECTED_BY_SILENCE) {
        SIM_CHECK(sim, sim->ranks[target->rank].crashed, "%d takes %d for failed", process->rank,
                  target->rank);
    } else if (target->node == process->node) {
        callback_fence(process, world_id(sim, target->rank));
    }
}

static void callback_deliver(void *context, const struct bh_ft_event *event)
{
    struct process *process = context;
    struct sim *sim = process->sim;
    bool is_own_job = bh_job_of(event->subject) == bh_job_of(world_id(sim, process->rank));

    if (sim->ranks[process->rank].crashed)
        return;
    process->last_event = sim->now;
    if (event->kind == BH_FT_EVENT_FAILURE) {
        deliver_failure(process, named(context, event->subject), event->detail);
    } else if (event->kind == BH_FT_EVENT_REVOKE) {
        sim_trace(sim, "%d learns of revoke %d", process->rank, (int)event->subject);
        SIM_CHECK(sim, set_add(&process->revoked, (int)event->subject), "%d gets revoke %d twice",
                  process->rank, (int)event->subject);
    } else if (event->kind == BH_FT_EVENT_ABORT && is_own_job) {
        process->abort_status = event->detail;
        for (int rank = 0; rank < sim->size; rank++)
            process->exits_before_abort += is_over(sim, rank);
        world_plan(sim, process->rank, TIMEOUT, CRASH, 0); /* if its neighbors do not answer */
    } else if (event->kind == BH_FT_EVENT_FINALIZED && is_own_job) {
        process->must_finalize = true;
    }
}

static void callback_responsiveness(void *context, bh_peer_id id, bool is_responsive)
{
    struct process *process = context;
    int rank = named(context, id)->rank;

    sim_trace(process->sim, "%d finds %d %s", process->rank, rank,
              is_responsive ? "responsive" : "unresponsive");
    SIM_CHECK(process->sim, (is_responsive ? set_remove : set_add)(&process->unresponsive, rank),
              "%d is told the same of %d twice", process->rank, rank);
}

static void callback_exit(void *context, enum bh_exit_reason reason)
{
    struct process *process = context;

    sim_trace(process->sim, "%d exits for reason %d", process->rank, reason);
    process->exit_reason = (int)reason;
    /* As in the library, one that quits stays a moment for the event to get out. */
    world_plan(process->sim, process->rank, reason == BH_EXIT_EVICTED ? 0 : 50 * BH_MILLISECOND,
               CRASH, 0);
}

static bool callback_is_connected(void *context, uint32_t job)
{
    return ((struct process *)context)->connected_jobs >> job & 1;
}

static void act(struct process *process, const struct plan *plan)
{
    struct sim *sim = process->sim;
    struct bh_detector *detector = process->detector;

    if (plan->action == REVOKE)
        bh_detector_revoke(detector, (uint64_t)plan->argument);
    else if (plan->action == REPORT_FAILURE && sim->ranks[plan->argument].crashed)
        bh_detector_on_failure(detector, world_id(sim, plan->argument), BH_DETECTED_INDIRECTLY);
    else if (plan->action == BREAK_LINK)
        bh_detector_on_loss(detector, world_id(sim, plan->argument), BH_CONTROL_BROKEN, false);
    else if (plan->action == FAIL_PROBE)
        bh_detector_on_loss(detector, world_id(sim, plan->argument), BH_CONTROL_PARTITIONED, false);
    else if (plan->action == ABORT)
        bh_detector_abort(detector, plan->argument);
    else if (plan->action == FINALIZE)
        process->must_finalize = true;
    else if (plan->action == JOIN)
        bh_detector_join(detector, (uint32_t)job_of(sim, plan->argument),
                         job_size(sim, plan->argument));
    flush(process);
}

static void on_plan(struct sim *sim, int rank, int from, const void *data, size_t size)
{
    const struct plan *plan = data;
    struct process *process = world_process(sim, rank);

    if (process->has_left)
        return;
    if (plan->action == CRASH) {
        sim_crash(sim, rank);
    } else if (plan->action == FREEZE || plan->action == THAW) {
        sim_trace(sim, "%d %s", rank, plan->action == FREEZE ? "freezes" : "thaws");
        process->is_frozen = plan->action == FREEZE;
        release_backlog(sim, rank);
    } else if (arrives(sim, rank, from, on_plan, data, size)) {
        act(process, plan);
    }
}

void world_plan(struct sim *sim, int rank, int64_t delay, enum action action, int argument)
{
    sim_post(sim, rank, delay, on_plan, &(struct plan){action, argument}, sizeof(struct plan));
}

void world_partition(struct sim *sim, int from_node, int to_node, bool is_down)
{
    sim_trace(sim, "node %d to node %d: %s", from_node, to_node,
              is_down ? "partitioned" : "healed");
    ((struct world *)sim->world)->is_partitioned[from_node][to_node] = is_down;
    for (int rank = 0; rank < sim->size && !is_down; rank++)
        release_backlog(sim, rank);
}

void world_run_for(struct sim *sim, int64_t duration)
{
    int64_t until = sim->now + duration;

    sim_run(sim, until);
    sim->now = until;
}

static void start_process(struct sim *sim, int rank, const struct world_options *options)
{
    static const struct bh_detector_callbacks callbacks = {callback_now,
                                                           callback_send,
                                                           callback_node_of,
                                                           callback_is_delayed,
                                                           callback_can_fence,
                                                           callback_fence,
                                                           callback_is_out_of_descriptors,
                                                           callback_deliver,
                                                           callback_responsiveness,
                                                           callback_exit,
                                                           callback_is_connected};
    struct process *process = world_process(sim, rank);

    *process = (struct process){.sim = sim,
                                .rank = rank,
                                .node = options->is_round_robin
                                            ? rank % options->nodes
                                            : (int)((int64_t)rank * options->nodes / options->size),
                                .timer_due = INT64_MAX,
                                .exit_reason = STAYS};
    bh_list_init(&process->backlog);
    process->detector = bh_detector_create(
        &(struct bh_detector_config){world_id(sim, rank), job_size(sim, rank), TIMEOUT,
                                     !options->all_sides_continue, &callbacks, process});
}

struct world *world_create(struct sim *sim, struct world_options options)
{
    struct world *world = bh_alloc(sizeof *world);

    sim_populate(sim, options.size);
    sim->world = world;
    sim->on_crash = close_connections;
    /* At its most erratic a message then takes a fifth of what makes a rank unresponsive. */
    sim->latency = 50 * BH_MICROSECOND;
    sim->is_erratic = !options.is_timeless && !sim_one_in(sim, 3);
    world->options = options;
    world->processes = bh_alloc((size_t)options.size * sizeof(struct process));
    for (int rank = 0; rank < options.size; rank++)
        start_process(sim, rank, &options);
    world->is_starting = true;
    for (int rank = 0; rank < options.size; rank++)
        flush(&world->processes[rank]);
    world->is_starting = false;
    return world;
}

void world_destroy(struct sim *sim)
{
    struct world *world = sim->world;

    for (struct process *each = world->processes; each < world->processes + sim->size; each++) {
        bh_detector_destroy(each->detector);
        bh_list_for_each_safe (link, &each->backlog)
            free(bh_container_of(link, struct deferred, link));
        free(each->contacts.items);
        free(each->failed.items);
        free(each->revoked.items);
        free(each->unresponsive.items);
    }
    free(world->processes);
    free(world);
}
