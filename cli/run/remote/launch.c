/* The start of each job through its engine, and the end of that engine. */
#include "cli/common/argv.h"
#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/detach.h"
#include "cli/run/process/reaper.h"
#include "cli/run/remote/state.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* Enough for prterun to shut down its daemons on the hosts that it can still reach. */
#define TERMINATE_INTERVAL (100 * BH_MILLISECOND)

static struct {
    const struct bh_engine *engine;
    const char *engine_path, *address;
} launches;

static void signal_engine(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    const struct bh_launch *launch = context;

    if (launch->engine_pid == 0)
        return;
    kill(launch->engine_pid, SIGTERM);
    bh_loop_once(TERMINATE_INTERVAL, signal_engine, context);
}

/* The engine would wait for a lost host, or for proxies that will never be told to start. At the
 * third signal prterun stops waiting, and still removes its files. */
static void terminate_engine_if_stuck(struct bh_launch *launch)
{
    if (launch->is_terminating && launch->ended_count == launch->job->size)
        signal_engine(-1, 0, launch);
}

static void answer_parent(const struct bh_launch *launch, const char *text)
{
    if (launch->parent != NULL && launch->parent->wire != NULL)
        bh_proxy_wire_send_with_text(launch->parent->wire, BH_PROXY_ANSWER, &launch->token,
                                     sizeof launch->token, text);
}

void bh_launch_release_rank(struct bh_rank *rank)
{
    struct bh_launch *launch = rank->job->launch;

    if (++launch->ended_count == launch->job->size && launch->has_started)
        answer_parent(launch, "ended");
    terminate_engine_if_stuck(launch);
}

static void mute_engine(const struct bh_launch *launch)
{
    for (int i = 0; i < 2 && !bh_settings.verbose && launch->engine_streams[i] != NULL; i++)
        bh_stream_mute(launch->engine_streams[i]);
}

/* No rank of the job has started. That ends the launcher if it is the first job, and else the
 * spawn.
 */
static void abandon(struct bh_launch *launch, const char *reason)
{
    char *answer = bh_format("!%s", reason);

    launch->is_abandoned = true;
    if (launch->parent == NULL) {
        bh_stream_drain(launch->engine_streams[0]);
        bh_stream_drain(launch->engine_streams[1]);
        bh_output_log("%s", reason);
        bh_supervisor_end(1, SIGKILL);
    } else {
        mute_engine(launch);
        bh_output_log("%s could not spawn: %s", bh_rank_name(launch->parent->rank).text, reason);
        answer_parent(launch, answer);
        bh_spawn_request_free(&launch->request);
        for (int number = 0; number < launch->job->size; number++) {
            launch->job->ranks[number].killed_with_job = true;
            bh_remote_rank_signal(&launch->job->ranks[number], SIGKILL);
        }
    }
    free(answer);
}

static void fail_to_start(struct bh_launch *launch, const char *cause)
{
    struct bh_rank *missing = launch->job->ranks;

    if (launch->has_started || launch->is_abandoned || bh_proc_table.ending)
        return;
    while (missing->proxy->connected)
        missing++;

    char *reason = bh_format("rank %d did not start on %s: %s; %s", missing->number,
                             bh_placement.hosts.hosts[missing->host_index].name, cause,
                             launches.engine->advice);

    /* So that the next spawn goes elsewhere. An engine does not say which host has failed; one on
     * which a rank runs has not. */
    missing->is_lost = true;
    bh_proc_table_for_each (rank, &bh_proc_table)
        missing->is_lost &=
            rank->host_index != missing->host_index || rank->ended || rank->pid == 0;
    abandon(launch, reason);
    free(reason);
}

void bh_launch_on_reaped(pid_t pid, int wait_status BH_UNUSED)
{
    char cause[32];

    snprintf(cause, sizeof cause, "%s has ended", launches.engine->name);
    for (const struct bh_launch_job *job = bh_proc_table.jobs; job != NULL; job = job->next) {
        if (job->launch->engine_pid == pid) {
            job->launch->engine_pid = 0;
            fail_to_start(job->launch, cause);
        }
    }
}

