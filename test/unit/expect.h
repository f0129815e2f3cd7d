/* Checks for unit tests. The first failure ends the test. */
#ifndef BH_TEST_UNIT_EXPECT_H
#define BH_TEST_UNIT_EXPECT_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, "", __FILE__, __LINE__)
#define EXPECT_TEXT(actual, wanted) expect_text(actual, wanted, __FILE__, __LINE__)
#define EXPECT_IN(text, part) expect(strstr(text, part) != NULL, part, text, __FILE__, __LINE__)
#define EXPECT_NOT_IN(text, part)                                                                  \
    expect(strstr(text, part) == NULL, "no " part, text, __FILE__, __LINE__)

static inline void expect(bool holds, const char *what, const char *found, const char *file,
                          int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: expected: %s\n%s\n", file, line, what, found);
    exit(1);
}

static inline void expect_text(const char *actual, const char *wanted, const char *file, int line)
{
    expect(strcmp(actual, wanted) == 0, wanted, actual, file, line);
}

#endif
