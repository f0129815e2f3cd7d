/* From the options of bulkhead_start and the settings to a team's configuration. The ranks validate
 * it together, so that all get the same answer. */
#include "recovery/team/team.h"

#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_GROUP = 255 /* the size of Reed-Solomon's field */
};

#define LONGEST_INTERVAL 1e9

/* What the first process sends to the others. */
struct announcement {
    struct bh_team_config config;
    int error;
    char explanation[MPI_MAX_ERROR_STRING];
};

/* JSON needs valid UTF-8. */
static void append_ascii(char *out, size_t size, const char *text)
{
    size_t used = strlen(out);

    for (; *text != '\0' && used + 1 < size; text++)
        out[used++] = (char)(*text >= ' ' && *text <= '~' ? *text : '?');
    out[used] = '\0';
}

static void describe_program(struct bh_provenance *own, const char *name)
{
    char *const *argv = bh_launch_arguments();

    append_ascii(own->program, sizeof own->program, name);
    for (int i = 1; argv[0] != NULL && argv[i] != NULL; i++) {
        append_ascii(own->arguments, sizeof own->arguments, i > 1 ? " " : "");
        append_ascii(own->arguments, sizeof own->arguments, argv[i]);
    }
    bh_random_bytes(&own->job, sizeof own->job);
    own->time = bh_wall_time();
}

static int first_world_rank(MPI_Comm comm)
{
    MPI_Group group, world;
    int rank;

    PMPI_Comm_group(comm, &group);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &(int){0}, world, &rank);
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return rank;
}

/* The setting is one for all teams of a program, so all but the first get a sub-directory. */
static void choose_directory(struct bh_disk_config *disk, const char *option, MPI_Comm comm)
{
    static atomic_int teams;
    const char *path = option != NULL ? option : bh_settings.checkpoint_dir;
    int rank, earlier;
    char *here, team[32] = "";

    if (path == NULL || *path == '\0')
        return;
    rank = option == NULL ? first_world_rank(comm) : 0;
    earlier = option == NULL ? teams++ : 0;
    if (rank != 0 || earlier > 0)
        snprintf(team, sizeof team, "/team-%d-%d", rank, earlier);
    here = *path != '/' ? getcwd(NULL, 0) : NULL;
    snprintf(disk->directory, sizeof disk->directory, "%s%s%s%s", here != NULL ? here : "",
             here != NULL ? "/" : "", path, team);
    free(here);
}

void bh_options_apply(struct bh_team_state *state, MPI_Comm comm)
{
    const struct bulkhead_options *options = state->options;
    const char *name =
        options->checkpoint_name != NULL ? options->checkpoint_name : bh_settings.checkpoint_name;
    struct bh_team_config *config = &state->config;
    double interval = options->checkpoint_interval;

    *config = (struct bh_team_config){
        .policy = options->policy != BULKHEAD_DEFAULT ? options->policy : BULKHEAD_SHRINK,
        .fallback = options->fallback != BULKHEAD_DEFAULT ? options->fallback : BULKHEAD_GIVE_UP,
        .width = state->view.size,
        .spares = options->spares,
        .parity = options->parity != 0 ? options->parity : bh_settings.checkpoint_parity,
        .group = options->group != 0 ? options->group : bh_settings.checkpoint_group,
        .crash_limit = bh_settings.crash_limit,
        .is_async = bh_settings.checkpoint_async,
        .regrows = bh_settings.regrow,
        .disk.keep = bh_settings.checkpoint_keep,
        .disk.interval = interval > 0 && interval <= LONGEST_INTERVAL
                             ? (int64_t)(interval * (double)BH_SECOND)
                             : bh_settings.checkpoint_interval};
    config->copies = options->copies != 0 ? options->copies : 2;
    choose_directory(&config->disk, options->checkpoint_dir, comm);
    describe_program(&config->disk.provenance, name != NULL ? name : program_invocation_short_name);
}

static int check_policy(const struct bh_team_config *config, int size)
{
    if ((unsigned)config->policy > BULKHEAD_GIVE_UP)
        return bh_error(MPI_ERR_ARG, "policy is %d, which is no bulkhead_policy", config->policy);
    if ((unsigned)config->fallback > BULKHEAD_GIVE_UP || config->fallback == BULKHEAD_SPARES)
        return bh_error(MPI_ERR_ARG, "fallback must be BULKHEAD_SHRINK, _RESPAWN or _GIVE_UP");
    if (config->spares != 0 && config->policy != BULKHEAD_SPARES)
        return bh_error(MPI_ERR_ARG, "spares is %d, but policy is not BULKHEAD_SPARES",
                        config->spares);
    if (config->spares < 0 || config->spares >= size)
        return bh_error(MPI_ERR_ARG, "spares is %d; with %d processes it must be from 0 to %d",
                        config->spares, size, size - 1);
    return MPI_SUCCESS;
}

