#include "ras/server/query.h"

#include "ras/agent/gather.h"
#include "ras/agent/timer.h"
#include "ras/journal/job_files.h"
#include "runtime/proc/job.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Reports take up at most a fifth of the time, but for a burst after a quiet spell. */
#define BURST (500 * BH_MILLISECOND)

enum {
    PACE = 5,
    RAW = 2 * BH_RAS_FORMATS, /* the form after each format, terse and verbose */
    FORMS
};

struct bh_ras_batch {
    struct bh_list link;
    struct bh_list queries;
    int64_t began, collected;
    struct bh_ras_gather *gather; /* NULL once the worker runs */

    /* The worker's, until it is joined. */
    pthread_t worker;
    struct event *rendered;
    bool wanted[FORMS];
    struct evbuffer *forms[FORMS];
};

static struct {
    struct bh_list waiting, batches;
    struct event *timer;
    int64_t paid_until; /* the time by which the pace has made up for past reports */
} scheduler;

static struct bh_ras_query *query_of(struct bh_list *link)
{
    return bh_container_of(link, struct bh_ras_query, link);
}

static int form_of(const struct bh_ras_query *query)
{
    return query->wants_snapshot
               ? RAW
               : 2 * (int)query->session->style.format + query->session->style.verbose;
}

/* Only the launcher knows which signal killed a rank. */
static void put_causes(struct evbuffer *snapshot)
{
    json_t *events = bh_ras_job_files_launcher_events();

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        struct bh_ras_cause cause = {
            bh_peer_id_of((uint32_t)strtoul(bh_ras_event_field(event, "job"), NULL, 16),
                          (int)json_integer_value(json_object_get(event, "rank")))};

        snprintf(cause.text, sizeof cause.text, "%s", bh_ras_event_field(event, "cause"));
        if (cause.text[0] != '\0')
            bh_ras_put(snapshot, BH_RAS_CAUSE, &cause, sizeof cause);
    }
    json_decref(events);
}

static struct evbuffer *render(const struct bh_ras_report *report, int form)
{
    struct evbuffer *buffer = NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (out == NULL)
        return NULL;
    bh_ras_render(out, report, (struct bh_ras_style){form / 2, form % 2, .has_nccl_members = true});
    if (fclose(out) == 0 && (buffer = evbuffer_new()) != NULL)
        evbuffer_add(buffer, text, size);
    free(text);
    return buffer;
}

static void render_all(struct bh_ras_batch *batch)
{
    size_t size = evbuffer_get_length(batch->forms[RAW]);
    void *bytes = malloc(size);
    struct bh_ras_snapshot *snapshot = NULL;

    if (bytes != NULL && evbuffer_copyout(batch->forms[RAW], bytes, size) == (ssize_t)size)
        snapshot = bh_ras_snapshot_decode(bytes, size);
    if (snapshot != NULL) {
        struct bh_ras_report *report = bh_ras_classify(snapshot, BH_RAS_STALLED_AFTER);

        for (int form = 0; form < RAW; form++)
            batch->forms[form] = batch->wanted[form] ? render(report, form) : NULL;
        bh_ras_report_free(report);
        bh_ras_snapshot_free(snapshot);
    }
    free(bytes);
}

static void *work(void *argument)
{
    struct bh_ras_batch *batch = argument;

    if (bh_failure_count() > 0)
        put_causes(batch->forms[RAW]);
    bh_ras_put(batch->forms[RAW], BH_RAS_END, NULL, 0);
    if (memchr(batch->wanted, true, RAW) != NULL)
        render_all(batch);
    event_active(batch->rendered, 0, 0);
    return NULL;
}

static void complete_batch(struct bh_ras_batch *batch)
{
    bh_list_remove(&batch->link);
    for (struct bh_list *link; (link = bh_list_pop(&batch->queries)) != NULL;) {
        query_of(link)->batch = NULL;
        query_of(link)->answered(query_of(link), batch->forms[form_of(query_of(link))]);
    }
    for (int form = 0; form < FORMS; form++)
        if (batch->forms[form] != NULL)
            evbuffer_free(batch->forms[form]);
    event_free(batch->rendered);
    free(batch);
    bh_ras_timer_set(scheduler.timer, 0);
}

