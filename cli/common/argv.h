/* Argument and environment vectors: NULL-terminated arrays that own their strings. NULL is the
 * empty vector. Any thread. */
#ifndef BH_CLI_COMMON_ARGV_H
#define BH_CLI_COMMON_ARGV_H

#include "runtime/util/util.h"

size_t bh_argv_count(char *const *argv);
void bh_argv_add(char ***argv, const char *argument);
void bh_argv_add_all(char ***argv, char *const *more);
void bh_argv_free(char **argv);
bool bh_argv_has(char *const *argv, const char *argument);

/* As bh_argv_add, with a formatted argument. */
void bh_argv_addf(char ***argv, const char *format, ...) BH_PRINTF(2);

/* The caller frees the result. */
char *bh_argv_join(char *const *argv, const char *separator);

/* Drops the strings that start with `prefix`. */
void bh_argv_remove(char **argv, const char *prefix);

/* As getenv, in another environment. */
const char *bh_argv_value(char *const *environment, const char *name);

/* Sets "NAME=value" in an environment, replacing an earlier value. */
void bh_argv_assign(char ***environment, const char *assignment);

/* The caller frees the result. */
char *bh_format(const char *format, ...) BH_PRINTF(1) __attribute__((returns_nonnull));

/* `path`, with the working directory before it if it is relative. The caller frees the result. */
char *bh_absolute_path(const char *path);

/* Parses all of `text` as a decimal number from `min` to `max`. */
bool bh_parse_int(const char *text, int min, int max, int *number);

bool bh_starts_with(const char *text, const char *prefix);

#endif
