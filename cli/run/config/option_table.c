#include "cli/run/config/option_table.h"

#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "runtime/util/settings.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

struct bh_options bh_options = {.grace = 2 * BH_SECOND};

static struct bh_app *current_app(void)
{
    return &bh_options.apps[bh_options.app_count - 1];
}

static bool is_spelled(const struct bh_option_use *use, const char *name)
{
    return strcmp(use->spelling + strspn(use->spelling, "-"), name) == 0;
}

static void check(const struct bh_option_use *use, int error)
{
    if (error != 0)
        bh_usage_error("%s %s %s", use->spelling, use->value, bh_error_explanation(error));
}

/* Calls `add` with each item of the value; it returns whether that was valid. */
static bool for_each_item(const struct bh_option_use *use, const char *separators,
                          bool (*add)(const struct bh_option_use *use, char *item))
{
    char *list = bh_strdup(use->second != NULL ? use->second : use->value), *rest = list;
    bool is_valid = true;

    while (is_valid && rest != NULL)
        is_valid = add(use, strsep(&rest, separators));
    free(list);
    return is_valid;
}

/* Applications */

static void set_count(const struct bh_option_use *use)
{
    if (!bh_parse_int(use->value, 1, BH_MAX_RANKS, &current_app()->count))
        bh_usage_error("%s %s is not a number of ranks; give one from 1 to %d", use->spelling,
                       use->value, BH_MAX_RANKS);
}

static void set_directory(const struct bh_option_use *use)
{
    current_app()->directory = use->value;
}

static void set_path(const struct bh_option_use *use)
{
    current_app()->path = use->value;
}

/* Hosts and mapping */

static int scope_of_hosts(const struct bh_option_use *use)
{
    return use->option->is_hydra ? BH_ALL_APPS : bh_options.app_count - 1;
}

static void add_hosts(const struct bh_option_use *use)
{
    int error = bh_hosts_add_list(&bh_options.hosts, use->value, scope_of_hosts(use));

    if (error != 0)
        bh_usage_error("%s: %s", use->spelling, bh_error_explanation(error));
}

static void add_host_file(const struct bh_option_use *use)
{
    int error = bh_hosts_add_file(&bh_options.hosts, use->value, scope_of_hosts(use));

    if (error != 0)
        bh_usage_error("%s", bh_error_explanation(error));
}

static void set_mapping(const struct bh_option_use *use)
{
    struct bh_policy *policy = &bh_options.policy;

    check(use, bh_policy_parse_map(policy, use->value));
    /* Hydra deals ranks round the objects, and Open MPI 5 keeps neighbors together. */
    if (policy->rank == BH_ORDER_DEFAULT)
        policy->binding.alternates = use->spelling[1] != '-' && policy->binding.per_object == 0;
    if (policy->host_file != NULL)
        add_host_file(&(struct bh_option_use){use->option, use->spelling, policy->host_file});
}

static void set_ranking(const struct bh_option_use *use)
{
    check(use, bh_policy_parse_rank(&bh_options.policy, use->value));
}

static void set_binding(const struct bh_option_use *use)
{
    check(use, bh_policy_parse_bind(&bh_options.policy, use->value));
}

/* Open MPI's older spellings, such as --bynode and --bind-to-core. */
static void set_by_spelling(const struct bh_option_use *use)
{
    const char *binding = strstr(use->spelling, "bind-to-");

    if (binding != NULL)
        bh_policy_parse_bind(&bh_options.policy, binding + strlen("bind-to-"));
    else
        bh_policy_parse_map(&bh_options.policy, strstr(use->spelling, "by") + strlen("by"));
}

static void set_per_package(const struct bh_option_use *use BH_UNUSED)
{
    bh_options.policy.binding.map = BH_LEVEL_PACKAGE;
}

static void set_one_per_host(const struct bh_option_use *use BH_UNUSED)
{
    bh_options.policy.per_host = 1;
}

static void set_rank_file(const struct bh_option_use *use)
{
    bh_options.policy.rank_file = bh_strdup(use->value);
}

static void set_cpu_list(const struct bh_option_use *use)
{
    bh_options.policy.cpu_list = bh_strdup(use->value);
}

static void use_hwthreads(const struct bh_option_use *use BH_UNUSED)
{
    bh_options.policy.binding.uses_hwthreads = true;
}

static void allow_overload(const struct bh_option_use *use BH_UNUSED)
{
    bh_options.policy.binding.may_overload = true;
}

/* Environment */

