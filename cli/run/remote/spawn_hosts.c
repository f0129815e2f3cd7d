#include "cli/run/remote/spawn_hosts.h"

#include "cli/common/argv.h"
#include "cli/run/config/host_range.h"
#include "cli/run/config/mapping.h"
#include "cli/run/config/placement.h"
#include "runtime/proc/notify_wire.h"

#include <errno.h>
#include <string.h>

struct mapper {
    const struct bh_proc_table *table;
    const struct bh_rank *parent;
    struct bh_hosts hosts; /* a copy, in which `ranks` are those that run */
};

static void count_ranks(struct mapper *mapper)
{
    struct bh_hosts *all = &mapper->hosts;

    *all = bh_placement.hosts;
    all->hosts = bh_memdup(all->hosts, (size_t)all->count * sizeof *all->hosts);
    for (int i = 0; i < all->count; i++)
        all->hosts[i].ranks = 0;
    bh_proc_table_for_each (rank, mapper->table) {
        struct bh_host *host = &all->hosts[rank->host_index];

        if (rank->is_lost)
            host->max_slots = 0;
        host->ranks += !rank->ended && !rank->evicted && !rank->reported_failed;
    }
}

/* By its name in the host list, or as it calls itself. */
static struct bh_host *find_host(const struct mapper *mapper, const char *name)
{
    struct bh_host *hosts = mapper->hosts.hosts;

    if (strcmp(name, "localhost") == 0)
        return &hosts[mapper->parent->host_index];
    bh_proc_table_for_each (rank, mapper->table)
        if (strcmp(rank->host, name) == 0)
            return &hosts[rank->host_index];
    return (struct bh_host *)bh_hosts_find(&mapper->hosts, name);
}

/* The hint `host`: the ranks go to those in turn. */
static int place_on(struct mapper *mapper, char *list, int count, int *host_of_rank)
{
    int named = 0;

    for (char *item; named < count && (item = bh_host_range_next(&list)) != NULL;) {
        const char *name = strsep(&item, ":");
        const struct bh_host *host = find_host(mapper, name);

        if (host == NULL)
            return bh_error(EINVAL, "%s is none of the job's hosts; add it to --host", name);
        host_of_rank[named++] = (int)(host - mapper->hosts.hosts);
    }
    if (named == 0)
        return bh_error(EINVAL, "the hint `host` names none");
    for (int i = 0; i < count; i++) {
        struct bh_host *host = &mapper->hosts.hosts[host_of_rank[i] = host_of_rank[i % named]];

        if (++host->ranks > host->max_slots)
            return bh_error(EINVAL, "%s %s", host->name,
                            host->max_slots == 0 ? "was lost" : "has reached its max_slots");
    }
    return 0;
}

/* Replacements come first: they take the places that ranks of the first job have left. */
static int place_anywhere(struct mapper *mapper, int count, int *host_of_rank)
{
    const struct bh_policy *given = &bh_options.policy;
    struct bh_policy policy = {given->map == BH_ORDER_NODE ? BH_ORDER_NODE : BH_ORDER_SLOT,
                               .no_oversubscribe = given->no_oversubscribe,
                               .no_local = given->no_local};
    int filled = 0;

    for (int i = 0; i < mapper->hosts.count; i++) {
        struct bh_host *host = &mapper->hosts.hosts[i];
        int places = BH_MIN(bh_placement.hosts.hosts[i].ranks, host->max_slots);

        for (; filled < count && host->ranks < places; host->ranks++)
            host_of_rank[filled++] = i;
    }
    return bh_mapping_place(&mapper->hosts, &policy, BH_ALL_APPS, count - filled,
                            host_of_rank + filled);
}

/* The last record of an application. */
static int place_app(struct mapper *mapper, char *hint, struct bh_spawn_request *request)
{
    const struct bh_app *app = &request->apps[request->app_count - 1];
    int first = request->size;

    if (app->argv == NULL || app->count == 0 || app->count > BH_MAX_RANKS - first)
        return bh_error(EINVAL, "a job has a program, and from 1 to %d ranks", BH_MAX_RANKS);
    request->size += app->count;
    request->host_of_rank = bh_realloc(request->host_of_rank, (size_t)request->size * sizeof(int));
    return *hint != '\0' ? place_on(mapper, hint, app->count, request->host_of_rank + first)
                         : place_anywhere(mapper, app->count, request->host_of_rank + first);
}

/* From now on, unless they fail again. */
static void forgive_hosts(struct mapper *mapper, const char *names)
{
    char *list = bh_strdup(names), *rest = list;

    for (char *item; (item = bh_host_range_next(&rest)) != NULL;) {
        struct bh_host *host = find_host(mapper, item);
        int index = host != NULL ? (int)(host - mapper->hosts.hosts) : -1;

        if (host == NULL)
            continue;
        host->max_slots = bh_placement.hosts.hosts[index].max_slots;
        bh_proc_table_for_each (rank, mapper->table)
            rank->is_lost &= rank->host_index != index;
    }
    free(list);
}

static int read_record(struct mapper *mapper, char kind, char *text,
                       struct bh_spawn_request *request)
{
    if (kind == BH_SPAWN_COUNT) {
        request->apps =
            bh_realloc(request->apps, (size_t)++request->app_count * sizeof *request->apps);
        request->apps[request->app_count - 1] = (struct bh_app){0};
    }
    if (request->app_count == 0)
        return bh_error(EINVAL, "the request is damaged");

    struct bh_app *app = &request->apps[request->app_count - 1];

    if (kind == BH_SPAWN_COUNT)
        bh_parse_int(text, 1, BH_MAX_RANKS, &app->count);
    else if (kind == BH_SPAWN_ARGUMENT)
        bh_argv_add(&app->argv, text);
    else if (kind == BH_SPAWN_VARIABLE)
        bh_argv_assign(&app->environment, text);
    else if (kind == BH_SPAWN_DIRECTORY && app->directory == NULL)
        app->directory = bh_strdup(text);
    if (kind == BH_SPAWN_HOSTS && bh_argv_has(app->environment, BH_TRY_LOST_HOST))
        forgive_hosts(mapper, text);
    return kind == BH_SPAWN_HOSTS ? place_app(mapper, text, request) : 0;
}

int bh_spawn_request_read(const struct bh_proc_table *table, const struct bh_rank *parent,
                          char *records, size_t size, struct bh_spawn_request *request)
{
    struct mapper mapper = {table, parent};
    int error = 0;

    *request = (struct bh_spawn_request){0};
    count_ranks(&mapper);
    for (char *record = records, *next; error == 0 && record + 1 < records + size; record = next) {
        next = record + 1 + strlen(record + 1) + 1;
        error = read_record(&mapper, *record, record + 1, request);
    }
    free(mapper.hosts.hosts);
    return error == 0 && request->size == 0 ? bh_error(EINVAL, "the request is damaged") : error;
}

void bh_spawn_request_free(struct bh_spawn_request *request)
{
    for (int i = 0; i < request->app_count; i++) {
        bh_argv_free(request->apps[i].argv);
        bh_argv_free(request->apps[i].environment);
        free((char *)request->apps[i].directory);
    }
    free(request->apps);
    free(request->host_of_rank);
    *request = (struct bh_spawn_request){0};
}
