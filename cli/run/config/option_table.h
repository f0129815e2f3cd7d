/* The one table of the options of `bulkhead run`. Parsing, --help, the suggestion for a mistyped
 * option and shell completion all follow from it. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_OPTION_TABLE_H
#define BH_CLI_RUN_CONFIG_OPTION_TABLE_H

#include "runtime/util/util.h"

/* An option as it stands on the command line. The texts last as long as the process. */
struct bh_option_use {
    const struct bh_option *option;
    const char *spelling; /* such as "-np" */
    const char *value, *second;
};

/* A row without names is a heading. All of `flag` to `apply` that a row has take effect. */
struct bh_option {
    const char *names; /* without dashes, between spaces */
    const char *value; /* its placeholder in the help, or two; NULL if it takes none */
    const char *help;

    bool *flag;
    int *count;
    int64_t *duration;
    const char **text;
    const char *setting; /* the variable that gets the value */
    void (*apply)(const struct bh_option_use *use);
    enum {
        BH_OPTION_PLAIN,
        BH_OPTION_TUNING, /* ignored, with one warning for all */
        BH_OPTION_CONFIG_FILE,
        BH_OPTION_HELP,
        BH_OPTION_COMPLETE
    } role; /* what the parser itself does */

    const char *choices; /* for completion: words, or :file, :directory, :host or :variable */
    bool is_hydra;       /* only MPICH's launcher takes it */
};

/* Ends with a row without help. */
extern const struct bh_option bh_option_table[];

#endif
