#include "cli/run/config/option_help.h"

#include "cli/common/argv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 32,
    HELP_COLUMN = 32
};

/* Copies the next word of `*names`, and returns whether there was one. */
static bool next_name(const char **names, char name[NAME_BYTES])
{
    size_t length = *names != NULL ? strcspn(*names, " ") : 0;

    if (length == 0)
        return false;
    snprintf(name, NAME_BYTES, "%.*s", (int)length, *names);
    *names += length + ((*names)[length] == ' ');
    return true;
}

static const char *without_dashes(const char *spelling)
{
    return spelling + BH_MIN(strspn(spelling, "-"), 2);
}

/* As the launcher that it comes from spells it. */
static const char *dashes(const struct bh_option *option, const char *name)
{
    return option->is_hydra || strlen(name) <= 2 ? "-" : "--";
}

const struct bh_option *bh_option_find(const char *spelling)
{
    char name[NAME_BYTES];

    for (const struct bh_option *option = bh_option_table; option->help != NULL; option++)
        for (const char *names = option->names; next_name(&names, name);)
            if (strcmp(name, without_dashes(spelling)) == 0)
                return option;
    return NULL;
}

/* Levenshtein's, except that what `name` has beyond the end of `typed` costs half. */
static int edit_distance(const char *typed, const char *name)
{
    int row[NAME_BYTES] = {0}, length = (int)strlen(name), best = INT32_MAX;

    for (int j = 0; j <= length; j++)
        row[j] = 2 * j;
    for (; *typed != '\0'; typed++) {
        int diagonal = row[0];

        row[0] += 2;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (*typed != name[j - 1] ? 2 : 0);

            diagonal = row[j];
            row[j] = BH_MIN(replaced, BH_MIN(row[j], row[j - 1]) + 2);
        }
    }
    for (int j = 0; j <= length; j++)
        best = BH_MIN(best, row[j] + length - j);
    return best;
}

char *bh_option_nearest(const char *spelling)
{
    char name[NAME_BYTES], *nearest = NULL;
    int least = INT32_MAX;

    for (const struct bh_option *option = bh_option_table; option->help != NULL; option++) {
        for (const char *names = option->names; next_name(&names, name);) {
            int distance = edit_distance(without_dashes(spelling), name);

            if (distance < least) {
                least = distance;
                free(nearest);
                nearest = bh_format("%s%s", dashes(option, name), name);
            }
        }
    }
    return nearest;
}

static void print_option(const struct bh_option *option)
{
    char name[NAME_BYTES];
    int width = 0;

    for (const char *names = option->names; next_name(&names, name);) {
        if (width > 70)
            width = printf(",\n") - 2;
        width += printf("%s%s%s", width == 0 ? "  " : ", ", dashes(option, name), name);
    }
    if (option->value != NULL)
        width += printf(" %s", option->value);
    if (width >= HELP_COLUMN - 1)
        width = printf("\n") - 1;
    printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void bh_option_print_help(void)
{
    puts("Usage: bulkhead run [OPTION...] PROGRAM [ARGUMENT...] [: -n N PROGRAM [ARGUMENT...]]...\n"
         "\nStarts a job whose ranks go on when one of them dies. Also mpiexec and mpirun.\n"
         "It takes the options of Open MPI's and MPICH's launchers, with one dash or two.");
    for (const struct bh_option *option = bh_option_table; option->help != NULL; option++) {
        if (option->names != NULL)
            print_option(option);
        else
            printf("\n%s:\n", option->help);
    }
    puts("\nExit status: the code given to MPI_Abort; else the first non-zero status of a rank\n"
         "that finalized; else 0 if some rank finalized and every death was handled; else the\n"
         "victim's status (128 + signal, or 1 if it exited with 0).");
}

void bh_option_print_completions(const char *spelling)
{
    const struct bh_option *option = *spelling == '-' ? bh_option_find(spelling) : NULL;
    char name[NAME_BYTES];

    if (option != NULL && option->value != NULL) {
        puts(option->choices != NULL ? option->choices : "");
        return;
    }
    for (option = bh_option_table; option->help != NULL; option++)
        for (const char *names = option->names; next_name(&names, name);)
            printf("%s%s\n", dashes(option, name), name);
}