static void on_startup_timeout(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *launch)
{
    fail_to_start(launch, "BULKHEAD_STARTUP_TIMEOUT has passed");
}

/* The job gets its real name from the engine, through the first proxy to connect. */
static struct bh_launch *add_job(int size)
{
    char *name = bh_proc_table_make_name(&bh_proc_table, "starting");
    struct bh_launch_job *job = bh_proc_table_add_job(&bh_proc_table, name, size);

    free(name);
    job->launch = bh_alloc(sizeof *job->launch);
    job->launch->job = job;
    for (struct bh_rank *rank = job->ranks; rank < job->ranks + size; rank++)
        bh_remote_rank_init(rank);
    return job->launch;
}

static int start_engine(struct bh_launch *launch)
{
    struct bh_process process;
    int error = bh_engine_start(launches.engine, launches.engine_path, launches.address,
                                launch->job, &process);

    if (error != 0)
        return error;
    launch->engine_pid = process.pid;
    for (int i = 0; i < 2; i++) {
        launch->engine_streams[i] = bh_stream_open(process.output[i], STDERR_FILENO, "");
        if (!bh_settings.verbose)
            bh_stream_hold(launch->engine_streams[i]); /* it matters only if the start fails */
    }
    if (bh_settings.startup_timeout != 0)
        bh_loop_once(bh_settings.startup_timeout, on_startup_timeout, launch);
    return 0;
}

int bh_launch_first(const struct bh_engine *engine, const char *engine_path, const char *address)
{
    struct bh_launch *first = add_job(bh_placement.size);

    launches.engine = engine;
    launches.engine_path = engine_path;
    launches.address = address;
    for (int number = 0; number < bh_placement.size; number++)
        first->job->ranks[number].host_index = bh_placement.ranks[number].host;
    return start_engine(first);
}

void bh_launch_spawn(struct bh_proxy *parent, bh_peer_id token, char *records, size_t size)
{
    struct bh_spawn_request request;
    int error = bh_spawn_request_read(&bh_proc_table, parent->rank, records, size, &request);

    if (error != 0 || bh_proc_table.ending || parent->rank->evicted) {
        char *answer =
            bh_format("!%s", error != 0 ? bh_error_explanation(error) : "the job is ending");

        answer_parent(&(struct bh_launch){.parent = parent, .token = token}, answer);
        bh_spawn_request_free(&request);
        free(answer);
        return;
    }

    struct bh_launch *launch = add_job(request.size);

    launch->request = request;
    launch->parent = parent;
    launch->token = token;
    for (int number = 0; number < request.size; number++)
        launch->job->ranks[number].host_index = request.host_of_rank[number];
    if ((error = start_engine(launch)) != 0)
        abandon(launch, bh_error_explanation(error));
}

bool bh_launch_take_name(struct bh_launch *launch, const char *name)
{
    const struct bh_launch_job *other = bh_proc_table_find_job(&bh_proc_table, bh_job_number(name));

    if (other != NULL && other != launch->job) {
        char *reason =
            bh_format("%s is not started: another job has the same id; spawn again", name);

        abandon(launch, reason);
        free(reason);
        return false;
    }
    bh_launch_job_set_name(launch->job, name);
    return true;
}

void bh_launch_start_ranks(struct bh_launch *launch)
{
    const struct bh_app *apps = launch->parent != NULL ? launch->request.apps : bh_options.apps;
    struct bh_launch_job *job = launch->job;
    char number[16];
    int error = bh_options.detach ? bh_detach_add_job(job) : 0;

    if (error != 0) {
        abandon(launch, bh_error_explanation(error));
        return;
    }
    launch->has_started = true;
    if (!bh_options.detach)
        bh_reaper_add_job(job->number);
    mute_engine(launch); /* it would only print that it ends the job, which it no longer can */
    for (int app = 0, rank = 0; rank < job->size; app++)
        for (int i = 0; i < apps[app].count; i++)
            bh_remote_rank_start(&job->ranks[rank++], apps, app);
    bh_spawn_request_free(&launch->request);
    snprintf(number, sizeof number, "%x", job->number);
    answer_parent(launch, number);
    if (launch->parent == NULL)
        bh_supervisor_begin();
}
