/* Finds the ranks that called another collective than the rest. Only calls of the same step are
 * compared, so skew between ranks never shows here and no waiting time is needed. */
#include "coll/kind.h"
#include "comm/datatype/signature.h"
#include "ras/analysis/classify.h"
#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CANDIDATES =
        8 /* for a call that is no longer recorded; keeps the time linear in the ranks */
};

/* The ranks outside the most common class; on a tie, all of them. */
static struct bh_ras_set minority(const struct bh_ras_group_by *calls)
{
    bool tied = calls->classes[0].items.count == calls->classes[1].items.count;
    struct bh_ras_set culprits = {0};

    for (int i = tied ? 0 : 1; i < calls->count; i++)
        for (int j = 0; j < calls->classes[i].items.count; j++)
            bh_ras_set_add(&culprits, calls->classes[i].items.at[j]);
    bh_ras_set_sort(&culprits);
    return culprits;
}

static struct bh_ras_finding *add_mismatch(struct bh_ras_report *report, int comm,
                                           struct bh_ras_set culprits, const char *message)
{
    struct bh_ras_finding *finding =
        bh_ras_add_finding(report, BH_RAS_FOUND_COLLECTIVE_MISMATCH, culprits, message);

    finding->comm = comm;
    report->health[comm].calls_differ = true;
    return finding;
}

static const struct bh_coll_call_record *call_at(const struct bh_ras_member *member, uint64_t step)
{
    for (int i = 0; i < member->call_count; i++)
        if (member->calls[i].step == step)
            return &member->calls[i];
    return NULL;
}

/* Bytes match every type, so types are compared in a pass of their own, without those. */
static bool takes_part(const struct bh_coll_call_record *call, bool by_type)
{
    return call != NULL && (!by_type || (call->type_code > BH_SIGNATURE_ANY && call->size > 0));
}

/* Its last part is left for the step. */
static struct bh_ras_key key_of(const struct bh_coll_call_record *call, bool by_type)
{
    return BH_RAS_KEY((int64_t)((uint64_t)(uint32_t)call->kind << 32 | (uint32_t)call->root),
                      call->size, by_type ? call->type_code : call->operation);
}

static struct bh_coll_call_record call_of(const struct bh_ras_class *class, bool by_type)
{
    const int64_t *part = class->key.part;

    return (struct bh_coll_call_record){0,
                                        part[1],
                                        (int32_t)(part[0] >> 32),
                                        (int32_t)part[0],
                                        by_type ? 0 : (uint32_t)part[2],
                                        by_type ? (uint32_t)part[2] : 0};
}

static bool has_key(const struct bh_coll_call_record *call, struct bh_ras_key key, bool by_type)
{
    return takes_part(call, by_type) &&
           memcmp(key_of(call, by_type).part, key.part, sizeof key) == 0;
}

/* The earliest step that has two signatures, or UINT64_MAX. Later ones are only its effects. */
static uint64_t first_disputed_step(const struct bh_ras_comm *comm, bool by_type)
{
    struct bh_ras_group_by signatures = {0}, steps = {0};
    const struct bh_ras_member *previous = NULL;
    uint64_t first = UINT64_MAX;

    for (const struct bh_ras_member *member = comm->members; member < comm->members + comm->size;
         previous = member++) {
        for (int i = 0; i < member->call_count; i++) {
            const struct bh_coll_call_record *call = &member->calls[i];
            struct bh_ras_key key = key_of(call, by_type);

            if (!takes_part(call, by_type) ||
                (previous != NULL && has_key(call_at(previous, call->step), key, by_type)))
                continue;
            key.part[3] = (int64_t)call->step;
            bh_ras_group_by_add(&signatures, key, 0);
        }
    }
    for (int i = 0; i < signatures.count; i++)
        bh_ras_group_by_add(&steps, BH_RAS_KEY(signatures.classes[i].key.part[3]), 0);
    for (int i = 0; i < steps.count; i++)
        if (steps.classes[i].items.count > 1)
            first = BH_MIN(first, (uint64_t)steps.classes[i].key.part[0]);
    bh_ras_group_by_free(&signatures);
    bh_ras_group_by_free(&steps);
    return first;
}

/* The operator is named only where nothing else tells the two apart. */
static struct bh_ras_string format_class(const struct bh_ras_snapshot *snapshot,
                                         struct bh_ras_group_by *calls, int index, bool by_type)
{
    struct bh_ras_class *class = &calls->classes[index];
    const int64_t *own = class->key.part, *other = calls->classes[index == 0].key.part;
    struct bh_coll_call_record call = call_of(class, by_type);

    if (own[0] != other[0] || own[1] != other[1])
        call.operation = 0;
    bh_ras_set_sort(&class->items);
    return bh_ras_format("%s called %s", bh_ras_format_ranks(snapshot, &class->items).text,
                         bh_ras_format_call(&call).text);
}

