#include "cli/run/abi.h"

#include "bindings/mpich/location.h"
#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "cli/run/process/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

/* What ldd prints, without starting a shell. Empty for a script. The caller frees the result. */
static char *list_libraries(const struct bh_app *app)
{
    char *path = NULL, *text = NULL;
    size_t size = 0;
    int ends[2];
    Dl_info loader;

    if (bh_process_find(app->argv[0], app->directory, &path) != 0 ||
        dladdr((void *)getauxval(AT_BASE), &loader) == 0 || pipe2(ends, O_CLOEXEC) != 0) {
        free(path);
        return bh_strdup("");
    }

    pid_t child = fork();

    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
        if (app->directory == NULL || chdir(app->directory) == 0)
            execl(loader.dli_fname, loader.dli_fname, path, NULL);
        _exit(1);
    }
    close(ends[1]);

    FILE *output = fdopen(ends[0], "r");
    bool has_text = getdelim(&text, &size, '\0', output) > 0;

    fclose(output);
    if (child > 0)
        waitpid(child, NULL, 0);
    free(path);
    if (has_text)
        return text;
    free(text);
    return bh_strdup("");
}

/* By the name of a function of Bulkhead's own, which is among the dynamic symbols. */
static bool is_foreign_library(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;
    bool is_foreign = file != NULL;

    while (is_foreign && getdelim(&text, &size, '\0', file) > 0)
        is_foreign = strcmp(text, "bulkhead_start") != 0;
    free(text);
    if (file != NULL)
        fclose(file);
    return is_foreign;
}

/* Behind a wrapper script the program is unknown, but the loader would take the first of these. */
static bool library_path_displaces(void)
{
    const char *variable = getenv("LD_LIBRARY_PATH");
    char *folders = bh_strdup(variable != NULL ? variable : "");
    bool exists = false, displaces = false;

    for (char *rest = folders; rest != NULL && !exists;) {
        char *path = bh_format("%s/libmpi_abi.so.1", strsep(&rest, ":;"));

        exists = access(path, R_OK) == 0;
        displaces = exists && is_foreign_library(path);
        free(path);
    }
    free(folders);
    return displaces;
}

static bool links_foreign_standard_abi(const char *libraries)
{
    static const char line[] = "\tlibmpi_abi.so.1 => ";
    const char *found = strstr(libraries, line);

    if (found == NULL)
        return false;
    found += strlen(line);

    const char *end = strstr(found, " (0x");
    char *path = bh_format("%.*s", end != NULL ? (int)(end - found) : 0, found);
    bool is_foreign = bh_starts_with(found, "not found") || is_foreign_library(path);

    free(path);
    return is_foreign;
}

/* Returns whether the program would get a libmpi_abi.so.1 of another MPI, or none. */
static bool inspect(const struct bh_app *app, bool *links_mpich)
{
    char *libraries = list_libraries(app);
    bool links_open_mpi = strstr(libraries, "\tlibmpi.so.40 ") != NULL;
    bool is_displaced = links_foreign_standard_abi(libraries);

    *links_mpich |= strstr(libraries, "\tlibmpi.so.12 ") || strstr(libraries, "\tlibmpich.so.12 ");
    free(libraries);
    if (links_open_mpi)
        bh_usage_error("%s was built for Open MPI, whose ABI Bulkhead does not have; install a "
                       "build for MPICH, or compile it with Bulkhead's mpicc or mpifort",
                       app->argv[0]);
    return is_displaced;
}

/* In an installation, or else in the build tree. The caller frees the result. */
static char *find_adapter(void)
{
    static const char *const places[] = {BH_MPICH_FROM_BINDIR, "../bindings/mpich"};
    char *self = realpath("/proc/self/exe", NULL), *folder = NULL;
    int length = self != NULL ? (int)(basename(self) - self) : 0;

    for (size_t i = 0; self != NULL && folder == NULL && i < BH_COUNT_OF(places); i++) {
        char *path = bh_format("%.*s%s", places[i][0] == '/' ? 0 : length, self, places[i]);

        folder = realpath(path, NULL);
        free(path);
    }
    free(self);
    if (folder == NULL)
        bh_usage_error("this installation lacks the MPICH ABI, which belongs in %s from the folder "
                       "of the command; install Bulkhead again",
                       places[0]);
    if (strchr(folder, ':') != NULL)
        bh_usage_error("the loader cannot use %s, because of the colon; move Bulkhead", folder);
    return folder;
}

/* To a list with colons, for the ranks on all hosts. */
static void prepend(const char *variable, const char *folder, const char *name)
{
    const char *old = getenv(variable);
    bool is_empty = old == NULL || *old == '\0';
    char *entry = bh_format("%s/%s", folder, name);
    char *value = bh_format("%s%s%s", entry, is_empty ? "" : ":", is_empty ? "" : old);

    if (is_empty || !bh_starts_with(old, entry))
        setenv(variable, value, 1);
    bh_argv_add(&bh_options.exported, variable);
    free(entry);
    free(value);
}

void bh_abi_prepare(void)
{
    const char *choice = bh_options.abi != NULL ? bh_options.abi : "auto";
    bool is_mpich = strcasecmp(choice, "mpich") == 0;

    if (strcasecmp(choice, "none") == 0)
        return;
    if (!is_mpich && strcasecmp(choice, "auto") != 0)
        bh_usage_error("--abi %s is not valid; choose one of: auto, mpich, none", choice);

    bool is_displaced = library_path_displaces();

    for (int i = 0; i < bh_options.app_count; i++)
        is_displaced |= inspect(&bh_options.apps[i], &is_mpich);
    if (!is_mpich && !is_displaced)
        return;

    char *folder = find_adapter();

    prepend("LD_AUDIT", folder, "redirect.so");
    if (is_mpich)
        prepend("PYTHONPATH", folder, "python");
    free(folder);
}
