/* The command line of the subcommands that inspect jobs. */
#ifndef BH_CLI_RAS_OPTIONS_H
#define BH_CLI_RAS_OPTIONS_H

#include "ras/format/render.h"

enum {
    BH_EXIT_FINDINGS = 1,
    BH_EXIT_NO_ANSWER = 2
};

enum {
    BH_TAKES_JOB = 1 << 0,
    BH_TAKES_ADDRESS = 1 << 1, /* --host and --port */
    BH_TAKES_REPORT = 1 << 2,  /* --verbose, the thresholds and --format prometheus */
    BH_TAKES_ALL = 1 << 3,
    BH_TAKES_FORMAT = 1 << 4,
    BH_TAKES_TIMEOUT = 1 << 5,
    BH_TAKES_RANK = 1 << 6,
    BH_TAKES_STACKS = 1 << 7, /* --verbose and --format folded */
    BH_TAKES_HTML = 1 << 8,
    BH_TAKES_REPEAT = 1 << 9 /* --interval, --count and --stalled-after */
};

struct bh_ras_options {
    const char *job;         /* or NULL */
    const char *host, *port; /* both NULL, or neither */
    int64_t timeout, stalled_after, idle_after, interval;
    char **argv;
    int count; /* or 0 */
    struct bh_ras_style style;
    int rank; /* or -1 */
    bool all, is_folded, is_html;
};

/* Also loads the settings. Exits after --help, which prints `help`, and after a mistake. */
struct bh_ras_options bh_ras_options_parse(int argc, char **argv, unsigned takes, const char *help);

/* Says why, and exits with BH_EXIT_NO_ANSWER. */
_Noreturn void bh_ras_fail(const char *format, ...) BH_PRINTF(1);

/* As bh_ras_fail, with the explanation of `error`, unless that is MPI_SUCCESS. */
void bh_ras_fail_on(int error);

#define BH_HELP_JOB                                                                                \
    "JOB is an id that `bulkhead jobs` shows, the start of one, the program's name, or a\nSlurm "  \
    "job id.\n"

#define BH_HELP_ADDRESS                                                                            \
    "      --host HOST          ask at a job's BULKHEAD_RAS_ADDR (default localhost)\n"            \
    "  -p, --port PORT          its port (default 28028)\n"

#endif
