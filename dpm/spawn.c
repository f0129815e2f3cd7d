#include "dpm/spawn.h"

#include "dpm/handshake.h"
#include "dpm/pmix_spawn.h"
#include "dpm/proxy_spawn.h"
#include "runtime/control/service.h"
#include "runtime/pmix/client.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/worker.h"

#include <event2/event.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAILED "the spawn has failed"

struct spawn {
    struct bh_port_handshake handshake;
    const struct bh_spawn_arguments *arguments;
    char port[MPI_MAX_PORT_NAME];
    bool launched;
    uint32_t job;
    int watch; /* see dpm/proxy_spawn.h */
    int failures_checked, peers_before;
    int64_t deadline;
};

static struct {
    struct spawn spawn; /* if its port is open */
    bool is_adopted;
} early;

/* Of a process that was spawned. */
static struct {
    uint64_t parents_context;
    atomic_bool has_joined;
} child;

static int describe_app(const struct bh_spawn_arguments *arguments, int index,
                        struct bh_spawn_app *app)
{
    struct bh_info *info = NULL;
    int error = bh_info_check(arguments->infos[index], &info);

    if (error != MPI_SUCCESS)
        return error;
    if (arguments->commands[index] == NULL || arguments->commands[index][0] == '\0')
        return bh_error(MPI_ERR_ARG, "command is NULL or empty");
    if (arguments->sizes[index] < 1)
        return bh_error(MPI_ERR_ARG, "maxprocs is %d; it must be 1 or more",
                        arguments->sizes[index]);
    *app = (struct bh_spawn_app){.command = arguments->commands[index],
                                 .arguments =
                                     arguments->argvs == NULL ? NULL : arguments->argvs[index],
                                 .size = arguments->sizes[index],
                                 .directory = bh_info_get(info, "wdir"),
                                 .path = bh_info_get(info, "path"),
                                 .host = bh_info_get(info, "host"),
                                 .environment = bh_info_get(info, "env"),
                                 .initial_errhandler = bh_info_get(info, "mpi_initial_errhandler")};
    return MPI_SUCCESS;
}

/* 0 if a size is missing or wrong. */
static int64_t sum_sizes(const struct bh_spawn_arguments *arguments)
{
    int64_t sum = 0;

    for (int i = 0; i < arguments->count; i++) {
        if (arguments->sizes == NULL || arguments->sizes[i] < 1)
            return 0;
        sum += arguments->sizes[i];
    }
    return sum;
}

static int launch(struct spawn *spawn)
{
    const struct bh_spawn_arguments *arguments = spawn->arguments;
    struct bh_spawn_app *apps;
    int error = MPI_SUCCESS;

    if (arguments->count < 1)
        return bh_error(MPI_ERR_ARG, "count is %d; it must be 1 or more", arguments->count);
    if (arguments->commands == NULL || arguments->sizes == NULL || arguments->infos == NULL)
        return bh_error(MPI_ERR_ARG, "an array of commands, maxprocs or infos is NULL");
    if (sum_sizes(arguments) > INT_MAX)
        return bh_error(MPI_ERR_ARG, "the sum of maxprocs is too large");
    spawn->peers_before = bh_peer_count();
    apps = bh_alloc((size_t)arguments->count * sizeof *apps);
    for (int i = 0; i < arguments->count && error == MPI_SUCCESS; i++)
        error = describe_app(arguments, i, &apps[i]);
    if (error == MPI_SUCCESS)
        error = bh_port_open(spawn->port);
    if (error == MPI_SUCCESS)
        error = bh_pmix_spawn(apps, arguments->count, spawn->port, &spawn->job, &spawn->watch);
    spawn->launched = error == MPI_SUCCESS && spawn->watch < 0;
    free(apps);
    return error;
}

/* Under a proxy the launch goes on after that. */
static int complete_launch(struct spawn *spawn, bool may_wait)
{
    int error =
        spawn->launched ? MPI_SUCCESS : bh_proxy_spawn_answer(spawn->watch, may_wait, &spawn->job);

    spawn->launched = error == MPI_SUCCESS;
    return error;
}

static void set_deadline(struct spawn *spawn)
{
    if (bh_settings.startup_timeout != 0)
        spawn->deadline = bh_now() + bh_settings.startup_timeout;
}

