#include "runtime/proc/job.h"

#include <string.h>
#include <unistd.h>

struct bh_job bh_job;
atomic_bool bh_oversubscribed;

uint32_t bh_job_number(const char *name)
{
    return (uint32_t)bh_hash(0, name, strlen(name));
}

static bool runs_here(const struct bh_peer *peer)
{
    return !peer->dead && !peer->finalized && bh_peer_is_on_this_node(peer);
}

/* Ranks that spin would use up the quota, and all be held for the rest of its period. */
static int ranks_per_core_of_quota(void)
{
    const struct bh_address *own = bh_self->address;
    uint32_t sharers = 0;

    if (own->cpu_quota == 0)
        return 1;
    for (int i = 0; i < bh_peer_used_count(); i++)
        sharers += runs_here(bh_peer_used_at(i)) &&
                   bh_peer_used_at(i)->address->quota_group == own->quota_group;
    return (int)((1000 * sharers + own->cpu_quota - 1) / own->cpu_quota);
}

int bh_job_ranks_per_core(void)
{
    uint64_t cpus[BH_COUNT_OF(bh_self->address->cpus)] = {0};
    int ranks = 0, cores = 0, by_quota;

    for (int i = 0; i < bh_peer_used_count(); i++) {
        const struct bh_peer *peer = bh_peer_used_at(i);

        if (!runs_here(peer))
            continue;
        ranks++;
        for (size_t word = 0; word < BH_COUNT_OF(cpus); word++)
            cpus[word] |= peer->address->cpus[word];
    }
    for (size_t word = 0; word < BH_COUNT_OF(cpus); word++)
        cores += __builtin_popcountll(cpus[word]);
    /* With all bits set the folded mask cannot tell how many more cores there are. */
    if (cores == (int)sizeof cpus * 8)
        cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
    by_quota = ranks_per_core_of_quota();
    return BH_MAX(1 + (ranks - 1) / BH_MAX(cores, 1), by_quota);
}