/* How many calls of `kind` the member has made before `step`, at most. */
static int64_t count_before(const struct bh_ras_member *member, int kind, uint64_t step)
{
    int64_t count = (int64_t)bh_ras_member_count(member, kind);

    for (int i = 0; i < member->call_count; i++)
        count -= member->calls[i].step >= step && member->calls[i].kind == kind;
    return count;
}

/* A member that has run past the step no longer has it on record. Its counters may still rule out
 * all kinds but one, since it must have as many of that kind as a `reference` who called it. */
static const struct bh_coll_call_record *infer_call(const struct bh_ras_comm *comm,
                                                    const struct bh_ras_member *member,
                                                    uint64_t step,
                                                    const struct bh_ras_set *references)
{
    const struct bh_coll_call_record *inferred = NULL;

    if (member->comm_record == NULL ||
        member->comm_record->steps <= step + (uint64_t)member->call_count)
        return NULL;
    for (int i = 0; i < references->count; i++) {
        const struct bh_ras_member *reference = &comm->members[references->at[i]];
        const struct bh_coll_call_record *call = call_at(reference, step);

        if (count_before(member, call->kind, 0) <= count_before(reference, call->kind, step))
            continue;
        if (inferred != NULL)
            return NULL;
        inferred = call;
    }
    return inferred;
}

static struct bh_ras_group_by sort_by_call(const struct bh_ras_comm *comm, uint64_t step,
                                           bool by_type)
{
    struct bh_ras_group_by calls = {0};
    struct bh_ras_set references = {0}; /* one member for each signature */

    for (int i = 0; i < comm->size; i++) {
        const struct bh_coll_call_record *call = call_at(&comm->members[i], step);

        if (takes_part(call, by_type))
            bh_ras_group_by_add(&calls, key_of(call, by_type), comm->members[i].process);
        if (calls.count > references.count)
            bh_ras_set_add(&references, i);
    }
    for (int i = 0; i < comm->size && references.count <= MAX_CANDIDATES; i++) {
        const struct bh_coll_call_record *call =
            infer_call(comm, &comm->members[i], step, &references);

        if (call != NULL && call_at(&comm->members[i], step) == NULL)
            bh_ras_group_by_add(&calls, key_of(call, by_type), comm->members[i].process);
    }
    free(references.at);
    bh_ras_group_by_sort(&calls);
    return calls;
}

/* Whether those who called `next` have left out `missed`: it is a barrier, or the records show the
 * two in that order. */
static bool is_skipped(const struct bh_ras_comm *comm, const struct bh_ras_class *missed,
                       const struct bh_ras_class *next)
{
    if (call_of(missed, false).kind == call_of(next, false).kind)
        return false;
    for (const struct bh_ras_member *member = comm->members; member < comm->members + comm->size;
         member++)
        for (int i = 0; i < member->call_count; i++)
            if (has_key(&member->calls[i], missed->key, false) &&
                has_key(call_at(member, member->calls[i].step + 1), next->key, false))
                return true;
    return call_of(missed, false).kind == BH_COLL_BARRIER;
}

static struct bh_ras_string format_skip(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_comm *comm,
                                        struct bh_ras_group_by *calls)
{
    bool is_tied = calls->classes[0].items.count == calls->classes[1].items.count;
    int side = !is_tied || call_of(&calls->classes[1], false).kind != BH_COLL_BARRIER;
    struct bh_ras_class *next = &calls->classes[side], *missed = &calls->classes[!side];

    if (calls->count > 2 || !is_skipped(comm, missed, next))
        return (struct bh_ras_string){""};
    bh_ras_set_sort(&next->items);
    return bh_ras_format("%s %s %s: ", bh_ras_format_ranks(snapshot, &next->items).text,
                         is_tied ? "may have skipped" : "skipped",
                         bh_coll_kind_name(call_of(missed, false).kind));
}

static void compare_step(struct bh_ras_report *report, int index, uint64_t step, bool by_type)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct bh_ras_comm *comm = &snapshot->comms[index];
    struct bh_ras_group_by calls = sort_by_call(comm, step, by_type);
    struct bh_ras_string message;

    if (calls.count > 1) {
        message = format_skip(snapshot, comm, &calls);
        bh_ras_append(&message, "%s", format_class(snapshot, &calls, 1, by_type).text);
        if (calls.count > 2)
            bh_ras_append(&message, ", %s", format_class(snapshot, &calls, 2, by_type).text);
        bh_ras_append(&message, "%s where %s, as collective %" PRIu64 " on %s",
                      calls.count > 3 ? ", and others differ too," : "",
                      format_class(snapshot, &calls, 0, by_type).text, step + 1,
                      bh_ras_format_comm_or_owner(comm).text);
        add_mismatch(report, index, minority(&calls), message.text)->collective = step + 1;
    }
    bh_ras_group_by_free(&calls);
}

