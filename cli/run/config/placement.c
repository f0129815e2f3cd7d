#include "cli/run/config/placement.h"

#include "cli/common/argv.h"
#include "cli/run/config/mapping.h"
#include "cli/run/config/options.h"
#include "cli/run/config/rank_file.h"
#include "cli/run/config/restart.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

struct bh_placement bh_placement;

static void check(int error)
{
    if (error != 0)
        bh_usage_error("%s", bh_error_explanation(error));
}

/* Hosts of the allocation get its name for them, and its slots unless they have their own. */
static void copy_hosts(const struct bh_hosts *from)
{
    bh_placement.is_in_allocation = bh_placement.allocation.system != NULL;
    for (int i = 0; i < from->entry_count; i++) {
        const struct bh_host_entry *entry = &from->entries[i];
        const struct bh_host *host = &from->hosts[entry->host];
        const struct bh_host *given = bh_hosts_find(&bh_placement.allocation.hosts, host->name);
        bool takes_slots = given != NULL && entry->slots == 0 && host->slots == 1;

        bh_placement.is_in_allocation &= given != NULL;
        check(bh_hosts_add(&bh_placement.hosts, given != NULL ? given->name : host->name,
                           takes_slots ? given->slots : entry->slots, entry->max_slots,
                           entry->app));
    }
    if (!bh_placement.is_in_allocation)
        bh_hosts_merge_aliases(&bh_placement.hosts);
}

/* The job keeps its size, so the other hosts take the ranks of one that an earlier run has lost. */
static void avoid_lost_hosts(void)
{
    struct bh_hosts *hosts = &bh_placement.hosts;
    int left = 0;

    for (int i = 0; i < hosts->count; i++)
        left += !bh_restart_avoids(hosts->hosts[i].name);
    for (int i = 0; i < hosts->count && left > 0; i++) {
        if (bh_restart_avoids(hosts->hosts[i].name)) {
            bh_log("%s was lost, and gets no ranks", hosts->hosts[i].name);
            hosts->hosts[i].max_slots = 0;
            bh_options.policy.per_host = bh_options.policy.binding.per_object = 0;
        }
    }
}

void bh_placement_choose_hosts(int local_slots)
{
    struct bh_hosts *named = &bh_options.hosts, of_ranks = {0};
    int error = bh_allocation_read(&bh_placement.allocation);

    if (named->count == 0) {
        char own[HOST_NAME_MAX + 1] = "";

        check(error);
        gethostname(own, sizeof own - 1);
        if (bh_placement.allocation.hosts.count > 0)
            named = &bh_placement.allocation.hosts;
        else if (bh_hosts_add(named, own, local_slots, 0, BH_ALL_APPS) != 0)
            check(bh_hosts_add(named, "localhost", local_slots, 0, BH_ALL_APPS));
    }
    if (bh_options.policy.rank_file != NULL) {
        check(bh_rank_file_read(bh_options.policy.rank_file, named, &of_ranks,
                                &bh_placement.cpu_lists));
        bh_options.policy.is_sequential = true;
        named = &of_ranks;
    }
    copy_hosts(named);
    bh_hosts_free(&of_ranks);
}

bool bh_placement_needs_objects(void)
{
    const struct bh_policy *policy = &bh_options.policy;

    return policy->binding.map != BH_LEVEL_AUTO &&
           (policy->binding.per_object != 0 || policy->map == BH_ORDER_SPAN ||
            policy->rank == BH_ORDER_SPAN);
}

const char *bh_placement_cpu_list(int local_rank)
{
    char *const *lists = bh_options.policy.cpu_lists;

    if (lists == NULL)
        return bh_options.policy.cpu_list;
    return (size_t)local_rank < bh_argv_count(lists) ? lists[local_rank] : "";
}

/* Without -n, a single application or one with hosts of its own fills the slots. */
static void count_ranks(void)
{
    for (int i = 0; i < bh_options.app_count; i++) {
        struct bh_app *app = &bh_options.apps[i];
        int scope = bh_mapping_scope(&bh_placement.hosts, i);

        if (app->count == 0 && (bh_options.app_count == 1 || scope != BH_ALL_APPS))
            app->count = bh_mapping_free_slots(&bh_placement.hosts, &bh_options.policy, scope);
        if (app->count == 0)
            app->count = 1;
        bh_placement.size += app->count;
        if (bh_placement.size > BH_MAX_RANKS)
            bh_usage_error("a job has at most %d ranks; ask for fewer", BH_MAX_RANKS);
    }
    if (bh_options.policy.rank_file != NULL && bh_placement.size > bh_placement.hosts.entry_count)
        bh_usage_error("%s lacks rank %d; add its line, or ask for fewer ranks",
                       bh_options.policy.rank_file, bh_placement.hosts.entry_count);
}

static void check_rank(const char *option, int rank)
{
    if (rank >= bh_placement.size)
        bh_usage_error("%s names rank %d, which the job lacks; choose one from 0 to %d", option,
                       rank, bh_placement.size - 1);
}

/* Applications that follow each other with the same hosts are placed as one. */
static void choose_host_of_each(int *host_of_rank)
{
    struct bh_hosts *hosts = &bh_placement.hosts;

    for (int app = 0; app < bh_options.app_count;) {
        int scope = bh_mapping_scope(hosts, app), count = 0;

        for (; app < bh_options.app_count && bh_mapping_scope(hosts, app) == scope; app++)
            count += bh_options.apps[app].count;
        check(bh_mapping_place(hosts, &bh_options.policy, scope, count, host_of_rank));
        host_of_rank += count;
    }
}

void bh_placement_map(void)
{
    count_ranks();
    avoid_lost_hosts();
    for (int i = 0; i < bh_options.injection_count; i++)
        check_rank(bh_options.injections[i].signal == SIGKILL ? "--kill" : "--freeze",
                   bh_options.injections[i].rank);
    check_rank("--stdin", bh_options.input_rank);

    int *host_of_rank = bh_alloc((size_t)bh_placement.size * sizeof *host_of_rank);
    int *seen = bh_alloc((size_t)bh_placement.hosts.count * sizeof *seen);

    choose_host_of_each(host_of_rank);
    bh_placement.ranks = bh_alloc((size_t)bh_placement.size * sizeof *bh_placement.ranks);
    for (int app = 0, rank = 0; app < bh_options.app_count; app++) {
        for (int i = 0; i < bh_options.apps[app].count; i++, rank++) {
            int local_rank = seen[host_of_rank[rank]]++;

            bh_placement.ranks[rank] = (struct bh_rank_placement){
                host_of_rank[rank], app, local_rank,
                bh_placement.cpu_lists != NULL ? bh_placement.cpu_lists[rank]
                                               : bh_placement_cpu_list(local_rank)};
        }
    }
    bh_placement.universe_size =
        BH_MAX(bh_placement.size,
               bh_options.universe_size != 0 ? bh_options.universe_size : bh_placement.hosts.slots);
    free(seen);
    free(host_of_rank);
}
