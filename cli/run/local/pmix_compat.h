/* Workarounds for the server of OpenPMIx. Main thread.
 *
 * It serves nobody while it waits for the greeting of a new client, which may have frozen. So its
 * listener accepts a connection only once the greeting is there.
 *
 * Before 5.0.8, when a client fails while it connects, pmix_ptl_base_connection_handler cannot send
 * its reply, and releases the client's record twice, which corrupts the launcher's heap. So this
 * module interposes send(2): on the progress thread of such a version, a send to a closed peer
 * reports success. PMIx then reads the end of the connection, which it handles correctly. */
#ifndef BH_CLI_RUN_LOCAL_PMIX_COMPAT_H
#define BH_CLI_RUN_LOCAL_PMIX_COMPAT_H

#include <stdbool.h>

/* `version` is as from PMIx_Get_version. One that cannot be parsed counts as affected. */
bool bh_pmix_compat_is_affected(const char *version);

/* Turns them on, the second only if `version` is affected. Call it after PMIx_server_init, and
 * before any client is registered. */
void bh_pmix_compat_init(const char *version);

#endif
