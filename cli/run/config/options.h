/* The command line of `bulkhead run`. To add an option, add a row to option_table.c and a member
 * here. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_OPTIONS_H
#define BH_CLI_RUN_CONFIG_OPTIONS_H

#include "cli/command.h"
#include "cli/run/config/hosts.h"
#include "cli/run/config/policy.h"
#include "runtime/util/log.h"

#include <stdlib.h>

/* Which of the launcher's variables a rank gets, besides Bulkhead's settings and those of -x. */
struct bh_inheritance {
    enum {
        BH_INHERIT_DEFAULT, /* all on this host; a few on others */
        BH_INHERIT_ALL,
        BH_INHERIT_LISTED
    } kind;
    char **names;
};

/* An application context: one executable of a job, and how many ranks run it. */
struct bh_app {
    int count; /* 0: not given */
    char **argv;
    char **environment;    /* NAME=value, in addition to the launcher's */
    const char *directory; /* NULL: the launcher's */
    const char *path;      /* directories to search for the executable first, or NULL */
    struct bh_inheritance inheritance;
};

/* --kill or --freeze. */
struct bh_fault_injection {
    int signal, rank;
    int64_t delay;
    bool is_done; /* it has struck, or has been reported as not having */
};

/* In patterns, %r stands for the rank, %h for its host and %j for the ordinal of its job. */
struct bh_output_options {
    bool tag, timestamp, merge;
    const char *tag_pattern;
    const char *file_patterns[2]; /* for standard output and error, or NULL */
    bool copy;                    /* what goes to a file is printed too */
};

enum {
    BH_INPUT_NONE = -1,
    BH_INPUT_ALL = -2
};

struct bh_options {
    struct bh_app *apps;
    int app_count;
    struct bh_hosts hosts; /* as named; bh_placement has those that are used */
    struct bh_policy policy;
    int universe_size; /* 0: the slots */
    char **exported;   /* names given to -x or -genv; one may end in * */
    struct bh_inheritance inheritance;
    struct bh_output_options output;
    int input_rank;
    struct bh_fault_injection *injections;
    int injection_count;
    struct {
        int64_t mean; /* 0: off */
        int seed;
    } chaos;
    int64_t timeout;      /* 0: none */
    int64_t hang_timeout; /* likewise */
    enum bh_hang_action {
        BH_HANG_REPORT,
        BH_HANG_ABORT,
        BH_HANG_EVICT
    } on_hang;
    const char *on_event; /* a shell command, or NULL */
    int64_t grace;        /* from a signal that ends the job to SIGKILL */
    int max_restarts;
    const char *abi; /* NULL: auto */
    const char *initial_errhandler;
    bool fail_on_failure, abort_on_failure, report_bindings, dry_run, detach;
    bool is_for_hydra; /* the command line has an option that only MPICH's launcher takes */
};

extern struct bh_options bh_options;

/* Fills bh_options and applies -x to the environment. Exits after --help, --version or a usage
 * error. */
void bh_options_parse(char **argv);

/* Logs an error in the command line, and exits. */
#define bh_usage_error(...) (bh_log(__VA_ARGS__), exit(BH_EXIT_USAGE))

#endif
