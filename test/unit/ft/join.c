/* Jobs of one rank each join an overlay. Only the first is told where the others are. */
#include "ft/detector/driver.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "test/unit/peers.h"

#include <mpi.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    FIRST,
    FREEZES,
    FINALIZES,
    JOBS = 6
};

static struct {
    struct bh_address address;
    atomic_bool is_up, knows_all, has_seen_eviction;
} * shared;

static bool knows_all(void)
{
    for (int job = 0; job < JOBS; job++) {
        const struct bh_peer *peer =
            shared[job].is_up ? bh_peer_find(shared[job].address.id) : NULL;

        if (peer == NULL || peer->address == NULL)
            return false;
    }
    return true;
}

static const struct bh_peer *peer_of(int job)
{
    return bh_peer_find(shared[job].address.id);
}

static void live(int job)
{
    EXPECT(MPI_Init(NULL, NULL) == MPI_SUCCESS && bh_self->address->ucx_length == 0);
    shared[job].address = *bh_self->address;
    shared[job].is_up = true;
    for (int other = 1; other < JOBS && job == FIRST; other++) {
        AWAIT(shared[other].is_up);
        bh_peer_add(&shared[other].address, sizeof(struct bh_address));
        bh_ft_detector_join((uint32_t)(shared[other].address.id >> 32));
    }
    AWAIT(knows_all());
    shared[job].knows_all = true;
    for (int other = 0; other < JOBS; other++)
        AWAIT(shared[other].knows_all);

    if (job == FREEZES)
        (void)raise(SIGSTOP);
    if (job != FINALIZES) {
        AWAIT(peer_of(FINALIZES)->finalized && peer_of(FREEZES)->dead);
        EXPECT(bh_failure_count() == 1);
        shared[job].has_seen_eviction = true;
        for (int other = 0; other < JOBS; other++)
            AWAIT(other == FREEZES || other == FINALIZES || shared[other].has_seen_eviction);
    }
    EXPECT(MPI_Finalize() == MPI_SUCCESS && bh_failure_count() == (job != FINALIZES));
}

int main(void)
{
    pid_t pids[JOBS];

    shared = mmap(NULL, JOBS * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                  -1, 0);
    EXPECT(shared != MAP_FAILED);
    setenv("BULKHEAD_FAILURE_TIMEOUT", "600ms", 1);
    unsetenv("BULKHEAD_TRANSPORT");
    unsetenv("BULKHEAD_NET_DEVICE");
    for (int job = 0; job < JOBS; job++)
        if ((pids[job] = fork_peer()) == 0) {
            live(job);
            return 0;
        }
    for (int job = 0, status; job < JOBS; job++) {
        EXPECT(waitpid(pids[job], &status, 0) == pids[job]);
        EXPECT(job == FREEZES ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0);
    }
    return 0;
}
