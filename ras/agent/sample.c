#include "ras/agent/sample.h"

#include "coll/stats.h"
#include "comm/ops/polling.h"
#include "ft/agree/agree.h"
#include "ras/agent/activity.h"
#include "ras/agent/team.h"
#include "runtime/control/service.h"
#include "runtime/proc/job.h"
#include "runtime/proc/root_job.h"
#include "runtime/progress/progress.h"
#include "runtime/transport/ucx/ucx.h"

#include <errno.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/version.h>

enum {
    MAX_BLOCKED_THREADS = 64,
    STEP_MASK = (1 << 30) - 1 /* the bits of a collective's number that its tag keeps */
};

struct blocked_call {
    struct bh_ras_blocked blocked;
    struct bh_ras_target targets[BH_WAIT_STATE_MAX_DEPENDENCIES];
    int count;
};

struct sample {
    struct blocked_call *calls;
    int call_count;
    struct bh_ras_answer answer;
};

static struct {
    struct bh_ras_job job;
    int64_t started_at;
    _Atomic int64_t finalizing_since;
} self;

void bh_ras_sample_init(void)
{
    const char *pmix = PMIx_Get_version();

    self.started_at = bh_now() - BH_MAX(bh_wall_time() - bh_root_job().started, 0);
    self.finalizing_since = 0;
    self.job = (struct bh_ras_job){BH_RAS_WIRE_VERSION, bh_root_job().number, bh_self->id,
                                   .bulkhead = BH_VERSION};
    snprintf(self.job.program, sizeof self.job.program, "%s", program_invocation_short_name);
    /* Asking would load UCX into a job that does without it. */
    snprintf(self.job.ucx, sizeof self.job.ucx, "%s",
             bh_ucx_running ? bh_ucx_version() : UCT_VERNO_STRING);
    pmix += strcspn(pmix, "0123456789");
    snprintf(self.job.pmix, sizeof self.job.pmix, "%.*s", (int)strcspn(pmix, " "), pmix);
}

void bh_ras_sample_finalizing(void)
{
    atomic_compare_exchange_strong(&self.finalizing_since, &(int64_t){0}, bh_now());
}

struct bh_ras_job bh_ras_sample_job(void)
{
    struct bh_process_status status = bh_process_status_read();
    struct bh_ras_job now = self.job;

    memcpy(now.network, status.network, sizeof now.network);
    now.wall_time = bh_wall_time();
    now.uptime = bh_now() - self.started_at;
    return now;
}

static int by_id(const void *left, const void *right)
{
    const struct bh_ras_identity *a = left, *b = right;

    return (a->id > b->id) - (a->id < b->id);
}

/* A process that is known only by name keeps the state ANSWERED, and is left out. */
static void identify(const struct bh_peer *peer, struct bh_ras_identity *identity)
{
    const struct bh_address *address = peer->address;

    identity->id = peer->id;
    if (address != NULL) {
        identity->node = address->node;
        identity->pid = address->pid;
        identity->state = BH_RAS_SILENT;
        memcpy(identity->host, address->host, sizeof address->host);
    }
    if (peer->finalized)
        identity->state = BH_RAS_FINALIZED;
    if (peer->dead) {
        identity->state = BH_RAS_DEAD;
        identity->detected_by = BH_DETECTED_INDIRECTLY;
        identity->death_time = bh_wall_time();
    }
}

void bh_ras_sample_peers(struct evbuffer *out, int count)
{
    struct bh_ras_identity *identities = bh_alloc((size_t)count * sizeof *identities);

    for (int i = 0; i < count; i++)
        identify(bh_peer_at(i), &identities[i]);
    for (int i = 0, failures = bh_failure_count(); i < failures; i++) {
        const struct bh_failure *failure = bh_failure_at(i);

        if (failure->peer->index < count) {
            identities[failure->peer->index].detected_by = (uint8_t)failure->detected_by;
            identities[failure->peer->index].death_time = failure->wall_time;
        }
    }
    qsort(identities, (size_t)count, sizeof *identities, by_id);
    for (int i = 0; i < count; i++)
        if (identities[i].state != BH_RAS_ANSWERED)
            bh_ras_put(out, BH_RAS_IDENTITY, &identities[i], sizeof identities[i]);
    free(identities);
}

static enum bh_ras_target_kind kind_of(const struct bh_dependency *dependency)
{
    if (dependency->round_kind == BH_ROUND_WINDOW)
        return dependency->tag >= 0 ? BH_RAS_LOCK : BH_RAS_WINDOW;
    if (dependency->round_kind != BH_ROUND_NONE)
        return dependency->round_kind == BH_ROUND_AGREEMENT ? BH_RAS_AGREEMENT : BH_RAS_UNIFORM;
    if (dependency->is_collective && dependency->tag >= 0)
        return BH_RAS_COLLECTIVE;
    if (dependency->is_receive)
        return BH_RAS_RECEIVE;
    return dependency->peer != NULL ? BH_RAS_SEND : BH_RAS_OPAQUE;
}

