#include "ras/model/string.h"

#include "runtime/util/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct bh_ras_string bh_ras_format(const char *format, ...)
{
    struct bh_ras_string string;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(string.text, sizeof string.text, format, arguments);
    va_end(arguments);
    return string;
}

void bh_ras_append(struct bh_ras_string *string, const char *format, ...)
{
    size_t used = strlen(string->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(string->text + used, sizeof string->text - used, format, arguments);
    va_end(arguments);
}

/* 0 if `at` does not start a character. Not mbrtowc, which follows the application's locale. */
static size_t utf8_length(const unsigned char *at)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    uint32_t code = at[0] & (0xffU >> (length + 1));

    if (at[0] < 0x80)
        return 1;
    if (at[0] < 0xc0 || at[0] > 0xf4)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    return code >= least[length] && code <= 0x10ffff && (code & ~0x7ffU) != 0xd800 ? length : 0;
}

static void copy_as_utf8(char *out, size_t size, const char *text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    size_t used = 0;

    while (*text != '\0' && used + 4 < size) {
        size_t length = utf8_length((const unsigned char *)text);
        size_t written = length > 0 ? length : sizeof replacement - 1;

        memcpy(out + used, length > 0 ? text : replacement, written);
        used += written;
        text += BH_MAX(length, 1);
    }
    out[used] = '\0';
}

struct bh_ras_string bh_ras_safe(const char *text)
{
    struct bh_ras_string escaped, safe;

    bh_escape(escaped.text, sizeof escaped.text, text);
    copy_as_utf8(safe.text, sizeof safe.text, escaped.text);
    return safe;
}

json_t *bh_ras_json_text(const char *text)
{
    size_t size = 3 * strlen(text) + 5; /* if each byte is replaced */
    char *valid = bh_alloc(size);
    json_t *value;

    copy_as_utf8(valid, size, text);
    value = json_string(valid);
    free(valid);
    return value;
}

void bh_ras_json_write(FILE *out, json_t *value, bool indented)
{
    /* Twelve digits keep microseconds, and leave out the noise of binary fractions. */
    json_dumpf(value, out,
               JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12) | (indented ? JSON_INDENT(2) : 0));
    fputc('\n', out);
    json_decref(value);
}

struct bh_ras_string bh_ras_duration(int64_t nanoseconds)
{
    int64_t seconds = nanoseconds / BH_SECOND;
    int64_t tenths = nanoseconds / ((seconds > 0 ? BH_SECOND : BH_MILLISECOND) / 10);

    if (seconds >= 3600)
        return bh_ras_format("%" PRId64 " h %d min", seconds / 3600, (int)(seconds / 60 % 60));
    if (seconds >= 120)
        return bh_ras_format("%d min %d s", (int)(seconds / 60), (int)(seconds % 60));
    tenths = BH_MAX(tenths, 0);
    return bh_ras_format("%d.%d %s", (int)(tenths / 10), (int)(tenths % 10),
                         seconds > 0 ? "s" : "ms");
}

struct bh_ras_string bh_ras_time(int64_t wall_time)
{
    time_t seconds = BH_MAX(wall_time, 0) / BH_SECOND;
    struct bh_ras_string string;
    struct tm parts;

    strftime(string.text, sizeof string.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    bh_ras_append(&string, ".%03dZ", (int)(BH_MAX(wall_time, 0) / BH_MILLISECOND % 1000));
    return string;
}

struct bh_ras_string bh_ras_counted(int64_t count, const char *noun)
{
    const char *ending = noun[strlen(noun) - 1] == 's' ? "es" : "s";

    return bh_ras_format("%" PRId64 " %s%s", count, noun, count == 1 ? "" : ending);
}

struct bh_ras_string bh_ras_job_id(uint32_t job)
{
    return bh_ras_format("%08" PRIx32, job);
}

struct bh_ras_string bh_ras_context_id(uint64_t context)
{
    return bh_ras_format("%" PRIx64, context);
}

const struct bh_ras_detection_source *bh_ras_detection_source(uint32_t detected_by)
{
    static const char ended[] = "ended without MPI_Finalize";
    static const struct bh_ras_detection_source table[BH_DETECTION_SOURCES] = {
        [BH_DETECTED_BY_LIVENESS] = {"mutex", ended, "the kernel released its mutex"},
        [BH_DETECTED_BY_CONNECTION] = {"connection", ended, "its control connection closed"},
        [BH_DETECTED_BY_TRANSPORT] = {"transport", ended, "its shared memory was gone"},
        [BH_DETECTED_BY_LAUNCHER] = {"launcher", ended, "the launcher reported it"},
        [BH_DETECTED_BY_FENCING] = {"fenced", "fell silent and was killed", "it missed heartbeats"},
        [BH_DETECTED_BY_SILENCE] = {"silence", "fell silent and was evicted",
                                    "it missed heartbeats"},
        [BH_DETECTED_INDIRECTLY] = {"hearsay", "was lost", "another rank reported it"},
    };

    return &table[detected_by < BH_DETECTION_SOURCES ? detected_by : BH_DETECTED_INDIRECTLY];
}
