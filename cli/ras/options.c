#include "cli/ras/options.h"

#include "cli/common/argv.h"
#include "ras/server/protocol.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <getopt.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HOST = 256,
    STALLED_AFTER,
    IDLE_AFTER,
    INTERVAL,
    COUNT,
    RANK
};

static const struct option long_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"format", required_argument, NULL, 'f'},
    {"host", required_argument, NULL, HOST},
    {"port", required_argument, NULL, 'p'},
    {"timeout", required_argument, NULL, 't'},
    {"verbose", no_argument, NULL, 'v'},
    {"stalled-after", required_argument, NULL, STALLED_AFTER},
    {"idle-after", required_argument, NULL, IDLE_AFTER},
    {"all", no_argument, NULL, 'a'},
    {"rank", required_argument, NULL, RANK},
    {"interval", required_argument, NULL, INTERVAL},
    {"count", required_argument, NULL, COUNT},
    {0}};

void bh_ras_fail(const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bh_log("%s", text);
    exit(BH_EXIT_NO_ANSWER);
}

void bh_ras_fail_on(int error)
{
    if (error != MPI_SUCCESS)
        bh_ras_fail("%s", bh_error_explanation(error));
}

static unsigned needs(int option)
{
    if (option == 'f')
        return BH_TAKES_FORMAT;
    if (option == 't')
        return BH_TAKES_TIMEOUT;
    if (option == RANK)
        return BH_TAKES_RANK;
    if (option == HOST || option == 'p')
        return BH_TAKES_ADDRESS;
    if (option == 'v')
        return BH_TAKES_REPORT | BH_TAKES_STACKS;
    if (option == IDLE_AFTER)
        return BH_TAKES_REPORT;
    if (option == STALLED_AFTER)
        return BH_TAKES_REPORT | BH_TAKES_REPEAT;
    if (option == INTERVAL || option == COUNT)
        return BH_TAKES_REPEAT;
    return option == 'a' ? BH_TAKES_ALL : 0;
}

static const char *name_of(int option)
{
    const struct option *known = long_options;

    while (known->name != NULL && known->val != option)
        known++;
    return known->name;
}

static int64_t duration(int option)
{
    int64_t nanoseconds;

    if (!bh_parse_duration(optarg, &nanoseconds))
        bh_ras_fail("--%s %s is not a duration; try 500ms or 10s", name_of(option), optarg);
    return nanoseconds;
}

static int parse_rank(const char *text)
{
    char *end;
    long long rank = strtoll(text, &end, 10);

    if (text[0] < '0' || text[0] > '9' || *end != '\0' || rank > INT32_MAX)
        bh_ras_fail("--rank %s is not a rank; give a whole number from 0", text);
    return (int)rank;
}

static void apply(struct bh_ras_options *options, int option, unsigned takes)
{
    switch (option) {
    case 'f':
        options->is_folded = (takes & BH_TAKES_STACKS) && strcasecmp(optarg, "folded") == 0;
        options->is_html = (takes & BH_TAKES_HTML) && strcasecmp(optarg, "html") == 0;
        if (options->is_folded || options->is_html)
            break;
        if (!bh_ras_parse_format(optarg, &options->style.format) ||
            (options->style.format == BH_RAS_PROMETHEUS && !(takes & BH_TAKES_REPORT)))
            bh_ras_fail("--format %s is not valid; choose one of: text, json%s", optarg,
                        takes & BH_TAKES_REPORT   ? ", prometheus"
                        : takes & BH_TAKES_STACKS ? ", folded"
                        : takes & BH_TAKES_HTML   ? ", html"
                                                  : "");
        break;
    case HOST:
        options->host = optarg;
        break;
    case 'p':
        if (!bh_ras_is_port(optarg))
            bh_ras_fail("--port %s is not a port; give one from 1 to 65535", optarg);
        options->port = optarg;
        break;
    case 't':
        options->timeout = duration(option);
        break;
    case STALLED_AFTER:
        options->stalled_after = duration(option);
        /* Below the time after which a blocked call shows, every wait would be a finding. */
        if (options->stalled_after < 10 * BH_MILLISECOND)
            bh_ras_fail("--stalled-after %s is too short; the least is 10ms", optarg);
        break;
    case INTERVAL:
        options->interval = duration(option);
        break;
    case COUNT:
        if (!bh_parse_int(optarg, 1, INT32_MAX, &options->count))
            bh_ras_fail("--count %s is not a whole number from 1", optarg);
        break;
    case IDLE_AFTER:
        options->idle_after = duration(option);
        if (options->idle_after < BH_SECOND)
            bh_ras_fail("--idle-after %s is too short; the least is 1s", optarg);
        break;
    case RANK:
        options->rank = parse_rank(optarg);
        break;
    case 'v':
        options->style.verbose = true;
        break;
    default:
        options->all = true;
    }
}

static bool wants_color(void)
{
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && (no_color == NULL || no_color[0] == '\0') &&
           (terminal == NULL || strcmp(terminal, "dumb") != 0);
}

struct bh_ras_options bh_ras_options_parse(int argc, char **argv, unsigned takes, const char *help)
{
    struct bh_ras_options options = {.timeout = BH_RAS_DEFAULT_TIMEOUT,
                                     .stalled_after = BH_RAS_STALLED_AFTER,
                                     .idle_after = BH_RAS_IDLE_AFTER,
                                     .style.color = wants_color(),
                                     .interval = BH_SECOND,
                                     .argv = argv,
                                     .rank = -1};
    const char *command = argv[0];

    for (int option; (option = getopt_long(argc, argv, ":hf:p:t:va", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            exit(0);
        }
        if (option == ':')
            bh_ras_fail("%s needs a value; see `bulkhead %s --help`", argv[optind - 1], command);
        if (option == '?' && optopt != 0 && name_of(optopt) == NULL)
            bh_ras_fail("-%c is not an option; see `bulkhead %s --help`", optopt, command);
        if (option == '?')
            bh_ras_fail("%s is not an option; see `bulkhead %s --help`", argv[optind - 1], command);
        if (needs(option) != 0 && (needs(option) & takes) == 0)
            bh_ras_fail("--%s is not an option of %s; see `bulkhead %s --help`", name_of(option),
                        command, command);
        apply(&options, option, takes);
    }
    if (optind < argc && (takes & BH_TAKES_JOB) != 0)
        options.job = argv[optind++];
    if (optind < argc)
        bh_ras_fail("`%s` is one argument too many; see `bulkhead %s --help`", argv[optind],
                    command);
    if (options.host != NULL || options.port != NULL) {
        if (options.job != NULL)
            bh_ras_fail("an address names one job; leave out either `%s` or --host and --port",
                        options.job);
        options.host = options.host != NULL ? options.host : "localhost";
        options.port = options.port != NULL ? options.port : BH_RAS_DEFAULT_PORT;
    }
    bh_ras_fail_on(bh_settings_load());
    return options;
}
