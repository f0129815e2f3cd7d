#include "ras/model/describe.h"

#include "coll/kind.h"
#include "coll/op/op.h"
#include "comm/datatype/signature.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_RANGES = 6
};

/* The rank, after its job's id where that is not the job that was asked. */
static struct bh_ras_string number(const struct bh_ras_snapshot *snapshot, bh_peer_id id)
{
    if (id >> 32 == snapshot->job->number)
        return bh_ras_format("%" PRIu32, (uint32_t)id);
    return bh_ras_format("%s.%" PRIu32, bh_ras_job_id(id >> 32).text, (uint32_t)id);
}

static bh_peer_id id_of(const struct bh_ras_snapshot *snapshot, int process)
{
    return snapshot->processes[process].identity->id;
}

struct bh_ras_string bh_ras_format_rank(const struct bh_ras_snapshot *snapshot, int process)
{
    return bh_ras_format("rank %s", number(snapshot, id_of(snapshot, process)).text);
}

struct bh_ras_string bh_ras_format_process(const struct bh_ras_snapshot *snapshot, int process)
{
    const struct bh_ras_identity *identity = snapshot->processes[process].identity;
    const struct bh_ras_answer *answer = snapshot->processes[process].answer;
    struct bh_ras_string string = bh_ras_format_rank(snapshot, process);

    if (identity->pid == 0)
        return string;
    bh_ras_append(&string, " (pid %d on %s", identity->pid, bh_ras_safe(identity->host).text);
    if (answer != NULL && answer->gpu.count > 0) {
        bh_ras_append(&string, ", GPU %d", answer->gpu.cuda_index);
        if (answer->gpu.nvml_index >= 0 && answer->gpu.nvml_index != answer->gpu.cuda_index)
            bh_ras_append(&string, ", NVML %d", answer->gpu.nvml_index);
    }
    if (bh_ras_is_replacement(snapshot, process))
        bh_ras_append(&string, ", origin %d", snapshot->processes[process].team->origin);
    bh_ras_append(&string, ")");
    return string;
}

bool bh_ras_is_replacement(const struct bh_ras_snapshot *snapshot, int process)
{
    const struct bh_ras_team *team = snapshot->processes[process].team;

    return team != NULL && team->origin >= 0 &&
           snapshot->processes[process].identity->id !=
               bh_peer_id_of(snapshot->job->number, team->origin);
}

int64_t bh_ras_checkpoint_age(const struct bh_ras_snapshot *snapshot,
                              const struct bh_ras_team *team)
{
    return team->saved_at == 0 ? -1
                               : BH_MAX(snapshot->job->wall_time, team->saved_at) - team->saved_at;
}

struct bh_ras_string bh_ras_format_team(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_team *team)
{
    int64_t age = bh_ras_checkpoint_age(snapshot, team);

    return bh_ras_format(
        "%s, %s left, %s; %s", bh_ras_counted(team->size, "rank").text,
        bh_ras_counted(team->spares, "spare").text, bh_ras_counted(team->repairs, "repair").text,
        age < 0 ? "none of them has saved yet"
                : bh_ras_format("the checkpoint is %s old", bh_ras_duration(age).text).text);
}

struct bh_ras_string bh_ras_format_crash_loop(const struct bh_ras_team *team)
{
    struct bh_ras_string text = bh_ras_format(
        "the team has lost a rank %d times without progress in between", team->crashes);

    if (team->lost_origin >= 0)
        bh_ras_append(&text, ", last that of origin %d", team->lost_origin);
    return text;
}

