#include "cli/run/remote/remote.h"

#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/rank_output.h"
#include "cli/run/process/reaper.h"
#include "cli/run/remote/relay.h"
#include "cli/run/remote/state.h"

#include <stdlib.h>

/* prterun's daemons remove their files only if it ends by itself, or by a signal that it handles.
 */
#define ENGINE_GRACE (3 * BH_SECOND)

static bool can_answer(const struct bh_rank *rank)
{
    return rank->proxy->wire != NULL && !rank->proxy->exited && !rank->evicted &&
           !rank->finalized && rank->mpi_pid != 0;
}

/* The next is far from the last, so that a host that is frozen gets few of a client's attempts. */
static struct bufferevent *choose_rank_to_ask(bh_peer_id *id)
{
    enum {
        STRIDE = 1000003 /* a prime, so that each rank has its turn */
    };
    static uint64_t queries;
    uint64_t count = 0, turn;

    bh_proc_table_for_each (rank, &bh_proc_table)
        count += can_answer(rank);
    turn = queries++ * STRIDE % BH_MAX(count, 1);
    bh_proc_table_for_each (rank, &bh_proc_table) {
        if (can_answer(rank) && turn-- == 0) {
            *id = bh_peer_id_of(rank->job->number, rank->number);
            return rank->proxy->wire;
        }
    }
    return NULL;
}

static void open_relay(int job_dir)
{
    bh_reaper_add_relay(bh_proc_table.jobs->number);
    bh_relay_listen(job_dir, choose_rank_to_ask);
}

int bh_remote_run(void)
{
    static const struct bh_launch_backend backend = {
        bh_remote_rank_signal,    bh_launch_release_rank, bh_remote_is_frozen, bh_launch_on_reaped,
        bh_remote_resume_reading, ENGINE_GRACE,           open_relay};
    const struct bh_engine *engine;
    char *engine_path;
    int error = bh_engine_choose(&engine, &engine_path);

    if (error == 0)
        error = bh_process_check_descriptors(bh_placement.size,
                                             BH_REMOTE_DESCRIPTORS + bh_rank_output_descriptors());
    if (error != 0) {
        bh_log("%s", bh_error_explanation(error));
        return bh_process_failure_status(error);
    }
    /* The job may lie on one host, and spawn on another. */
    if (bh_placement.hosts.count > 1 && getenv("BULKHEAD_NETWORK_SCOPE") == NULL)
        setenv("BULKHEAD_REACH", "network", 0);
    if (bh_options.initial_errhandler != NULL)
        setenv("BULKHEAD_INITIAL_ERRHANDLER", bh_options.initial_errhandler, 1);
    bh_output_init(bh_placement.size == 1);
    bh_supervisor_init(&backend);
    error = bh_launch_first(engine, engine_path,
                            bh_proxy_wire_listen(engine == &bh_local_engine, bh_remote_accept));
    if (error != 0)
        bh_supervisor_fail_to_start(error);
    return bh_supervisor_run();
}
