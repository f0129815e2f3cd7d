#include "ras/agent/activity.h"

#include "comm/ops/polling.h"
#include "comm/ops/recorder.h"
#include "ras/agent/load.h"
#include "ras/agent/timer.h"
#include "runtime/proc/job.h"

#include <stdlib.h>
#include <string.h>

/* It bounds how late a loop of polls is noticed, and is as rare as heartbeats are. */
#define TICK (500 * BH_MILLISECOND)

struct period {
    int64_t length;
    bool has_communicated;
    struct bh_wait_time waited;
    int64_t load[BH_RAS_LOADS];
};

static struct {
    struct event *timer;
    int64_t advanced_at, period_began;
    struct period current, past[BH_RAS_PERIODS]; /* the oldest first */
} activity;

static void look(void)
{
    bool has_advanced = bh_recorder_has_advanced();

    if (has_advanced)
        activity.advanced_at = bh_now();
    activity.current.has_communicated |= has_advanced;
    bh_polls_watch(has_advanced);
}

static void add_waits(struct bh_wait_time *sum, const struct bh_wait_time *part)
{
    sum->total += part->total;
    for (int i = 0; i < BH_AWAITED_SLOTS; i++)
        bh_wait_time_merge(sum, part->awaited[i]);
}

static void end_period(int64_t now)
{
    bh_ras_load_take(activity.current.load);
    activity.current.length = now - activity.period_began;
    memmove(activity.past, activity.past + 1, sizeof activity.past - sizeof *activity.past);
    activity.past[BH_RAS_PERIODS - 1] = activity.current;
    activity.current = (struct period){0};
    activity.period_began = now;
}

static void tick(BH_RAS_FIRED, void *unused BH_UNUSED)
{
    struct bh_wait_time waited = bh_wait_time_take();
    int64_t now = bh_now();

    add_waits(&activity.current.waited, &waited);
    look();
    if (now - activity.period_began > BH_RAS_PERIOD - TICK / 2)
        end_period(now);
    bh_ras_timer_set(activity.timer, TICK);
}

static void start(void *unused BH_UNUSED)
{
    bh_ras_load_take((int64_t[BH_RAS_LOADS]){0});
    bh_wait_time_take();
    activity.advanced_at = activity.period_began = bh_now();
    activity.timer = bh_ras_timer_new(tick, NULL);
    bh_ras_timer_set(activity.timer, TICK);
}

void bh_ras_activity_init(void)
{
    bh_ras_load_init();
    bh_service_call(start, NULL);
}

void bh_ras_activity_fini(void)
{
    event_free(activity.timer);
    memset(&activity, 0, sizeof activity);
}

static uint16_t share(int64_t part, int64_t whole)
{
    return whole > 0 ? (uint16_t)(BH_MIN(part, whole) * BH_RAS_WHOLE / whole) : 0;
}

static int longest_first(const void *left, const void *right)
{
    const struct bh_awaited *a = left, *b = right;

    return (a->time < b->time) - (a->time > b->time);
}

struct bh_ras_activity bh_ras_activity_sample(void)
{
    struct bh_ras_activity sample = {.link_rate = bh_process_status_read().link_rate,
                                     .is_oversubscribed = bh_oversubscribed,
                                     .is_steady = true};
    struct period sum = {0};

    look();
    sample.quiet_for = bh_now() - activity.advanced_at;
    for (int i = 0; i < BH_RAS_PERIODS; i++) {
        const struct period *period = &activity.past[i];

        sample.waiting[i] = share(period->waited.total, period->length);
        sample.is_steady &= period->has_communicated;
        sample.span += period->length;
        add_waits(&sum.waited, &period->waited);
        for (int kind = 0; kind < BH_RAS_LOADS; kind++)
            sum.load[kind] += period->load[kind];
    }
    sum.load[BH_RAS_MAJOR_FAULTS] *= BH_SECOND / BH_RAS_WHOLE;
    for (int kind = 0; kind < BH_RAS_LOADS; kind++)
        sample.load[kind] = share(sum.load[kind], sample.span);
    qsort(sum.waited.awaited, BH_AWAITED_SLOTS, sizeof *sum.waited.awaited, longest_first);
    for (int i = 0; i < BH_RAS_AWAITED; i++) {
        const struct bh_awaited *awaited = &sum.waited.awaited[i];

        sample.awaited[i] =
            (struct bh_ras_awaited){awaited->peer != NULL ? awaited->peer->id : BH_RAS_ANYONE,
                                    awaited->context, share(awaited->time, sample.span)};
    }
    return sample;
}
