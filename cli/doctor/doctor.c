/* `bulkhead doctor`: runs two short jobs through `bulkhead run`, so that it meets what a real job
 * would. The first checks each host, and the second the routes between them. */
#include "cli/doctor/doctor.h"

#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/common/capture.h"
#include "cli/doctor/agent.h"
#include "cli/doctor/finding.h"
#include "cli/run/config/options.h"
#include "cli/run/config/placement.h"
#include "cli/run/process/binding.h"
#include "cli/run/process/process.h"
#include "cli/run/remote/engine.h"
#include "runtime/util/settings.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_STARTUP_TIMEOUT "30s"

enum {
    MAX_HOSTS_TRIED_ALONE = 64
};

static struct {
    char *self;
    char **options; /* the user's, for `bulkhead run` */
    int counts[BH_DOCTOR_PROBLEM + 1];
} doctor;

static void print_help(void)
{
    puts("Usage: bulkhead doctor [OPTION...]\n\n"
         "Checks before a long job what would otherwise fail inside it: the launcher, versions,\n"
         "descriptors, the state directory, network devices, RDMA ports, locked memory, GPUs and\n"
         "the routes between all hosts. It says how to cure what it finds, and measures latency\n"
         "and bandwidth between neighbors.\n\n"
         "Options, as for `bulkhead run`:\n"
         "  --host NAME[:SLOTS],...   the hosts (default: the allocation, or this one)\n"
         "  --hostfile FILE           the same, from a file\n"
         "  -x NAME[=VALUE]           a variable that the job will have\n\n"
         "Exit status: 0 if no problem was found, 1 if one was, 2 for a bad option.");
}

/* Returns the job's status. What it prints besides findings is kept in `messages`. */
static int run_job(char *const *options, char *const *agent, char ***messages)
{
    char **argv = NULL, *output, *rest;

    bh_argv_add_all(&argv, (char *[]){doctor.self, "run", NULL});
    bh_argv_add_all(&argv, options);
    bh_argv_add_all(&argv,
                    (char *[]){"--failure-timeout", "off", "--grace", "0", "--timeout", NULL});
    bh_argv_addf(&argv, "%lldms", (long long)(3 * bh_settings.startup_timeout / BH_MILLISECOND));
    bh_argv_add_all(&argv, agent);

    int status = bh_capture(argv, true, &output);

    for (char *line = strtok_r(output, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest))
        if (!bh_doctor_add_line(line) && !bh_argv_has(*messages, line))
            bh_argv_add(messages, line);
    free(output);
    bh_argv_free(argv);
    return status;
}

/* Bulkhead's own messages name the cause and the cure; ssh's say why a host did not start. Returns
 * the number of problems. */
static int add_messages(const char *topic, const char *host, char **messages, bool has_failed)
{
    int problems = 0;

    for (char **line = messages; line != NULL && *line != NULL; line++) {
        bool is_ours = bh_starts_with(*line, "bulkhead: ");
        const char *text = *line + (is_ours ? strlen("bulkhead: ") : 0);

        if (is_ours && bh_starts_with(text, "warning: ")) {
            bh_doctor_add(BH_DOCTOR_WARNING, topic, host, text + strlen("warning: "));
        } else if (has_failed && strstr(text, " aborted the job ") == NULL &&
                   (is_ours || bh_starts_with(text, "ssh:") || bh_starts_with(text, "srun:"))) {
            bh_doctor_add(BH_DOCTOR_PROBLEM, topic, host, text);
            problems++;
        }
    }
    bh_argv_free(messages);
    return problems;
}

static bool check_launcher(void)
{
    const struct bh_engine *engine;
    const char *system = bh_placement.allocation.system;
    char *path, *version, *text;
    bool is_local = bh_hosts_are_local(&bh_placement.hosts);
    int error = bh_process_check_descriptors(
        bh_placement.hosts.slots, is_local ? BH_LOCAL_DESCRIPTORS : BH_REMOTE_DESCRIPTORS);

    if (error != 0)
        bh_doctor_add(BH_DOCTOR_PROBLEM, "descriptors", NULL, bh_error_explanation(error));
    if (is_local) {
        bh_doctor_add(BH_DOCTOR_OK, "launcher", NULL, "one host, which needs no other program");
        return true;
    }
    error = bh_engine_choose(&engine, &path);
    if (error != 0) {
        bh_doctor_add(BH_DOCTOR_PROBLEM, "launcher", NULL, bh_error_explanation(error));
        return false;
    }
    bh_capture((char *[]){path, "--version", NULL}, true, &version);
    text = bh_format("%d hosts%s%s, through %s: %.*s", bh_placement.hosts.count,
                     bh_placement.is_in_allocation ? " of " : "",
                     bh_placement.is_in_allocation ? system : "", path, (int)strcspn(version, "\n"),
                     version);
    bh_doctor_add(BH_DOCTOR_OK, "launcher", NULL, text);
    if (bh_placement.allocation.is_slurm && bh_placement.is_in_allocation && engine != &bh_srun)
        bh_doctor_add(BH_DOCTOR_WARNING, "launcher", NULL,
                      "`srun --mpi=list` shows no pmix, so a job may not outlive a node; install "
                      "Slurm's PMIx plug-in");
    free(text);
    free(version);
    free(path);
    return true;
}

