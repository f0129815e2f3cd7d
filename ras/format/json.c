/* The JSON report. Members may be added within a schema; none is removed or changes its meaning. */
#include "coll/kind.h"
#include "ras/analysis/divergence.h"
#include "ras/format/nccl.h"
#include "ras/format/render.h"
#include "ras/model/describe.h"

#include <inttypes.h>

static json_t *seconds(int64_t nanoseconds)
{
    int64_t microseconds = nanoseconds / BH_MICROSECOND;

    return json_real((double)microseconds / 1e6);
}

static json_t *comm_id(const struct bh_ras_snapshot *snapshot, int comm)
{
    return comm < 0 ? json_null()
                    : json_string(bh_ras_context_id(snapshot->comms[comm].context).text);
}

static json_t *job_of(const struct bh_ras_process *process)
{
    return json_string(bh_ras_job_id(process->identity->id >> 32).text);
}

static json_t *target_to_json(const struct bh_ras_snapshot *snapshot,
                              const struct bh_ras_target *target)
{
    static const char *const kinds[BH_RAS_TARGET_KINDS] = {
        "send", "receive", "collective", "agreement", "other", "collective", "window", "lock"};
    bool has_tag = target->kind <= BH_RAS_RECEIVE && target->tag >= 0;

    return json_pack(
        "{ss so so so}", "kind", kinds[target->kind], "communicator",
        comm_id(snapshot, bh_ras_find_comm(snapshot, target->context, target->first)), "peer",
        target->peer == BH_RAS_ANYONE ? json_null() : json_integer((uint32_t)target->peer), "tag",
        has_tag ? json_integer(target->tag) : json_null());
}

static json_t *waits_to_json(const struct bh_ras_snapshot *snapshot,
                             const struct bh_ras_process *process)
{
    json_t *waits = json_array();

    for (int i = 0; i < process->wait_count; i++) {
        const struct bh_ras_wait *wait = &snapshot->waits[process->first_wait + i];
        json_t *targets = json_array();

        for (int j = 0; j < wait->target_count; j++)
            json_array_append_new(targets, target_to_json(snapshot, &wait->targets[j]));
        json_array_append_new(waits, json_pack("{so so sb sb so}", "call",
                                               bh_ras_json_text(wait->blocked->call), "seconds",
                                               seconds(wait->blocked->waited), "needs_all",
                                               wait->blocked->needs_all != 0, "polls",
                                               wait->blocked->polls != 0, "awaits", targets));
    }
    return waits;
}

static json_t *death_to_json(const struct bh_ras_process *process)
{
    if (process->state != BH_RAS_DEAD)
        return json_null();
    return json_pack("{so ss ss sb}", "cause", bh_ras_json_text(process->cause), "time",
                     bh_ras_time(process->identity->death_time).text, "detected_by",
                     bh_ras_detection_source(process->identity->detected_by)->name, "handled",
                     process->handled);
}

static json_t *gpu_to_json(const struct bh_ras_answer *answer)
{
    if (answer == NULL || answer->gpu.count <= 0)
        return json_null();
    return json_pack("{si si so}", "count", answer->gpu.count, "cuda_index", answer->gpu.cuda_index,
                     "nvml_index",
                     answer->gpu.nvml_index >= 0 ? json_integer(answer->gpu.nvml_index)
                                                 : json_null());
}

static json_t *gpu_problems_to_json(const struct bh_ras_report *report,
                                    const struct bh_ras_process *process)
{
    static const char *const kinds[BH_GPU_PROBLEM_KINDS] = {"lost",   "xid",       "ecc",
                                                            "nvlink", "throttled", "no_answer"};
    json_t *problems = json_array();

    for (int i = 0; i < process->gpu_problem_count; i++) {
        const struct bh_gpu_problem *problem = &process->gpu_problems[i];

        if (bh_ras_gpu_problem_counts(report, problem))
            json_array_append_new(problems,
                                  json_pack("{ss si so so so}", "kind", kinds[problem->kind],
                                            "cuda_index", problem->cuda_index, "bus_id",
                                            bh_ras_json_text(problem->bus_id), "seconds",
                                            seconds(problem->duration), "message",
                                            bh_ras_json_text(problem->text)));
    }
    return problems;
}

static json_t *share(int64_t parts)
{
    return json_real((double)parts / BH_RAS_WHOLE);
}

static json_t *awaited_to_json(const struct bh_ras_activity *activity)
{
    json_t *all = json_array();

    for (const struct bh_ras_awaited *each = activity->awaited;
         each < activity->awaited + BH_RAS_AWAITED && each->share > 0; each++)
        json_array_append_new(
            all, json_pack("{so ss? so}", "peer",
                           each->peer != BH_RAS_ANYONE ? json_integer((uint32_t)each->peer)
                                                       : json_null(),
                           "communicator",
                           each->context != 0 ? bh_ras_context_id(each->context).text : NULL,
                           "share", share(each->share)));
    return all;
}

