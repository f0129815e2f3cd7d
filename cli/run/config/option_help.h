/* What users see of the table of options: its names, the help and completions. Main thread. */
#ifndef BH_CLI_RUN_CONFIG_OPTION_HELP_H
#define BH_CLI_RUN_CONFIG_OPTION_HELP_H

#include "cli/run/config/option_table.h"

/* The option that `spelling` names, with one dash or two, or NULL. */
const struct bh_option *bh_option_find(const char *spelling);

/* The spelling of an option that is fewest edits away. The caller frees it. */
char *bh_option_nearest(const char *spelling);

void bh_option_print_help(void);

/* Prints the choices for the value of that option; or all spellings, if it takes no value. */
void bh_option_print_completions(const char *spelling);

#endif
