#include "ras/agent/history.h"

#include "ft/detector/driver.h"
#include "ras/agent/node_leader.h"
#include "ras/agent/timer.h"
#include "ras/agent/tree.h"
#include "ras/journal/job_files.h"
#include "runtime/util/trace.h"

#include <pthread.h>
#include <stdlib.h>

/* Events come during a recovery, which this work must not slow: it starts when that is over. An
 * event soon after a flush doubles the delay, so an application that revokes and shrinks in a loop
 * gets the longest, and its oldest events drop. */
#define DELAY (25 * BH_MILLISECOND)
#define LONGEST_DELAY (250 * BH_MILLISECOND)

enum {
    KEPT = 256
};

/* No initializer may be other than zero, which would put the ring into the library's file. */
static struct {
    pthread_mutex_t lock;
    struct event *timer; /* NULL after bh_ras_history_fini */
    bool is_due;
    int64_t flushed_at, delay;
    struct bh_ras_event ring[KEPT];
    uint64_t ids[KEPT];
    bool to_announce[KEPT];
    uint64_t recorded; /* events so far */

    pthread_mutex_t journal_lock; /* taken before `lock`; keeps the batches in order */
    bool keeps_journal;
    uint64_t journaled;

    /* The service thread's. */
    void (*poll)(void);
    bh_ras_event_sink *watchers;
    uint64_t flushed;
} history = {.lock = PTHREAD_MUTEX_INITIALIZER, .journal_lock = PTHREAD_MUTEX_INITIALIZER};

struct batch {
    struct bh_ras_event *events;
    int count;
};

static int by_time(const void *left, const void *right)
{
    const struct bh_ras_event *a = left, *b = right;

    return (a->wall_time > b->wall_time) - (a->wall_time < b->wall_time);
}

/* Copies the events from `*next` on that are still kept and below `end`, and advances `*next`. */
static struct batch take(uint64_t *next, uint64_t end, bool only_to_announce)
{
    struct batch batch = {0};

    pthread_mutex_lock(&history.lock);
    end = BH_MIN(end, history.recorded);
    for (uint64_t i = BH_MAX(*next, history.recorded - BH_MIN(history.recorded, KEPT)); i < end;
         i++)
        if (!only_to_announce || history.to_announce[i % KEPT])
            *bh_ras_push(batch.events, batch.count) = history.ring[i % KEPT];
    pthread_mutex_unlock(&history.lock);
    *next = end;
    if (batch.count > 1)
        qsort(batch.events, (size_t)batch.count, sizeof *batch.events, by_time);
    return batch;
}

static void deliver(struct batch batch, bh_ras_event_sink *sink, void *argument)
{
    for (int i = 0; i < batch.count; i++)
        sink(&batch.events[i], argument);
    free(batch.events);
}

void bh_ras_history_record(const struct bh_ras_event *event, bool announce)
{
    bool is_known = false;

    pthread_mutex_lock(&history.lock);
    for (uint64_t i = 0; i < BH_MIN(history.recorded, KEPT); i++)
        is_known |= history.ids[i] == event->id;
    if (!is_known) {
        history.ring[history.recorded % KEPT] = *event;
        history.ids[history.recorded % KEPT] = event->id;
        history.to_announce[history.recorded++ % KEPT] = announce;
    }
    pthread_mutex_unlock(&history.lock);
}

void bh_ras_history_schedule(void)
{
    pthread_mutex_lock(&history.lock);
    if (!history.is_due && history.timer != NULL) {
        history.is_due = true;
        history.delay = bh_now() - history.flushed_at < DELAY
                            ? BH_MIN(2 * history.delay, LONGEST_DELAY)
                            : DELAY;
        bh_ras_timer_set(history.timer, history.delay);
    }
    pthread_mutex_unlock(&history.lock);
}

/* A new node leader first writes all events that it knows, since its predecessor may have failed
 * before writing them. */
