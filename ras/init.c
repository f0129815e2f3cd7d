#include "ras/init.h"

#include "ft/event_log.h"
#include "ras/agent/activity.h"
#include "ras/agent/crash.h"
#include "ras/agent/event_source.h"
#include "ras/agent/history.h"
#include "ras/agent/node_leader.h"
#include "ras/agent/round.h"
#include "ras/agent/sample.h"
#include "ras/agent/timer.h"
#include "ras/journal/job_files.h"
#include "ras/journal/state_dir.h"
#include "ras/server/client.h"
#include "ras/server/listener.h"
#include "ras/server/query.h"
#include "ras/server/tcp.h"
#include "runtime/proc/root_job.h"
#include "runtime/util/settings.h"
#include "runtime/util/worker.h"

#include <unistd.h>

/* A failure is processed once the recovery, which needs the cores, is likely to be over. */
#define FAILURE_DELAY (25 * BH_MILLISECOND)

static struct {
    struct bh_ras_listener *listener;
    bool is_open;
    atomic_bool is_timer_set;
    struct event *failure_timer; /* never freed: the failure log may call at any time */
    int sockets_removed;         /* entries of the failure log */
} ras;

static void serve_socket(const void *socket, size_t size BH_UNUSED)
{
    if (ras.is_open)
        ras.listener = bh_ras_listener_open(*(const int *)socket);
    else
        close(*(const int *)socket);
}

/* On the disk worker. */
static int make_socket(int job_dir)
{
    struct sockaddr_un address = bh_ras_socket_address(job_dir, bh_job.rank);
    int socket = bh_ras_listen((const struct sockaddr *)&address, sizeof address);

    if (socket < 0)
        return bh_ras_state_dir_reject("make a status socket in", errno, "a local directory");
    bh_service_post(serve_socket, &socket, sizeof socket);
    return MPI_SUCCESS;
}

/* Returns the number of entries of the failure log that are now covered. */
static int remove_sockets_of_failed(int from)
{
    int count = bh_failure_count();

    for (int i = from; i < count; i++)
        if (bh_failure_at(i)->peer->index < bh_job.size)
            bh_ras_job_files_remove_socket(bh_failure_at(i)->peer->rank);
    return count;
}

static void remove_sockets(void)
{
    bh_ras_job_files_remove_socket(bh_job.rank);
    remove_sockets_of_failed(0);
}

static void process_failures(BH_RAS_FIRED, void *unused BH_UNUSED)
{
    ras.is_timer_set = false;
    if (!ras.is_open)
        return;
    bh_ras_record_events();
    bh_ras_history_flush();
    bh_ras_tcp_update();
    if (bh_ras_is_node_leader(NULL))
        ras.sockets_removed = remove_sockets_of_failed(ras.sockets_removed);
}

static void on_failure(void)
{
    if (!atomic_exchange(&ras.is_timer_set, true))
        bh_ras_timer_set(ras.failure_timer, FAILURE_DELAY);
}

static void before_abort(const struct bh_peer *origin)
{
    bh_ras_record_events();
    bh_ras_history_save(origin == bh_self);
    remove_sockets();
    bh_workers_flush();
}

static const struct bh_ft_log_listener log_listener = {bh_ras_history_schedule, before_abort};

static void open_for_queries(void *start)
{
    ras.is_open = true;
    bh_ras_job_files_open(start, make_socket);
    bh_failure_listen(on_failure);
    bh_ft_log_listen(&log_listener);
    process_failures(-1, 0, NULL);
    if (bh_ras_is_node_leader(NULL))
        bh_ras_job_files_prune();
}

int bh_ras_init(void)
{
    struct bh_ras_event start;
    int error = bh_ras_tcp_init();

    if (error != MPI_SUCCESS)
        return error;
    bh_root_job_init();
    start = bh_ras_start_event();
    bh_ras_crash_init();
    bh_ras_sample_init();
    bh_ras_activity_init();
    bh_ras_rounds_init();
    bh_ras_clients_init();
    bh_ras_queries_init();
    bh_ras_history_init(&start, bh_ras_record_event_log, bh_ras_clients_notify);
    ras.failure_timer = bh_ras_timer_new(process_failures, NULL);
    bh_service_call(open_for_queries, &start);
    return MPI_SUCCESS;
}

int bh_ras_await_files(void)
{
    int error = bh_ras_job_files_await();

    if (error == MPI_SUCCESS || bh_settings.state_dir != NULL)
        return error;
    if (bh_ras_is_node_leader(NULL))
        bh_log("warning: `bulkhead status` will not find this job: %s",
               bh_error_explanation(error));
    return MPI_SUCCESS;
}

static void close_for_queries(void *unused BH_UNUSED)
{
    struct bh_ras_event finalize = bh_ras_finalize_event();

    ras.is_open = false;
    bh_ras_record_events();
    bh_ras_history_record(&finalize, false);
    bh_ras_history_fini();
    remove_sockets();
    bh_ras_listener_close(ras.listener);
    ras.listener = NULL;
    bh_ras_tcp_fini();
    bh_ras_clients_fini();
    bh_ras_queries_fini();
    bh_ras_rounds_fini();
    bh_ras_tree_fini();
    bh_ras_activity_fini();
    bh_ras_event_source_fini();
}

void bh_ras_note_finalizing(void)
{
    bh_ras_sample_finalizing();
}

void bh_ras_fini(void)
{
    bh_service_call(close_for_queries, NULL);
    bh_ras_job_files_close();
}
