/* Which silent ranks are spared, and that a kill hits nobody else. */
#include "ft/detector/fence.h"

#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "test/unit/peers.h"

#include <sys/wait.h>

static const int64_t FOREVER = 1000 * BH_SECOND;

/* The child listens under a nonce made from its pid, stops, and then spins or sleeps. */
static struct bh_peer *start_child(uint64_t salt, bool spins)
{
    static uint32_t jobs;
    struct bh_address address = {BH_ADDRESS_VERSION, 0, 1, bh_peer_id_of(jobs++, 0)};

    address.pid = fork_peer();
    if (address.pid == 0) {
        EXPECT(bh_socket_listen_local(salt + (uint64_t)getpid()) >= 0);
        prctl(PR_SET_NAME, spins ? "program" : BH_SERVICE_THREAD_NAME);
        (void)raise(SIGSTOP);
        for (;;)
            if (!spins)
                usleep(1000);
    }
    address.nonce = salt + (uint64_t)address.pid;
    EXPECT(waitpid(address.pid, NULL, WUNTRACED) == address.pid);
    return bh_peer_add(&address, sizeof address);
}

static void fence(const struct bh_peer *peer)
{
    int status;

    EXPECT(bh_fence_signal(peer, SIGKILL));
    EXPECT(waitpid(peer->address->pid, &status, 0) > 0 && WTERMSIG(status) == SIGKILL);
    EXPECT(!bh_fence_signal(peer, 0) && !bh_fence_is_exempt(peer, FOREVER));
}

static void runnable_is_exempt(uint64_t salt)
{
    struct bh_peer *peer = start_child(salt, true);

    EXPECT(!bh_fence_is_exempt(peer, FOREVER) && !bh_fence_is_exempt(peer, FOREVER));
    EXPECT(kill(peer->address->pid, SIGCONT) == 0);
    AWAIT(bh_fence_is_exempt(peer, 0));
    fence(peer);
}

static void run_briefly(pid_t pid)
{
    EXPECT(kill(pid, SIGCONT) == 0 && kill(pid, SIGSTOP) == 0);
    EXPECT(waitpid(pid, NULL, WUNTRACED) == pid);
}

static void having_run_lately_is_exempt(uint64_t salt)
{
    struct bh_peer *peer = start_child(salt, false);

    EXPECT(!bh_fence_is_exempt(peer, FOREVER));
    /* Stopping again is a voluntary switch; wait for it to be counted. */
    run_briefly(peer->address->pid);
    AWAIT(bh_fence_is_exempt(peer, FOREVER));
    AWAIT(!bh_fence_is_exempt(peer, FOREVER));
    run_briefly(peer->address->pid);
    EXPECT(!bh_fence_is_exempt(peer, 0));
    fence(peer);
}

/* As if the rank had died, and another process had been given its pid. */
static void reused_pid_is_not_hit(uint64_t salt)
{
    struct bh_peer *rank = start_child(salt, false), *other = start_child(salt, false);
    struct bh_address address = *rank->address;

    address.id = bh_peer_id_of(UINT32_MAX, 0);
    address.pid = other->address->pid;

    struct bh_peer *mistaken = bh_peer_add(&address, sizeof address);
    EXPECT(!bh_fence_signal(mistaken, SIGKILL));
    fence(rank);
    EXPECT(!bh_fence_signal(mistaken, SIGKILL));
    fence(other);
}

int main(void)
{
    uint64_t salt;

    bh_random_bytes(&salt, sizeof salt);
    runnable_is_exempt(salt);
    having_run_lately_is_exempt(salt);
    reused_pid_is_not_hit(salt);
    return 0;
}
