#include "cli/run/local/pmix_compat.h"

#include "runtime/util/util.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pmix_server.h>
#include <string.h>
#include <sys/socket.h>

static _Thread_local bool hides_closed_peer;

ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
    ssize_t sent = sendto(fd, bytes, size, flags, NULL, 0);

    if (sent < 0 && hides_closed_peer && (errno == EPIPE || errno == ECONNRESET))
        return (ssize_t)size;
    return sent;
}

bool bh_pmix_compat_is_affected(const char *version)
{
    static const char prefix[] = "OpenPMIx ";

    return strncmp(version, prefix, sizeof prefix - 1) != 0 ||
           strverscmp(version + sizeof prefix - 1, "5.0.8") < 0;
}

static void mark_progress_thread(pmix_status_t status BH_UNUSED, void *context BH_UNUSED)
{
    hides_closed_peer = true;
}

/* PMIx does not tell its listener. It is among the first descriptors, and the only TCP socket. */
static void defer_accepts(void)
{
    enum {
        FIRST_DESCRIPTORS = 256
    };
    const int seconds = INT_MAX;

    for (int fd = 0; fd < FIRST_DESCRIPTORS; fd++)
        setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds);
}

/* PMIx does not name its progress thread, but runs callbacks on it, in the order of the requests.
 * To deregister a client of an unknown namespace is a request that has no other effect. */
void bh_pmix_compat_init(const char *version)
{
    defer_accepts();
    if (bh_pmix_compat_is_affected(version))
        PMIx_server_deregister_client(&(pmix_proc_t){"none"}, mark_progress_thread, NULL);
}