static void on_rendered(BH_RAS_FIRED, void *argument)
{
    struct bh_ras_batch *batch = argument;
    int64_t collecting = batch->collected - batch->began;
    /* Waiting for a frozen rank costs the job nothing. */
    int64_t cost = (collecting < BH_RAS_FIRST_ROUND ? collecting : 0) + bh_now() - batch->collected;

    pthread_join(batch->worker, NULL);
    scheduler.paid_until = BH_MAX(scheduler.paid_until, batch->began) + PACE * cost;
    complete_batch(batch);
}

static void on_collected(void *argument, struct evbuffer *snapshot)
{
    struct bh_ras_batch *batch = argument;

    batch->gather = NULL;
    batch->collected = bh_now();
    batch->forms[RAW] = snapshot;
    /* The worker inherits this thread's blocked signals. */
    if (pthread_create(&batch->worker, NULL, work, batch) != 0)
        complete_batch(batch);
}

/* For the queries that want what `first` does. */
static void begin_batch(const struct bh_ras_session *first)
{
    struct bh_ras_batch *batch = bh_alloc(sizeof *batch);

    bh_list_init(&batch->queries);
    bh_list_append(&scheduler.batches, &batch->link);
    bh_list_for_each_safe (link, &scheduler.waiting) {
        const struct bh_ras_session *session = query_of(link)->session;

        if (session == first || (session->timeout == first->timeout && session->stacks.token == 0 &&
                                 first->stacks.token == 0)) {
            bh_list_remove(link);
            bh_list_append(&batch->queries, link);
            query_of(link)->batch = batch;
            batch->wanted[form_of(query_of(link))] = true;
        }
    }
    batch->began = bh_now();
    batch->rendered = bh_ras_timer_new(on_rendered, batch);
    batch->gather = bh_ras_gather_begin(first->timeout, &first->stacks, on_collected, batch);
    if (batch->gather == NULL)
        complete_batch(batch);
}

/* One batch at a time, except that one which waits for a silent rank does not hold up the next. */
static void schedule(BH_RAS_FIRED, void *unused BH_UNUSED)
{
    while (!bh_list_is_empty(&scheduler.waiting)) {
        int64_t due = scheduler.paid_until - BURST;

        if (!bh_list_is_empty(&scheduler.batches))
            due = BH_MAX(
                due, bh_container_of(scheduler.batches.previous, struct bh_ras_batch, link)->began +
                         BH_RAS_FIRST_ROUND);
        if (due > bh_now()) {
            bh_ras_timer_set(scheduler.timer, due - bh_now() + BH_MILLISECOND);
            return;
        }
        begin_batch(query_of(scheduler.waiting.next)->session);
    }
}

void bh_ras_query_submit(struct bh_ras_query *query)
{
    bh_assert_service_thread();
    query->batch = NULL;
    bh_list_append(&scheduler.waiting, &query->link);
    bh_ras_timer_set(scheduler.timer, 0);
}

void bh_ras_query_cancel(struct bh_ras_query *query)
{
    struct bh_ras_batch *batch = query->batch;

    bh_assert_service_thread();
    bh_list_remove(&query->link);
    if (batch != NULL && batch->gather != NULL && bh_list_is_empty(&batch->queries)) {
        bh_ras_gather_cancel(batch->gather);
        scheduler.paid_until = BH_MAX(scheduler.paid_until, batch->began + BH_RAS_FIRST_ROUND);
        complete_batch(batch);
    }
}

void bh_ras_queries_init(void)
{
    bh_list_init(&scheduler.waiting);
    bh_list_init(&scheduler.batches);
    scheduler.paid_until = 0;
    scheduler.timer = bh_ras_timer_new(schedule, NULL);
}

void bh_ras_queries_fini(void)
{
    bh_assert(bh_list_is_empty(&scheduler.waiting));
    for (struct bh_list *link; (link = bh_list_pop(&scheduler.batches)) != NULL;) {
        struct bh_ras_batch *batch = bh_container_of(link, struct bh_ras_batch, link);

        bh_assert(batch->gather == NULL);
        pthread_join(batch->worker, NULL);
        complete_batch(batch);
    }
    event_free(scheduler.timer);
    scheduler.timer = NULL;
}
