/* Spawning replacements, and joining the pool as one.
 *
 * A replacement waits for the team's state, which the old members send only once they agree that
 * all of them hold the grown pool. On any error it exits, so they see at worst one more failure. */
#include "recovery/team/team.h"

#include "recovery/team/hosts.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct join_message {
    struct bh_team_config config;
    int size, repairs, record_count;
};

/* The arguments of MPI_Comm_spawn_multiple, with a command for each process. */
struct spawn {
    int count, *sizes;
    const char **commands, ***words, ***arguments;
    MPI_Info *infos;
    char (*executables)[sizeof "/proc/2147483647/exe"];
};

/* `original` is NULL unless the new process gets its host, and so its binding and its GPU. */
static MPI_Info describe(const char *host, const struct bh_launch_record *original, bool is_named)
{
    const char *directory = bh_launch_directory();
    char variables[MPI_MAX_INFO_VAL];
    MPI_Info info;

    snprintf(variables, sizeof variables, "BULKHEAD_REPLACEMENT=1\n%s%s%s%s",
             is_named ? BH_TRY_LOST_HOST "\n" : "", original != NULL ? original->variables : "",
             original != NULL && original->cpus[0] != '\0' ? "BULKHEAD_REPLACEMENT_CPUS=" : "",
             original != NULL ? original->cpus : "");
    PMPI_Info_create(&info);
    PMPI_Info_set(info, "env", variables);
    if (directory != NULL && strlen(directory) < MPI_MAX_INFO_VAL)
        PMPI_Info_set(info, "wdir", directory);
    if (host != NULL)
        PMPI_Info_set(info, "host", host);
    return info;
}

/* A file that has been rebuilt is another program, and could not read the checkpoint. The old one
 * is still there as the executable of a living process on the same host. */
static void add_process(struct spawn *spawn, struct bh_host_chooser *chooser, int origin)
{
    const struct bh_host_choice choice = bh_spawn_host_choose(chooser, origin);
    int index = spawn->count++;

    snprintf(spawn->executables[index], sizeof *spawn->executables, "/proc/%d/exe", choice.pid);
    spawn->words[index] =
        bh_launch_command(chooser->needs_member ? spawn->executables[index] : NULL);
    spawn->commands[index] = spawn->words[index] != NULL ? spawn->words[index][0] : "";
    spawn->arguments[index] = spawn->words[index] != NULL ? spawn->words[index] + 1 : NULL;
    spawn->sizes[index] = 1;
    spawn->infos[index] = describe(choice.host[0] != '\0' ? choice.host : NULL, choice.original,
                                   chooser->requested[0] != '\0' && !chooser->is_retry);
}

static struct spawn plan(const struct bh_team_state *state, const struct bh_spawn_order *order,
                         const struct bh_launch_record *members, int member_count)
{
    struct bh_host_chooser chooser = {members,
                                      member_count,
                                      state->records,
                                      state->record_count,
                                      .requested =
                                          state->request.is_drain ? "" : state->request.hosts,
                                      .drained = order->drained,
                                      .is_retry = order->attempt > 1,
                                      .needs_member = bh_launch_is_rebuilt()};
    size_t count = (size_t)order->count;
    struct spawn spawn = {.sizes = bh_alloc(count * sizeof(int)),
                          .commands = bh_alloc(count * sizeof(char *)),
                          .words = bh_alloc(count * sizeof(char **)),
                          .arguments = bh_alloc(count * sizeof(char **)),
                          .infos = bh_alloc(count * sizeof(MPI_Info)),
                          .executables = bh_alloc(count * sizeof *spawn.executables)};

    bh_host_chooser_init(&chooser);
    while (spawn.count < order->count)
        add_process(&spawn, &chooser, order->origins[spawn.count]);
    bh_host_chooser_fini(&chooser);
    if (spawn.words[0] == NULL && order->attempt == 1)
        bh_log("cannot respawn %s: its file has been replaced or removed since the job began, and "
               "its wrapper does not take it as an argument",
               state->config.disk.provenance.program);
    return spawn;
}

static void free_spawn(struct spawn *spawn)
{
    for (int i = 0; i < spawn->count; i++) {
        free(spawn->words[i]);
        PMPI_Info_free(&spawn->infos[i]);
    }
    free(spawn->sizes);
    free(spawn->commands);
    free(spawn->words);
    free(spawn->arguments);
    free(spawn->infos);
    free(spawn->executables);
}

void bh_respawn_early(struct bh_team_state *state, const struct bh_spawn_order *order)
{
    struct spawn spawn;
    int size, error;

    PMPI_Comm_size(state->pool, &size);
    spawn = plan(state, order, state->members, size);
    error = bh_recovery_spawn_early(spawn.count, spawn.commands, (char **const *)spawn.arguments,
                                    spawn.sizes, spawn.infos);
    if (error != MPI_SUCCESS)
        bh_debug(BH_LOG_RECOVERY, "cannot regrow: %s", bh_error_explanation(error));
    state->has_early_spawn = error == MPI_SUCCESS;
    free_spawn(&spawn);
}

