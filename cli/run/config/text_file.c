#include "cli/run/config/text_file.h"

#include "cli/common/argv.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FILE_BYTES = 64 << 20
};

static int parse_lines(const char *path, char *text, int (*parse)(void *, char *), void *context)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf", no_break_space[] = "\xc2\xa0";

    for (char *at = text; (at = strstr(at, no_break_space)) != NULL;)
        at[0] = at[1] = ' ';
    for (int number = 1; *text != '\0'; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");

        text = end + (bh_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (bh_starts_with(line, byte_order_mark))
            line += strlen(byte_order_mark);
        if (parse(context, line) != 0)
            return bh_error(EINVAL, "%s, line %d: %s", path, number, bh_error_explanation(EINVAL));
    }
    return 0;
}

int bh_text_file_parse(const char *path, int (*parse)(void *context, char *line), void *context)
{
    FILE *file = fopen(path, "re");
    char *text = bh_alloc(MAX_FILE_BYTES + 1);
    size_t size = file != NULL ? fread(text, 1, MAX_FILE_BYTES, file) : 0;
    int error;

    if (file == NULL || ferror(file))
        error =
            bh_error(EINVAL, "cannot read %s: %s; check the path", path, bh_explain_errno(errno));
    else if (size == MAX_FILE_BYTES)
        error =
            bh_error(EINVAL, "%s is too large: the limit is %d MiB", path, MAX_FILE_BYTES >> 20);
    else if (strlen(text) != size)
        error = bh_error(EINVAL, "%s is not plain text; save it as ASCII or UTF-8", path);
    else
        error = parse_lines(path, text, parse, context);
    if (file != NULL)
        fclose(file);
    free(text);
    return error;
}