/* The value counts for the whole job, unless a later application has its own. */
static bool export_variable(const struct bh_option_use *use, char *text)
{
    const char *assignment = strchr(text, '=') != NULL ? text : NULL;
    char *name = bh_format("%.*s", (int)strcspn(text, "="), text);

    if (*name == '\0')
        bh_usage_error("%s %s names no variable; try -x NAME or -x NAME=value", use->spelling,
                       use->value);
    if (assignment != NULL && (bh_options.app_count == 1 || use->option->is_hydra ||
                               !bh_argv_has(bh_options.exported, name)))
        setenv(name, assignment + strlen(name) + 1, 1);
    else if (assignment != NULL)
        bh_argv_assign(&current_app()->environment, assignment);
    else if (getenv(name) == NULL && strchr(name, '*') == NULL)
        bh_log("warning: %s %s passes nothing, because that variable is not set", use->spelling,
               name);
    bh_argv_add(&bh_options.exported, name);
    free(name);
    return true;
}

static void export_one(const struct bh_option_use *use)
{
    for_each_item(use, "", export_variable);
}

static void set_variable(const struct bh_option_use *use)
{
    char *assignment =
        use->second != NULL ? bh_format("%s=%s", use->value, use->second) : bh_strdup(use->value);

    if (is_spelled(use, "genv") || *assignment == '=')
        export_variable(use, assignment);
    else
        bh_argv_assign(&current_app()->environment, assignment);
    free(assignment);
}

static struct bh_inheritance *inheritance_of(const struct bh_option_use *use)
{
    return strstr(use->spelling, "genv") != NULL ? &bh_options.inheritance
                                                 : &current_app()->inheritance;
}

static bool inherit_name(const struct bh_option_use *use, char *name)
{
    bh_argv_add(&inheritance_of(use)->names, name);
    return true;
}

static void set_inheritance(const struct bh_option_use *use)
{
    inheritance_of(use)->kind =
        strstr(use->spelling, "all") != NULL ? BH_INHERIT_ALL : BH_INHERIT_LISTED;
    if (use->value != NULL)
        for_each_item(use, ",", inherit_name);
}

/* The one parameter of Open MPI that the application can see. */
static void export_parameter(const struct bh_option_use *use)
{
    if (strcmp(use->value, "mca_base_env_list") == 0)
        for_each_item(use, ";", export_variable);
}

/* Input and output */

static void set_input(const struct bh_option_use *use)
{
    if (strcasecmp(use->value, "none") == 0)
        bh_options.input_rank = BH_INPUT_NONE;
    else if (strcasecmp(use->value, "all") == 0)
        bh_options.input_rank = BH_INPUT_ALL;
    else if (!bh_parse_int(use->value, 0, BH_MAX_RANKS, &bh_options.input_rank))
        bh_usage_error("%s %s is not valid; give a rank, all or none", use->spelling, use->value);
}

/* PATH[:nocopy] becomes the start of both patterns, with each % doubled. */
static void set_output_files(char *path, bool is_directory)
{
    char *modifier = strcasestr(path, ":nocopy"), *start = bh_alloc(2 * strlen(path) + 1);

    for (char *end = start; *path != '\0' && path != modifier; path++)
        end = *path == '%' ? stpcpy(end, "%%") : mempcpy(end, path, 1);
    bh_options.output.copy = modifier == NULL;
    for (int i = 0; i < 2; i++)
        bh_options.output.file_patterns[i] =
            bh_format(is_directory ? "%s/%%j/rank.%%r/std%s" : "%s.%%j.%%r.%s", start,
                      i == 0 ? "out" : "err");
    free(start);
}

static bool add_output_directive(const struct bh_option_use *use, char *item)
{
    char *path = item;

    if (!is_spelled(use, "output")) {
        set_output_files(item, is_spelled(use, "output-directory"));
        return true;
    }
    strsep(&path, "=");
    if (path != NULL && (strncasecmp(item, "dir", 3) == 0 || strncasecmp(item, "file", 4) == 0))
        set_output_files(path, strncasecmp(item, "dir", 3) == 0);
    else if (strncasecmp(item, "tag", 3) == 0 || strcasecmp(item, "rank") == 0)
        bh_options.output.tag = true;
    else if (strcasecmp(item, "timestamp") == 0)
        bh_options.output.timestamp = true;
    else if (strncasecmp(item, "merge", 5) == 0)
        bh_options.output.merge = true;
    else
        return false;
    return true;
}

static void set_output(const struct bh_option_use *use)
{
    if (!for_each_item(use, is_spelled(use, "output") ? "," : "", add_output_directive))
        bh_usage_error(
            "%s %s is not valid; choose from: tag, timestamp, merge, file=PATH, dir=PATH",
            use->spelling, use->value);
}