static void end_early(struct bh_team_state *state, bool adopt)
{
    if (state->has_early_spawn)
        bh_recovery_end_early_spawn(adopt);
    state->has_early_spawn = false;
}

void bh_respawn_cancel_early(struct bh_team_state *state)
{
    end_early(state, false);
}

int bh_recovery_spawn(struct bh_team_state *state, const struct bh_spawn_order *order,
                      MPI_Comm *grown)
{
    const struct bh_launch_record own = bh_launch_own_record();
    MPI_Comm children = MPI_COMM_NULL;
    struct bh_launch_record *members;
    struct spawn spawn = {0};
    int rank, size, error;

    PMPI_Comm_rank(state->pool, &rank);
    PMPI_Comm_size(state->pool, &size);
    members = bh_alloc(rank == 0 ? (size_t)size * sizeof *members : 0);
    error = PMPI_Gather(&own, sizeof own, MPI_BYTE, members, sizeof own, MPI_BYTE, 0, state->pool);
    if (error == MPI_SUCCESS && rank == 0)
        spawn = plan(state, order, members, size);
    if (error == MPI_SUCCESS)
        end_early(state, state->request.hosts[0] == '\0');
    if (error == MPI_SUCCESS)
        error = PMPI_Comm_spawn_multiple(spawn.count, (char **)spawn.commands,
                                         (char ***)spawn.arguments, spawn.sizes, spawn.infos, 0,
                                         state->pool, &children, MPI_ERRCODES_IGNORE);
    if (error == MPI_ERR_SPAWN)
        bh_debug(BH_LOG_RECOVERY, "cannot respawn: %s", bh_error_explanation(error));
    if (error == MPI_SUCCESS)
        error = PMPI_Intercomm_merge(children, 0, grown);
    if (error != MPI_SUCCESS && children != MPI_COMM_NULL)
        PMPIX_Comm_revoke(children);
    bh_free_comm(&children);
    free_spawn(&spawn);
    free(members);
    return error;
}

static int broadcast_tables(int *origins, struct bh_launch_record *records,
                            const struct join_message *sizes, MPI_Comm grown)
{
    int error = PMPI_Bcast(origins, sizes->size, MPI_INT, 0, grown);

    return error != MPI_SUCCESS
               ? error
               : PMPI_Bcast_c(records, sizes->record_count * (MPI_Count)sizeof *records, MPI_BYTE,
                              0, grown);
}

void bh_recovery_send_state(struct bh_team_state *state, MPI_Comm grown)
{
    struct join_message join_message = {state->config, state->view.size, state->view.repairs,
                                        state->record_count};
    int *origins = bh_memdup(state->origins, (size_t)state->view.size * sizeof *origins);
    struct bh_launch_record *records =
        bh_memdup(state->records, (size_t)state->record_count * sizeof *records);

    /* The next round finds out which replacements joined. */
    if (PMPI_Bcast(&join_message, sizeof join_message, MPI_BYTE, 0, grown) != MPI_SUCCESS ||
        broadcast_tables(origins, records, &join_message, grown) != MPI_SUCCESS)
        PMPIX_Comm_revoke(grown);
    free(origins);
    free(records);
}

bool bh_recovery_is_replacement(void)
{
    MPI_Comm parents = MPI_COMM_NULL;

    return bh_settings.replacement && PMPI_Comm_get_parent(&parents) == MPI_SUCCESS &&
           parents != MPI_COMM_NULL;
}

void bh_recovery_join(struct bh_team_state *state)
{
    struct join_message join_message;
    MPI_Comm parents;
    int error;

    bh_recovery_mark_joined();
    PMPI_Comm_get_parent(&parents);
    PMPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN);
    error = PMPI_Intercomm_merge(parents, 1, &state->pool);
    if (error == MPI_SUCCESS)
        error = PMPI_Bcast(&join_message, sizeof join_message, MPI_BYTE, 0, state->pool);
    if (error == MPI_SUCCESS) {
        state->config = join_message.config;
        state->view.size = join_message.size;
        state->view.repairs = join_message.repairs;
        state->origins = bh_alloc((size_t)join_message.size * sizeof *state->origins);
        state->records = bh_alloc((size_t)join_message.record_count * sizeof *state->records);
        state->record_count = join_message.record_count;
        error = broadcast_tables(state->origins, state->records, &join_message, state->pool);
    }
    if (error != MPI_SUCCESS)
        bh_recovery_exit_unused(error);
    PMPI_Comm_free(&parents);
}
