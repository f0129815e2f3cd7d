/* Carries a rank's connections to the engine's PMIx server through its proxy, so that the server
 * never loses a client before it has answered the handshake. PMIx 5.0.8 would go on taking that
 * client for connected, and fetch no more addresses for the other ranks of its host. Main thread.
 */
#ifndef BH_CLI_RUN_REMOTE_PMIX_FORWARD_H
#define BH_CLI_RUN_REMOTE_PMIX_FORWARD_H

#include <stdbool.h>

/* Points the rank's environment at this process. `on_closed` follows the close of either end of a
 * connection. */
void bh_pmix_forward_start(char **environment, void (*on_closed)(void));

/* The rank has ended: tells the server so, even if a child of the rank holds the connection. */
void bh_pmix_forward_stop(void);

/* After the stop: whether the server has yet to close a connection. */
bool bh_pmix_forward_is_open(void);

#endif