/* Failures */

static void check_duration(const struct bh_option_use *use)
{
    if (!bh_parse_duration(use->value, &(int64_t){0}))
        bh_usage_error("%s %s is not a duration; try 500ms, 10s or off", use->spelling, use->value);
}

static void set_hang_action(const struct bh_option_use *use)
{
    static const char *const names[] = {"report", "abort", "evict"};

    for (size_t i = 0; i < BH_COUNT_OF(names); i++) {
        if (strcmp(use->value, names[i]) == 0) {
            bh_options.on_hang = (enum bh_hang_action)i;
            return;
        }
    }
    bh_usage_error("%s %s is not valid; choose one of: report, abort, evict", use->spelling,
                   use->value);
}

static void set_errhandler(const struct bh_option_use *use)
{
    static const char *const names[][2] = {{"mpi_errors_are_fatal", "fatal"},
                                           {"mpi_errors_abort", "abort"},
                                           {"mpi_errors_return", "return"}};

    for (size_t i = 0; i < BH_COUNT_OF(names); i++) {
        if (strcasecmp(use->value, names[i][0]) == 0 || strcasecmp(use->value, names[i][1]) == 0) {
            bh_options.initial_errhandler = names[i][0];
            return;
        }
    }
    bh_usage_error("%s %s is not valid; choose one of: %s, %s, %s", use->spelling, use->value,
                   names[0][0], names[1][0], names[2][0]);
}

static bool add_injection(const struct bh_option_use *use, char *text)
{
    struct bh_fault_injection injection = {.signal = is_spelled(use, "kill") ? SIGKILL : SIGSTOP};
    const char *rank = strsep(&text, "@");

    if (text == NULL || !bh_parse_int(rank, 0, BH_MAX_RANKS, &injection.rank) ||
        strcasecmp(text, "off") == 0 || !bh_parse_duration(text, &injection.delay))
        return false;
    bh_options.injections = bh_realloc(bh_options.injections,
                                       (size_t)(bh_options.injection_count + 1) * sizeof injection);
    bh_options.injections[bh_options.injection_count++] = injection;
    return true;
}

static void add_injections(const struct bh_option_use *use)
{
    if (!for_each_item(use, ",", add_injection))
        bh_usage_error("%s %s is not RANK@SECONDS; try %s 1@0.5", use->spelling, use->value,
                       use->spelling);
}

static void set_max_restarts(const struct bh_option_use *use)
{
    if (!bh_parse_int(use->value, 0, INT_MAX, &bh_options.max_restarts))
        bh_usage_error("%s %s is not a count; try %s 3", use->spelling, use->value, use->spelling);
}

static void set_chaos(const struct bh_option_use *use)
{
    char *mean = bh_strdup(use->value), *seed = mean;
    uint16_t drawn;

    bh_random_bytes(&drawn, sizeof drawn);
    bh_options.chaos.seed = drawn;
    if (!bh_parse_duration(strsep(&seed, ":"), &bh_options.chaos.mean) ||
        (seed != NULL && !bh_parse_int(seed, 0, INT_MAX, &bh_options.chaos.seed)))
        bh_usage_error("%s %s is not MTBF[:SEED]; try %s 30s or %s 30s:7", use->spelling,
                       use->value, use->spelling, use->spelling);
    free(mean);
}

static void print_version(const struct bh_option_use *use BH_UNUSED)
{
    puts("bulkhead " BH_VERSION);
    exit(0);
}

#define HYDRA .is_hydra = true