static int check_checkpoints(const struct bh_team_config *config,
                             const struct bulkhead_options *options)
{
    if (config->copies < 1)
        return bh_error(MPI_ERR_ARG, "copies is %d; it must be 1 or more", config->copies);
    if (config->group < 2 || config->group > MAX_GROUP)
        return bh_error(MPI_ERR_ARG, "group is %d; it must be from 2 to %d", config->group,
                        MAX_GROUP);
    if (config->parity < 0 || config->parity >= config->group)
        return bh_error(MPI_ERR_ARG, "parity is %d; with groups of %d it must be from 0 to %d",
                        config->parity, config->group, config->group - 1);
    if (!(options->checkpoint_interval >= 0 && options->checkpoint_interval <= LONGEST_INTERVAL))
        return bh_error(MPI_ERR_ARG, "checkpoint_interval is %g; it must be from 0 to %g seconds",
                        options->checkpoint_interval, LONGEST_INTERVAL);
    if (strlen(config->disk.directory) + 1 == sizeof config->disk.directory)
        return bh_error(MPI_ERR_ARG, "the path for checkpoints is longer than the limit, %zu bytes",
                        sizeof config->disk.directory - 2);
    for (size_t i = 0; i < BH_COUNT_OF(options->reserved); i++)
        if (options->reserved[i] != 0)
            return bh_error(MPI_ERR_ARG, "options has fields that were not zeroed");
    return MPI_SUCCESS;
}

static int compare(const struct bh_team_state *state, MPI_Comm pool, int *outcome)
{
    static const char *const names[] = {"policy", "fallback", "spares",  "copies",
                                        "parity", "group",    "reserved"};
    enum {
        NAMED = BH_COUNT_OF(names) - 1,
        FIELDS = NAMED + BH_COUNT_OF(state->options->reserved)
    };
    const struct bh_team_config *own = &state->config;
    /* Of each field, and of its complement. */
    int largest[2][FIELDS] = {
        {(int)own->policy, (int)own->fallback, own->spares, own->copies, own->parity, own->group}};
    int error;

    memcpy(&largest[0][NAMED], state->options->reserved, sizeof state->options->reserved);
    for (size_t i = 0; i < FIELDS; i++)
        largest[1][i] = ~largest[0][i];
    error = PMPI_Allreduce(MPI_IN_PLACE, largest, 2 * FIELDS, MPI_INT, MPI_MAX, pool);
    for (size_t i = 0; i < FIELDS && error == MPI_SUCCESS && *outcome == MPI_SUCCESS; i++)
        if (largest[0][i] != ~largest[1][i])
            *outcome =
                bh_error(MPI_ERR_ARG,
                         "the option `%s` is %d at one rank and %d at another; give all the same",
                         names[BH_MIN(i, NAMED)], ~largest[1][i], largest[0][i]);
    return error;
}

static int check(struct bh_team_state *state)
{
    int error = check_policy(&state->config, state->initial_size);

    if (error == MPI_SUCCESS)
        error = check_checkpoints(&state->config, state->options);
    if (error != MPI_SUCCESS || state->config.disk.directory[0] == '\0' || state->lock >= 0)
        return error;
    state->lock = bh_disk_claim(&state->config.disk);
    return state->lock >= 0 ? MPI_SUCCESS : MPI_ERR_IO;
}

int bh_options_agree(struct bh_team_state *state, MPI_Comm pool, int *outcome)
{
    struct announcement first = {0};
    int rank, error;

    *outcome = MPI_SUCCESS;
    error = compare(state, pool, outcome);
    if (error != MPI_SUCCESS || *outcome != MPI_SUCCESS)
        return error;
    PMPI_Comm_rank(pool, &rank);
    if (rank == 0) {
        first.error = check(state);
        first.config = state->config;
        if (first.error != MPI_SUCCESS)
            snprintf(first.explanation, sizeof first.explanation, "%s",
                     bh_error_explanation(first.error));
    }
    error = PMPI_Bcast(&first, sizeof first, MPI_BYTE, 0, pool);
    if (error != MPI_SUCCESS)
        return error;
    state->config = first.config;
    if (first.error != MPI_SUCCESS)
        *outcome = bh_error(first.error, "%s", first.explanation);
    return MPI_SUCCESS;
}
