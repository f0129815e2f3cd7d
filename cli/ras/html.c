#include "cli/ras/html.h"

#include "ras/model/group_by.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SMALL_JOB = 16, /* in a larger one, neighboring ranks without an event share a lane */
    MAX_LANES = 300,
    TICKS = 4
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=viewport content=\"width=device-width\">\n<style>\n"
    ":root{color-scheme:light "
    "dark;--good:#2e8b57;--bad:#d9342b;--warn:#c77700;--note:#3b7dd8;--rule:#8884}\n"
    "body{font:14px/1.45 system-ui,sans-serif;max-width:78em;margin:2em auto;padding:0 1em}\n"
    "h1,td{overflow-wrap:anywhere}h1{font-size:1.5em}h2{font-size:1.15em;margin-top:1.6em}\n"
    ".good{--c:var(--good)}.bad{--c:var(--bad)}.warn{--c:var(--warn)}.note{--c:var(--note)}\n"
    "b{color:var(--c)}.lane{display:flex;height:22px}.lane>span{flex:0 0 12em;white-space:nowrap}\n"
    ".lane>div{flex:1;position:relative;margin-right:2.5em}.lane>div>*{position:absolute}\n"
    ".lane i{top:8px;height:6px;min-width:2px;background:#8889}\n"
    ".lane a{top:4px;width:10px;height:10px;margin-left:-7px;border:2px solid Canvas;"
    "border-radius:50%;background:var(--c)}\n"
    ".lane small{transform:translateX(-50%);white-space:nowrap}.axis>div{border-top:1px solid "
    "var(--rule)}\n"
    "table{border-collapse:collapse;width:100%;table-layout:fixed}th{text-align:left}\n"
    "td,th{padding:.25em .8em .25em 0;border-bottom:1px solid var(--rule);vertical-align:top}\n"
    "tr:target{background:#fc04}pre{overflow-x:auto;margin:.4em 0;padding:.6em;background:#8881}\n"
    "</style>\n";

struct page {
    FILE *out;
    const struct bh_timeline *timeline;
    int count;
    int64_t *times; /* of each event, from the first */
    int64_t span;
    struct bh_ras_group_by by_rank; /* the events, by job and rank */
    int lanes;
};

/* For an element's text and for a quoted attribute. */
static void put_line(const char *line, void *out)
{
    for (; *line != '\0'; line++)
        fprintf(out, strchr("<>&\"'", *line) != NULL ? "&#%d;" : "%c", *line);
}

static void put_field(FILE *out, const json_t *event, const char *name)
{
    put_line(bh_ras_safe(bh_ras_event_field(event, name)).text, out);
}

static void put_whole_line(const char *line, void *out)
{
    put_line(line, out);
    fputc('\n', out);
}

static json_t *event_at(const struct page *page, int index)
{
    return json_array_get(page->timeline->events, (size_t)index);
}

static int64_t time_of(const json_t *event)
{
    struct tm parts = {0};
    const char *rest = strptime(bh_ras_event_field(event, "time"), "%Y-%m-%dT%H:%M:%S.", &parts);

    return rest == NULL || parts.tm_year < 70 || parts.tm_year > 300
               ? 0
               : timegm(&parts) * BH_SECOND + strtol(rest, NULL, 10) % 1000 * BH_MILLISECOND;
}

static int64_t job_of(const json_t *event)
{
    return (uint32_t)strtoul(bh_ras_event_field(event, "job"), NULL, 16);
}

static const char *color_of(const json_t *event)
{
    switch (bh_ras_event_kind_of(event)) {
    case BH_RAS_EVENT_START:
    case BH_RAS_EVENT_RESPONSIVE:
    case BH_RAS_EVENT_FINALIZE:
        return "good";
    case BH_RAS_EVENT_EXIT:
        return json_integer_value(json_object_get(event, "status")) == 0 ? "good" : "bad";
    case BH_RAS_EVENT_REVOKE:
    case BH_RAS_EVENT_SHRINK:
    case BH_RAS_EVENT_KINDS:
        return "note";
    case BH_RAS_EVENT_UNRESPONSIVE:
    case BH_RAS_EVENT_HANG:
    case BH_RAS_EVENT_DIAGNOSIS:
        return "warn";
    default:
        return "bad";
    }
}