const struct bh_option bh_option_table[] = {
    {.help = "For the program that follows"},
    {"n np c", "N", "number of ranks (default: one for each core or slot)", .apply = set_count},
    {"abi", "NAME", "mpich, if a script or Python starts a binary built for MPICH",
     .text = &bh_options.abi, .choices = "auto mpich none"},
    {"wdir wd", "DIRECTORY", "start the ranks there", .apply = set_directory,
     .choices = ":directory"},
    {"path", "DIRECTORY:...", "look for the program there first", .apply = set_path,
     .choices = ":directory"},
    {"host H", "NAME[:SLOTS],...", "run on those hosts (default: the allocation, or this one)",
     .apply = add_hosts, .choices = ":host"},
    {"hostfile machinefile default-hostfile", "FILE", "the same, from lines of `NAME slots=N`",
     .apply = add_host_file, .choices = ":file"},
    {"env", "NAME VALUE", "set a variable", .apply = set_variable, .choices = ":variable", HYDRA},
    {"envlist", "NAME,...", "pass only those variables", .apply = set_inheritance,
     .choices = ":variable", HYDRA},
    {"envall envnone", NULL, "pass all variables, or none", .apply = set_inheritance, HYDRA},

    {.help = "Hosts and mapping"},
    {"hosts hostlist", "NAME[:SLOTS],...", "the hosts of all programs", .apply = add_hosts,
     .choices = ":host", HYDRA},
    {"f machines", "FILE", "the same, from lines of `NAME:SLOTS`", .apply = add_host_file,
     .choices = ":file", HYDRA},
    {"configfile app", "FILE", "read options and programs from there, one program a line",
     .role = BH_OPTION_CONFIG_FILE, .choices = ":file"},
    {"N npernode", "N", "ranks on each host", .count = &bh_options.policy.per_host},
    {"ppn perhost", "N", "the same, going round the hosts again if there are more",
     .count = &bh_options.policy.per_host, HYDRA},
    {"pernode", NULL, "one rank on each host", .apply = set_one_per_host},
    {"npersocket", "N", "ranks on each package", .count = &bh_options.policy.binding.per_object,
     .apply = set_per_package},
    {"map-by", "WHAT[:MODIFIER]...", "slot, node, an object, ppr:N:OBJECT or seq; PE=N, SPAN, ...",
     .apply = set_mapping, .choices = BH_MAP_CHOICES},
    {"bynode byslot bycore", NULL, "the same as --map-by with that word", .apply = set_by_spelling},
    {"rank-by", "WHAT", "number the ranks by slot, node, fill or span", .apply = set_ranking,
     .choices = BH_RANK_CHOICES},
    {"rankfile rf", "FILE", "place each rank by a line `rank 0=NAME slot=0-3`",
     .apply = set_rank_file, .choices = ":file"},
    {"nolocal", NULL, "run no rank on this host", .flag = &bh_options.policy.no_local},
    {"oversubscribe", NULL, "let --cpus-per-rank share CPUs; slots may always be shared",
     .apply = allow_overload},
    {"nooversubscribe", NULL, "refuse more ranks than slots",
     .flag = &bh_options.policy.no_oversubscribe},
    {"usize", "N", "MPI_UNIVERSE_SIZE (default: the slots)", .count = &bh_options.universe_size,
     HYDRA},

    {.help = "Binding"},
    {"bind-to", "WHAT[:N]", "auto, none, hwthread, core, l3cache, numa, package, gpu, ...",
     .apply = set_binding, .choices = BH_BIND_CHOICES},
    {"bind-to-core bind-to-socket", NULL, "the same as --bind-to with that word",
     .apply = set_by_spelling},
    {"cpus-per-rank cpus-per-proc", "N", "cores for each rank (default: OMP_NUM_THREADS, or 1)",
     .count = &bh_options.policy.binding.cpus_per_rank},
    {"gpus-per-rank gpus-per-proc", "N", "GPUs in each rank's CUDA_VISIBLE_DEVICES",
     .count = &bh_options.policy.binding.gpus_per_rank},
    {"cpu-list cpu-set", "CORE,...", "bind all ranks to those cores", .apply = set_cpu_list},
    {"use-hwthread-cpus", NULL, "count hardware threads, not cores", .apply = use_hwthreads},
    {"report-bindings display-map display-allocation", NULL,
     "print each rank's host, CPUs and GPUs as it starts", .flag = &bh_options.report_bindings},
    {"display", "WHAT", "the same, whatever is named", .flag = &bh_options.report_bindings,
     .choices = "map bind"},
    {"dry-run do-not-launch", NULL, "only print them", .flag = &bh_options.dry_run},

    {.help = "Environment of all programs"},
    {"x", "NAME[=VALUE]", "pass or set a variable", .apply = export_one, .choices = ":variable"},
    {"genv", "NAME VALUE", "set a variable", .apply = set_variable, .choices = ":variable", HYDRA},
    {"genvlist", "NAME,...", "pass only those variables", .apply = set_inheritance,
     .choices = ":variable", HYDRA},
    {"genvall genvnone", NULL, "pass all variables, or none", .apply = set_inheritance, HYDRA},
    {"iface", "DEVICE", "the network device to use", .setting = "BULKHEAD_NET_DEVICE", HYDRA},
    {"launcher-exec bootstrap-exec", "PROGRAM", "reach other hosts with that, in place of ssh",
     .setting = "PRTE_MCA_plm_ssh_agent", .choices = ":file", HYDRA},

    {.help = "Input and output"},
    {"stdin", "RANK|all|none", "who gets standard input (default: rank 0)", .apply = set_input,
     .choices = "all none"},
    {"tag-output", NULL, "begin each line of output with its rank", .flag = &bh_options.output.tag},
    {"l prepend-rank", NULL, "the same", .flag = &bh_options.output.tag, HYDRA},
    {"prepend-pattern", "PATTERN", "begin each line with that: %r is the rank, %h its host",
     .text = &bh_options.output.tag_pattern, HYDRA},
    {"timestamp-output", NULL, "begin each line with the time",
     .flag = &bh_options.output.timestamp},
    {"merge-stderr-to-stdout", NULL, "send the ranks' standard error to standard output",
     .flag = &bh_options.output.merge},
    {"output-filename", "PATH[:nocopy]", "write to PATH.1.RANK.out and .err too",
     .apply = set_output, .choices = ":file"},
    {"output-directory", "PATH[:nocopy]", "write to PATH/1/rank.RANK/stdout and stderr too",
     .apply = set_output, .choices = ":directory"},
    {"output", "WHAT,...", "tag, timestamp, merge, file=PATH or dir=PATH, as above",
     .apply = set_output, .choices = "tag timestamp merge file= dir="},
    {"outfile-pattern outfile", "PATTERN", "write standard output only to those files",
     .text = &bh_options.output.file_patterns[0], .choices = ":file", HYDRA},
    {"errfile-pattern errfile", "PATTERN", "the same for standard error",
     .text = &bh_options.output.file_patterns[1], .choices = ":file", HYDRA},

    {.help = "Failures"},
    {"timeout", "DURATION", "end the job after that time, with status 124",
     .duration = &bh_options.timeout},
    {"hang-timeout", "DURATION", "report a job in which no rank communicates for so long",
     .duration = &bh_options.hang_timeout},
    {"on-hang", "ACTION", "then also: report (only that), abort, or evict the blamed rank",
     .apply = set_hang_action, .choices = "report abort evict"},
    {"on-event", "COMMAND", "run that for each event, with its JSON as input",
     .text = &bh_options.on_event},
    {"grace", "DURATION", "time to save work between SIGTERM and SIGKILL (default: 2s)",
     .duration = &bh_options.grace},
    {"failure-timeout", "DURATION", "evict a rank that is silent for so long, or off",
     .setting = "BULKHEAD_FAILURE_TIMEOUT", .apply = check_duration},
    {"initial-errhandler mpi_initial_errhandler", "NAME", "mpi_errors_{are_fatal,abort,return}",
     .apply = set_errhandler, .choices = "mpi_errors_are_fatal mpi_errors_abort mpi_errors_return"},
    {"fail-on-failure fail-on-death", NULL, "fail even if every death was handled",
     .flag = &bh_options.fail_on_failure},
    {"abort-on-failure abort-on-death", NULL, "end the job at the first death",
     .flag = &bh_options.abort_on_failure},
    {"detach", NULL, "run in the background, and outlive the launcher; see `bulkhead wait`",
     .flag = &bh_options.detach},
    {"max-restarts", "N", "start a failed job again, up to N times", .apply = set_max_restarts},
    {"kill", "RANK@SECONDS", "rehearse a crash, that long after the start; may be repeated",
     .apply = add_injections},
    {"freeze", "RANK@SECONDS", "rehearse a hang; may be repeated", .apply = add_injections},
    {"chaos", "MTBF[:SEED]", "kill a random rank once in that time, on average",
     .apply = set_chaos},

    {.help = "Ignored"},
    {"with-ft", "X", "fault tolerance is always on"},
    {"disable-auto-cleanup", NULL, "the same", HYDRA},
    {"allow-run-as-root q quiet v verbose", NULL, "without effect"},
    {"mca gmca omca prtemca pmixmca", "NAME VALUE", "tuning of Open MPI; one warning",
     .apply = export_parameter, .role = BH_OPTION_TUNING},
    {"tune am prefix arch soft file memory-alloc-kinds", "X", "the same", .role = BH_OPTION_TUNING},
    {"launcher bootstrap rmk demux topolib membind", "X", "tuning of MPICH; one warning",
     .role = BH_OPTION_TUNING, HYDRA},
    {"print-all-exitcodes enable-x disable-x", NULL, "the same", .role = BH_OPTION_TUNING, HYDRA},

    {.help = "Help"},
    {"help h", NULL, "print this text", .role = BH_OPTION_HELP},
    {"version V", NULL, "print the version", .apply = print_version},
    {"complete", "WORD", "print what may follow that word, for shell completion",
     .role = BH_OPTION_COMPLETE},
    {0},
};
