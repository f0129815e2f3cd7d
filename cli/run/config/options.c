#include "cli/run/config/options.h"

#include "cli/common/argv.h"
#include "cli/run/config/option_help.h"
#include "cli/run/config/text_file.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <string.h>

struct placement_use {
    const struct bh_option *option;
    const char *value;
    int app;
};

/* Options keep pointers into the words of a configuration file, so those are never freed. */
static struct {
    char **file_words, **ignored;
    bool continues; /* the file's last line ended with a backslash */
    bool has_binding, has_machinefile;
    struct placement_use *placements;
    size_t placement_count;
} parser;

/* Takes the next word off a line, without its quotes. NULL at the end, or at a comment. */
static char *next_word(char **line)
{
    char *at = *line + strspn(*line, " \t"), *word = at, *end = at, quote = '\0';

    if (*at == '\0' || *at == '#')
        return NULL;
    for (; *at != '\0' && (quote != '\0' || strchr(" \t", *at) == NULL); at++) {
        if (quote == '\0' ? *at == '"' || *at == '\'' : *at == quote)
            quote ^= *at;
        else
            *end++ = *at;
    }
    *line = at + (*at != '\0');
    *end = '\0';
    return word;
}

/* A line of options alone belongs to the program of the next. */
static bool ends_with_program(char **words)
{
    bool has_program = false;

    for (; words != NULL && *words != NULL; words++) {
        const struct bh_option *option = **words == '-' ? bh_option_find(*words) : NULL;
        int values = option == NULL || option->value == NULL ? 0 : 1;

        has_program = strcmp(*words, ":") != 0 && (has_program || **words != '-');
        if (values == 1 && words[1] != NULL && strchr(words[1], '=') == NULL)
            values += strchr(option->value, ' ') != NULL;
        for (; !has_program && values > 0 && words[1] != NULL; values--)
            words++;
    }
    return has_program;
}

static int add_config_line(void *context BH_UNUSED, char *line)
{
    bool is_first = !parser.continues;

    parser.continues = false;
    for (const char *word; (word = next_word(&line)) != NULL; is_first = false) {
        if (is_first && strcmp(word, ":") != 0 && ends_with_program(parser.file_words))
            bh_argv_add(&parser.file_words, ":");
        parser.continues = strcmp(word, "\\") == 0;
        if (!parser.continues)
            bh_argv_add(&parser.file_words, word);
    }
    return 0;
}

/* Returns the file's words, followed by the rest of the command line. */
static char **read_config_file(const struct bh_option_use *use, char **rest)
{
    if (parser.file_words != NULL)
        bh_usage_error("%s %s is a second configuration file; join them", use->spelling,
                       use->value);
    if (bh_text_file_parse(use->value, add_config_line, NULL) != 0)
        bh_usage_error("%s", bh_error_explanation(EINVAL));
    if (parser.file_words == NULL)
        bh_usage_error("%s names no program; write lines such as `-n 4 ./program`", use->value);
    bh_options.is_for_hydra |= strstr(use->spelling, "configfile") != NULL;
    bh_argv_add_all(&parser.file_words, rest);
    return parser.file_words;
}

/* These hold for the whole job, though each program of a command line may seem to have its own. */
static void warn_if_replaced(const struct bh_option_use *use)
{
    const struct bh_option *option = use->option;

    if (use->value == NULL ||
        (option->count == NULL && option != bh_option_find("bind-to") &&
         option != bh_option_find("map-by") && option != bh_option_find("rank-by")))
        return;
    for (size_t i = parser.placement_count; i-- > 0;) {
        const struct placement_use *earlier = &parser.placements[i];

        if (earlier->option != option)
            continue;
        if (earlier->app != bh_options.app_count && strcmp(earlier->value, use->value) != 0)
            bh_log("warning: %s holds for all programs, so %s replaces %s", use->spelling,
                   use->value, earlier->value);
        break;
    }
    parser.placements =
        bh_realloc(parser.placements, (parser.placement_count + 1) * sizeof *parser.placements);
    parser.placements[parser.placement_count++] =
        (struct placement_use){option, use->value, bh_options.app_count};
}

static void apply(const struct bh_option_use *use)
{
    const struct bh_option *option = use->option;

    if (option->flag != NULL)
        *option->flag = true;
    if (option->count != NULL && !bh_parse_int(use->value, 1, BH_MAX_RANKS, option->count))
        bh_usage_error("%s %s is not a count; give one from 1 to %d", use->spelling, use->value,
                       BH_MAX_RANKS);
    if (option->duration != NULL && !bh_parse_duration(use->value, option->duration))
        bh_usage_error("%s %s is not a duration; try 500ms, 10s or off", use->spelling, use->value);
    if (option->text != NULL)
        *option->text = use->value;
    if (option->setting != NULL)
        setenv(option->setting, use->value != NULL ? use->value : "1", 1);
    if (option->apply != NULL)
        option->apply(use);
    bh_options.is_for_hydra |= option->is_hydra;
    parser.has_machinefile |= strstr(use->spelling, "machinefile") != NULL;
    parser.has_binding |=
        option == bh_option_find("bind-to") || option == bh_option_find("bind-to-core");
}

static void note_ignored(const struct bh_option_use *use)
{
    char *text = use->second != NULL ? bh_format("%s %s", use->spelling, use->value)
                                     : bh_strdup(use->spelling);

    if (use->second == NULL || strcmp(use->value, "mca_base_env_list") != 0)
        bh_argv_add(&parser.ignored, text);
    free(text);
}

