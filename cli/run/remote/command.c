#include "cli/run/remote/command.h"

#include "cli/common/argv.h"
#include "cli/run/config/environment.h"
#include "cli/run/config/placement.h"
#include "cli/run/job/detach.h"
#include "cli/run/job/rank_output.h"
#include "cli/run/remote/wire.h"

#include <unistd.h>

static void send_all(struct bufferevent *wire, enum bh_proxy_wire_kind kind, char *const *texts)
{
    for (; texts != NULL && *texts != NULL; texts++)
        bh_proxy_wire_send_text(wire, kind, *texts);
}

static void send_directory(struct bufferevent *wire, const char *directory)
{
    char *absolute = directory != NULL ? bh_absolute_path(directory) : get_current_dir_name();

    bh_proxy_wire_send_text(wire, BH_PROXY_DIRECTORY, absolute != NULL ? absolute : "/");
    free(absolute);
}

static void send_files(struct bufferevent *wire, const struct bh_rank *rank)
{
    for (int i = 0; i < 3; i++) {
        char *path = i < 2 ? bh_rank_output_make_file(rank, i) : bh_detach_record_of(rank);

        bh_proxy_wire_send_text(wire, BH_PROXY_FILE, path);
        free(path);
    }
}

void bh_proxy_send_command(struct bufferevent *wire, const struct bh_rank *rank,
                           const struct bh_app *app, int app_number, bool has_input)
{
    bool is_spawned = rank->job->ordinal > 1;
    const char *cpu_list = is_spawned ? bh_placement_cpu_list(rank->local_rank)
                                      : bh_placement.ranks[rank->number].cpu_list;
    char **environment = bh_environment_of(app, true);
    struct bh_proxy_wire_start start = {bh_options.policy.binding, rank->local_rank,
                                        bh_placement.hosts.hosts[rank->host_index].ranks,
                                        isatty(STDOUT_FILENO), has_input};

    start.binding.may_overload |= is_spawned; /* its parent may have narrowed its GPUs */
    bh_environment_add_numbers(&environment,
                               &(struct bh_rank_numbers){rank->number, rank->job->size,
                                                         start.local_rank, start.local_size,
                                                         app_number, bh_placement.universe_size},
                               app->environment);
    send_all(wire, BH_PROXY_ARGUMENT, app->argv);
    send_all(wire, BH_PROXY_VARIABLE, environment);
    send_directory(wire, app->directory);
    if (bh_options.detach)
        send_files(wire, rank);
    if (cpu_list != NULL)
        bh_proxy_wire_send_text(wire, BH_PROXY_CPU_LIST, cpu_list);
    bh_proxy_wire_send(wire, BH_PROXY_START, &start, sizeof start);
    bh_argv_free(environment);
}
