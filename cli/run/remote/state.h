/* What the files of the back end for several hosts share. Private to them. Main thread. */
#ifndef BH_CLI_RUN_REMOTE_STATE_H
#define BH_CLI_RUN_REMOTE_STATE_H

#include "cli/run/iof/input.h"
#include "cli/run/job/supervisor.h"
#include "cli/run/remote/engine.h"
#include "cli/run/remote/spawn_hosts.h"
#include "cli/run/remote/wire.h"

struct bh_proxy {
    struct bh_rank *rank;
    struct bufferevent *wire; /* NULL until the proxy connects, and after it is lost */
    struct event *exit_timer;
    struct bh_input_reader input;
    int64_t pinged_at; /* when a ping last left; 0 once the proxy has answered */
    bool connected, started, frozen, exited, start_failed;
    int wait_status;
};

/* The start of one job, through an engine of its own. So a spawn does not depend on an earlier
 * engine, which a crashed node may have ended. */
struct bh_launch {
    struct bh_launch_job *job;
    pid_t engine_pid; /* 0 once it has ended */
    struct bh_stream *engine_streams[2];
    int connected_count, running_count, ended_count;
    bool has_started, is_abandoned, is_terminating, reported_start_error;
    /* Of a spawned job. */
    struct bh_spawn_request request; /* until it has started */
    struct bh_proxy *parent;
    bh_peer_id token; /* for the answers to the parent */
};

/* rank.c */

/* Gives the rank its proxy, which is yet to connect. */
void bh_remote_rank_init(struct bh_rank *rank);
void bh_remote_rank_start(struct bh_rank *rank, const struct bh_app *apps, int app);
void bh_remote_rank_signal(struct bh_rank *rank, int number);
void bh_remote_rank_disconnect(struct bh_proxy *proxy);

/* launch.c */

/* Starts the job of bh_options. This engine starts all later ones too, and their proxies connect to
 * `address`. An error has a message. */
int bh_launch_first(const struct bh_engine *engine, const char *engine_path, const char *address);
void bh_launch_spawn(struct bh_proxy *parent, bh_peer_id token, char *records, size_t size);

/* Whether the job may have that name, whose hash is its number. If not, it is abandoned. */
bool bh_launch_take_name(struct bh_launch *launch, const char *name);

/* Once all proxies have connected. */
void bh_launch_start_ranks(struct bh_launch *launch);
void bh_launch_release_rank(struct bh_rank *rank);
void bh_launch_on_reaped(pid_t pid, int wait_status);

/* messages.c */

/* For a client that has yet to authenticate. */
void bh_remote_accept(struct bufferevent *wire);
bool bh_remote_is_frozen(const struct bh_rank *rank);

/* Reads again from those that congested output has stopped. */
void bh_remote_resume_reading(void);

#endif
