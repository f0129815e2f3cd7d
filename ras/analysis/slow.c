/* Finds ranks that hold up a job which still advances: they wait far less than most ranks do,
 * period after period, and are waited for. Imbalance that moves between ranks is no finding. */
#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

#include <stdlib.h>

/* Shares of the time, of BH_RAS_WHOLE. */
enum {
    LEAST_COST = 250,    /* by which most ranks wait more than a slow one */
    MOST_WORK = 700,     /* that most ranks are busy for, of what a slow one is */
    LEAST_AWAITED = 100, /* that some rank waits for it */
    LEAST_LOAD = 100     /* that is named as a cause; 100 major faults a second */
};

struct analysis {
    struct bh_ras_report *report;
    const struct bh_ras_snapshot *snapshot;
    struct bh_ras_set steady; /* those that communicate; spares and helpers at rest do not count */
    int64_t typical[BH_RAS_PERIODS];
};

static const struct bh_ras_activity *activity_of(const struct analysis *analysis, int process)
{
    return analysis->snapshot->processes[process].activity;
}

/* The upper one, so that of two ranks one can be slow. It frees `values`. */
static int median(struct bh_ras_set values)
{
    int middle;

    bh_ras_set_sort(&values);
    middle = values.count > 0 ? values.at[values.count / 2] : 0;
    free(values.at);
    return middle;
}

static int percent_typical(const struct analysis *analysis)
{
    int64_t sum = 0;

    for (int period = 0; period < BH_RAS_PERIODS; period++)
        sum += analysis->typical[period];
    return bh_ras_percent(sum / BH_RAS_PERIODS);
}

/* On an oversubscribed node, waiting for a core is nobody's fault. It overlaps with the waits in
 * MPI, which yield. */
static bool is_busiest(const struct analysis *analysis, const struct bh_ras_activity *activity)
{
    int queued = activity->is_oversubscribed ? activity->load[BH_RAS_QUEUED] : 0;

    for (int period = 0; period < BH_RAS_PERIODS; period++) {
        int64_t usual = BH_RAS_WHOLE - analysis->typical[period];
        int64_t busy = BH_RAS_WHOLE - BH_MAX(activity->waiting[period], queued);

        if (busy - usual < LEAST_COST || usual * BH_RAS_WHOLE > busy * MOST_WORK)
            return false;
    }
    return true;
}

static int share_in_collectives(const struct bh_ras_activity *activity, uint64_t context)
{
    int share = 0;

    for (int i = 0; activity != NULL && i < BH_RAS_AWAITED; i++)
        share += activity->awaited[i].context == context ? activity->awaited[i].share : 0;
    return share;
}

/* A collective waits for all members, whichever of them its algorithm names. */
static bool *find_awaited(const struct analysis *analysis)
{
    const struct bh_ras_snapshot *snapshot = analysis->snapshot;
    bool *is_awaited = bh_alloc((size_t)snapshot->process_count * sizeof(bool));

    for (int i = 0; i < analysis->steady.count; i++) {
        const struct bh_ras_awaited *awaited =
            activity_of(analysis, analysis->steady.at[i])->awaited;

        for (int j = 0; j < BH_RAS_AWAITED; j++) {
            int peer = bh_ras_find_process(snapshot, awaited[j].peer);

            if (peer >= 0 && awaited[j].share >= LEAST_AWAITED)
                is_awaited[peer] = true;
        }
    }
    for (const struct bh_ras_comm *comm = snapshot->comms;
         comm < snapshot->comms + snapshot->comm_count; comm++) {
        bool waits = false;

        for (int i = 0; i < comm->size && !waits; i++)
            waits = share_in_collectives(activity_of(analysis, comm->members[i].process),
                                         comm->context) >= LEAST_AWAITED;
        for (int i = 0; i < comm->size && waits; i++)
            is_awaited[comm->members[i].process] = true;
    }
    return is_awaited;
}