static bool report_counter_mismatch(struct bh_ras_report *report, int index,
                                    const struct bh_ras_class *peers)
{
    const struct bh_ras_comm *comm = &report->snapshot->comms[index];
    struct bh_ras_group_by counters = {0};
    bool differ;

    for (int i = 0; i < peers->items.count; i++) {
        const struct bh_ras_member *member = &comm->members[peers->items.at[i]];
        size_t size = (size_t)member->counter_count * sizeof *member->counters;

        bh_ras_group_by_add(&counters, BH_RAS_KEY((int64_t)bh_hash(0, member->counters, size)),
                            member->process);
    }
    bh_ras_group_by_sort(&counters);
    differ = counters.count > 1;
    if (differ) {
        struct bh_ras_set culprits = minority(&counters);

        add_mismatch(report, index, culprits,
                     bh_ras_format("the first %s on %s differ in kind at %s",
                                   bh_ras_counted(peers->key.part[0], "collective").text,
                                   bh_ras_format_comm_or_owner(comm).text,
                                   bh_ras_format_ranks(report->snapshot, &culprits).text)
                         .text);
    }
    bh_ras_group_by_free(&counters);
    return differ;
}

/* For a mismatch that is older than the calls on record: members that have made equally many calls
 * must have made equally many of each kind. */
static void compare_counters(struct bh_ras_report *report, int index)
{
    const struct bh_ras_comm *comm = &report->snapshot->comms[index];
    struct bh_ras_group_by by_total = {0};

    for (int i = 0; i < comm->size; i++) {
        const struct bh_ras_member *member = &comm->members[i];
        uint64_t total = 0;

        for (int j = 0; j < member->counter_count; j++)
            total += member->counters[j].count;
        if (member->comm_record != NULL && member->comm_record->settled)
            bh_ras_group_by_add(&by_total, BH_RAS_KEY((int64_t)total), i);
    }
    bh_ras_group_by_sort(&by_total);
    for (int i = 0; i < by_total.count; i++)
        if (report_counter_mismatch(report, index, &by_total.classes[i]))
            break;
    bh_ras_group_by_free(&by_total);
}

/* What the process waits for, if that is a collective or an agreement and nothing else. */
static const struct bh_ras_target *sole_step(const struct bh_ras_snapshot *snapshot, int index)
{
    const struct bh_ras_process *process = &snapshot->processes[index];
    const struct bh_ras_wait *wait = &snapshot->waits[process->first_wait];
    const struct bh_ras_target *first = wait->targets;

    if (bh_ras_blocking_wait_count(snapshot, process) != 1 || wait->target_count == 0)
        return NULL;
    for (int i = 1; i < wait->target_count; i++)
        if (first[i].kind != first->kind || first[i].context != first->context)
            return NULL;
    return first->kind <= BH_RAS_RECEIVE || first->kind >= BH_RAS_WINDOW ? NULL : first;
}

bool bh_ras_compare_cycle(struct bh_ras_report *report, const struct bh_ras_set *cycle)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const struct bh_ras_target *first = sole_step(snapshot, cycle->at[0]);
    int comm = first != NULL ? bh_ras_find_comm(snapshot, first->context, first->first) : -1;
    struct bh_ras_group_by sides = {0};
    bool differ;

    if (comm < 0)
        return false;
    for (int i = 0; i < cycle->count; i++) {
        const struct bh_ras_target *target = sole_step(snapshot, cycle->at[i]);

        if (target != NULL && target->context == first->context && target->first == first->first)
            bh_ras_group_by_add(&sides, BH_RAS_KEY(target->kind == BH_RAS_AGREEMENT), cycle->at[i]);
    }
    bh_ras_group_by_sort(&sides);
    differ = sides.total == cycle->count && sides.count == 2;
    if (differ) {
        const struct bh_ras_set *most = &sides.classes[0].items, *rest = &sides.classes[1].items;

        add_mismatch(report, comm, minority(&sides),
                     bh_ras_format(
                         "%s called %s where %s called %s, on %s",
                         bh_ras_format_ranks(snapshot, rest).text,
                         snapshot->waits[snapshot->processes[rest->at[0]].first_wait].blocked->call,
                         bh_ras_format_ranks(snapshot, most).text,
                         snapshot->waits[snapshot->processes[most->at[0]].first_wait].blocked->call,
                         bh_ras_format_comm_or_owner(&snapshot->comms[comm]).text)
                         .text);
    }
    bh_ras_group_by_free(&sides);
    return differ;
}

void bh_ras_compare_calls(struct bh_ras_report *report, int comm)
{
    uint64_t step = first_disputed_step(&report->snapshot->comms[comm], false);
    uint64_t step_by_type = first_disputed_step(&report->snapshot->comms[comm], true);

    if (step_by_type < step)
        compare_step(report, comm, step_by_type, true);
    else if (step != UINT64_MAX)
        compare_step(report, comm, step, false);
    else if (report->health[comm].uneven_kinds != 0)
        compare_counters(report, comm);
}
