#include "dpm/proxy_spawn.h"

#include "runtime/proc/notify.h"
#include "runtime/proc/notify_wire.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void add_record(FILE *records, enum bh_spawn_record kind, const char *prefix,
                       const char *text)
{
    if (text != NULL)
        fprintf(records, "%c%s%s%c", kind, prefix, text, '\0');
}

static void add_app(FILE *records, const pmix_app_t *app, const char *initial_errhandler)
{
    fprintf(records, "%c%d%c", BH_SPAWN_COUNT, app->maxprocs, '\0');
    for (char **argument = app->argv; *argument != NULL; argument++)
        add_record(records, BH_SPAWN_ARGUMENT, "", *argument);
    add_record(records, BH_SPAWN_VARIABLE, "LD_LIBRARY_PATH=", getenv("LD_LIBRARY_PATH"));
    for (char **entry = app->env; *entry != NULL; entry++)
        add_record(records, BH_SPAWN_VARIABLE, "", *entry);
    add_record(records, BH_SPAWN_VARIABLE, "BULKHEAD_INITIAL_ERRHANDLER=", initial_errhandler);
    add_record(records, BH_SPAWN_DIRECTORY, "", app->cwd);
    add_record(records, BH_SPAWN_HOSTS, "", app->ninfo > 0 ? app->info[0].value.data.string : "");
}

int bh_proxy_spawn_answer(int watch, bool may_wait, uint32_t *job)
{
    int64_t began = bh_now(), timeout = bh_settings.startup_timeout;
    struct bh_waiter waiter = {0};
    char answer[512] = "";
    ssize_t size;

    while ((size = recv(watch, answer, sizeof answer - 1, 0)) < 0 && errno == EAGAIN &&
           (timeout == 0 || bh_now() - began < timeout)) {
        if (!may_wait)
            return MPI_ERR_PENDING;
        bh_wait_step(&waiter);
    }
    if (size <= 0)
        return bh_error(MPI_ERR_SPAWN, "the launcher did not answer");
    if (*answer == '!')
        return bh_error(MPI_ERR_SPAWN, "%s", answer + 1);
    *job = (uint32_t)strtoul(answer, NULL, 16);
    return MPI_SUCCESS;
}

int bh_proxy_spawn(const pmix_app_t *apps, size_t count, const char *initial_errhandler, int *watch)
{
    char *text = NULL;
    size_t size = 0;
    FILE *records = open_memstream(&text, &size);

    if (records == NULL)
        return bh_error(MPI_ERR_NO_MEM, "cannot describe the new processes");
    for (size_t i = 0; i < count; i++)
        add_app(records, &apps[i], initial_errhandler);
    fclose(records);

    *watch = bh_notify_spawn(text, size);

    int error = *watch >= 0
                    ? MPI_SUCCESS
                    : bh_error(MPI_ERR_SPAWN, "cannot send the launcher %zu bytes of commands: %s",
                               size, bh_explain_errno(errno));

    free(text);
    return error;
}

bool bh_proxy_spawn_has_ended(int watch)
{
    return watch >= 0 && recv(watch, &(char){0}, 1, MSG_PEEK) > 0;
}