static struct bh_ras_string percent(const struct page *page, int64_t time)
{
    int64_t hundredths =
        (int64_t)((double)BH_MIN(BH_MAX(time, 0), page->span) * 1e4 / (double)page->span);

    return bh_ras_format("%d.%02d%%", (int)(hundredths / 100), (int)(hundredths % 100));
}

static void put_marks(const struct page *page, const struct bh_ras_set *events)
{
    for (int i = 0; i < events->count; i++) {
        const json_t *event = event_at(page, events->at[i]);

        fprintf(page->out, "<a class=%s href=#e%d style=left:%s title=\"", color_of(event),
                events->at[i], percent(page, page->times[events->at[i]]).text);
        put_field(page->out, event, "message");
        fputs("\"></a>", page->out);
    }
}

/* A bar lasts from `begin` until the first of `events` that ends a process, or else until `end`. */
static void put_lane(struct page *page, const char *label, int64_t begin, int64_t end,
                     const struct bh_ras_set *events)
{
    if (++page->lanes > MAX_LANES)
        return;
    for (int i = 0; i < events->count; i++) {
        enum bh_ras_event_kind kind = bh_ras_event_kind_of(event_at(page, events->at[i]));

        if (kind == BH_RAS_EVENT_DEAD || kind == BH_RAS_EVENT_EXIT_CAUSE)
            end = BH_MIN(end, page->times[events->at[i]]);
    }
    fprintf(page->out, "<div class=lane><span>%s</span><div><i style=left:%s;width:%s></i>", label,
            percent(page, begin).text, percent(page, end - begin).text);
    put_marks(page, events);
    fputs("</div></div>\n", page->out);
}

static int64_t end_of_job(const struct page *page, int64_t job)
{
    for (int i = 0; i < page->count; i++)
        if (job_of(event_at(page, i)) == job &&
            bh_ras_event_kind_of(event_at(page, i)) == BH_RAS_EVENT_FINALIZE)
            return page->times[i];
    return page->span;
}

/* The class of the lowest rank from `first` on that has events, or NULL. */
static const struct bh_ras_class *next_with_events(const struct page *page, int64_t job,
                                                   int64_t first)
{
    const struct bh_ras_class *next = NULL;

    for (int i = 0; i < page->by_rank.count; i++) {
        const struct bh_ras_class *at = &page->by_rank.classes[i];

        if (at->key.part[0] == job && at->key.part[1] >= first &&
            (next == NULL || at->key.part[1] < next->key.part[1]))
            next = at;
    }
    return next;
}

static void put_lanes_of_job(struct page *page, int start)
{
    int64_t job = job_of(event_at(page, start)), end = end_of_job(page, job);
    int size =
        (int)(json_integer_value(json_object_get(event_at(page, start), "size")) & INT32_MAX);
    struct bh_ras_string id = bh_ras_job_id((uint32_t)job);
    bool is_root = strcmp(id.text, page->timeline->job.text) == 0;

    for (int rank = 0, last; rank < size && page->lanes <= MAX_LANES; rank = last + 1) {
        const struct bh_ras_class *next = next_with_events(page, job, rank);
        int stop = next != NULL ? (int)BH_MIN(next->key.part[1], size) : size;
        struct bh_ras_string label;

        last = stop == rank || size <= SMALL_JOB ? rank : stop - 1;
        label =
            last > rank ? bh_ras_format("ranks %d-%d", rank, last) : bh_ras_format("rank %d", rank);
        if (!is_root)
            bh_ras_append(&label, " of %s", id.text);
        put_lane(page, label.text, page->times[start], end,
                 next != NULL && stop == rank ? &next->items : &(struct bh_ras_set){0});
    }
}

