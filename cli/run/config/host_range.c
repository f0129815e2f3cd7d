#include "cli/run/config/host_range.h"

#include "cli/common/argv.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

char *bh_host_range_next(char **list)
{
    static const char separators[] = ", \t\r\n";
    char *item = *list + strspn(*list, separators), *end = item;

    for (bool in_brackets = false; *end != '\0'; end++) {
        in_brackets = *end == '[' || (in_brackets && *end != ']');
        if (!in_brackets && strchr(separators, *end) != NULL)
            break;
    }
    *list = end + (*end != '\0');
    *end = '\0';
    return *item != '\0' ? item : NULL;
}

/* "7" or "01-04". The first number's digits give the width of all. */
static bool parse_range(char *text, int *first, int *last, int *width)
{
    const char *from = strsep(&text, "-");

    *width = (int)strlen(from);
    return bh_parse_int(from, 0, INT_MAX - 1, first) &&
           bh_parse_int(text != NULL ? text : from, *first, INT_MAX - 1, last);
}

int bh_host_range_expand(const char *item, int (*visit)(void *context, const char *name),
                         void *context)
{
    const char *open = strchr(item, '['), *close = open != NULL ? strchr(open, ']') : NULL;

    if (close == NULL)
        return visit(context, item);

    char *ranges = bh_format("%.*s", (int)(close - open - 1), open + 1), *rest = ranges;
    int error = 0, number = 0, last = -1, width;

    while (error == 0 && rest != NULL) {
        if (open - item > UCHAR_MAX || !parse_range(strsep(&rest, ","), &number, &last, &width))
            error = bh_error(EINVAL, "`%s` is not a range of hosts; write one as `node[01-04,07]`",
                             item);
        for (; error == 0 && number <= last; number++) {
            char *name =
                bh_format("%.*s%0*d%s", (int)(open - item), item, width, number, close + 1);

            error = bh_host_range_expand(name, visit, context);
            free(name);
        }
    }
    free(ranges);
    return error;
}
