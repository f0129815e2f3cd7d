#include "cli/run/process/oom.h"

#include "cli/common/loop.h"
#include "runtime/util/procfs.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* A kill that no child's end has followed for so long was of another process. A large one takes
 * seconds to end. */
#define EXPIRY (30 * BH_SECOND)

static struct {
    long explained, earlier;
} kills;

/* Of this group alone, which children inherit; in cgroup v1 or v2. */
static long count_kills(void)
{
    char groups[4096], events[512];
    const char *path;
    bool is_v1;

    if (bh_procfs_read(groups, sizeof groups, "/proc/self/cgroup") <= 0)
        return 0;
    is_v1 = (path = strstr(groups, ":memory:/")) != NULL;
    if (!is_v1 && (path = strstr(groups, "0::/")) == NULL)
        return 0;
    path = strchr(path, '/');
    if (bh_procfs_read(events, sizeof events, "/sys/fs/cgroup%s%.*s/memory.%s",
                       is_v1 ? "/memory" : "", (int)strcspn(path, "\n"), path,
                       is_v1 ? "oom_control" : "events.local") <= 0)
        return 0;
    return strtol(bh_procfs_field(events, "\noom_kill "), NULL, 10);
}

static void expire(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context BH_UNUSED)
{
    kills.explained = BH_MAX(kills.explained, kills.earlier);
    kills.earlier = count_kills();
    bh_loop_once(EXPIRY, expire, NULL);
}

void bh_oom_init(void)
{
    expire(-1, 0, NULL);
    kills.explained = kills.earlier;
}

/* A shell around the program turns the signal into a status. */
int bh_oom_mark(int wait_status)
{
    bool was_killed = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                               : WEXITSTATUS(wait_status) == 128 + SIGKILL;

    if (!was_killed || count_kills() <= kills.explained)
        return wait_status;
    kills.explained++;
    return wait_status | BH_WAIT_OUT_OF_MEMORY;
}
