/* Text for reports: formatting that ignores the application's locale, and names made safe to show.
 * Any thread. */
#ifndef BH_RAS_MODEL_STRING_H
#define BH_RAS_MODEL_STRING_H

#include "runtime/proc/failure.h"

#include <jansson.h>
#include <stdio.h>

/* Returned by value, so that several fit in one printf. Longer text is cut. */
struct bh_ras_string {
    char text[640];
};

struct bh_ras_string bh_ras_format(const char *format, ...) BH_PRINTF(1);
void bh_ras_append(struct bh_ras_string *string, const char *format, ...) BH_PRINTF(2);

/* For a terminal: valid UTF-8 without control characters. */
struct bh_ras_string bh_ras_safe(const char *text);

/* `text` as it is, but for U+FFFD in place of bytes that are not UTF-8. */
json_t *bh_ras_json_text(const char *text);

/* Writes `value` in ASCII, ends the line, and releases it. */
void bh_ras_json_write(FILE *out, json_t *value, bool indented);

struct bh_ras_string bh_ras_duration(int64_t nanoseconds); /* "2.5 s" */
struct bh_ras_string bh_ras_time(int64_t wall_time);       /* "2026-01-31T12:00:00.250Z" */
struct bh_ras_string bh_ras_counted(int64_t count, const char *noun); /* "1 rank", "2 processes" */
struct bh_ras_string bh_ras_job_id(uint32_t job);
struct bh_ras_string bh_ras_context_id(uint64_t context);

struct bh_ras_detection_source {
    const char *name, *cause, *detection;
};
const struct bh_ras_detection_source *bh_ras_detection_source(uint32_t detected_by);

#endif
