#include "dpm/pmix_spawn.h"

#include "dpm/proxy_spawn.h"
#include "runtime/pmix/client.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/proc/root_job.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <fcntl.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_JOB_KEYS = 5
};

/* Shared with PMIx's callback, which may come after the wait was given up. */
struct request {
    atomic_int references;
    atomic_bool answered;
    pmix_status_t status;
    uint32_t job;
    pmix_app_t *apps;
    size_t app_count;
    pmix_info_t keys[MAX_JOB_KEYS];
    size_t key_count;
};

static void release(struct request *request)
{
    if (--request->references > 0)
        return;
    for (size_t i = 0; i < request->app_count; i++)
        PMIX_APP_DESTRUCT(&request->apps[i]);
    for (size_t i = 0; i < request->key_count; i++)
        PMIX_INFO_DESTRUCT(&request->keys[i]);
    free(request->apps);
    free(request);
}

/* Appends the first `length` characters of `argument` to a list that ends with NULL. */
static void append_part(char ***list, const char *argument, size_t length)
{
    size_t count = 0;

    while (*list != NULL && (*list)[count] != NULL)
        count++;
    *list = bh_realloc(*list, (count + 2) * sizeof **list);
    (*list)[count] = memcpy(bh_alloc(length + 1), argument, length);
    (*list)[count + 1] = NULL;
}

static void append(char ***list, const char *argument)
{
    append_part(list, argument, strlen(argument));
}

