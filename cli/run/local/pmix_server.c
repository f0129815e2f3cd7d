#include "cli/run/local/pmix_server.h"

#include "cli/common/argv.h"
#include "cli/common/cpus.h"
#include "cli/common/loop.h"
#include "cli/run/job/notify.h"
#include "cli/run/local/pmix_compat.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <pmix.h>
#include <pmix_server.h>
#include <string.h>
#include <unistd.h>

static struct {
    const struct bh_pmix_server_callbacks *callbacks;
    const char *host_name;
    pmix_proc_t self;
    pmix_server_module_t module;
} server;

static bool succeeded(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

static pmix_proc_t proc_of(const struct bh_rank *rank)
{
    pmix_proc_t proc;

    PMIX_LOAD_PROCID(&proc, rank->job->name, (pmix_rank_t)rank->number);
    return proc;
}

static bh_peer_id id_of(const pmix_proc_t *proc)
{
    return bh_peer_id_of(bh_job_number(proc->nspace), (int)proc->rank);
}

/* The upcalls run on PMIx's progress thread, and post their work to the event loop. */

/* All ranks are on this node, so the server already holds all that they have contributed. */
static pmix_status_t on_fence(const pmix_proc_t procs[] BH_UNUSED, size_t count BH_UNUSED,
                              const pmix_info_t info[] BH_UNUSED, size_t info_count BH_UNUSED,
                              char *data, size_t size BH_UNUSED, pmix_modex_cbfunc_t done,
                              void *context)
{
    free(data);
    done(PMIX_SUCCESS, NULL, 0, context, NULL, NULL);
    return PMIX_SUCCESS;
}

struct abort_request {
    bh_peer_id id;
    int status;
};

static void serve_abort(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct abort_request *request = context;
    struct bh_rank *rank = server.callbacks->find(request->id);

    if (rank != NULL)
        server.callbacks->abort(rank, request->status);
    free(request);
}

static pmix_status_t on_abort(const pmix_proc_t *proc, void *object BH_UNUSED, int status,
                              const char message[] BH_UNUSED, pmix_proc_t procs[] BH_UNUSED,
                              size_t count BH_UNUSED, pmix_op_cbfunc_t done BH_UNUSED,
                              void *context BH_UNUSED)
{
    struct abort_request request = {id_of(proc), status};

    bh_loop_once(0, serve_abort, bh_memdup(&request, sizeof request));
    return PMIX_OPERATION_SUCCEEDED;
}

struct spawn_request {
    bh_peer_id parent;
    struct bh_app *apps;
    int app_count;
    char *initial_errhandler;
    pmix_spawn_cbfunc_t done;
    void *context;
};

static char *copy_text(const pmix_info_t *info, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (PMIX_CHECK_KEY(&info[i], key) && info[i].value.type == PMIX_STRING &&
            info[i].value.data.string != NULL)
            return bh_strdup(info[i].value.data.string);
    return NULL;
}

static struct bh_app copy_app(const pmix_app_t *app)
{
    struct bh_app copy = {.count = app->maxprocs,
                          .directory = copy_text(app->info, app->ninfo, PMIX_WDIR)};

    if (copy.directory == NULL && app->cwd != NULL)
        copy.directory = bh_strdup(app->cwd);
    bh_argv_add(&copy.argv, app->cmd != NULL ? app->cmd : "");
    if (bh_argv_count(app->argv) > 1)
        bh_argv_add_all(&copy.argv, app->argv + 1);
    bh_argv_add_all(&copy.environment, app->env);
    return copy;
}

static pmix_status_t spawn_status(int error)
{
    switch (error) {
    case 0:
        return PMIX_SUCCESS;
    case ENOENT:
        return PMIX_ERR_JOB_EXE_NOT_FOUND;
    case EACCES:
    case EISDIR:
        return PMIX_ERR_JOB_APP_NOT_EXECUTABLE;
    case ENOTDIR:
        return PMIX_ERR_JOB_WDIR_NOT_FOUND;
    default:
        return PMIX_ERR_JOB_FAILED_TO_LAUNCH;
    }
}

static void serve_spawn(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct spawn_request *request = context;
    struct bh_job_spec spec = {request->apps, request->app_count, request->initial_errhandler,
                               server.callbacks->find(request->parent)};
    struct bh_launch_job *job = NULL;
    int error = server.callbacks->spawn(&spec, &job);

    request->done(spawn_status(error), error == 0 ? job->name : NULL, request->context);
    for (int i = 0; i < request->app_count; i++) {
        bh_argv_free(request->apps[i].argv);
        bh_argv_free(request->apps[i].environment);
        free((char *)request->apps[i].directory);
    }
    free(request->apps);
    free(request->initial_errhandler);
    free(request);
}

static pmix_status_t on_spawn(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                              const pmix_app_t apps[], size_t app_count, pmix_spawn_cbfunc_t done,
                              void *context)
{
    struct spawn_request request = {
        id_of(proc),    bh_alloc(app_count * sizeof *request.apps),
        (int)app_count, copy_text(info, info_count, "mpi_initial_errhandler"),
        done,           context};

    for (size_t i = 0; i < app_count; i++)
        request.apps[i] = copy_app(&apps[i]);
    bh_loop_once(0, serve_spawn, bh_memdup(&request, sizeof request));
    return PMIX_SUCCESS;
}

static void add_number(void *list, const char *key, int number)
{
    PMIx_Info_list_add(list, key, &(uint32_t){(uint32_t)number}, PMIX_UINT32);
}

static void add_rank(void *list, const char *key, int number)
{
    PMIx_Info_list_add(list, key, &(pmix_rank_t){(pmix_rank_t)number}, PMIX_PROC_RANK);
}

/* Consumes the list; the caller destructs the array. */
static pmix_data_array_t to_array(void *list)
{
    pmix_data_array_t array = {0};

    PMIx_Info_list_convert(list, &array);
    PMIx_Info_list_release(list);
    return array;
}

/* PMIx logs an error whenever a client fails during a request; the launcher prints its own line. */
static void silence_pmix(void)
{
    int nothing = bh_settings.verbose ? -1 : open("/dev/null", O_WRONLY | O_CLOEXEC);
    char *number = bh_format("%d", nothing);

    if (nothing >= 0)
        setenv("PMIX_OUTPUT_STDERR_FD", number, 1);
    free(number);
}

const char *bh_pmix_server_init(const struct bh_pmix_server_callbacks *callbacks)
{
    static char name[64], node[BH_HOST_BYTES];
    char unique[9];
    pmix_topology_t topology = {"hwloc", bh_cpu_topology()};
    pmix_info_t info[4] = {0};

    gethostname(node, sizeof node - 1);
    bh_secret_make(unique, sizeof unique - 1);
    snprintf(name, sizeof name, "bulkhead-%d-%s", (int)getpid(), unique);
    /* PMIx's shared-memory stores leave files behind, and deadlock if a client fails inside
     * them. */
    setenv("PMIX_MCA_gds", "hash", 1);
    silence_pmix();
    server.callbacks = callbacks;
    server.host_name = node;
    server.module =
        (pmix_server_module_t){.abort = on_abort, .fence_nb = on_fence, .spawn = on_spawn};
    PMIX_LOAD_PROCID(&server.self, name, 0);
    PMIx_Info_load(&info[0], PMIX_SERVER_NSPACE, name, PMIX_STRING);
    PMIx_Info_load(&info[1], PMIX_SERVER_RANK, &server.self.rank, PMIX_PROC_RANK);
    PMIx_Info_load(&info[2], PMIX_HOSTNAME, node, PMIX_STRING);
    /* Passed by reference: PMIx would otherwise load the topology again, with all devices. */
    PMIX_LOAD_KEY(info[3].key, PMIX_TOPOLOGY2);
    info[3].value = (pmix_value_t){PMIX_TOPO, .data.topo = &topology};

    pmix_status_t status = PMIx_server_init(&server.module, info, BH_COUNT_OF(info));

    if (status != PMIX_SUCCESS)
        bh_die("cannot start the PMIx server: %s; is the loopback device up?",
               PMIx_Error_string(status));
    bh_pmix_compat_init(PMIx_Get_version());
    for (int i = 0; i < 3; i++)
        PMIX_INFO_DESTRUCT(&info[i]);
    return name;
}

static void add_maps(void *list, int size)
{
    char *ranks = bh_alloc((size_t)size * sizeof ",1234567"), *end = ranks, *map = NULL;

    for (int rank = 0; rank < size; rank++)
        end += sprintf(end, rank == 0 ? "%d" : ",%d", rank);
    PMIx_Info_list_add(list, PMIX_LOCAL_PEERS, ranks, PMIX_STRING);
    if (PMIx_generate_regex(server.host_name, &map) == PMIX_SUCCESS) {
        PMIx_Info_list_add(list, PMIX_NODE_MAP, map, PMIX_REGEX);
        free(map);
    }
    if (PMIx_generate_ppn(ranks, &map) == PMIX_SUCCESS) {
        PMIx_Info_list_add(list, PMIX_PROC_MAP, map, PMIX_REGEX);
        free(map);
    }
    free(ranks);
}

static void add_parent(void *list, const struct bh_rank *parent)
{
    if (parent == NULL)
        return;

    pmix_proc_t proc = proc_of(parent);

    PMIx_Info_list_add(list, PMIX_PARENT_ID, &proc, PMIX_PROC);
    PMIx_Info_list_add(list, PMIX_SPAWNED, &(bool){true}, PMIX_BOOL);
}

static void add_process(void *list, int rank, int app, const struct bh_rank *parent)
{
    void *data = PMIx_Info_list_start();

    add_rank(data, PMIX_RANK, rank);
    add_number(data, PMIX_APPNUM, app);
    PMIx_Info_list_add(data, PMIX_LOCAL_RANK, &(uint16_t){(uint16_t)rank}, PMIX_UINT16);
    add_parent(data, parent);

    pmix_data_array_t array = to_array(data);

    PMIx_Info_list_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
    PMIX_DATA_ARRAY_DESTRUCT(&array);
}

static pmix_data_array_t describe_job(const struct bh_launch_job *job,
                                      const struct bh_job_spec *spec)
{
    void *list = PMIx_Info_list_start();

    add_number(list, PMIX_JOB_SIZE, job->size);
    add_number(list, PMIX_LOCAL_SIZE, job->size);
    add_number(list, PMIX_UNIV_SIZE, spec->universe_size);
    add_number(list, PMIX_MAX_PROCS, spec->universe_size);
    add_number(list, PMIX_JOB_NUM_APPS, spec->app_count);
    add_maps(list, job->size);
    add_parent(list, spec->parent);
    if (spec->initial_errhandler != NULL)
        PMIx_Info_list_add(list, "mpi_initial_errhandler", spec->initial_errhandler, PMIX_STRING);
    for (int app = 0, rank = 0; app < spec->app_count; app++)
        for (int i = 0; i < spec->apps[app].count; i++)
            add_process(list, rank++, app, spec->parent);
    return to_array(list);
}

int bh_pmix_server_add_job(const struct bh_launch_job *job, const struct bh_job_spec *spec)
{
    pmix_data_array_t data = describe_job(job, spec);
    pmix_status_t status =
        PMIx_server_register_nspace(job->name, job->size, data.array, data.size, NULL, NULL);

    PMIX_DATA_ARRAY_DESTRUCT(&data);
    for (int rank = 0; rank < job->size && succeeded(status); rank++) {
        pmix_proc_t proc = proc_of(&job->ranks[rank]);

        status = PMIx_server_register_client(&proc, geteuid(), getegid(), NULL, NULL, NULL);
    }
    if (!succeeded(status))
        return bh_error(EIO, "PMIx cannot register the job: %s", PMIx_Error_string(status));
    return 0;
}

int bh_pmix_server_prepare_environment(const struct bh_rank *rank, char ***environment)
{
    pmix_proc_t proc = proc_of(rank);
    pmix_status_t status = PMIx_server_setup_fork(&proc, environment);

    if (!succeeded(status))
        return bh_error(EIO, "PMIx cannot prepare a rank: %s", PMIx_Error_string(status));
    return 0;
}

static void free_event(pmix_status_t status BH_UNUSED, void *context)
{
    pmix_info_t *info = context;

    PMIX_INFO_DESTRUCT(info);
    free(info);
}

void bh_pmix_server_notify_failure(const struct bh_rank *rank)
{
    pmix_proc_t proc = proc_of(rank);
    pmix_info_t *info = bh_alloc(sizeof *info);

    PMIx_Info_load(info, PMIX_EVENT_AFFECTED_PROC, &proc, PMIX_PROC);

    pmix_status_t status = PMIx_Notify_event(PMIX_ERR_PROC_TERM_WO_SYNC, &server.self,
                                             PMIX_RANGE_LOCAL, info, 1, free_event, info);

    if (status != PMIX_SUCCESS)
        free_event(status, info);
}
