#include "cli/run/plan.h"

#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/process/binding.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Only the hosts themselves know, so a small job asks them. It prints "RANK COUNT". */
static void ask_for_objects(struct bh_hosts *hosts)
{
    char **names = NULL, **argv = NULL, *self = bh_own_path(), *output, *rest;

    for (int i = 0; i < hosts->count; i++)
        bh_argv_add(&names, hosts->hosts[i].name);

    char *list = bh_argv_join(names, ",");

    bh_argv_add_all(&argv, (char *[]){self, "run", "--host", list, "--pernode", "--bind-to", "none",
                                      self, "proxy", "--count", NULL});
    bh_argv_addf(&argv, "%d", bh_options.policy.binding.map);
    bh_argv_addf(&argv, "%d", bh_options.policy.binding.map_width);

    int status = bh_capture(argv, false, &output), host, count;

    for (char *line = strtok_r(output, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest))
        if (bh_parse_int(strsep(&line, " "), 0, hosts->count - 1, &host) && line != NULL &&
            bh_parse_int(line, 1, BH_MAX_RANKS, &count))
            hosts->hosts[host].objects = count;
    free(output);
    free(list);
    free(self);
    bh_argv_free(names);
    bh_argv_free(argv);
    if (status != 0)
        exit(status);
}

static void count_objects(struct bh_hosts *hosts)
{
    if (!bh_hosts_are_local(hosts) && !bh_options.dry_run) {
        ask_for_objects(hosts);
        return;
    }
    for (int i = 0; i < hosts->count; i++)
        hosts->hosts[i].objects = bh_binding_objects(&bh_options.policy.binding);
}

/* The directories of -path come before PATH. */
static void apply_path(struct bh_app *app)
{
    char *copy = bh_strdup(app->path), *rest = copy;

    while (rest != NULL && strchr(app->argv[0], '/') == NULL) {
        char *candidate = bh_format("%s/%s", strsep(&rest, ":"), app->argv[0]);
        char *absolute = access(candidate, X_OK) == 0 ? realpath(candidate, NULL) : NULL;

        if (absolute != NULL) {
            free(app->argv[0]);
            app->argv[0] = absolute;
        }
        free(candidate);
    }
    free(copy);
}

static struct bh_binding bind_rank(int rank)
{
    const struct bh_rank_placement *place = &bh_placement.ranks[rank];
    const struct bh_host *host = &bh_placement.hosts.hosts[place->host];
    struct bh_binding binding;
    int error = bh_binding_choose(&bh_options.policy.binding, place->cpu_list, place->local_rank,
                                  host->ranks, &binding);

    if (error != 0)
        bh_usage_error("on %s: %s", host->name, bh_error_explanation(error));
    return binding;
}

void bh_plan_make(void)
{
    const struct bh_binding_policy *policy = &bh_options.policy.binding;

    for (int i = 0; i < bh_options.app_count; i++)
        if (bh_options.apps[i].path != NULL)
            apply_path(&bh_options.apps[i]);
    bh_placement_choose_hosts(bh_binding_slots(policy));
    if (bh_placement_needs_objects())
        count_objects(&bh_placement.hosts);
    bh_placement_map();
    /* So that a binding that cannot be had starts no rank. */
    for (int rank = 0; rank < bh_placement.size && bh_hosts_are_local(&bh_placement.hosts); rank++)
        if (policy->cpus_per_rank != 0 || policy->gpus_per_rank != 0 ||
            bh_placement.ranks[rank].cpu_list != NULL)
            bind_rank(rank);
}

void bh_plan_print(void)
{
    if (!bh_hosts_are_local(&bh_placement.hosts))
        bh_log("a dry run asks no other host, and takes each to have this one's CPUs and GPUs");
    for (int rank = 0; rank < bh_placement.size; rank++) {
        const struct bh_rank_placement *place = &bh_placement.ranks[rank];
        struct bh_binding binding = bind_rank(rank);
        char *text = bh_binding_describe(&binding), program[512];

        bh_escape(program, sizeof program, bh_options.apps[place->app].argv[0]);
        printf("rank %d on %s: %s: %s\n", rank, bh_placement.hosts.hosts[place->host].name, text,
               program);
        free(text);
    }
}
