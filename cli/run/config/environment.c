#include "cli/run/config/environment.h"

#include "cli/common/argv.h"

#include <event2/buffer.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static bool matches(char *const *patterns, const char *name)
{
    for (; patterns != NULL && *patterns != NULL; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static const struct bh_inheritance *inheritance_of(const struct bh_app *app)
{
    return app->inheritance.kind != BH_INHERIT_DEFAULT ? &app->inheritance
                                                       : &bh_options.inheritance;
}

static bool is_inherited(const struct bh_inheritance *inheritance, const char *name, bool is_remote)
{
    static char *const settings[] = {"BULKHEAD_*", "UCX_*", "PATH", NULL};
    static char *const of_threads[] = {"OMP_*", "SLURM_CPUS_PER_TASK", NULL};
    static char *const of_pmix[] = {"PMIX_MCA_*", "PMIX_INSTALL_PREFIX", NULL};
    static char *const of_host[] = {"HOSTNAME",
                                    "HOST",
                                    "TMPDIR",
                                    "DISPLAY",
                                    "PWD",
                                    "SSH_*",
                                    "XDG_*",
                                    "SLURM*",
                                    "PRTE_*",
                                    "PMIX_*",
                                    "PBS_*",
                                    "LSB_*",
                                    "*_VISIBLE_DEVICES",
                                    NULL};

    if (matches(settings, name) || matches(bh_options.exported, name) ||
        matches(inheritance->names, name))
        return true;
    /* The others belong to a PMIx server that started this launcher. */
    if (!is_remote && bh_starts_with(name, "PMIX_"))
        return matches(of_pmix, name);
    if (inheritance->kind == BH_INHERIT_LISTED || !is_remote)
        return inheritance->kind != BH_INHERIT_LISTED;
    return matches(of_threads, name) ||
           (inheritance->kind == BH_INHERIT_ALL && !matches(of_host, name));
}

/* As a JSON array, so that a replacement can start under the same wrapper. Empty if the kernel
 * would refuse so long a variable. */
static void add_command(char ***environment, char *const *argv)
{
    enum {
        MAX_VARIABLE_BYTES = 64 << 10
    };
    struct evbuffer *text = evbuffer_new();

    evbuffer_add_printf(text, "BULKHEAD_COMMAND=[");
    for (; *argv != NULL; argv++) {
        evbuffer_add(text, "\"", 1);
        for (const char *at = *argv; *at != '\0'; at++) {
            if ((unsigned char)*at < ' ')
                evbuffer_add_printf(text, "\\u%04x", *at);
            else
                evbuffer_add_printf(text, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        }
        evbuffer_add(text, argv[1] != NULL ? "\"," : "\"]", 2);
    }
    evbuffer_add(text, "", 1);
    bh_argv_assign(environment, evbuffer_get_length(text) < MAX_VARIABLE_BYTES
                                    ? (char *)evbuffer_pullup(text, -1)
                                    : "BULKHEAD_COMMAND=");
    evbuffer_free(text);
}

char **bh_environment_of(const struct bh_app *app, bool is_remote)
{
    char **environment = NULL;

    for (char **entry = environ; *entry != NULL; entry++) {
        char *name = bh_format("%.*s", (int)strcspn(*entry, "="), *entry);

        if (is_inherited(inheritance_of(app), name, is_remote))
            bh_argv_add(&environment, *entry);
        free(name);
    }
    if (app->argv != NULL)
        add_command(&environment, app->argv);
    for (char **entry = app->environment; entry != NULL && *entry != NULL; entry++)
        bh_argv_assign(&environment, *entry);
    return environment;
}

bool bh_environment_is_restricted(void)
{
    for (int i = 0; i < bh_options.app_count; i++)
        if (inheritance_of(&bh_options.apps[i])->kind == BH_INHERIT_LISTED)
            return true;
    return false;
}

/* PMI_SIZE is left out: without PMIx beside it, MPI_Init takes it for a foreign launcher. */
void bh_environment_add_numbers(char ***environment, const struct bh_rank_numbers *numbers,
                                char *const *chosen)
{
    const struct {
        int value;
        const char *names[5];
    } variables[] = {{numbers->rank, {"BULKHEAD_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}},
                     {numbers->size, {"BULKHEAD_SIZE", "OMPI_COMM_WORLD_SIZE"}},
                     {numbers->local_rank,
                      {"BULKHEAD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                       "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"}},
                     {BH_MAX(numbers->local_size, numbers->local_rank + 1),
                      {"BULKHEAD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"}},
                     {numbers->app, {"BULKHEAD_APPNUM"}},
                     {numbers->universe_size, {"BULKHEAD_UNIVERSE_SIZE"}}};

    for (size_t i = 0; i < BH_COUNT_OF(variables); i++) {
        const char *given = bh_argv_value(chosen, variables[i].names[0]);

        for (const char *const *name = variables[i].names; *name != NULL; name++) {
            char *assignment = given != NULL || variables[i].value < 0
                                   ? bh_format("%s=%s", *name, given != NULL ? given : "")
                                   : bh_format("%s=%d", *name, variables[i].value);

            bh_argv_assign(environment, assignment);
            free(assignment);
        }
    }
}