/* Fills in the values, and returns the argument after them. `attached` is what followed "=". */
static char **take_values(struct bh_option_use *use, const char *attached, char **argv)
{
    const char *placeholder = use->option->value;

    if (placeholder == NULL && attached != NULL)
        bh_usage_error("%s takes no value; leave out =%s", use->spelling, attached);
    if (placeholder == NULL)
        return argv;
    use->value = attached != NULL ? attached : *argv++;

    /* Hydra also takes -genv NAME=VALUE. */
    bool has_second = use->value != NULL && strchr(placeholder, ' ') != NULL &&
                      (strchr(use->value, '=') == NULL || !use->option->is_hydra);

    if (use->value == NULL || (has_second && (use->second = *argv++) == NULL))
        bh_usage_error("%s needs a value: %s %s", use->spelling, use->spelling, placeholder);
    return argv;
}

/* Returns the argument after the option and its values. */
static char **parse_option(char **argv)
{
    const char *equals = strchr(*argv, '=');
    char *spelling = bh_format("%.*s", (int)strcspn(*argv, "="), *argv);
    struct bh_option_use use = {bh_option_find(spelling), spelling};

    if (use.option == NULL) {
        char *nearest = bh_option_nearest(spelling);

        bh_log("%s is not an option; the nearest is %s, and `bulkhead run --help` lists all", *argv,
               nearest);
        free(nearest);
        exit(BH_EXIT_USAGE);
    }
    argv = take_values(&use, equals != NULL ? equals + 1 : NULL, argv + 1);
    apply(&use);
    warn_if_replaced(&use);
    if (use.option->role == BH_OPTION_TUNING)
        note_ignored(&use);
    else if (use.option->role == BH_OPTION_CONFIG_FILE)
        argv = read_config_file(&use, argv);
    else if (use.option->role == BH_OPTION_HELP)
        bh_option_print_help();
    else if (use.option->role == BH_OPTION_COMPLETE)
        bh_option_print_completions(use.value);
    free(spelling);
    if (use.option->role == BH_OPTION_HELP || use.option->role == BH_OPTION_COMPLETE)
        exit(0);
    return argv;
}

/* Returns the ":" that ends the application's arguments, or the end of `argv`. */
static char **parse_app(char **argv)
{
    bh_options.app_count++;
    bh_options.apps =
        bh_realloc(bh_options.apps, (size_t)bh_options.app_count * sizeof *bh_options.apps);

    struct bh_app *app = &bh_options.apps[bh_options.app_count - 1];

    *app = (struct bh_app){0};
    while (*argv != NULL && **argv == '-' && strcmp(*argv, "--") != 0)
        argv = parse_option(argv);

    bool literal = *argv != NULL && strcmp(*argv, "--") == 0;

    for (argv += literal; *argv != NULL && (literal || strcmp(*argv, ":") != 0); argv++)
        bh_argv_add(&app->argv, *argv);
    if (app->argv == NULL)
        bh_usage_error("no program to run; try `bulkhead run -n 4 ./program`");
    return argv;
}

/* A variable by which the other launchers take an option. */
static void apply_variable(const char *name, const char *spelling)
{
    const char *value = getenv(name);

    if (value != NULL && *value != '\0')
        apply(&(struct bh_option_use){bh_option_find(spelling), name, value});
}

/* The most that any application asks for: the first number of OMP_NUM_THREADS=4,2. */
static int count_threads(void)
{
    long most = 0;

    for (int i = 0; i < bh_options.app_count; i++) {
        const char *value = bh_argv_value(bh_options.apps[i].environment, "OMP_NUM_THREADS");

        value = value != NULL ? value : getenv("OMP_NUM_THREADS");
        most = BH_MAX(most, value != NULL ? strtol(value, NULL, 10) : 0);
    }
    return (int)BH_MIN(most, BH_MAX_RANKS);
}

/* Hydra goes round its list of hosts, passes all variables, and binds only when told to. */
static void apply_hydra_defaults(void)
{
    struct bh_policy *policy = &bh_options.policy;

    if (policy->map == BH_ORDER_DEFAULT && policy->binding.per_object == 0)
        policy->map = BH_ORDER_LIST;
    if (!parser.has_binding && policy->binding.cpus_per_rank == 0)
        policy->binding.bind = BH_LEVEL_NONE;
    if (bh_options.inheritance.kind == BH_INHERIT_DEFAULT)
        bh_options.inheritance.kind = BH_INHERIT_ALL;
}

static void warn_of_ignored(void)
{
    char *list = bh_argv_join(parser.ignored, ", ");

    if (*list != '\0')
        bh_log("warning: options for another MPI are ignored: %s; `bulkhead info` lists Bulkhead's "
               "settings",
               list);
    free(list);
}

void bh_options_parse(char **argv)
{
    apply_variable("MPIEXEC_TIMEOUT", "timeout");
    apply_variable("OMPI_MCA_hwloc_base_binding_policy", "bind-to");
    apply_variable("PRTE_MCA_hwloc_default_binding_policy", "bind-to");
    do
        argv = parse_app(argv + 1);
    while (*argv != NULL);
    if (bh_options.hosts.count == 0)
        apply_variable("HYDRA_HOST_FILE", "f");
    if (bh_options.is_for_hydra)
        apply_hydra_defaults();
    /* Both take -machinefile, but without --oversubscribe only Hydra takes more ranks than slots.
     */
    if (parser.has_machinefile && !bh_options.policy.binding.may_overload &&
        bh_options.policy.map == BH_ORDER_DEFAULT && bh_options.policy.per_host == 0 &&
        bh_options.policy.binding.per_object == 0)
        bh_options.policy.map = BH_ORDER_LIST;
    bh_options.policy.binding.threads = count_threads();
    if (bh_options.policy.map == BH_ORDER_SPAN && bh_options.policy.rank == BH_ORDER_DEFAULT)
        bh_options.policy.binding.alternates = true;
    warn_of_ignored();
}
