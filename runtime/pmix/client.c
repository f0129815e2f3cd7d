#include "runtime/pmix/client.h"

#include "runtime/proc/failure.h"
#include "runtime/proc/notify.h"
#include "runtime/proc/wakeup.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <inttypes.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A variable that names the PMIx namespace in which an ancestor of this process is a rank. */
#define JOINED "_BULKHEAD_JOINED"

/* A death in start-up, as one rank passes it on to others. */
#define RELAYED_DEATH (PMIX_EXTERNAL_ERR_BASE - 1212)

static struct {
    pmix_proc_t self;
    void (*on_change)(void);
    atomic_bool connected, subscribed, launcher_lost, has_lost_a_rank;
    atomic_uint ended_count;
    _Atomic(uint32_t) ended_jobs[16]; /* the latest that this process has spawned */
} client;

int bh_pmix_error(const char *action, int status)
{
    return bh_error(MPI_ERR_OTHER, "PMIx cannot %s: %s", action, PMIx_Error_string(status));
}

/* A key that the launcher sent at the start, or NULL. Never asks the server, which might wait. */
static pmix_value_t *local_value(pmix_rank_t rank, const char *key)
{
    pmix_value_t *value = NULL;
    pmix_proc_t process = client.self;
    pmix_info_t optional;
    bool yes = true;

    process.rank = rank;
    PMIX_INFO_CONSTRUCT(&optional);
    PMIx_Info_load(&optional, PMIX_OPTIONAL, &yes, PMIX_BOOL);
    return PMIx_Get(&process, key, &optional, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

static void release_value(pmix_value_t *value)
{
    if (value != NULL)
        PMIX_VALUE_RELEASE(value);
}

static int local_number(pmix_rank_t rank, const char *key, int otherwise)
{
    pmix_value_t *value = local_value(rank, key);
    int number = value != NULL && (value->type == PMIX_UINT32 || value->type == PMIX_PROC_RANK)
                     ? (int)value->data.uint32
                     : otherwise;

    release_value(value);
    return number;
}

/* prterun and srun start only proxies, and do not know what `bulkhead run` has them run. */
static void take_from_proxy(const char *variable, int *number)
{
    const char *text = getenv(variable);

    if (text != NULL && *text != '\0')
        *number = (int)strtol(text, NULL, 10);
}

static void read_job(void)
{
    pmix_value_t *handler = local_value(PMIX_RANK_WILDCARD, "mpi_initial_errhandler");

    snprintf(bh_job.name, sizeof bh_job.name, "%s", client.self.nspace);
    bh_job.rank = (int)client.self.rank;
    bh_job.size = local_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, 0);
    bh_job.node_size = local_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, 1);
    bh_job.node_leader = local_number(PMIX_RANK_WILDCARD, PMIX_LOCALLDR, -1);
    bh_job.node_count = local_number(PMIX_RANK_WILDCARD, PMIX_NUM_NODES, 0);
    bh_job.universe_size = local_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, bh_job.size);
    bh_job.app_number = local_number(client.self.rank, PMIX_APPNUM, 0);
    take_from_proxy("BULKHEAD_UNIVERSE_SIZE", &bh_job.universe_size);
    take_from_proxy("BULKHEAD_APPNUM", &bh_job.app_number);
    if (handler != NULL && handler->type == PMIX_STRING)
        snprintf(bh_job.initial_errhandler, sizeof bh_job.initial_errhandler, "%s",
                 handler->data.string);
    release_value(handler);
}

/* Without this, each process of such a launcher would quietly be rank 0 of its own job. */
static int reject_other_launchers(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < BH_COUNT_OF(sizes); i++) {
        const char *size = getenv(sizes[i]);

        if (size != NULL && strtol(size, NULL, 10) > 1)
            return bh_error(MPI_ERR_OTHER,
                            "%s=%s, but the launcher does not speak PMIx; use `bulkhead run`, "
                            "`prterun` or `srun --mpi=pmix`",
                            sizes[i], size);
    }
    return MPI_SUCCESS;
}

static bool is_descendant_of_rank(void)
{
    const char *job = getenv("PMIX_NAMESPACE"), *joined = getenv(JOINED);

    return job != NULL && joined != NULL && strcmp(job, joined) == 0;
}

bool bh_pmix_is_local_launcher(const char *name)
{
    return strncmp(name, "bulkhead-", strlen("bulkhead-")) == 0;
}

bool bh_pmix_may_span_nodes(void)
{
    const char *job = getenv("PMIX_NAMESPACE");

    return job != NULL && !is_descendant_of_rank() && !bh_pmix_is_local_launcher(job);
}

/* A PMIx server greets one client at a time, and waits for one that has frozen halfway. The
 * launcher evicts that rank if it knows that MPI is starting; the others must not give up before.
 */
static void prepare_to_connect(const char *job)
{
    const char *rank = getenv("PMIX_RANK");
    int64_t timeout = bh_settings.startup_timeout;
    char seconds[24];

    if (rank != NULL)
        bh_notify_started(bh_peer_id_of(bh_job_number(job), (int)strtol(rank, NULL, 10)));
    snprintf(seconds, sizeof seconds, "%d",
             (int)(timeout == 0 ? INT32_MAX : BH_MIN(timeout / BH_SECOND + 1, INT32_MAX)));
    setenv("PMIX_MCA_ptl_base_handshake_wait_time", seconds, 0);
    setenv("PMIX_MCA_ptl_base_handshake_max_retries", "1", 0);
}

