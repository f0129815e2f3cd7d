#include "ft/detector/fence.h"

#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/proc/identity.h"
#include "runtime/util/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample {
    bool is_traced, is_runnable;
    long long service_wakes;
    int64_t time;
};

static struct {
    struct sample *samples; /* the latest, by the peer's index */
    int sample_count;
} fence;

static void sample_thread(const char *status, void *argument)
{
    static const char service[] = "Name:\t" BH_SERVICE_THREAD_NAME "\n";
    struct sample *sample = argument;

    sample->is_traced |= *bh_procfs_field(status, "\nTracerPid:\t") != '0';
    sample->is_runnable |= *bh_procfs_field(status, "\nState:\t") == 'R';
    if (strncmp(status, service, sizeof service - 1) == 0)
        sample->service_wakes =
            strtoll(bh_procfs_field(status, "\nvoluntary_ctxt_switches:\t"), NULL, 10);
}

bool bh_fence_is_exempt(const struct bh_peer *peer, int64_t max_age)
{
    struct sample sample = {.time = bh_now()};

    bh_procfs_visit_threads(bh_identity_pid_of(peer->address), sample_thread, &sample);
    if (peer->index >= fence.sample_count)
        fence.samples = bh_realloc(fence.samples, (size_t)(peer->index + 1) * sizeof sample);
    while (fence.sample_count <= peer->index)
        fence.samples[fence.sample_count++] = (struct sample){0};

    struct sample before = fence.samples[peer->index];
    fence.samples[peer->index] = sample;
    return sample.is_traced || sample.is_runnable ||
           (before.time != 0 && sample.time - before.time <= max_age &&
            sample.service_wakes > before.service_wakes);
}

bool bh_fence_signal(const struct bh_peer *peer, int signal)
{
    const struct bh_address *address = peer->address;
    int pidfd = (int)syscall(SYS_pidfd_open, bh_identity_pid_of(address), 0);

    if (pidfd < 0)
        return false;

    /* If the peer is still there now, the pid was its own when the pidfd was opened. */
    bool is_sent =
        bh_socket_is_alive(address) && syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0;
    close(pidfd);
    return is_sent;
}

bool bh_fence_reaches_node(void)
{
    for (int i = 0; i < bh_peer_used_count(); i++) {
        const struct bh_peer *peer = bh_peer_used_at(i);

        if (bh_peer_is_on_this_node(peer) && bh_identity_pid_of(peer->address) == 0)
            return false;
    }
    return bh_fence_signal(bh_self, 0);
}

void bh_fence_fini(void)
{
    free(fence.samples);
    fence.samples = NULL;
    fence.sample_count = 0;
}
