/* A rank behind its proxy: its start, its signals, and its end. */
#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/config/restart.h"
#include "cli/run/iof/output.h"
#include "cli/run/job/rank_output.h"
#include "cli/run/remote/command.h"
#include "cli/run/remote/relay.h"
#include "cli/run/remote/state.h"

#include <signal.h>

/* A proxy confirms a kill within milliseconds; after this long its host counts as lost. */
#define KILL_DEADLINE BH_SECOND

void bh_remote_rank_disconnect(struct bh_proxy *proxy)
{
    if (proxy->wire != NULL) {
        bh_relay_forget(proxy->wire);
        bufferevent_free(proxy->wire);
    }
    proxy->wire = NULL;
    bh_input_acknowledge(&proxy->input, false);
}

static void deliver_exit(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_proxy *proxy = context;

    if (!proxy->exited && proxy->wire != NULL && bh_output_is_congested()) {
        bh_loop_arm(proxy->exit_timer, KILL_DEADLINE); /* the reply is queued behind output */
        return;
    }
    if (!proxy->exited) {
        proxy->rank->job->launch->is_terminating = true;
        proxy->rank->is_lost |= proxy->started;
        if (proxy->started)
            bh_restart_avoid(bh_placement.hosts.hosts[proxy->rank->host_index].name);
        proxy->wait_status = SIGKILL;
        bh_remote_rank_disconnect(proxy);
        bh_supervisor_evict(proxy->rank, "was lost: its host no longer answers");
    }
    bh_supervisor_on_exit(proxy->rank, proxy->wait_status);
}

void bh_remote_rank_init(struct bh_rank *rank)
{
    rank->proxy = bh_alloc(sizeof *rank->proxy);
    rank->proxy->rank = rank;
    rank->proxy->exit_timer = bh_loop_timer(deliver_exit, rank->proxy);
}

static void send_input(struct bh_input_reader *reader, const void *bytes, size_t size)
{
    bh_proxy_wire_send(bh_container_of(reader, struct bh_proxy, input)->wire, BH_PROXY_INPUT, bytes,
                       size);
}

void bh_remote_rank_start(struct bh_rank *rank, const struct bh_app *apps, int app)
{
    struct bh_proxy *proxy = rank->proxy;
    bool has_input = rank->job->ordinal == 1 && (bh_options.input_rank == BH_INPUT_ALL ||
                                                 bh_options.input_rank == rank->number);

    if (proxy->wire == NULL)
        return;
    if (!bh_options.detach)
        bh_rank_output_open(rank, -1, -1);
    bh_proxy_send_command(proxy->wire, rank, &apps[app], app, has_input);
    proxy->started = true;
    proxy->input.deliver = send_input;
    if (has_input)
        bh_input_subscribe(&proxy->input);
}

void bh_remote_rank_signal(struct bh_rank *rank, int number)
{
    struct bh_proxy *proxy = rank->proxy;

    if (proxy->exited)
        return;
    if (!proxy->started && (bh_proc_table.ending || number == SIGKILL)) {
        bh_loop_arm(proxy->exit_timer, 0);
    } else if (proxy->wire != NULL) {
        bh_proxy_wire_send_number(proxy->wire, BH_PROXY_SIGNAL, number);
        bh_proxy_wire_flush(proxy->wire); /* the launcher may be about to stop itself */
        if (number == SIGKILL && !event_pending(proxy->exit_timer, EV_TIMEOUT, NULL))
            bh_loop_arm(proxy->exit_timer, KILL_DEADLINE);
    }
}