static void put_timeline(struct page *page)
{
    struct bh_ras_set of_job = {0};

    for (int i = 0; i < page->count; i++) {
        const json_t *rank = json_object_get(event_at(page, i), "rank");

        if (rank == NULL)
            bh_ras_set_add(&of_job, i);
        else
            bh_ras_group_by_add(&page->by_rank,
                                BH_RAS_KEY(job_of(event_at(page, i)), json_integer_value(rank)), i);
    }
    fputs("<h2>Timeline</h2>\n", page->out);
    put_lane(page, "job", 0, page->span, &of_job);
    for (int i = 0; i < page->count && page->lanes <= MAX_LANES; i++)
        if (bh_ras_event_kind_of(event_at(page, i)) == BH_RAS_EVENT_START)
            put_lanes_of_job(page, i);
    fputs("<div class=\"lane axis\"><span></span><div>", page->out);
    for (int tick = 0; tick <= TICKS; tick++)
        fprintf(page->out, "<small style=left:%d%%>%s</small>", 100 * tick / TICKS,
                bh_ras_duration(page->span / TICKS * tick).text);
    fputs("</div></div>\n", page->out);
    if (page->lanes > MAX_LANES)
        fprintf(page->out, "<p>Only the first %d lanes are drawn; the table has all events.</p>\n",
                MAX_LANES);
    bh_ras_group_by_free(&page->by_rank);
    free(of_job.at);
}

static void put_table(const struct page *page)
{
    fputs("<h2>Events</h2>\n<table><tr><th style=width:14em>Time (UTC)<th style=width:5.5em>After"
          "<th style=width:7.5em>Kind<th>What happened\n",
          page->out);
    for (int i = 0; i < page->count; i++) {
        const json_t *event = event_at(page, i);

        fprintf(page->out, "<tr id=e%d><td>", i);
        put_field(page->out, event, "time");
        fprintf(page->out, "<td>%s<td><b class=%s>", bh_ras_duration(page->times[i]).text,
                color_of(event));
        put_field(page->out, event, "kind");
        fputs("</b><td><bdi>", page->out);
        put_field(page->out, event, "message");
        fputs("</bdi>", page->out);
        if (*bh_ras_event_field(event, "text") != '\0') {
            fputs("<pre>\n", page->out);
            bh_ras_visit_lines(bh_ras_event_field(event, "text"), put_whole_line, page->out);
            fputs("</pre>", page->out);
        }
        fputc('\n', page->out);
    }
    fputs("</table>\n", page->out);
}

void bh_html_write(FILE *out, const struct bh_timeline *timeline)
{
    struct page page = {out, timeline, (int)json_array_size(timeline->events),
                        .span = BH_MILLISECOND};
    const char *outcome = timeline->outcome;

    page.times = bh_alloc((size_t)page.count * sizeof *page.times);
    for (int i = 0; i < page.count; i++) {
        page.times[i] = BH_MAX(time_of(event_at(&page, i)) - time_of(event_at(&page, 0)), 0);
        page.span = BH_MAX(page.span, page.times[i]);
    }
    fprintf(out, "%s<title>Job %s: %s</title>\n<h1>Job %s (<bdi>", head, timeline->job.text,
            outcome, timeline->job.text);
    put_field(out, event_at(&page, 0), "program");
    fprintf(out, "</bdi>): <b class=%s>%s</b>%s</h1>\n",
            strcmp(outcome, "finalized") == 0                                    ? "good"
            : strcmp(outcome, "crashed") == 0 || strcmp(outcome, "aborted") == 0 ? "bad"
                                                                                 : "note",
            outcome, timeline->remark);
    if (timeline->skipped > 0)
        fprintf(out, "<p>Left out, as torn or of another version: %s of the journal.</p>\n",
                bh_ras_counted(timeline->skipped, "line").text);
    put_timeline(&page);
    put_table(&page);
    fputs("</html>\n", out);
    free(page.times);
}