static int listeners_last(const void *left, const void *right)
{
    const struct bh_wait_state *a = left, *b = right;

    return a->listens - b->listens;
}

static void read_wait_states(struct sample *sample)
{
    struct bh_wait_state *states = bh_alloc((MAX_BLOCKED_THREADS + 1) * sizeof *states);
    int64_t now = bh_now();

    sample->call_count = bh_wait_states_read(states, MAX_BLOCKED_THREADS);
    sample->call_count += bh_polls_read(&states[sample->call_count]);
    qsort(states, (size_t)sample->call_count, sizeof *states, listeners_last);
    sample->calls = bh_alloc((size_t)sample->call_count * sizeof *sample->calls);
    for (int i = 0; i < sample->call_count; i++) {
        const struct bh_wait_state *state = &states[i];
        struct blocked_call *call = &sample->calls[i];

        call->count = BH_MIN(state->count, BH_WAIT_STATE_MAX_DEPENDENCIES);
        call->blocked = (struct bh_ras_blocked){BH_MAX(now - state->since, 0), state->needs_all,
                                                state->count > call->count,
                                                .listens = state->listens, .polls = state->polls};
        snprintf(call->blocked.call, sizeof call->blocked.call, "%s", state->call);
        for (int j = 0; j < call->count; j++) {
            const struct bh_dependency *dependency = &state->dependencies[j];

            call->targets[j] = (struct bh_ras_target){
                .context = dependency->context,
                .peer = dependency->peer != NULL ? dependency->peer->id : BH_RAS_ANYONE,
                .step = dependency->round,
                .tag = dependency->tag,
                .kind = kind_of(dependency)};
        }
    }
    free(states);
}

static void resolve_target(struct bh_ras_target *target,
                           const struct bh_ras_comm_record *comm_record)
{
    target->first = comm_record->first;
    if (target->kind == BH_RAS_COLLECTIVE && comm_record->steps > 0) {
        uint64_t latest = comm_record->steps - 1,
                 age = (latest - (uint64_t)target->tag) & STEP_MASK;

        /* A tag ahead of the record is a later phase of the latest call. */
        target->step = age <= BH_MIN(latest, STEP_MASK / 2) ? latest - age : latest;
    }
}

/* Completes the targets that are on the communicator, and returns whether there are any. */
static bool resolve_targets(struct sample *sample, const struct bh_ras_comm_record *comm_record)
{
    bool awaited = false;

    for (struct blocked_call *call = sample->calls; call < sample->calls + sample->call_count;
         call++) {
        for (int i = 0; i < call->count; i++) {
            if (call->targets[i].context == comm_record->context) {
                resolve_target(&call->targets[i], comm_record);
                awaited = true;
            }
        }
    }
    return awaited;
}

static void put_members(struct evbuffer *out, struct bh_group *const groups[2])
{
    struct bh_ras_runs runs = {0};

    for (int side = 0; side < (groups[0] == groups[1] ? 1 : 2); side++)
        for (int i = 0; i < groups[side]->size; i++)
            bh_ras_runs_add(&runs, bh_peer_id_at(bh_group_index(groups[side], i)));
    bh_ras_put(out, BH_RAS_MEMBERS, runs.runs, runs.count * sizeof *runs.runs);
    free(runs.runs);
}

static void put_shrink_history(struct evbuffer *out, const struct bh_shrink_history *history)
{
    struct bh_shrink_record records[BH_SHRINK_HISTORY];
    uint32_t count = BH_MIN(history->count, BH_SHRINK_HISTORY);

    for (uint32_t i = 0; i < count; i++)
        records[i] = history->latest[(history->count - count + i) % BH_SHRINK_HISTORY];
    bh_ras_put(out, BH_RAS_SHRINK_HISTORY, records, count * sizeof *records);
}