static void append_variable(char ***list, const char *name, const char *value)
{
    size_t size = strlen(name) + strlen(value) + 2;
    char *assignment = bh_alloc(size);

    snprintf(assignment, size, "%s=%s", name, value);
    append(list, assignment);
    free(assignment);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The settings are, except those that describe this one process. */
static bool is_inherited(const char *entry)
{
    static const char *const own[] = {
        "BULKHEAD_RAS_ADDR=", "BULKHEAD_REPLACEMENT=", "BULKHEAD_RANK=",   "BULKHEAD_SIZE=",
        "BULKHEAD_LOCAL_",    "BULKHEAD_APPNUM=",      "BULKHEAD_COMMAND="};

    for (size_t i = 0; i < BH_COUNT_OF(own); i++)
        if (starts_with(entry, own[i]))
            return false;
    return starts_with(entry, "BULKHEAD_") || starts_with(entry, "UCX_");
}

static void set_environment(pmix_app_t *app, const char *lines, const char *parent)
{
    for (char **entry = environ; *entry != NULL; entry++)
        if (is_inherited(*entry))
            append(&app->env, *entry);
    while (lines != NULL && *lines != '\0') {
        size_t length = strcspn(lines, "\n");

        if (memchr(lines, '=', length) != NULL)
            append_part(&app->env, lines, length);
        lines += length + (lines[length] == '\n');
    }
    /* The new job may lie on one node, and still have to reach this one's others. */
    if (bh_job.spans_nodes)
        append(&app->env, "BULKHEAD_REACH=network");
    append_variable(&app->env, "BULKHEAD_PARENT", parent);
    append_variable(&app->env, BH_ROOT_JOB_VARIABLE, bh_root_job().text);
}

/* The command as found in `path`, or else as it is, for the launcher to look up. */
static char *locate(const char *command, const char *path)
{
    while (path != NULL && *path != '\0' && strchr(command, '/') == NULL) {
        size_t length = strcspn(path, ":"), size = length + strlen(command) + 2;
        char *candidate = bh_alloc(size);

        snprintf(candidate, size, "%.*s/%s", (int)length, path, command);
        if (length > 0 && access(candidate, X_OK) == 0)
            return candidate;
        free(candidate);
        path += length + (path[length] == ':');
    }
    return bh_strdup(command);
}

static void describe(pmix_app_t *app, const struct bh_spawn_app *spec, const char *parent)
{
    app->cmd = locate(spec->command, spec->path);
    app->maxprocs = spec->size;
    app->cwd = spec->directory != NULL ? bh_strdup(spec->directory) : getcwd(NULL, 0);
    append(&app->argv, app->cmd);
    for (char *const *argument = spec->arguments; argument != NULL && *argument != NULL; argument++)
        append(&app->argv, *argument);
    set_environment(app, spec->environment, parent);
    if (spec->host != NULL) {
        app->info = bh_alloc(sizeof *app->info);
        PMIx_Info_load(&app->info[app->ninfo++], PMIX_HOST, spec->host, PMIX_STRING);
    }
}

static bool can_run(const pmix_app_t *app)
{
    char *found = locate(app->cmd, getenv("PATH"));
    int directory = open(app->cwd != NULL ? app->cwd : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool runs = directory >= 0 && faccessat(directory, found, X_OK, 0) == 0;

    if (directory >= 0)
        close(directory);
    free(found);
    return runs;
}

/* A missing program is found here, before anything is started. */
static int spawn_through_proxy(const struct request *request, const char *initial_errhandler,
                               int *watch)
{
    for (size_t i = 0; i < request->app_count; i++)
        if (!can_run(&request->apps[i]))
            return bh_error(MPI_ERR_SPAWN, "cannot start %s: no such program",
                            request->apps[i].cmd);
    return bh_proxy_spawn(request->apps, request->app_count, initial_errhandler, watch);
}

static void on_answer(pmix_status_t status, char *name, void *argument)
{
    struct request *request = argument;

    request->status = status == PMIX_SUCCESS && name == NULL ? PMIX_ERROR : status;
    if (request->status == PMIX_SUCCESS)
        request->job = bh_job_number(name);
    bh_trace(BH_LOG_DPM, "spawn: PMIx status %d, job %x", request->status, request->job);
    request->answered = true;
    bh_wakeup();
    release(request);
}

static int submit(struct request *request)
{
    int64_t began = bh_now(), timeout = bh_settings.startup_timeout;
    struct bh_waiter waiter = {0};
    pmix_status_t status;

    request->references++;
    status = PMIx_Spawn_nb(request->keys, request->key_count, request->apps, request->app_count,
                           on_answer, request);
    if (status != PMIX_SUCCESS) { /* no callback will come */
        request->references--;
        request->status = status;
        request->answered = true;
    }
    while (!request->answered && bh_pmix_is_connected() &&
           (timeout == 0 || bh_now() - began < timeout))
        bh_wait_step(&waiter);
    if (!request->answered)
        return bh_error(MPI_ERR_SPAWN, "the launcher did not answer");
    if (request->status == PMIX_SUCCESS)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_SPAWN, "the launcher cannot start %s%s: %s", request->apps[0].cmd,
                    request->app_count > 1 ? " and the other commands" : "",
                    request->status == PMIX_ERR_JOB_EXE_NOT_FOUND
                        ? "no such program"
                        : PMIx_Error_string(request->status));
}

int bh_pmix_spawn(const struct bh_spawn_app *specs, int count, const char *parent, uint32_t *job,
                  int *watch)
{
    struct request *request;
    int error;

    bh_assert_locked();
    if (!bh_pmix_is_connected() && !bh_notify_has_proxy())
        return bh_error(MPI_ERR_SPAWN, "there is no launcher that can start processes; run the "
                                       "program with `bulkhead run` or `prterun`");
    request = bh_alloc(sizeof *request);
    request->references = 1;
    request->apps = bh_alloc((size_t)count * sizeof *request->apps);
    for (; request->app_count < (size_t)count; request->app_count++)
        describe(&request->apps[request->app_count], &specs[request->app_count], parent);
    /* Else PRRTE ends all when one of the new processes dies. */
    PMIx_Info_load(&request->keys[request->key_count++], "pmix.runopt", "recoverable,notifyerrors",
                   PMIX_STRING);
    /* It tells only the new processes of a death among them, and the parent of their end. */
    PMIx_Info_load(&request->keys[request->key_count++], PMIX_NOTIFY_COMPLETION, &(bool){true},
                   PMIX_BOOL);
    if (specs[0].initial_errhandler != NULL)
        PMIx_Info_load(&request->keys[request->key_count++], "mpi_initial_errhandler",
                       specs[0].initial_errhandler, PMIX_STRING);
    error = bh_notify_has_proxy() ? spawn_through_proxy(request, specs[0].initial_errhandler, watch)
                                  : submit(request);
    if (error == MPI_SUCCESS)
        *job = request->job;
    release(request);
    return error;
}