static int check_children(struct bh_port_handshake *handshake)
{
    struct spawn *spawn = bh_container_of(handshake, struct spawn, handshake);

    for (; spawn->launched && spawn->failures_checked < bh_failure_count();
         spawn->failures_checked++) {
        const struct bh_peer *peer = bh_failure_at(spawn->failures_checked)->peer;

        if (bh_job_of(peer->id) == spawn->job)
            return bh_error(MPI_ERR_SPAWN, "rank %d of the new processes ended before MPI_Init had",
                            peer->rank);
    }
    if (spawn->launched &&
        (bh_pmix_job_has_ended(spawn->job) || bh_proxy_spawn_has_ended(spawn->watch)))
        return bh_error(MPI_ERR_SPAWN, "the new processes ended before MPI_Init had");
    if (spawn->deadline != 0 && bh_now() > spawn->deadline)
        return bh_error(MPI_ERR_SPAWN, "the new processes did not call MPI_Init in time; if they "
                                       "are only slow, raise BULKHEAD_STARTUP_TIMEOUT");
    return MPI_SUCCESS;
}

static bool is_known_job(uint32_t job, int peer_count)
{
    for (int i = 0; i < peer_count; i++)
        if (bh_job_of(bh_peer_at(i)->id) == job)
            return true;
    return false;
}

/* Even after a known collision the port stays open, so that the children learn the cause. */
static int launch_and_accept(struct bh_port_handshake *handshake)
{
    struct spawn *spawn = bh_container_of(handshake, struct spawn, handshake);
    int error = spawn->port[0] == '\0' ? launch(spawn) : MPI_SUCCESS;

    if (error == MPI_SUCCESS)
        error = complete_launch(spawn, true);
    if (error != MPI_SUCCESS)
        return error;
    set_deadline(spawn);
    error = bh_port_handshake_accept(handshake);
    if (error == MPI_SUCCESS ||
        !(handshake->has_collided || is_known_job(spawn->job, spawn->peers_before)))
        return error;
    handshake->has_collided = true;
    return bh_error(MPI_ERR_SPAWN,
                    "job id collision: the new processes got the id %08x, a hash of the PMIx "
                    "namespace, which another job has already; spawn again",
                    spawn->job);
}

static void mark_job_handled(uint32_t job, int size)
{
    for (int rank = 0; rank < size; rank++) {
        bh_peer_id id = bh_peer_id_of(job, rank);

        if (bh_peer_intern(id)->dead)
            bh_failure_mark_handled(bh_peer_intern(id));
        else
            bh_notify_handled(id);
    }
}

/* They may never call MPI_Init, where they would find that they are not wanted. */
static void kill_job(uint32_t job, int size, const char *reason)
{
    for (int rank = 0; rank < size; rank++)
        bh_notify_evicted(bh_peer_id_of(job, rank), reason);
}

/* `failure` is NULL, or why the new processes must go. */
static void end_spawn(struct spawn *spawn, const char *failure)
{
    if (spawn->watch >= 0)
        close(spawn->watch);
    if (spawn->port[0] != '\0')
        bh_port_close(spawn->port);
    spawn->port[0] = '\0';
    /* The error tells the application of these processes' end. After a collision their ids name
     * other processes. */
    if (failure != NULL && spawn->launched && !spawn->handshake.has_collided) {
        mark_job_handled(spawn->job, spawn->handshake.expected);
        if (!spawn->handshake.exchange.has_ended)
            kill_job(spawn->job, spawn->handshake.expected, failure);
    }
}

int bh_spawn(struct bh_comm *comm, int root, const struct bh_spawn_arguments *arguments, int *asked,
             struct bh_comm **children)
{
    struct spawn spawn = {.arguments = arguments, .watch = -1};
    int error;

    if (comm->rank == root && early.is_adopted) {
        spawn = early.spawn;
        memset(&early, 0, sizeof early);
    } else if (comm->rank == root && sum_sizes(arguments) <= INT_MAX) {
        /* Now, since a failed member ends the handshake before anything is launched. */
        spawn.handshake.expected = (int)sum_sizes(arguments);
    }
    spawn.handshake.exchange.awaits_readiness = true;
    spawn.handshake.meet = launch_and_accept;
    spawn.handshake.check_progress = check_children;
    spawn.handshake.comm = comm;
    spawn.handshake.port = spawn.port;
    spawn.deadline = 0;
    error = bh_port_handshake_run(&spawn.handshake, root, children);
    end_spawn(&spawn, error != MPI_SUCCESS ? FAILED : NULL);
    *asked = spawn.handshake.expected;
    return error;
}