struct bh_ras_string bh_ras_format_ranks(const struct bh_ras_snapshot *snapshot,
                                         const struct bh_ras_set *set)
{
    struct bh_ras_string ranges = {""};
    int next = 0;

    for (int shown = 0; next < set->count && shown < MAX_RANGES; shown++) {
        bh_peer_id first = id_of(snapshot, set->at[next++]), last = first;

        while (next < set->count && id_of(snapshot, set->at[next]) == last + 1)
            last = id_of(snapshot, set->at[next++]);
        bh_ras_append(&ranges, "%s%s", shown > 0 ? ", " : "", number(snapshot, first).text);
        if (last != first)
            bh_ras_append(&ranges, "-%" PRIu32, (uint32_t)last);
    }
    if (set->count <= 2)
        return bh_ras_format("rank%s %s", set->count == 1 ? "" : "s", ranges.text);
    return bh_ras_format("%d ranks (%s%s)", set->count, ranges.text,
                         next < set->count ? ", ..." : "");
}

struct bh_ras_string bh_ras_format_who(const struct bh_ras_snapshot *snapshot,
                                       const struct bh_ras_set *set)
{
    return set->count == 1 ? bh_ras_format_process(snapshot, set->at[0])
                           : bh_ras_format_ranks(snapshot, set);
}

static struct bh_ras_string format_object(const char *noun, const char *name, uint64_t context)
{
    if (strcmp(name, "MPI_COMM_WORLD") == 0)
        return bh_ras_format("%s", name);
    if (name[0] != '\0')
        return bh_ras_format("%s \"%s\"", noun, bh_ras_safe(name).text);
    return bh_ras_format("%s %s", noun, bh_ras_context_id(context).text);
}

struct bh_ras_string bh_ras_format_comm(const char *name, uint64_t context)
{
    return format_object("communicator", name, context);
}

struct bh_ras_string bh_ras_format_comm_or_owner(const struct bh_ras_comm *comm)
{
    return format_object(comm->owner == BH_OBJECT_WIN    ? "window"
                         : comm->owner == BH_OBJECT_FILE ? "file"
                                                         : "communicator",
                         comm->name, comm->context);
}

static void append_type(struct bh_ras_string *string, unsigned code)
{
    static const char *const formats[BH_SIGNATURE_MIXED / 8] = {
        [BH_FORMAT_LOGICAL] = "logicals",           [BH_FORMAT_SIGNED] = "integers",
        [BH_FORMAT_UNSIGNED] = "unsigned integers", [BH_FORMAT_REAL] = "reals",
        [BH_FORMAT_LONG_DOUBLE] = "long doubles",   [BH_FORMAT_BFLOAT] = "bfloats",
        [BH_FORMAT_COMPLEX] = "complex numbers"};

    if (code >= BH_SIGNATURE_MIXED)
        bh_ras_append(string, " of mixed types, signature %03x", code);
    else if (formats[code / 8] != NULL)
        bh_ras_append(string, " of %d-byte %s", 1 << code % 8, formats[code / 8]);
}

struct bh_ras_string bh_ras_format_call(const struct bh_coll_call_record *call)
{
    static const char *const operations[] = {
        "MPI_SUM",    "MPI_PROD",   "MPI_MIN",         "MPI_MAX", "MPI_LAND",
        "MPI_LOR",    "MPI_LXOR",   "MPI_BAND",        "MPI_BOR", "MPI_BXOR",
        "MPI_MINLOC", "MPI_MAXLOC", "its own operator"};
    struct bh_ras_string details = {""};

    _Static_assert(BH_COUNT_OF(operations) == BH_OP_OTHER + 1, "each has a name");
    if (call->root >= 0)
        bh_ras_append(&details, ", root %d", call->root);
    if (call->size >= 0)
        bh_ras_append(&details, ", %s", bh_ras_counted(call->size, "byte").text);
    append_type(&details, call->type_code);
    if (call->operation > 0 && call->operation <= BH_COUNT_OF(operations))
        bh_ras_append(&details, ", %s", operations[call->operation - 1]);
    if (details.text[0] == '\0')
        return bh_ras_format("%s", bh_coll_kind_name(call->kind));
    return bh_ras_format("%s (%s)", bh_coll_kind_name(call->kind), details.text + 2);
}