int bh_pmix_init(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    bool descends_from_rank = is_descendant_of_rank();
    pmix_status_t status;

    /* So that an MPI application which this process runs does not take itself for this rank. The
     * launcher's own variables stay, because applications and other launchers read them. */
    if (job != NULL)
        setenv(JOINED, job, 1);
    if (job == NULL || descends_from_rank) {
        uint32_t unique;

        bh_random_bytes(&unique, sizeof unique);
        snprintf(bh_job.name, sizeof bh_job.name, "singleton-%d-%08" PRIx32, getpid(), unique);
        bh_job.size = bh_job.node_size = bh_job.universe_size = 1;
        return descends_from_rank ? MPI_SUCCESS : reject_other_launchers();
    }
    prepare_to_connect(job);
    status = PMIx_Init(&client.self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return bh_pmix_error("reach the launcher that PMIX_NAMESPACE names", status);
    client.connected = true;
    read_job();
    if (bh_job.rank >= bh_job.size)
        return bh_error(MPI_ERR_OTHER, "the launcher did not give the job's size");
    return MPI_SUCCESS;
}

static void free_relay(pmix_status_t status BH_UNUSED, void *info)
{
    PMIX_INFO_DESTRUCT((pmix_info_t *)info);
    free(info);
}

/* A PMIx server keeps an event for the ranks that have yet to subscribe, but counts each of them
 * twice, and so drops it before the last have had it. It keeps one that names no recipients. */
static void relay(const pmix_proc_t *failed, pmix_data_range_t range)
{
    pmix_info_t *info = bh_alloc(sizeof *info);

    PMIx_Info_load(info, PMIX_EVENT_AFFECTED_PROC, failed, PMIX_PROC);
    if (PMIx_Notify_event(RELAYED_DEATH, &client.self, range, info, 1, free_relay, info) !=
        PMIX_SUCCESS)
        free_relay(PMIX_ERROR, info);
}

/* A server that has lost a rank as that connected may keep the event for nobody, so its other ranks
 * need it from another node. Under any usual mapping one of these is there. */
static bool relays_to_all_nodes(void)
{
    return bh_job.rank < 2 || bh_job.rank == bh_job.size / 2 || bh_job.rank >= bh_job.size - 2;
}

static void on_death(const pmix_proc_t *process, bool is_relayed)
{
    uint32_t job = bh_job_number(process->nspace);
    bool is_own = job == bh_job.number;

    if (process->rank > INT32_MAX || (is_relayed && !is_own))
        return;
    /* A process that was just spawned is not in the table yet. */
    if (bh_failure_declare(bh_peer_intern(bh_peer_id_of(job, (int)process->rank)),
                           BH_DETECTED_BY_LAUNCHER) &&
        is_own && (!is_relayed || relays_to_all_nodes()) && bh_job.phase == BH_JOB_INIT &&
        !bh_pmix_is_local_launcher(bh_job.name))
        relay(process, relays_to_all_nodes() ? PMIX_RANGE_NAMESPACE : PMIX_RANGE_LOCAL);
    if (is_own)
        client.has_lost_a_rank = true;
}

static void on_job_end(const pmix_proc_t *process)
{
    client.ended_jobs[client.ended_count++ % BH_COUNT_OF(client.ended_jobs)] =
        bh_job_number(process->nspace);
    bh_wakeup();
}

bool bh_pmix_job_has_ended(uint32_t job)
{
    for (unsigned i = 0; i < BH_MIN(client.ended_count, BH_COUNT_OF(client.ended_jobs)); i++)
        if (client.ended_jobs[i] == job)
            return true;
    return false;
}

static void on_event(size_t handler BH_UNUSED, pmix_status_t code,
                     const pmix_proc_t *source BH_UNUSED, pmix_info_t info[], size_t count,
                     pmix_info_t results[] BH_UNUSED, size_t result_count BH_UNUSED,
                     pmix_event_notification_cbfunc_fn_t done, void *argument)
{
    if (code == PMIX_ERR_LOST_CONNECTION)
        client.launcher_lost = true;
    /* A rank that has finalized may exit with any status, which some launchers report alike. */
    for (size_t i = 0; i < count && !client.launcher_lost && bh_job.phase < BH_JOB_FINALIZE; i++) {
        if (!PMIX_CHECK_KEY(&info[i], PMIX_EVENT_AFFECTED_PROC) || info[i].value.type != PMIX_PROC)
            continue;
        if (code == PMIX_EVENT_JOB_END)
            on_job_end(info[i].value.data.proc);
        else
            on_death(info[i].value.data.proc, code == RELAYED_DEATH);
    }
    client.on_change();
    if (done != NULL)
        done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, argument);
}

static void on_registered(pmix_status_t status BH_UNUSED, size_t handler BH_UNUSED,
                          void *argument BH_UNUSED)
{
    client.subscribed = true;
    client.on_change();
}

int bh_pmix_subscribe(void (*on_change)(void))
{
    static const pmix_status_t codes[] = {PMIX_ERR_PROC_TERM_WO_SYNC, PMIX_ERR_PROC_ABORTED_BY_SIG,
                                          PMIX_ERR_EXIT_NONZERO_TERM, PMIX_ERR_LOST_CONNECTION,
                                          PMIX_EVENT_JOB_END,         RELAYED_DEATH};
    pmix_status_t status;

    client.on_change = on_change;
    status = PMIx_Register_event_handler((pmix_status_t *)codes, BH_COUNT_OF(codes), NULL, 0,
                                         on_event, on_registered, NULL);
    return status < 0 ? bh_pmix_error("report deaths", status) : MPI_SUCCESS;
}

bool bh_pmix_is_subscribed(void)
{
    return client.subscribed;
}

bool bh_pmix_has_lost_a_rank(void)
{
    return client.has_lost_a_rank;
}

bool bh_pmix_is_connected(void)
{
    return client.connected && !client.launcher_lost;
}

void bh_pmix_fini(void)
{
    if (atomic_exchange(&client.connected, false))
        PMIx_Finalize(NULL, 0);
}
