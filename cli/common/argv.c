#include "cli/common/argv.h"

#include "runtime/util/log.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t bh_argv_count(char *const *argv)
{
    size_t count = 0;

    while (argv != NULL && argv[count] != NULL)
        count++;
    return count;
}

void bh_argv_add(char ***argv, const char *argument)
{
    size_t count = bh_argv_count(*argv);

    *argv = bh_realloc(*argv, (count + 2) * sizeof **argv);
    (*argv)[count] = bh_strdup(argument);
    (*argv)[count + 1] = NULL;
}

void bh_argv_add_all(char ***argv, char *const *more)
{
    for (; more != NULL && *more != NULL; more++)
        bh_argv_add(argv, *more);
}

void bh_argv_free(char **argv)
{
    for (char **argument = argv; argument != NULL && *argument != NULL; argument++)
        free(*argument);
    free(argv);
}

bool bh_argv_has(char *const *argv, const char *argument)
{
    for (; argv != NULL && *argv != NULL; argv++)
        if (strcmp(*argv, argument) == 0)
            return true;
    return false;
}

char *bh_argv_join(char *const *argv, const char *separator)
{
    size_t size = 1, count = bh_argv_count(argv);

    for (size_t i = 0; i < count; i++)
        size += strlen(argv[i]) + strlen(separator);

    char *text = bh_alloc(size), *end = text;

    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), argv[i]);
    return text;
}

void bh_argv_remove(char **argv, const char *prefix)
{
    char **kept = argv;

    for (; *argv != NULL; argv++) {
        if (bh_starts_with(*argv, prefix))
            free(*argv);
        else
            *kept++ = *argv;
    }
    *kept = NULL;
}

const char *bh_argv_value(char *const *environment, const char *name)
{
    for (; environment != NULL && *environment != NULL; environment++)
        if (bh_starts_with(*environment, name) && (*environment)[strlen(name)] == '=')
            return *environment + strlen(name) + 1;
    return NULL;
}

void bh_argv_assign(char ***environment, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;

    for (char **entry = *environment; entry != NULL && *entry != NULL; entry++) {
        if (strncmp(*entry, assignment, length) == 0) {
            free(*entry);
            *entry = bh_strdup(assignment);
            return;
        }
    }
    bh_argv_add(environment, assignment);
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format,
                                                               va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        bh_die("cannot format a text: %s", bh_explain_errno(ENOMEM));
    return text;
}

char *bh_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_list(format, arguments);

    va_end(arguments);
    return text;
}

void bh_argv_addf(char ***argv, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_list(format, arguments);

    va_end(arguments);
    bh_argv_add(argv, text);
    free(text);
}

char *bh_absolute_path(const char *path)
{
    char *here = *path != '/' ? get_current_dir_name() : NULL;
    char *absolute = here != NULL ? bh_format("%s/%s", here, path) : bh_strdup(path);

    free(here);
    return absolute;
}

bool bh_parse_int(const char *text, int min, int max, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end != '\0' || value < min || value > max)
        return false;
    *number = (int)value;
    return true;
}

bool bh_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
