/* Performance variables: counts that the library keeps anyway, so a tool costs the fast path
 * nothing. Each is one MPI_UNSIGNED_LONG_LONG, and is read without the library lock. */
#include "coll/stats.h"
#include "ft/agree/agree.h"
#include "io/posix/storage.h"
#include "mpi/tool/tool.h"
#include "mpi/tool/variables.h"

#include <string.h>

static uint64_t count_failures(uint64_t context BH_UNUSED)
{
    return (uint64_t)bh_failure_count();
}

static uint64_t count_communicators(uint64_t context BH_UNUSED)
{
    uint64_t count = 0;

    bh_comm_registry_lock();
    for (const struct bh_comm *comm = bh_comm_first(); comm != NULL; comm = bh_comm_next(comm))
        count++;
    bh_comm_registry_unlock();
    return count;
}

static uint64_t count_collectives(uint64_t context)
{
    struct bh_coll_stats stats = {0};
    const struct bh_comm *comm;

    bh_comm_registry_lock();
    comm = bh_comm_find(context);
    if (comm != NULL)
        bh_coll_stats_read(comm, &stats);
    bh_comm_registry_unlock();
    return stats.steps;
}

static uint64_t count_read(uint64_t context BH_UNUSED)
{
    return bh_storage_totals.bytes[false];
}

static uint64_t count_written(uint64_t context BH_UNUSED)
{
    return bh_storage_totals.bytes[true];
}

static uint64_t count_file_calls(uint64_t context BH_UNUSED)
{
    return bh_storage_totals.calls;
}

static const struct pvar {
    const char *name, *meaning;
    int var_class, bind;
    uint64_t (*source)(uint64_t context);
} pvars[] = {
    {"failed_processes", "processes that this one knows to have failed", MPI_T_PVAR_CLASS_LEVEL,
     MPI_T_BIND_NO_OBJECT, count_failures},
    {"communicators", "communicators that this process holds, also those of files and windows",
     MPI_T_PVAR_CLASS_LEVEL, MPI_T_BIND_NO_OBJECT, count_communicators},
    {"collectives", "collectives entered on the communicator, until a failure or a revoke",
     MPI_T_PVAR_CLASS_COUNTER, MPI_T_BIND_MPI_COMM, count_collectives},
    {"agreements", "agreements and shrinks begun on the communicator", MPI_T_PVAR_CLASS_COUNTER,
     MPI_T_BIND_MPI_COMM, bh_agree_count},
    {"file_bytes_read", "bytes that this process has read from files, also for others",
     MPI_T_PVAR_CLASS_AGGREGATE, MPI_T_BIND_NO_OBJECT, count_read},
    {"file_bytes_written", "bytes that this process has written to files, also for others",
     MPI_T_PVAR_CLASS_AGGREGATE, MPI_T_BIND_NO_OBJECT, count_written},
    {"file_transfers", "contiguous reads and writes that this process has asked of the system",
     MPI_T_PVAR_CLASS_COUNTER, MPI_T_BIND_NO_OBJECT, count_file_calls},
};

enum action {
    START,
    STOP,
    RESET
};

int bh_pvar_count(void)
{
    return BH_COUNT_OF(pvars);
}

/* A level is continuous and read-only; the others count while they are started. */
static bool is_level(int index)
{
    return pvars[index].var_class == MPI_T_PVAR_CLASS_LEVEL;
}