/* prterun does not say which hosts have failed to start. */
static int try_each_host(void)
{
    int problems = 0;

    for (int i = 0; i < bh_placement.hosts.count; i++) {
        char **messages = NULL, *name = bh_placement.hosts.hosts[i].name;
        int status = run_job((char *[]){"--host", name, "-n", "1", NULL}, (char *[]){"true", NULL},
                             &messages);

        problems += add_messages("launcher", name, messages, status != 0);
    }
    return problems;
}

static bool check_hosts(void)
{
    char **agent = NULL, **messages = NULL;
    int hosts = bh_placement.hosts.count;

    bh_argv_add_all(&agent, (char *[]){"--pernode", "--bind-to", "none", doctor.self, "doctor",
                                       "--check-host", NULL});
    bh_argv_addf(&agent, "%d", bh_placement.hosts.slots);
    bh_argv_addf(&agent, "%d", hosts);

    int status = run_job(doctor.options, agent, &messages);
    bool is_explained =
        status != 0 && hosts > 1 && hosts <= MAX_HOSTS_TRIED_ALONE && try_each_host() > 0;

    if (add_messages("launcher", NULL, messages, status != 0 && !is_explained) == 0 &&
        status != 0 && !is_explained)
        bh_doctor_add(
            BH_DOCTOR_PROBLEM, "launcher", NULL,
            "a job without MPI fails; see why with `bulkhead run` and the program `true`");
    if (bh_doctor_count("versions") > 1)
        bh_doctor_add(BH_DOCTOR_WARNING, "versions", NULL,
                      "the hosts differ; install the same on all, since UCX's releases may not "
                      "talk to each other");
    bh_argv_free(agent);
    return status == 0;
}

/* One host gets two ranks. */
static void check_routes(void)
{
    const struct bh_hosts *hosts = &bh_placement.hosts;
    char **agent = NULL, **messages = NULL;

    bh_argv_add_all(&agent, (char *[]){"-N", hosts->count == 1 ? "2" : "1", doctor.self, "doctor",
                                       "--check-routes", NULL});
    for (int i = 0; i < BH_MAX(hosts->count, 2); i++)
        bh_argv_add(&agent, hosts->hosts[i % hosts->count].name);

    int status = run_job(doctor.options, agent, &messages);

    add_messages("routes", NULL, messages, status != 0);
    if (status == 0)
        bh_doctor_add(BH_DOCTOR_OK, "routes", NULL,
                      hosts->count > 1 ? "all hosts reach each other" : "ranks reach each other");
    else
        bh_doctor_add(BH_DOCTOR_PROBLEM, "routes", NULL,
                      "an MPI job fails on these hosts; BULKHEAD_VERBOSE=1 makes one say more");
    bh_argv_free(agent);
}

/* The options are read as `bulkhead run` reads them, with this command as the program. */
static void choose_hosts(char **arguments)
{
    static char **argv;

    bh_argv_add_all(&argv, arguments);
    bh_argv_add(&argv, doctor.self);
    bh_options_parse(argv);
    if (bh_options.app_count > 1 || bh_options.apps[0].count != 0 ||
        bh_argv_count(bh_options.apps[0].argv) > 1)
        bh_usage_error("`bulkhead doctor` takes hosts and variables, but no program or -n; see "
                       "`bulkhead doctor --help`");
    doctor.options = arguments + 1;
    bh_placement_choose_hosts(bh_binding_slots(&bh_options.policy.binding));
}

static void examine(void)
{
    int error;

    setenv("BULKHEAD_STARTUP_TIMEOUT", DEFAULT_STARTUP_TIMEOUT, 0);
    if ((error = bh_settings_load()) != MPI_SUCCESS) {
        bh_doctor_add(BH_DOCTOR_PROBLEM, "settings", NULL, bh_error_explanation(error));
        return;
    }
    if (bh_settings.startup_timeout == 0) {
        setenv("BULKHEAD_STARTUP_TIMEOUT", DEFAULT_STARTUP_TIMEOUT, 1);
        bh_settings_load();
    }
    if (!check_launcher() || !check_hosts())
        return;
    bh_doctor_print(doctor.counts);
    if (doctor.counts[BH_DOCTOR_PROBLEM] == 0)
        check_routes();
}

int bh_command_doctor(int argc, char **argv)
{
    int ranks, hosts;

    if (argc == 4 && strcmp(argv[1], "--check-host") == 0 &&
        bh_parse_int(argv[2], 1, BH_MAX_RANKS, &ranks) &&
        bh_parse_int(argv[3], 1, BH_MAX_RANKS, &hosts))
        return bh_doctor_check_host(ranks, hosts);
    if (argc > 3 && strcmp(argv[1], "--check-routes") == 0)
        return bh_doctor_check_routes(argv + 2);
    if (bh_argv_has(argv, "--help") || bh_argv_has(argv, "-h")) {
        print_help();
        return 0;
    }
    doctor.self = bh_own_path();
    choose_hosts(argv);
    examine();
    bh_doctor_print(doctor.counts);

    int problems = doctor.counts[BH_DOCTOR_PROBLEM], warnings = doctor.counts[BH_DOCTOR_WARNING];

    printf("\n%d problem%s, %d warning%s\n", problems, problems == 1 ? "" : "s", warnings,
           warnings == 1 ? "" : "s");
    return problems > 0;
}
