/* What the launcher sends a proxy to start its rank: the command, the environment and the binding.
 * Main thread. */
#ifndef BH_CLI_RUN_REMOTE_COMMAND_H
#define BH_CLI_RUN_REMOTE_COMMAND_H

#include "cli/run/config/options.h"
#include "cli/run/job/proc_table.h"

#include <event2/bufferevent.h>

/* `app` is that of the rank, and has the index `app_number` in its job. */
void bh_proxy_send_command(struct bufferevent *wire, const struct bh_rank *rank,
                           const struct bh_app *app, int app_number, bool has_input);

#endif