static json_t *activity_to_json(const struct bh_ras_activity *activity)
{
    if (activity == NULL)
        return json_null();
    return json_pack(
        "{so so so so so so so si so}", "quiet_seconds", seconds(activity->quiet_for), "seconds",
        seconds(activity->span), "waiting", share(bh_ras_waiting_share(activity)), "awaited",
        awaited_to_json(activity), "queued", share(activity->load[BH_RAS_QUEUED]), "throttled",
        share(activity->load[BH_RAS_THROTTLED]), "too_hot", share(activity->load[BH_RAS_TOO_HOT]),
        "major_faults", activity->load[BH_RAS_MAJOR_FAULTS], "link_rate",
        activity->link_rate > 0 ? json_integer(activity->link_rate) : json_null());
}

static json_t *calls_to_json(const struct bh_ras_report *report, int index)
{
    const struct bh_ras_process *process = &report->snapshot->processes[index];
    json_t *calls = process->stack != NULL ? json_array() : json_null();
    int divergence = bh_ras_divergence(report, index);

    for (int i = 0; i < process->call_count; i++) {
        json_t *call = bh_ras_call_to_json(&process->calls[i]);

        json_object_set_new(call, "diverges", json_boolean(i == divergence));
        json_array_append_new(calls, call);
    }
    return calls;
}

static json_t *process_to_json(const struct bh_ras_snapshot *snapshot,
                               const struct bh_ras_process *process)
{
    const struct bh_ras_identity *identity = process->identity;
    json_t *error = process->error == NULL
                        ? json_null()
                        : json_pack("{si so}", "class", process->answer->error_class, "message",
                                    bh_ras_json_text(process->error));

    return json_pack(
        "{si so so so ss ss? so so so so so}", "rank", bh_ras_world_rank(process), "job",
        job_of(process), "pid", identity->pid != 0 ? json_integer(identity->pid) : json_null(),
        "host", identity->pid != 0 ? bh_ras_json_text(identity->host) : json_null(), "state",
        bh_ras_state_name(process->state), "status",
        process->answer != NULL ? bh_ras_status_name(process->answer->status) : NULL, "gpu",
        gpu_to_json(process->answer), "blocked", waits_to_json(snapshot, process), "error", error,
        "death", death_to_json(process), "stack", bh_ras_stack_to_json(process->stack));
}

static json_t *member_to_json(const struct bh_ras_snapshot *snapshot,
                              const struct bh_ras_member *member)
{
    enum bh_ras_status status = bh_ras_member_status(snapshot, member);
    json_t *counts = json_object();

    for (int i = 0; i < member->counter_count; i++)
        json_object_set_new(counts, bh_coll_kind_name((int)member->counters[i].kind),
                            json_integer((json_int_t)member->counters[i].count));
    return json_pack(
        "{si si ss? so}", "rank", bh_ras_world_rank(&snapshot->processes[member->process]),
        "process", member->process, "status",
        status < BH_RAS_STATUSES ? bh_ras_status_name(status) : NULL, "collectives", counts);
}

static json_t *comm_to_json(const struct bh_ras_report *report, int index)
{
    const struct bh_ras_comm *comm = &report->snapshot->comms[index];
    const struct bh_ras_health *health = &report->health[index];
    json_t *statuses = json_array(), *errors = json_array();
    json_t *members = json_array(), *shrink_history = json_array();

    for (int i = 0; i < BH_RAS_STATUSES; i++)
        if (health->statuses & 1U << i)
            json_array_append_new(statuses, json_string(bh_ras_status_name(i)));
    for (int i = 0; i < BH_RAS_COMM_ERRORS; i++)
        if (health->errors & 1U << i)
            json_array_append_new(errors, json_string(bh_ras_comm_error_name(i)));
    for (int i = 0; i < comm->ancestor_count; i++)
        json_array_append_new(shrink_history,
                              json_pack("{ss sI}", "id",
                                        bh_ras_context_id(comm->shrink_history[i].context).text,
                                        "size", (json_int_t)comm->shrink_history[i].size));
    for (int i = 0; i < comm->size; i++)
        json_array_append_new(members, member_to_json(report->snapshot, &comm->members[i]));
    return json_pack("{so so si si si sb so so sI so so}", "id", comm_id(report->snapshot, index),
                     "name", bh_ras_json_text(comm->name), "group", health->group, "size",
                     comm->size, "nodes", health->nodes, "inter",
                     comm->first_group_size < comm->size, "status", statuses, "errors", errors,
                     "shrinks", (json_int_t)comm->shrinks, "lineage", shrink_history, "members",
                     members);
}