static void put_comm(struct evbuffer *out, struct sample *sample, const struct bh_comm *comm,
                     bool has_room)
{
    bool remote_first = comm->remote->size > 0 &&
                        bh_group_peer(comm->remote, 0)->id < bh_group_peer(comm->group, 0)->id;
    struct bh_group *const groups[2] = {remote_first ? comm->remote : comm->group,
                                        remote_first ? comm->group : comm->remote};
    struct bh_ras_comm_record comm_record;
    struct bh_coll_stats stats;

    bh_coll_stats_read(comm, &stats);
    comm_record = (struct bh_ras_comm_record){
        .context = comm->context,
        .first = bh_group_peer(groups[0], 0)->id,
        .steps = stats.steps,
        .agreements = bh_agree_count(comm->context),
        .size = (uint32_t)bh_comm_local_member(comm, comm->size),
        .first_group_size = (uint32_t)groups[0]->size,
        .member = (uint32_t)(comm->rank + (remote_first ? comm->remote->size : 0)),
        .shrinks = comm->shrinks.count,
        .revoked = bh_comm_is_revoked(comm),
        .owner = (uint16_t)comm->owner.kind,
        .settled = stats.settled,
        .uniform_outcomes = bh_uniform_count(comm->context)};
    if (!resolve_targets(sample, &comm_record) && !has_room) {
        sample->answer.omitted++;
        return;
    }
    bh_ras_put(out, BH_RAS_COMM, &comm_record, sizeof comm_record);
    bh_ras_put_text(out, BH_RAS_NAME, comm->properties.name);
    put_members(out, groups);
    bh_ras_put(out, BH_RAS_CALLS, stats.calls, stats.call_count * sizeof *stats.calls);
    bh_ras_put(out, BH_RAS_COUNTERS, stats.counters, stats.counter_count * sizeof *stats.counters);
    put_shrink_history(out, &comm->shrinks);
}

static void put_comms(struct evbuffer *out, struct sample *sample, size_t size_limit)
{
    bh_comm_registry_lock();
    for (const struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm))
        if (!comm->freed && comm->object.handle != MPI_COMM_SELF)
            put_comm(out, sample, comm, evbuffer_get_length(out) < size_limit);
    bh_comm_registry_unlock();
}

static void put_handled(struct evbuffer *out)
{
    int failures = bh_failure_count();
    bh_peer_id *handled = bh_alloc((size_t)failures * sizeof *handled);
    size_t count = 0;

    for (int i = 0; i < failures; i++)
        if (bh_failure_at(i)->handled)
            handled[count++] = bh_failure_at(i)->peer->id;
    bh_ras_put(out, BH_RAS_HANDLED, handled, count * sizeof *handled);
    free(handled);
}

static void put_gpu_problems(struct evbuffer *out)
{
    struct bh_gpu_problem problems[BH_GPU_MAX_PROBLEMS];
    int count = bh_gpu_health_read(problems);

    if (count > 0)
        bh_ras_put(out, BH_RAS_GPU, problems, (size_t)count * sizeof *problems);
}

static void read_phase(struct bh_ras_answer *answer)
{
    static const enum bh_ras_status statuses[] = {
        [BH_JOB_UNINITIALIZED] = BH_RAS_INIT, [BH_JOB_INIT] = BH_RAS_INIT,
        [BH_JOB_RUNNING] = BH_RAS_RUNNING,    [BH_JOB_FINALIZE] = BH_RAS_FINALIZE,
        [BH_JOB_ABORT] = BH_RAS_ABORT,        [BH_JOB_FINALIZED] = BH_RAS_FINALIZE};

    /* GCC 12 reads an atomic that is a subscript as a plain variable. */
    answer->status = statuses[atomic_load(&bh_job.phase)];
    /* Relaxed: a session may set it at any time, and nothing else depends on it here. */
    answer->threaded =
        answer->status == BH_RAS_RUNNING && __atomic_load_n(&bh_threaded, __ATOMIC_RELAXED);
    if (answer->status == BH_RAS_FINALIZE) {
        bh_ras_sample_finalizing();
        answer->finalizing_for = bh_now() - self.finalizing_since;
    }
}

void bh_ras_sample_self(struct evbuffer *out, size_t size_limit)
{
    struct bh_process_status status = bh_process_status_read();
    struct sample sample = {.answer = {bh_self->id, 0, status.gpu, status.error_class}};
    struct bh_ras_activity activity = bh_ras_activity_sample();
    struct evbuffer *comms = evbuffer_new();

    bh_assert_service_thread();
    if (comms == NULL)
        return;
    read_wait_states(&sample);
    put_comms(comms, &sample, size_limit);
    read_phase(&sample.answer);
    bh_ras_put(out, BH_RAS_ANSWER, &sample.answer, sizeof sample.answer);
    bh_ras_put(out, BH_RAS_ACTIVITY, &activity, sizeof activity);
    if (status.error_class != MPI_SUCCESS)
        bh_ras_put_text(out, BH_RAS_ERROR, status.error);
    put_gpu_problems(out);
    bh_ras_team_put(out);
    put_handled(out);
    evbuffer_add_buffer(out, comms);
    for (int i = 0; i < sample.call_count; i++) {
        const struct blocked_call *call = &sample.calls[i];

        bh_ras_put(out, BH_RAS_WAIT, &call->blocked, sizeof call->blocked);
        bh_ras_put(out, BH_RAS_TARGETS, call->targets, (size_t)call->count * sizeof *call->targets);
    }
    evbuffer_free(comms);
    free(sample.calls);
}
