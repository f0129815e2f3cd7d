/* A PMIx launcher for one node that gives jobs the namespaces that it is told to.
 * usage: mock-launcher NAMESPACE[,NAMESPACE]... RANKS COMMAND...
 * The first namespace is the job's, and each further one that of a spawn. Exits with 0 if all
 * processes did. */
#include "runtime/util/log.h"

#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : bh_die("mock-launcher: %s is false", #condition))

struct spawn {
    char **argv, **env;
    int size;
    pmix_spawn_cbfunc_t done;
    void *context;
};

static char *namespaces; /* those not yet used */

static bool succeeded(pmix_status_t status)
{
    return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED;
}

/* Appends copies of `words` to a list that ends with NULL, or is NULL. */
static char **append_all(char **list, char *const *words)
{
    size_t count = 0;

    while (list != NULL && list[count] != NULL)
        count++;
    for (; words != NULL && *words != NULL; words++) {
        list = bh_realloc(list, (count + 2) * sizeof *list);
        list[count++] = bh_strdup(*words);
        list[count] = NULL;
    }
    return list;
}

static void free_all(char **list)
{
    for (char **word = list; word != NULL && *word != NULL; word++)
        free(*word);
    free(list);
}

static void register_job(const char *name, int size)
{
    char host[256] = "", ranks[64] = "0", *nodes, *processes;
    pmix_info_t info[5] = {0};

    REQUIRE(size <= 10 && gethostname(host, sizeof host - 1) == 0);
    for (int rank = 1; rank < size; rank++)
        snprintf(ranks + strlen(ranks), sizeof ",9", ",%c", '0' + rank);
    REQUIRE(PMIx_generate_regex(host, &nodes) == PMIX_SUCCESS);
    REQUIRE(PMIx_generate_ppn(ranks, &processes) == PMIX_SUCCESS);
    PMIx_Info_load(&info[0], PMIX_JOB_SIZE, &size, PMIX_UINT32);
    PMIx_Info_load(&info[1], PMIX_LOCAL_SIZE, &size, PMIX_UINT32);
    PMIx_Info_load(&info[2], PMIX_LOCAL_PEERS, ranks, PMIX_STRING);
    PMIx_Info_load(&info[3], PMIX_NODE_MAP, nodes, PMIX_REGEX);
    PMIx_Info_load(&info[4], PMIX_PROC_MAP, processes, PMIX_REGEX);
    REQUIRE(
        succeeded(PMIx_server_register_nspace(name, size, info, BH_COUNT_OF(info), NULL, NULL)));
    for (size_t i = 0; i < BH_COUNT_OF(info); i++)
        PMIX_INFO_DESTRUCT(&info[i]);
    free(nodes);
    free(processes);
}

/* Returns the namespace. */
static char *start_job(int size, char **argv, char **extra_env)
{
    char *name = strsep(&namespaces, ",");
    pmix_proc_t process;

    REQUIRE(name != NULL);
    PMIX_LOAD_PROCID(&process, name, 0);
    register_job(process.nspace, size);
    for (process.rank = 0; process.rank < (pmix_rank_t)size; process.rank++)
        REQUIRE(succeeded(
            PMIx_server_register_client(&process, geteuid(), getegid(), NULL, NULL, NULL)));
    for (process.rank = 0; process.rank < (pmix_rank_t)size; process.rank++) {
        char **env = append_all(append_all(NULL, extra_env), environ);

        REQUIRE(succeeded(PMIx_server_setup_fork(&process, &env)));

        pid_t pid = fork();
        if (pid == 0) {
            execve(argv[0], argv, env);
            _exit(127);
        }
        REQUIRE(pid > 0);
        free_all(env);
    }
    return name;
}

static void *serve_spawn(void *argument)
{
    struct spawn *spawn = argument;

    spawn->done(PMIX_SUCCESS, start_job(spawn->size, spawn->argv, spawn->env), spawn->context);
    free_all(spawn->argv);
    free_all(spawn->env);
    free(spawn);
    return NULL;
}

/* On PMIx's thread, which must not wait for the registration. */
static pmix_status_t on_spawn(const pmix_proc_t *parent BH_UNUSED,
                              const pmix_info_t info[] BH_UNUSED, size_t info_count BH_UNUSED,
                              const pmix_app_t apps[], size_t app_count, pmix_spawn_cbfunc_t done,
                              void *context)
{
    struct spawn spawn = {append_all(NULL, apps->argv), append_all(NULL, apps->env), apps->maxprocs,
                          done, context};
    pthread_t thread;

    REQUIRE(app_count == 1);
    REQUIRE(pthread_create(&thread, NULL, serve_spawn, bh_memdup(&spawn, sizeof spawn)) == 0);
    pthread_detach(thread);
    return PMIX_SUCCESS;
}

static pmix_status_t on_fence(const pmix_proc_t procs[] BH_UNUSED, size_t count BH_UNUSED,
                              const pmix_info_t info[] BH_UNUSED, size_t info_count BH_UNUSED,
                              char *data, size_t size BH_UNUSED, pmix_modex_cbfunc_t done,
                              void *context)
{
    free(data);
    done(PMIX_SUCCESS, NULL, 0, context, NULL, NULL);
    return PMIX_SUCCESS;
}

int main(int argc, char **argv)
{
    static pmix_server_module_t module = {.fence_nb = on_fence, .spawn = on_spawn};
    bool has_failed = false;

    /* The other data stores leave files behind. */
    REQUIRE(setenv("PMIX_MCA_gds", "hash", 1) == 0);
    REQUIRE(argc > 3 && PMIx_server_init(&module, NULL, 0) == PMIX_SUCCESS);
    namespaces = argv[1];
    start_job((int)strtol(argv[2], NULL, 10), argv + 3, NULL);
    for (int status; wait(&status) > 0;)
        has_failed |= status != 0;
    /* Not exit, since PMIx's thread still runs. The runner removes its files. */
    _exit(has_failed);
}
