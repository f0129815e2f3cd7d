/* `bulkhead grow` and `bulkhead drain`, which hand a request to a rank of a running team. */
#include "cli/common/argv.h"
#include "cli/ras/commands.h"
#include "cli/ras/connect.h"
#include "ras/server/protocol.h"
#include "ras/server/request.h"
#include "runtime/util/settings.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HELP_STATUS                                                                                \
    "\nExit status: 0 if the team has the request, 2 if not. The job's output tells the "          \
    "outcome.\n"

static const char grow_help[] =
    "Usage: bulkhead grow [JOB] -n N [--host HOST,...]\n\n"
    "Has a team of bulkhead.h take N more ranks at its next save.\n" BH_HELP_JOB "\n"
    "  -n N                     how many\n"
    "      --host HOST,...      start them on these of the job's hosts, in turn\n" HELP_STATUS;

static const char drain_help[] =
    "Usage: bulkhead drain [JOB] HOST\n\n"
    "Has a team of bulkhead.h move its ranks from HOST to its other hosts at its next "
    "save.\n" BH_HELP_JOB HELP_STATUS;

struct arguments {
    int count;
    const char *hosts;
};

static struct arguments parse(int argc, char **argv, const char *help)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'}, {"host", required_argument, NULL, 'H'}, {0}};
    struct arguments given = {0, ""};

    for (int option; (option = getopt_long(argc, argv, ":hn:", options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(help, stdout);
            exit(0);
        }
        if (option == ':')
            bh_ras_fail("%s needs a value; see `bulkhead %s --help`", argv[optind - 1], argv[0]);
        if (option == '?' || help != grow_help)
            bh_ras_fail("%s is not an option; see `bulkhead %s --help`", argv[optind - 1], argv[0]);
        if (option == 'H')
            given.hosts = optarg;
        else if (!bh_parse_int(optarg, 1, BH_MAX_GROWTH, &given.count))
            bh_ras_fail("-n %s is not a number from 1 to %d", optarg, BH_MAX_GROWTH);
    }
    return given;
}

/* A spare takes no request, so the ranks are asked in turn. */
static void hand_over(const char *job, const char *verb, const struct arguments *given)
{
    struct bh_ras_string reply = {""};
    struct bh_job_addresses addresses;
    char *command;

    if (strpbrk(given->hosts, " \t\r\n") != NULL ||
        strlen(given->hosts) >= sizeof((struct bh_team_request *)NULL)->hosts)
        bh_ras_fail("`%s` is no list of hosts; give names between commas, in at most 511 bytes",
                    given->hosts);
    bh_ras_fail_on(bh_settings_load());
    addresses = bh_job_addresses_find(&(struct bh_ras_options){.job = job});
    command = given->count > 0 ? bh_format("%s %d %s", verb, given->count, given->hosts)
                               : bh_format("%s %s", verb, given->hosts);
    for (int asked = 0;
         asked == 0 || (asked < addresses.count && strstr(reply.text, BH_RAS_NO_TEAM)); asked++) {
        int fd = bh_connect_to_job(&addresses, BH_RAS_DEFAULT_TIMEOUT);

        if (fd < 0 && asked > 0)
            break;
        if (fd < 0 || !bh_send_command(fd, command, NULL, 0) ||
            !bh_read_line(fd, bh_deadline_after(BH_RAS_DEFAULT_TIMEOUT), &reply))
            bh_connect_fail(&addresses);
        close(fd);
    }
    free(command);
    bh_job_addresses_free(&addresses);
    if (strcmp(reply.text, "OK") != 0)
        bh_ras_fail("the job refuses: %s", reply.text + strspn(reply.text, "ERO: "));
}

int bh_command_grow(int argc, char **argv)
{
    const struct arguments given = parse(argc, argv, grow_help);

    if (given.count == 0 || argc - optind > 1)
        bh_ras_fail("give -n N and at most one job; see `bulkhead grow --help`");
    hand_over(argv[optind], "GROW", &given);
    printf("the team will take %d more rank%s at its next save\n", given.count,
           given.count == 1 ? "" : "s");
    return 0;
}

int bh_command_drain(int argc, char **argv)
{
    struct arguments given = parse(argc, argv, drain_help);

    if (argc - optind < 1 || argc - optind > 2 || argv[argc - 1][0] == '\0')
        bh_ras_fail("give one host, after at most one job; see `bulkhead drain --help`");
    given.hosts = argv[argc - 1];
    hand_over(argc - optind == 2 ? argv[optind] : NULL, "DRAIN", &given);
    puts("the team will leave that host at its next save");
    return 0;
}