static void append_message(struct bh_ras_string *string, const struct bh_ras_snapshot *snapshot,
                           const struct bh_ras_target *target)
{
    bh_ras_append(string, target->kind == BH_RAS_SEND ? " to " : " from ");
    if (target->peer == BH_RAS_ANYONE)
        bh_ras_append(string, "any rank");
    else
        bh_ras_append(string, "rank %s", number(snapshot, target->peer).text);
    if (target->tag >= 0)
        bh_ras_append(string, " (tag %d)", target->tag);
}

struct bh_ras_string bh_ras_format_wait(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_wait *wait)
{
    struct bh_ras_string string = bh_ras_safe(wait->blocked->call);
    const struct bh_ras_target *target = wait->targets;
    bool is_message;
    int comm;

    if (wait->target_count == 0)
        return string;
    is_message = target->kind == BH_RAS_SEND || target->kind == BH_RAS_RECEIVE;
    if (is_message)
        append_message(&string, snapshot, target);
    else if (target->kind == BH_RAS_LOCK)
        bh_ras_append(&string, " for the lock of target %d, held by rank %s,", target->tag,
                      number(snapshot, target->peer).text);
    else if (target->kind == BH_RAS_WINDOW)
        bh_ras_append(&string, " for rank %s", number(snapshot, target->peer).text);
    comm = bh_ras_find_comm(snapshot, target->context, target->first);
    if (comm >= 0)
        bh_ras_append(&string, " on %s", bh_ras_format_comm_or_owner(&snapshot->comms[comm]).text);
    if ((is_message || target->kind >= BH_RAS_WINDOW) && wait->target_count > 1)
        bh_ras_append(&string, ", %s %s%d more,", wait->blocked->needs_all ? "and" : "or",
                      wait->blocked->truncated ? "over " : "", wait->target_count - 1);
    return string;
}

struct bh_ras_string bh_ras_format_wait_state(const struct bh_ras_snapshot *snapshot, int process)
{
    const struct bh_ras_process *subject = &snapshot->processes[process];
    const struct bh_ras_wait *longest = NULL;

    if (bh_ras_is_finalizing(subject))
        return subject->answer == NULL
                   ? bh_ras_format("has finalized")
                   : bh_ras_format("in MPI_Finalize for %s",
                                   bh_ras_duration(subject->answer->finalizing_for).text);
    if (subject->answer == NULL)
        return bh_ras_format("%s", subject->state == BH_RAS_DEAD ? "dead" : "did not answer");
    for (int i = subject->first_wait; i < subject->first_wait + subject->wait_count; i++)
        if (longest == NULL || snapshot->waits[i].blocked->waited > longest->blocked->waited)
            longest = &snapshot->waits[i];
    if (longest == NULL)
        return bh_ras_format("not blocked in MPI");
    return bh_ras_format("%s in %s for %s", longest->blocked->polls ? "polling" : "blocked",
                         bh_ras_format_wait(snapshot, longest).text,
                         bh_ras_duration(longest->blocked->waited).text);
}

struct bh_ras_string bh_ras_format_cuda(const struct bh_ras_snapshot *snapshot)
{
    for (int i = 0; i < snapshot->process_count; i++) {
        const struct bh_ras_answer *answer = snapshot->processes[i].answer;

        if (answer != NULL && answer->gpu.count > 0)
            return bh_ras_format("%d.%d", answer->gpu.cuda_version / 1000,
                                 answer->gpu.cuda_version % 1000 / 10);
    }
    return (struct bh_ras_string){""};
}

const char *bh_ras_state_name(enum bh_ras_state state)
{
    static const char *const names[BH_RAS_STATES] = {"answered", "unresponsive", "dead",
                                                     "finalized"};

    return names[state];
}

const char *bh_ras_status_name(enum bh_ras_status status)
{
    static const char *const names[BH_RAS_STATUSES] = {"INIT",     "RUNNING", "REVOKED",
                                                       "FINALIZE", "ABORT",   "NOCOMM"};

    return names[status];
}