static void write_journal(bool is_writer)
{
    pthread_mutex_lock(&history.journal_lock);
    history.keeps_journal |= is_writer;
    if (history.keeps_journal) {
        struct batch batch = take(&history.journaled, UINT64_MAX, false);

        bh_ras_job_files_append(batch.events, batch.count);
        free(batch.events);
    }
    pthread_mutex_unlock(&history.journal_lock);
}

void bh_ras_history_save(bool force)
{
    write_journal(force || bh_ras_is_node_leader(NULL));
}

static void multicast(const struct bh_ras_set *peers, const struct bh_ras_event *events,
                      size_t count)
{
    free(bh_ras_tree_multicast(peers, BH_RAS_FANOUT,
                               (struct bh_ras_envelope){BH_RAS_MESSAGE_EVENTS}, events,
                               count * sizeof *events)
             .at);
}

static void announce(struct batch batch)
{
    struct bh_ras_set everyone = {0};

    if (batch.count == 0)
        return;
    for (int i = 0; i < bh_peer_count(); i++)
        bh_ras_set_add(&everyone, i);
    multicast(&everyone, batch.events, (size_t)batch.count);
    free(everyone.at);
    free(batch.events);
}

static void on_announcement(const struct bh_ras_message *message)
{
    const struct bh_ras_event *events = message->payload;
    size_t count = message->size / sizeof *events;

    multicast(&message->subtree, events, count);
    for (size_t i = 0; i < count; i++)
        if (bh_ras_event_is_valid(&events[i]))
            bh_ras_history_record(&events[i], false);
    bh_ras_history_schedule();
}

static bool is_silent(const struct bh_peer *peer)
{
    return bh_ft_detector_silence(peer) > 0;
}

void bh_ras_history_flush(void)
{
    uint64_t first = history.flushed;

    bh_assert_service_thread();
    pthread_mutex_lock(&history.lock);
    history.flushed_at = bh_now();
    if (history.delay == LONGEST_DELAY)
        bh_trace(BH_LOG_RAS, "burst of %d events; flushes are delayed for longer",
                 history.recorded - history.flushed);
    pthread_mutex_unlock(&history.lock);
    deliver(take(&history.flushed, UINT64_MAX, false), history.watchers, NULL);
    announce(take(&first, history.flushed, true));
    write_journal(bh_ras_is_node_leader(is_silent));
}

static void on_timer(BH_RAS_FIRED, void *unused BH_UNUSED)
{
    /* Cleared before the poll, so that an event which the poll misses sets the timer again. */
    pthread_mutex_lock(&history.lock);
    history.is_due = false;
    pthread_mutex_unlock(&history.lock);
    history.poll();
    bh_ras_history_flush();
}

void bh_ras_history_replay(bh_ras_event_sink *sink, void *argument)
{
    bh_assert_service_thread();
    deliver(take(&(uint64_t){0}, history.flushed, false), sink, argument);
}

void bh_ras_history_put(struct evbuffer *out)
{
    struct batch batch = take(&(uint64_t){0}, UINT64_MAX, false);

    bh_ras_put(out, BH_RAS_EVENTS, batch.events, (size_t)batch.count * sizeof *batch.events);
    free(batch.events);
}

void bh_ras_history_init(const struct bh_ras_event *start, void (*poll)(void),
                         bh_ras_event_sink *sink)
{
    history.delay = DELAY;
    history.poll = poll;
    history.watchers = sink;
    bh_ras_history_record(start, false);
    history.timer = bh_ras_timer_new(on_timer, NULL);
    bh_ras_tree_handle(BH_RAS_MESSAGE_EVENTS, on_announcement);
}

void bh_ras_history_fini(void)
{
    bh_ras_history_flush();
    pthread_mutex_lock(&history.lock);
    event_free(history.timer);
    history.timer = NULL;
    history.is_due = false;
    history.recorded = history.flushed = 0;
    pthread_mutex_unlock(&history.lock);

    pthread_mutex_lock(&history.journal_lock);
    history.keeps_journal = false;
    history.journaled = 0;
    pthread_mutex_unlock(&history.journal_lock);
}
