#include "ras/model/snapshot.h"

#include "coll/kind.h"
#include "runtime/util/hash.h"

#include <stdlib.h>
#include <string.h>

/* A few bytes can describe a large communicator, so the total needs a bound of its own: 1.3 GB. */
enum {
    MAX_MEMBERS = 32 << 20
};

struct bh_ras_comm_key {
    uint64_t key[2];
    int comm;
    UT_hash_handle hh;
};

/* The records of an answer refer to those before them. A NULL here means that they are skipped. */
struct decoder {
    struct bh_ras_snapshot *snapshot;
    struct bh_ras_process *process;
    const struct bh_ras_comm_record *comm_record;
    const char *name;
    struct bh_ras_comm *comm;
    struct bh_ras_member *member;
    struct bh_ras_wait *wait;
    size_t members;
};

#define IS_TEXT(field) (memchr(field, '\0', sizeof(field)) != NULL)

int bh_ras_find_process(const struct bh_ras_snapshot *snapshot, bh_peer_id id)
{
    const struct bh_ras_process *processes = snapshot->processes;
    int low = 0, high = snapshot->process_count;
    uint32_t rank = (uint32_t)id;

    if (rank < (uint32_t)high && processes[rank].identity->id == id)
        return (int)rank;
    while (low < high) {
        int middle = low + (high - low) / 2;

        if (processes[middle].identity->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < snapshot->process_count && processes[low].identity->id == id ? low : -1;
}

int bh_ras_find_comm(const struct bh_ras_snapshot *snapshot, uint64_t context, bh_peer_id first)
{
    const uint64_t key[2] = {context, first};
    const struct bh_ras_comm_key *found;

    HASH_FIND(hh, snapshot->keys, key, sizeof key, found);
    return found != NULL ? found->comm : -1;
}

static struct bh_ras_process *process_of(const struct decoder *decoder, bh_peer_id id)
{
    int index = bh_ras_find_process(decoder->snapshot, id);

    return index >= 0 ? &decoder->snapshot->processes[index] : NULL;
}

static bool take_job(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_job *job = body;

    decoder->snapshot->job = job;
    return job->version == BH_RAS_WIRE_VERSION && IS_TEXT(job->program) && IS_TEXT(job->bulkhead) &&
           IS_TEXT(job->ucx) && IS_TEXT(job->pmix) && IS_TEXT(job->network);
}

static bool take_identity(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    struct bh_ras_snapshot *snapshot = decoder->snapshot;
    const struct bh_ras_identity *identity = body;
    int known = snapshot->process_count;

    if (decoder->process != NULL || identity->state == BH_RAS_ANSWERED ||
        identity->state >= BH_RAS_STATES || !IS_TEXT(identity->host) ||
        (known > 0 && snapshot->processes[known - 1].identity->id >= identity->id))
        return false;
    *bh_ras_push(snapshot->processes, snapshot->process_count) =
        (struct bh_ras_process){.identity = identity,
                                .state = identity->state,
                                .cause = bh_ras_detection_source(identity->detected_by)->cause};
    return true;
}

static bool take_events(struct decoder *decoder, const void *body, int count)
{
    decoder->snapshot->events = body;
    decoder->snapshot->event_count = count;
    for (int i = 0; i < count; i++)
        if (!bh_ras_event_is_valid(&decoder->snapshot->events[i]))
            return false;
    return true;
}

/* A process may have answered twice, or have failed since. */
static bool take_answer(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_answer *answer = body;
    struct bh_ras_process *process = process_of(decoder, answer->id);

    *decoder = (struct decoder){.snapshot = decoder->snapshot, .members = decoder->members};
    if (process != NULL && process->state == BH_RAS_SILENT) {
        process->state = BH_RAS_ANSWERED;
        process->answer = answer;
        process->first_wait = decoder->snapshot->wait_count;
        decoder->process = process;
    }
    return answer->status < BH_RAS_NOCOMM;
}

static bool take_team(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_team *team = body;

    if (decoder->process != NULL)
        decoder->process->team = team;
    return team->size > 0 && team->saved_at >= 0;
}

static bool take_activity(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_activity *activity = body;

    if (decoder->process != NULL)
        decoder->process->activity = activity;
    return activity->quiet_for >= 0 && activity->span >= 0;
}

static bool take_error(struct decoder *decoder, const void *body, int count)
{
    if (decoder->process != NULL)
        decoder->process->error = body;
    return memchr(body, '\0', (size_t)count) != NULL;
}

static bool take_gpu_problems(struct decoder *decoder, const void *body, int count)
{
    const struct bh_gpu_problem *problems = body;

    for (const struct bh_gpu_problem *problem = problems; problem < problems + count; problem++)
        if (problem->kind >= BH_GPU_PROBLEM_KINDS || problem->duration < 0 ||
            memchr(problem->bus_id, '\0', sizeof problem->bus_id) == NULL ||
            memchr(problem->text, '\0', sizeof problem->text) == NULL)
            return false;
    if (decoder->process != NULL) {
        decoder->process->gpu_problems = problems;
        decoder->process->gpu_problem_count = count;
    }
    return count <= BH_GPU_MAX_PROBLEMS;
}

static bool take_handled(struct decoder *decoder, const void *body, int count)
{
    for (int i = 0; i < count; i++) {
        struct bh_ras_process *failed = process_of(decoder, ((const bh_peer_id *)body)[i]);

        if (failed != NULL)
            failed->handled = true;
    }
    return true;
}

static bool take_comm_record(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_comm_record *comm_record = body;

    decoder->comm_record = decoder->process != NULL ? comm_record : NULL;
    decoder->name = "";
    decoder->comm = NULL;
    decoder->member = NULL;
    return comm_record->member < comm_record->size &&
           comm_record->first_group_size <= comm_record->size;
}

static bool take_name(struct decoder *decoder, const void *body, int count)
{
    decoder->name = body;
    return memchr(body, '\0', (size_t)count) != NULL;
}

/* NULL if the collector does not know one of the members, or the runs do not add up. */
static struct bh_ras_member *expand_members(const struct decoder *decoder,
                                            const struct bh_ras_run *runs, int count)
{
    uint32_t size = decoder->comm_record->size, filled = 0;
    struct bh_ras_member *members = bh_alloc(size * sizeof *members);
    bool valid = true;

    for (int run = 0; run < count && valid; run++) {
        valid = runs[run].count <= size - filled;
        for (uint32_t i = 0; i < runs[run].count && valid; i++, filled++) {
            members[filled].process =
                bh_ras_find_process(decoder->snapshot, bh_ras_run_at(&runs[run], i));
            valid = members[filled].process >= 0;
        }
    }
    if (valid && filled == size)
        return members;
    free(members);
    return NULL;
}

static int add_comm(struct decoder *decoder, const struct bh_ras_run *runs, int count)
{
    struct bh_ras_snapshot *snapshot = decoder->snapshot;
    const struct bh_ras_comm_record *comm_record = decoder->comm_record;
    struct bh_ras_member *members = NULL;
    struct bh_ras_comm_key *key;

    if (comm_record->size <= (uint32_t)snapshot->process_count &&
        decoder->members + comm_record->size <= MAX_MEMBERS)
        members = expand_members(decoder, runs, count);
    if (members == NULL)
        return -1;
    decoder->members += comm_record->size;
    key = bh_alloc(sizeof *key);
    *key =
        (struct bh_ras_comm_key){{comm_record->context, comm_record->first}, snapshot->comm_count};
    HASH_ADD(hh, snapshot->keys, key, sizeof key->key, key);
    *bh_ras_push(snapshot->comms, snapshot->comm_count) =
        (struct bh_ras_comm){.context = comm_record->context,
                             .name = "",
                             .members = members,
                             .size = (int)comm_record->size,
                             .first_group_size = (int)comm_record->first_group_size,
                             .shrinks = comm_record->shrinks};
    return snapshot->comm_count - 1;
}

static bool take_members(struct decoder *decoder, const void *body, int count)
{
    struct bh_ras_snapshot *snapshot = decoder->snapshot;
    const struct bh_ras_comm_record *comm_record = decoder->comm_record;
    struct bh_ras_comm *comm;
    int index;

    if (comm_record == NULL)
        return true;
    index = bh_ras_find_comm(snapshot, comm_record->context, comm_record->first);
    if (index < 0)
        index = add_comm(decoder, body, count);
    if (index < 0)
        return true;
    comm = &snapshot->comms[index];
    if (comm_record->size != (uint32_t)comm->size ||
        &snapshot->processes[comm->members[comm_record->member].process] != decoder->process)
        return false;
    if (comm->name[0] == '\0')
        comm->name = decoder->name;
    comm->owner = comm_record->owner;
    decoder->comm = comm;
    decoder->member = &comm->members[comm_record->member];
    decoder->member->comm_record = comm_record;
    return true;
}

static bool take_calls(struct decoder *decoder, const void *body, int count)
{
    if (decoder->member != NULL) {
        decoder->member->calls = body;
        decoder->member->call_count = count;
    }
    return true;
}

static bool take_counters(struct decoder *decoder, const void *body, int count)
{
    const struct bh_coll_counter *counters = body;

    for (int i = 0; i < count; i++)
        if (counters[i].kind >= BH_COLL_KINDS)
            return false;
    if (decoder->member != NULL) {
        decoder->member->counters = counters;
        decoder->member->counter_count = count;
    }
    return true;
}

static bool take_shrink_history(struct decoder *decoder, const void *body, int count)
{
    if (decoder->comm != NULL && count > decoder->comm->ancestor_count) {
        decoder->comm->shrink_history = body;
        decoder->comm->ancestor_count = count;
    }
    return true;
}

static bool take_wait(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    struct bh_ras_snapshot *snapshot = decoder->snapshot;
    const struct bh_ras_blocked *blocked = body;

    if (decoder->process != NULL) {
        decoder->wait = bh_ras_push(snapshot->waits, snapshot->wait_count);
        *decoder->wait =
            (struct bh_ras_wait){(int)(decoder->process - snapshot->processes), blocked};
        decoder->process->wait_count++;
    }
    return IS_TEXT(blocked->call) && blocked->waited >= 0;
}

static bool take_targets(struct decoder *decoder, const void *body, int count)
{
    const struct bh_ras_target *targets = body;

    for (int i = 0; i < count; i++)
        if (targets[i].kind >= BH_RAS_TARGET_KINDS)
            return false;
    if (decoder->wait != NULL) {
        decoder->wait->targets = targets;
        decoder->wait->target_count = count;
    }
    return true;
}

static bool take_stack(struct decoder *decoder, const void *body, int count)
{
    const struct bh_ras_capture *capture = body;

    if ((size_t)count < sizeof *capture || capture->register_count > BH_RAS_REGISTERS ||
        capture->memory_size > (size_t)count - sizeof *capture)
        return false;
    if (decoder->process != NULL) {
        decoder->process->capture = capture;
        decoder->process->maps_size = (size_t)count - sizeof *capture - capture->memory_size;
    }
    return true;
}

static bool take_script(struct decoder *decoder, const void *body, int count)
{
    const struct bh_ras_script_frame *frames = body;

    for (int i = 0; i < count; i++)
        if (!IS_TEXT(frames[i].function) || !IS_TEXT(frames[i].file))
            return false;
    if (decoder->process != NULL) {
        decoder->process->script = frames;
        decoder->process->script_count = count;
    }
    return true;
}

static bool take_recorded(struct decoder *decoder, const void *body, int count)
{
    const struct bh_recorded_call *calls = body;

    for (int i = 0; i < count; i++)
        if (!IS_TEXT(calls[i].name))
            return false;
    if (decoder->process != NULL) {
        decoder->process->recorded = calls;
        decoder->process->recorded_count = count;
    }
    return true;
}

static bool take_cause(struct decoder *decoder, const void *body, int count BH_UNUSED)
{
    const struct bh_ras_cause *cause = body;
    struct bh_ras_process *failed = process_of(decoder, cause->id);

    /* The launcher sees only the signal of an eviction, not the silence that caused it. */
    if (failed != NULL && failed->identity->detected_by != BH_DETECTED_BY_FENCING &&
        failed->identity->detected_by != BH_DETECTED_BY_SILENCE)
        failed->cause = cause->text;
    return IS_TEXT(cause->text);
}

static bool take_end(struct decoder *decoder BH_UNUSED, const void *body BH_UNUSED, int count)
{
    return count == 0;
}

static const struct {
    bool (*take)(struct decoder *decoder, const void *body, int count);
    size_t unit;
    bool is_array;
} readers[BH_RAS_RECORD_TYPES] = {
    [BH_RAS_JOB] = {take_job, sizeof(struct bh_ras_job), false},
    [BH_RAS_IDENTITY] = {take_identity, sizeof(struct bh_ras_identity), false},
    [BH_RAS_EVENTS] = {take_events, sizeof(struct bh_ras_event), true},
    [BH_RAS_ANSWER] = {take_answer, sizeof(struct bh_ras_answer), false},
    [BH_RAS_ACTIVITY] = {take_activity, sizeof(struct bh_ras_activity), false},
    [BH_RAS_TEAM] = {take_team, sizeof(struct bh_ras_team), false},
    [BH_RAS_ERROR] = {take_error, 1, true},
    [BH_RAS_GPU] = {take_gpu_problems, sizeof(struct bh_gpu_problem), true},
    [BH_RAS_HANDLED] = {take_handled, sizeof(bh_peer_id), true},
    [BH_RAS_COMM] = {take_comm_record, sizeof(struct bh_ras_comm_record), false},
    [BH_RAS_NAME] = {take_name, 1, true},
    [BH_RAS_MEMBERS] = {take_members, sizeof(struct bh_ras_run), true},
    [BH_RAS_CALLS] = {take_calls, sizeof(struct bh_coll_call_record), true},
    [BH_RAS_COUNTERS] = {take_counters, sizeof(struct bh_coll_counter), true},
    [BH_RAS_SHRINK_HISTORY] = {take_shrink_history, sizeof(struct bh_shrink_record), true},
    [BH_RAS_WAIT] = {take_wait, sizeof(struct bh_ras_blocked), false},
    [BH_RAS_TARGETS] = {take_targets, sizeof(struct bh_ras_target), true},
    [BH_RAS_STACK] = {take_stack, 1, true},
    [BH_RAS_SCRIPT] = {take_script, sizeof(struct bh_ras_script_frame), true},
    [BH_RAS_RECORDED] = {take_recorded, sizeof(struct bh_recorded_call), true},
    [BH_RAS_CAUSE] = {take_cause, sizeof(struct bh_ras_cause), false},
    [BH_RAS_END] = {take_end, 1, true},
};

static bool take(struct decoder *decoder, const struct bh_ras_record *record)
{
    size_t unit;

    if (record->type >= BH_RAS_RECORD_TYPES || record->size > INT32_MAX ||
        (decoder->snapshot->job == NULL) != (record->type == BH_RAS_JOB))
        return false;
    unit = readers[record->type].unit;
    if (readers[record->type].is_array ? record->size % unit != 0 : record->size != unit)
        return false;
    return readers[record->type].take(decoder, record->body, (int)(record->size / unit));
}

struct bh_ras_snapshot *bh_ras_snapshot_decode(const void *bytes, size_t size)
{
    struct decoder decoder = {.snapshot = bh_alloc(sizeof *decoder.snapshot)};
    struct bh_ras_reader reader = {bytes, size};
    struct bh_ras_record record = {0};
    bool valid = true;

    while (valid && bh_ras_next(&reader, &record))
        valid = take(&decoder, &record);
    if (valid && reader.left == 0 && record.type == BH_RAS_END &&
        decoder.snapshot->process_count > 0)
        return decoder.snapshot;
    bh_ras_snapshot_free(decoder.snapshot);
    return NULL;
}

void bh_ras_snapshot_free(struct bh_ras_snapshot *snapshot)
{
    struct bh_ras_comm_key *key = snapshot->keys, *next;

    HASH_CLEAR(hh, snapshot->keys);
    for (; key != NULL; key = next) {
        next = key->hh.next;
        free(key);
    }
    for (int i = 0; i < snapshot->comm_count; i++)
        free(snapshot->comms[i].members);
    free(snapshot->comms);
    free(snapshot->processes);
    free(snapshot->waits);
    free(snapshot);
}

enum bh_ras_status bh_ras_member_status(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_member *member)
{
    const struct bh_ras_process *process = &snapshot->processes[member->process];

    if (process->answer == NULL)
        return process->state == BH_RAS_FINALIZED ? BH_RAS_FINALIZE : BH_RAS_STATUSES;
    if (process->answer->status != BH_RAS_RUNNING)
        return process->answer->status;
    if (member->comm_record == NULL)
        return process->answer->omitted > 0 ? BH_RAS_STATUSES : BH_RAS_NOCOMM;
    return member->comm_record->revoked ? BH_RAS_REVOKED : BH_RAS_RUNNING;
}

uint64_t bh_ras_member_count(const struct bh_ras_member *member, int kind)
{
    for (int i = 0; i < member->counter_count; i++)
        if (member->counters[i].kind == (uint64_t)kind)
            return member->counters[i].count;
    return 0;
}
