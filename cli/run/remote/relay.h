/* The relay: it lets `bulkhead status` and the like reach a job from the launcher's host. Each
 * connection to the launcher's socket is carried, through a proxy, to the status socket of that
 * proxy's rank. Main thread. */
#ifndef BH_CLI_RUN_REMOTE_RELAY_H
#define BH_CLI_RUN_REMOTE_RELAY_H

#include "cli/run/remote/wire.h"

/* For the launcher. `choose` gives the wire and the id of a rank to ask, another each time, or
 * NULL. */
void bh_relay_listen(int job_dir, struct bufferevent *(*choose)(bh_peer_id *rank));

/* For both ends: a message of a kind BH_PROXY_RELAY_. */
void bh_relay_on_message(struct bufferevent *wire, const struct bh_proxy_wire_message *message);

/* The wire is about to be freed. */
void bh_relay_forget(const struct bufferevent *wire);

#endif