int bh_spawn_early(const struct bh_spawn_arguments *arguments)
{
    int error;

    if (early.spawn.port[0] != '\0')
        return bh_error(MPI_ERR_SPAWN, "other processes are starting");
    early.spawn = (struct spawn){{.expected = (int)sum_sizes(arguments)}, arguments, .watch = -1};
    set_deadline(&early.spawn);
    error = launch(&early.spawn);
    early.spawn.arguments = NULL;
    if (error != MPI_SUCCESS)
        end_spawn(&early.spawn, FAILED);
    return error;
}

enum bh_early_spawn bh_spawn_early_poll(void)
{
    struct spawn *spawn = &early.spawn;
    bool is_ready;
    int error;

    if (spawn->port[0] == '\0')
        return BH_EARLY_NONE;
    error = complete_launch(spawn, false);
    if (error == MPI_ERR_PENDING)
        return BH_EARLY_STARTING;
    is_ready = bh_port_has_client(spawn->port);
    if (is_ready)
        spawn->deadline = 0;
    if (error == MPI_SUCCESS && check_children(&spawn->handshake) == MPI_SUCCESS)
        return is_ready ? BH_EARLY_READY : BH_EARLY_STARTING;
    end_spawn(spawn, FAILED);
    return BH_EARLY_NONE;
}

/* Only with its job's number can a spawn that fails be cleared up. */
static bool await_early_launch(void)
{
    if (early.spawn.port[0] != '\0' && complete_launch(&early.spawn, true) != MPI_SUCCESS)
        end_spawn(&early.spawn, FAILED);
    return early.spawn.port[0] != '\0';
}

void bh_spawn_early_adopt(void)
{
    early.is_adopted = await_early_launch() && bh_spawn_early_poll() != BH_EARLY_NONE;
}

void bh_spawn_early_cancel(void)
{
    if (await_early_launch())
        end_spawn(&early.spawn, "it is no longer needed");
    early.is_adopted = false;
}

static void log_exit(const char *reason)
{
    bh_log("%s leaves, because it cannot join its parents: %s", bh_peer_name(bh_self).text,
           reason != NULL ? reason : "a process has died");
}

void bh_spawn_exit_unused(const char *reason)
{
    log_exit(reason);
    mark_job_handled(bh_job.number, bh_job.size);
    bh_exit(EXIT_FAILURE);
}

void bh_spawn_mark_joined(void)
{
    child.has_joined = true;
}

static void check_joined(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *unused BH_UNUSED)
{
    if (!child.has_joined && bh_job.phase <= BH_JOB_RUNNING)
        bh_spawn_exit_unused("it did not call bulkhead_start in time; if it is only slow, raise "
                             "BULKHEAD_STARTUP_TIMEOUT");
}

static void start_join_timer(void)
{
    struct timeval delay = bh_timeval(bh_settings.startup_timeout);

    event_base_once(bh_service_base(), -1, EV_TIMEOUT, check_joined, NULL, &delay);
}

bool bh_spawn_connect_parents(void)
{
    struct bh_port_handshake handshake = {.exchange.reports_readiness = true,
                                          .meet = bh_port_handshake_connect,
                                          .comm = bh_world,
                                          .port = bh_settings.parent};
    struct bh_comm *parents;
    int error;

    if (bh_settings.parent == NULL)
        return true;
    error = bh_port_handshake_run(&handshake, 0, &parents);
    if (handshake.has_collided) {
        log_exit(bh_error_explanation(error));
        return false;
    }
    if (error != MPI_SUCCESS)
        bh_spawn_exit_unused(bh_error_explanation(error));
    bh_comm_registry_lock();
    snprintf(parents->properties.name, sizeof parents->properties.name, "MPI_COMM_PARENT");
    bh_comm_registry_unlock();
    child.parents_context = parents->context;
    if (bh_settings.replacement && bh_settings.startup_timeout != 0)
        start_join_timer();
    return true;
}

struct bh_comm *bh_spawn_parents(void)
{
    struct bh_comm *parents = bh_comm_find(child.parents_context);

    return parents == NULL || parents->freed ? NULL : parents;
}

void bh_spawn_fini(void)
{
    child.parents_context = 0;
    child.has_joined = false;
}