/* The first that applies: each of the others also shows as waiting for a core. */
static void append_cause(struct bh_ras_string *message, const struct bh_ras_activity *activity)
{
    const uint16_t *load = activity->load;

    if (load[BH_RAS_THROTTLED] >= LEAST_LOAD)
        bh_ras_append(message, "; its CPU quota throttled it for %d%% of the time",
                      bh_ras_percent(load[BH_RAS_THROTTLED]));
    else if (load[BH_RAS_TOO_HOT] >= LEAST_LOAD)
        bh_ras_append(message, "; its core was throttled by heat for %d%% of the time",
                      bh_ras_percent(load[BH_RAS_TOO_HOT]));
    else if (load[BH_RAS_MAJOR_FAULTS] >= LEAST_LOAD)
        bh_ras_append(message, "; it is swapping or paging, with %s%d major faults a second",
                      load[BH_RAS_MAJOR_FAULTS] >= BH_RAS_WHOLE ? "over " : "",
                      load[BH_RAS_MAJOR_FAULTS]);
    else if (load[BH_RAS_QUEUED] >= 2 * LEAST_LOAD && !activity->is_oversubscribed)
        bh_ras_append(message, "; it shares its core, and waited for it %d%% of the time",
                      bh_ras_percent(load[BH_RAS_QUEUED]));
}

static void add_slow_ranks(const struct analysis *analysis, struct bh_ras_set slow, int slowest)
{
    const struct bh_ras_activity *activity = activity_of(analysis, slowest);
    int own = bh_ras_percent(bh_ras_waiting_share(activity)), usual = percent_typical(analysis);
    struct bh_ras_string message = bh_ras_format(
        "%s %s the job %d%% of its time: in the last %s most ranks waited for %d%% of it, and %s "
        "for %d%%",
        bh_ras_format_who(analysis->snapshot, &slow).text,
        slow.count == 1 ? "is slow, and costs" : "are slow, and cost", usual - own,
        bh_ras_duration(activity->span).text, usual,
        bh_ras_format_rank(analysis->snapshot, slowest).text, own);

    append_cause(&message, activity);
    bh_ras_add_finding(analysis->report, BH_RAS_FOUND_SLOW_RANK, slow, message.text);
}

static void find_busy_ranks(const struct analysis *analysis)
{
    bool *is_awaited = find_awaited(analysis);
    struct bh_ras_set slow = {0};
    int slowest = -1;

    for (int i = 0; i < analysis->steady.count; i++) {
        int process = analysis->steady.at[i];
        const struct bh_ras_activity *activity = activity_of(analysis, process);

        if (!is_awaited[process] || !is_busiest(analysis, activity))
            continue;
        bh_ras_set_add(&slow, process);
        if (slowest < 0 ||
            bh_ras_waiting_share(activity) < bh_ras_waiting_share(activity_of(analysis, slowest)))
            slowest = process;
    }
    if (slowest >= 0)
        add_slow_ranks(analysis, slow, slowest);
    free(is_awaited);
}

/* Behind a slow link a rank waits as much as the rest, so only the rate tells which it is. */
static void find_slow_links(const struct analysis *analysis)
{
    struct bh_ras_set rates = {0}, slow = {0};
    int usual, least = INT32_MAX;

    for (int period = 0; period < BH_RAS_PERIODS; period++)
        if (analysis->typical[period] < LEAST_COST)
            return;
    for (int i = 0; i < analysis->steady.count; i++)
        bh_ras_set_add(&rates, activity_of(analysis, analysis->steady.at[i])->link_rate);
    usual = median(rates);
    for (int i = 0; i < analysis->steady.count; i++) {
        int rate = activity_of(analysis, analysis->steady.at[i])->link_rate;

        if (rate > 0 && rate <= usual / 2) {
            bh_ras_set_add(&slow, analysis->steady.at[i]);
            least = BH_MIN(least, rate);
        }
    }
    if (slow.count > 0)
        bh_ras_add_finding(analysis->report, BH_RAS_FOUND_SLOW_RANK, slow,
                           bh_ras_format("%s %s a slow link, of %d Mb/s where most ranks have %d, "
                                         "and most ranks wait for %d%% of the time",
                                         bh_ras_format_who(analysis->snapshot, &slow).text,
                                         slow.count == 1 ? "has" : "have", least, usual,
                                         percent_typical(analysis))
                               .text);
}

void bh_ras_find_slow_ranks(struct bh_ras_report *report)
{
    struct analysis analysis = {report, report->snapshot};

    for (int i = 0; i < analysis.snapshot->process_count; i++)
        if (activity_of(&analysis, i) != NULL && activity_of(&analysis, i)->is_steady)
            bh_ras_set_add(&analysis.steady, i);
    for (int period = 0; period < BH_RAS_PERIODS; period++) {
        struct bh_ras_set shares = {0};

        for (int i = 0; i < analysis.steady.count; i++)
            bh_ras_set_add(&shares, activity_of(&analysis, analysis.steady.at[i])->waiting[period]);
        analysis.typical[period] = median(shares);
    }
    find_busy_ranks(&analysis);
    find_slow_links(&analysis);
    free(analysis.steady.at);
}
