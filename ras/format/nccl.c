#include "ras/format/nccl.h"

#include "coll/kind.h"

#include <inttypes.h>
#include <string.h>

/* Values of ncclResult_t. */
enum {
    SUCCESS = 0,
    SYSTEM_ERROR = 2,
    IN_PROGRESS = 7
};

static json_t *timestamp(int64_t wall_time)
{
    struct bh_ras_string time = bh_ras_time(wall_time);

    return json_sprintf("%.10s %.8s", time.text, time.text + strlen("2000-01-01T"));
}

void bh_ras_add_nccl_header(json_t *root, const struct bh_ras_snapshot *snapshot)
{
    int64_t milliseconds = snapshot->job->collection_time / BH_MILLISECOND;
    int driver = -1;

    for (int i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].answer != NULL && snapshot->processes[i].answer->gpu.count > 0)
            driver = snapshot->processes[i].answer->gpu.cuda_version;
    json_object_update_new(root,
                           json_pack("{ss si si so si s{sf sI}}", "nccl_version", "0.0.0",
                                     "cuda_runtime_version", -1, "cuda_driver_version", driver,
                                     "timestamp", timestamp(snapshot->job->wall_time),
                                     "communicators_count", snapshot->comm_count, "ras",
                                     "collection_time_sec", (double)milliseconds / 1e3,
                                     "timeouts_count", (json_int_t)snapshot->job->late_subtrees));
}

static json_t *count_of(const struct bh_ras_member *member, int kind, int other_kind)
{
    uint64_t count = bh_ras_member_count(member, kind);

    return json_integer((json_int_t)(other_kind != BH_COLL_NONE
                                         ? count + bh_ras_member_count(member, other_kind)
                                         : count));
}

static json_t *state_of_present(const struct bh_ras_process *process,
                                const struct bh_ras_member *member, enum bh_ras_status status)
{
    return json_pack("{s{si si sb sb sb} s{so so so so so}}", "status", "init_state",
                     status == BH_RAS_INIT ? IN_PROGRESS : SUCCESS, "async_error",
                     process->error != NULL ? SYSTEM_ERROR : SUCCESS, "finalize_called",
                     status == BH_RAS_FINALIZE, "destroy_flag", false, "abort_flag",
                     status == BH_RAS_REVOKED || status == BH_RAS_ABORT, "collective_counts",
                     "Broadcast", count_of(member, BH_COLL_BCAST, BH_COLL_NONE), "Reduce",
                     count_of(member, BH_COLL_REDUCE, BH_COLL_NONE), "AllGather",
                     count_of(member, BH_COLL_ALLGATHER, BH_COLL_ALLGATHERV), "ReduceScatter",
                     count_of(member, BH_COLL_REDUCE_SCATTER, BH_COLL_REDUCE_SCATTER_BLOCK),
                     "AllReduce", count_of(member, BH_COLL_ALLREDUCE, BH_COLL_NONE));
}

/* As in NCCL, a rank that answers but does not hold the communicator is missing too. */
void bh_ras_add_nccl_comm(json_t *object, const struct bh_ras_snapshot *snapshot, int index)
{
    const struct bh_ras_comm *comm = &snapshot->comms[index];
    bh_peer_id first = snapshot->processes[comm->members[0].process].identity->id;
    json_t *present = json_array(), *missing = json_array();

    for (int i = 0; i < comm->size; i++) {
        const struct bh_ras_member *member = &comm->members[i];
        const struct bh_ras_process *process = &snapshot->processes[member->process];
        bool has_gpu = process->answer != NULL && process->answer->gpu.count > 0;
        json_t *rank = json_pack(
            "{si so si si si}", "rank", i, "host", bh_ras_json_text(process->identity->host), "pid",
            process->identity->pid, "cuda_dev", has_gpu ? process->answer->gpu.cuda_index : -1,
            "nvml_dev", has_gpu ? process->answer->gpu.nvml_index : -1);

        json_object_update_new(
            rank, member->comm_record != NULL
                      ? state_of_present(process, member, bh_ras_member_status(snapshot, member))
                      : json_pack("{s{sb sb}}", "status", "unresponsive",
                                  process->state == BH_RAS_SILENT || process->state == BH_RAS_DEAD,
                                  "considered_dead", process->state == BH_RAS_DEAD));
        json_array_append_new(member->comm_record != NULL ? present : missing, rank);
    }
    json_object_update_new(
        object,
        json_pack("{so so si si so so}", "hash", json_sprintf("0x%" PRIx64, comm->context),
                  "secondary_hash",
                  json_sprintf("0x%" PRIx64 ":0x%" PRIx64, first >> 32, first & UINT32_MAX),
                  "ranks_count", (int)json_array_size(present), "missing_ranks_count",
                  (int)json_array_size(missing), "ranks", present, "missing_ranks", missing));
}

void bh_ras_add_nccl_event(json_t *object, const struct bh_ras_event *event,
                           const struct bh_address *address)
{
    const char *name = event->kind == BH_RAS_EVENT_DEAD           ? "PEER_DEAD"
                       : event->kind == BH_RAS_EVENT_UNRESPONSIVE ? "PEER_UNRESPONSIVE"
                       : event->kind == BH_RAS_EVENT_RESPONSIVE
                           ? "PEER_RECOVERED"
                           : bh_ras_event_field(object, "kind");

    json_object_update_new(object,
                           json_pack("{so ss ss ss}", "timestamp", timestamp(event->wall_time),
                                     "group", "LIFECYCLE", "event", name, "details",
                                     bh_ras_event_field(object, "message")));
    if (address != NULL && json_object_get(object, "rank") != NULL)
        json_object_set_new(object, "peer",
                            json_pack("{so si s[] s[]}", "host", bh_ras_json_text(address->host),
                                      "pid", address->pid, "cuda_devs", "nvml_devs"));
}
