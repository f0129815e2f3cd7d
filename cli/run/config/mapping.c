/* As in Open MPI there are two steps: how many ranks each host gets, and in which order they are
 * numbered. Both deal out turns of a certain length, round-robin. */
#include "cli/run/config/mapping.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>

/* A host in the scope. With BH_ORDER_LIST a host has one for each time that it was listed. */
struct target {
    struct bh_host *host;
    int slots;
    int free;  /* slots that no rank of the job has yet */
    int ranks; /* that it gets now */
};

struct targets {
    const struct bh_policy *policy;
    struct target *first, *end;
};

int bh_mapping_scope(const struct bh_hosts *hosts, int app)
{
    int own = 0;

    for (int i = 0; i < hosts->entry_count; i++)
        own += hosts->entries[i].app == app;
    return own == 0 || own == hosts->entry_count ? BH_ALL_APPS : app;
}

/* What ppr and -ppn put in place of the host's slots, or 0. */
static int quota(const struct bh_policy *policy, const struct bh_host *host)
{
    int64_t ranks = policy->per_host != 0 ? policy->per_host
                                          : (int64_t)policy->binding.per_object * host->objects;

    return (int)BH_MIN(ranks, BH_MAX_RANKS);
}

static int limit(const struct bh_policy *policy, const struct bh_host *host)
{
    if (quota(policy, host) != 0 && policy->map != BH_ORDER_LIST)
        return BH_MIN(quota(policy, host), host->max_slots);
    return policy->no_oversubscribe ? host->slots : host->max_slots;
}

static struct targets list_targets(const struct bh_hosts *hosts, const struct bh_policy *policy,
                                   int scope)
{
    struct target *all = bh_alloc((size_t)hosts->entry_count * sizeof *all), *end = all;
    struct target **of_host = bh_alloc((size_t)hosts->count * sizeof(struct target *));

    for (int i = 0; i < hosts->entry_count; i++) {
        const struct bh_host_entry *entry = &hosts->entries[i];
        struct bh_host *host = &hosts->hosts[entry->host];
        int fixed = policy->is_sequential ? 1 : quota(policy, host);

        if ((scope != BH_ALL_APPS && entry->app != scope) || (policy->no_local && host->is_local))
            continue;
        if (of_host[entry->host] == NULL || policy->is_sequential ||
            (policy->map == BH_ORDER_LIST && fixed == 0))
            *(of_host[entry->host] = end++) = (struct target){host};

        struct target *target = of_host[entry->host];

        target->slots = fixed != 0 ? fixed : target->slots + BH_MAX(entry->slots, 1);
        target->free = BH_MIN(target->slots, (fixed != 0 ? fixed : host->slots) - host->ranks);
        target->free = BH_MAX(BH_MIN(target->free, limit(policy, host) - host->ranks), 0);
    }
    free(of_host);
    return (struct targets){policy, all, end};
}

int bh_mapping_free_slots(const struct bh_hosts *hosts, const struct bh_policy *policy, int scope)
{
    struct targets targets = list_targets(hosts, policy, scope);
    int64_t slots = 0;

    for (const struct target *target = targets.first; target < targets.end; target++)
        slots += target->free;
    free(targets.first);
    return (int)BH_MIN(slots, BH_MAX_RANKS + 1);
}

static int turn(enum bh_order order, const struct target *target)
{
    switch (order) {
    case BH_ORDER_NODE:
        return 1;
    case BH_ORDER_SPAN:
        return BH_MAX(target->host->objects, 1);
    case BH_ORDER_LIST:
        return target->slots;
    default:
        return BH_MAX_RANKS;
    }
}

/* Gives a target up to `wanted` ranks, and returns how many it took. */
static int give(const struct targets *targets, struct target *target, int wanted)
{
    int taken =
        BH_MAX(BH_MIN(wanted, limit(targets->policy, target->host) - target->host->ranks), 0);

    target->ranks += taken;
    target->host->ranks += taken;
    target->free = BH_MAX(target->free - taken, 0);
    return taken;
}

/* Returns the ranks that found no place. */
static int deal(const struct targets *targets, enum bh_order order, bool only_free, int left)
{
    for (int before = 0; left > 0 && left != before;) {
        before = left;
        for (struct target *target = targets->first; target < targets->end; target++) {
            int wanted = BH_MIN(turn(order, target), left);

            left -= give(targets, target, only_free ? BH_MIN(wanted, target->free) : wanted);
        }
    }
    return left;
}

/* Each slot gets an even share of the ranks beyond the slots. */
static int oversubscribe(const struct targets *targets, int extra)
{
    int64_t total = 0, slots = 0;
    int shared = 0, left = extra;

    for (const struct target *target = targets->first; target < targets->end; target++)
        total += target->slots;
    for (struct target *target = targets->first; target < targets->end && total > 0; target++) {
        slots += target->slots;

        int so_far = (int)((slots * extra + total - 1) / total);

        left -= give(targets, target, so_far - shared);
        shared = so_far;
    }
    return deal(targets, BH_ORDER_NODE, false, left);
}

static void number_ranks(const struct targets *targets, enum bh_order order,
                         const struct bh_hosts *hosts, int *next, const int *end)
{
    while (next < end)
        for (struct target *target = targets->first; target < targets->end; target++)
            for (int i = turn(order, target); i > 0 && target->ranks > 0; i--, target->ranks--)
                *next++ = (int)(target->host - hosts->hosts);
}

static int reject_count(const struct bh_policy *policy, int count, int left)
{
    const char *cause = "max_slots in the host file allows no more";

    if (policy->per_host != 0 || policy->binding.per_object != 0)
        cause = "the number of ranks for each host or object allows no more";
    else if (policy->no_oversubscribe)
        cause = "there are no more slots, and oversubscription is turned off";
    else if (policy->no_local && left == count)
        cause = "--nolocal leaves no host";
    return bh_error(EINVAL, "only %d of %d ranks fit: %s; ask for fewer, or add hosts",
                    count - left, count, cause);
}

int bh_mapping_place(struct bh_hosts *hosts, const struct bh_policy *policy, int scope, int count,
                     int *host_of_rank)
{
    struct targets targets = list_targets(hosts, policy, scope);
    enum bh_order order = policy->is_sequential ? BH_ORDER_LIST : policy->map;
    int left = deal(&targets, order, order != BH_ORDER_LIST, count);

    left = oversubscribe(&targets, left);
    if (left == 0)
        number_ranks(&targets, policy->rank != BH_ORDER_DEFAULT ? policy->rank : order, hosts,
                     host_of_rank, host_of_rank + count);
    free(targets.first);
    return left == 0 ? 0 : reject_count(policy, count, left);
}