static int t_pvar_get_index(const char *name, int var_class, int *index)
{
    for (int i = 0; i < bh_pvar_count(); i++) {
        if (strcmp(name, pvars[i].name) == 0 && var_class == pvars[i].var_class) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

static int t_pvar_get_info(int index, char *name, int *name_len, int *verbosity, int *var_class,
                           MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                           int *bind, int *readonly, int *continuous, int *atomic)
{
    bh_tool_put_string(pvars[index].name, name, name_len);
    bh_tool_put_string(pvars[index].meaning, desc, desc_len);
    bh_tool_put(MPI_T_VERBOSITY_USER_BASIC, verbosity);
    bh_tool_put(pvars[index].var_class, var_class);
    bh_tool_put(pvars[index].bind, bind);
    bh_tool_put(is_level(index), readonly);
    bh_tool_put(is_level(index), continuous);
    bh_tool_put(!is_level(index), atomic);
    if (datatype != NULL)
        *datatype = MPI_UNSIGNED_LONG_LONG;
    if (enumtype != NULL)
        *enumtype = MPI_T_ENUM_NULL;
    return MPI_SUCCESS;
}

static int t_pvar_session_free(MPI_T_pvar_session *id)
{
    struct bh_tool_handle *session = bh_tool_handle_find(BH_TOOL_PVAR_SESSION, *id);

    if (session == NULL)
        return MPI_T_ERR_INVALID_SESSION;
    bh_list_for_each_safe (link, &bh_tool_handles)
        if (bh_container_of(link, struct bh_tool_handle, link)->session == session)
            bh_tool_handle_free(bh_container_of(link, struct bh_tool_handle, link));
    bh_tool_handle_free(session);
    *id = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

static int t_pvar_handle_alloc(MPI_T_pvar_session session_id, int index, const void *object,
                               MPI_T_pvar_handle *id, int *count)
{
    const struct bh_tool_handle *session = bh_tool_handle_find(BH_TOOL_PVAR_SESSION, session_id);
    bool is_bound = pvars[index].bind == MPI_T_BIND_MPI_COMM;
    const struct bh_comm *comm =
        is_bound && object != NULL ? bh_comm_from_handle(*(const MPI_Comm *)object) : NULL;
    struct bh_tool_handle *handle;

    if (session == NULL)
        return MPI_T_ERR_INVALID_SESSION;
    if (is_bound && comm == NULL)
        return MPI_T_ERR_INVALID;
    handle = bh_tool_handle_create(BH_TOOL_PVAR, index);
    handle->session = session;
    handle->context = comm != NULL ? comm->context : 0;
    *id = (MPI_T_pvar_handle)handle->id;
    bh_tool_put(1, count);
    return MPI_SUCCESS;
}

static int find(MPI_T_pvar_session session_id, MPI_T_pvar_handle id, struct bh_tool_handle **handle)
{
    const struct bh_tool_handle *session = bh_tool_handle_find(BH_TOOL_PVAR_SESSION, session_id);

    *handle = bh_tool_handle_find(BH_TOOL_PVAR, id);
    if (session == NULL)
        return MPI_T_ERR_INVALID_SESSION;
    return *handle != NULL && (*handle)->session == session ? MPI_SUCCESS
                                                            : MPI_T_ERR_INVALID_HANDLE;
}

static int t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *id)
{
    struct bh_tool_handle *handle;
    int error = find(session, *id, &handle);

    if (error != MPI_SUCCESS)
        return error;
    bh_tool_handle_free(handle);
    *id = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

/* A counter keeps its value when its source goes, with its communicator or at MPI_Finalize. */
static void update(struct bh_tool_handle *handle)
{
    uint64_t source =
        bh_job.phase == BH_JOB_RUNNING ? pvars[handle->index].source(handle->context) : 0;

    if (is_level(handle->index))
        handle->value = source;
    else if (handle->is_started && source > handle->last_source)
        handle->value += source - handle->last_source;
    handle->last_source = source;
}

static void apply(struct bh_tool_handle *handle, enum action action)
{
    update(handle);
    if (action == RESET)
        handle->value = 0;
    else
        handle->is_started = action == START;
}

static int control(MPI_T_pvar_session session_id, MPI_T_pvar_handle id, enum action action)
{
    struct bh_tool_handle *handle;
    int error = find(session_id, id, &handle);

    if (id == MPI_T_PVAR_ALL_HANDLES && error != MPI_T_ERR_INVALID_SESSION) {
        bh_list_for_each (link, &bh_tool_handles) {
            handle = bh_container_of(link, struct bh_tool_handle, link);
            if (handle->session != NULL && handle->session->id == (uintptr_t)session_id)
                apply(handle, action);
        }
        return MPI_SUCCESS;
    }
    if (error == MPI_SUCCESS && is_level(handle->index))
        return action == RESET ? MPI_T_ERR_PVAR_NO_WRITE : MPI_T_ERR_PVAR_NO_STARTSTOP;
    if (error == MPI_SUCCESS)
        apply(handle, action);
    return error;
}

/* Reads it into `old`, and then writes `replacement`. Either may be NULL. */
static int exchange(MPI_T_pvar_session session, MPI_T_pvar_handle id, void *old,
                    const void *replacement)
{
    struct bh_tool_handle *handle;
    int error = find(session, id, &handle);

    if (error != MPI_SUCCESS)
        return error;
    if (replacement != NULL && is_level(handle->index))
        return MPI_T_ERR_PVAR_NO_WRITE;
    update(handle);
    if (old != NULL)
        memcpy(old, &handle->value, sizeof handle->value);
    if (replacement != NULL)
        memcpy(&handle->value, replacement, sizeof handle->value);
    return MPI_SUCCESS;
}

#include "mpi/tool/pvar.inc"
