#include "cli/doctor/finding.h"

#include "cli/common/argv.h"
#include "runtime/util/log.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_START "finding\t"

enum {
    NAMED_HOSTS = 8 /* of a finding that is no problem; the rest are counted */
};

struct finding {
    enum bh_doctor_level level;
    char *topic, *text;
    char **hosts;
};

/* Findings on one topic stand together. */
static struct {
    struct finding *at;
    int count;
} findings;

void bh_doctor_report(enum bh_doctor_level level, const char *topic, const char *format, ...)
{
    char host[HOST_NAME_MAX + 1] = "", text[1024], escaped[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bh_escape(escaped, sizeof escaped, text);
    gethostname(host, sizeof host - 1);
    printf(LINE_START "%d\t%s\t%s\t%s\n", level, topic, host, escaped);
    fflush(stdout);
}

void bh_doctor_add(enum bh_doctor_level level, const char *topic, const char *host,
                   const char *text)
{
    int place = findings.count;
    bool is_known = false;

    for (int i = 0; i < findings.count && !is_known; i++) {
        if (strcmp(findings.at[i].topic, topic) != 0)
            continue;
        is_known = findings.at[i].level == level && strcmp(findings.at[i].text, text) == 0;
        place = is_known ? i : i + 1;
    }
    if (!is_known) {
        findings.at = bh_realloc(findings.at, (size_t)++findings.count * sizeof *findings.at);
        memmove(findings.at + place + 1, findings.at + place,
                (size_t)(findings.count - 1 - place) * sizeof *findings.at);
        findings.at[place] = (struct finding){level, bh_strdup(topic), bh_strdup(text)};
    }
    if (host != NULL && !bh_argv_has(findings.at[place].hosts, host))
        bh_argv_add(&findings.at[place].hosts, host);
}

bool bh_doctor_add_line(char *line)
{
    if (!bh_starts_with(line, LINE_START))
        return false;
    line += strlen(LINE_START);

    const char *level_text = strsep(&line, "\t"), *topic = strsep(&line, "\t");
    const char *host = strsep(&line, "\t");
    int level;

    if (line != NULL && bh_parse_int(level_text, BH_DOCTOR_OK, BH_DOCTOR_PROBLEM, &level))
        bh_doctor_add(level, topic, host, line);
    return true;
}

int bh_doctor_count(const char *topic)
{
    int count = 0;

    for (int i = 0; i < findings.count; i++)
        count += strcmp(findings.at[i].topic, topic) == 0;
    return count;
}

static int compare_hosts(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void print_finding(const struct finding *finding)
{
    static const char *const labels[] = {"ok", "warning", "PROBLEM"};
    size_t count = bh_argv_count(finding->hosts);
    size_t named = finding->level == BH_DOCTOR_OK ? BH_MIN(count, NAMED_HOSTS) : count;
    char text[4096];

    printf("%-8s %-16s ", labels[finding->level], finding->topic);
    if (count > 0)
        qsort(finding->hosts, count, sizeof *finding->hosts, compare_hosts);
    for (size_t i = 0; i < named; i++) {
        bh_escape(text, sizeof text, finding->hosts[i]);
        printf("%s%s", i > 0 ? "," : "", text);
    }
    if (named < count)
        printf(" and %zu more", count - named);
    bh_escape(text, sizeof text, finding->text);
    printf("%s%s\n", count > 0 ? ": " : "", text);
}

void bh_doctor_print(int counts[BH_DOCTOR_PROBLEM + 1])
{
    for (int i = 0; i < findings.count; i++) {
        print_finding(&findings.at[i]);
        counts[findings.at[i].level]++;
        free(findings.at[i].topic);
        free(findings.at[i].text);
        bh_argv_free(findings.at[i].hosts);
    }
    findings.count = 0;
    fflush(stdout);
}