static json_t *finding_to_json(const struct bh_ras_snapshot *snapshot,
                               const struct bh_ras_finding *finding)
{
    json_t *ranks = json_array(), *processes = json_array();

    for (int i = 0; i < finding->culprits.count; i++) {
        int process = finding->culprits.at[i];

        json_array_append_new(ranks,
                              json_integer(bh_ras_world_rank(&snapshot->processes[process])));
        json_array_append_new(processes, json_integer(process));
    }
    return json_pack("{ss so ss so so so}", "kind", bh_ras_finding_name(finding->kind), "ranks",
                     ranks, "message", finding->message, "processes", processes, "communicator",
                     comm_id(snapshot, finding->comm), "waited_seconds",
                     finding->waited > 0 ? seconds(finding->waited) : json_null());
}

static json_t *header_to_json(const struct bh_ras_report *report)
{
    const struct bh_ras_job *job = report->snapshot->job;
    struct bh_ras_string cuda = bh_ras_format_cuda(report->snapshot);

    return json_pack(
        "{si ss ss s{ss so so si} s{so so so ss?} so s{si so sb sI so}}", "schema", BH_RAS_SCHEMA,
        "verdict", bh_ras_overall_health(report), "time", bh_ras_time(job->wall_time).text, "job",
        "id", bh_ras_job_id(job->number).text, "program", bh_ras_json_text(job->program),
        "uptime_seconds", seconds(job->uptime), "nodes", report->nodes.count, "versions",
        "bulkhead", bh_ras_json_text(job->bulkhead), "ucx", bh_ras_json_text(job->ucx), "pmix",
        bh_ras_json_text(job->pmix), "cuda", cuda.text[0] != '\0' ? cuda.text : NULL, "network",
        job->network[0] != '\0' ? bh_ras_json_text(job->network) : json_null(), "collection",
        "rank", (int)(job->collector & INT32_MAX), "seconds", seconds(job->collection_time),
        "timed_out", job->timed_out != 0, "late_legs", (json_int_t)job->late_subtrees,
        "stalled_after_seconds", seconds(report->stalled_after));
}

static json_t *team_to_json(const struct bh_ras_report *report)
{
    const struct bh_ras_team *team = &report->team;
    int64_t age = bh_ras_checkpoint_age(report->snapshot, team);

    if (team->size == 0)
        return json_null();
    return json_pack("{si si si si so}", "size", team->size, "spares", team->spares, "repairs",
                     team->repairs, "crashes", team->crashes, "checkpoint_age_seconds",
                     age >= 0 ? seconds(age) : json_null());
}

static json_t *origin_to_json(const struct bh_ras_team *team)
{
    return team != NULL && team->origin >= 0 ? json_integer(team->origin) : json_null();
}

static json_t *add_array(json_t *object, const char *name)
{
    json_t *array = json_array();

    return json_object_set_new(object, name, array) == 0 ? array : NULL;
}

void bh_ras_render_json(FILE *out, const struct bh_ras_report *report, struct bh_ras_style style)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    json_t *root = header_to_json(report);
    json_t *findings = add_array(root, "findings"), *processes = add_array(root, "processes");
    json_t *comms = add_array(root, "communicators"), *history = add_array(root, "history");

    for (int i = 0; i < report->finding_count; i++)
        json_array_append_new(findings, finding_to_json(snapshot, &report->findings[i]));
    for (int i = 0; i < snapshot->process_count; i++) {
        json_t *process = process_to_json(snapshot, &snapshot->processes[i]);

        json_object_set_new(process, "gpu_problems",
                            gpu_problems_to_json(report, &snapshot->processes[i]));
        json_object_set_new(process, "activity", activity_to_json(snapshot->processes[i].activity));
        json_object_set_new(process, "origin", origin_to_json(snapshot->processes[i].team));
        json_object_set_new(process, "calls", calls_to_json(report, i));
        json_array_append_new(processes, process);
    }
    for (int i = 0; i < report->group_count; i++) {
        for (int j = 0; j < report->groups[i].comms.count; j++) {
            json_t *comm = comm_to_json(report, report->groups[i].comms.at[j]);

            if (style.has_nccl_members)
                bh_ras_add_nccl_comm(comm, snapshot, report->groups[i].comms.at[j]);
            json_array_append_new(comms, comm);
        }
    }
    for (int i = 0; i < snapshot->event_count; i++)
        json_array_append_new(history, bh_ras_event_to_json(&snapshot->events[i]));
    json_object_set_new(root, "team", team_to_json(report));
    if (style.has_nccl_members)
        bh_ras_add_nccl_header(root, snapshot);
    bh_ras_json_write(out, root, true);
}
