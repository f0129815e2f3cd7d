#include "cli/run/job/injection.h"

#include "cli/common/loop.h"
#include "cli/run/config/options.h"
#include "cli/run/config/restart.h"
#include "cli/run/iof/output.h"

#include <math.h>
#include <signal.h>

static struct {
    struct bh_proc_table *table; /* NULL before the beginning and after the end */
    void (*signal)(struct bh_rank *rank, int number);
    int64_t began;
    uint64_t draws;
    int chaos_kills;
} faults;

static double seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / BH_SECOND;
}

static void warn(struct bh_fault_injection *injection, const char *who)
{
    injection->is_done = true;
    bh_output_log("warning: %s %d@%g never struck: it means %g seconds after the start, and %s had "
                  "ended by %.2f s",
                  injection->signal == SIGKILL ? "--kill" : "--freeze", injection->rank,
                  seconds(injection->delay), seconds(injection->delay), who,
                  seconds(bh_now() - faults.began));
}

static void inject(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    struct bh_fault_injection *injection = context;

    if (faults.table == NULL || faults.table->ending)
        return;

    struct bh_rank *rank = &faults.table->jobs->ranks[injection->rank];

    if (rank->ended) {
        warn(injection, "that rank");
        return;
    }
    injection->is_done = true;
    rank->stopped_alone |= injection->signal == SIGSTOP;
    faults.signal(rank, injection->signal);
}

/* Uniform in [0, 1), and fixed by the seed. */
static double draw(void)
{
    faults.draws++;
    return (double)(bh_hash((uint64_t)bh_options.chaos.seed, &faults.draws, sizeof faults.draws) >>
                    11) *
           0x1p-53;
}

static bool is_target(const struct bh_rank *rank)
{
    return !rank->ended && !rank->evicted && !rank->finalized && !rank->struck && rank->pid != 0;
}

/* Spares the last rank, since nothing could survive that. */
static void kill_at_random(void)
{
    int count = 0;

    bh_proc_table_for_each (rank, faults.table)
        count += is_target(rank);

    int chosen = (int)(draw() * count);

    bh_proc_table_for_each (rank, faults.table) {
        if (count > 1 && is_target(rank) && chosen-- == 0) {
            rank->struck = true;
            faults.chaos_kills++;
            faults.signal(rank, SIGKILL);
        }
    }
}

/* Independent failures come at exponential intervals. `context` is NULL for the first call. */
static void continue_chaos(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED, void *context)
{
    if (faults.table == NULL || faults.table->ending)
        return;
    if (context != NULL)
        kill_at_random();

    double interval = -log1p(-draw()) * (double)bh_options.chaos.mean;

    bh_loop_once((int64_t)BH_MIN(interval, 0x1p61), continue_chaos, &faults);
}

void bh_injection_begin(struct bh_proc_table *table,
                        void (*signal)(struct bh_rank *rank, int number))
{
    faults.table = table;
    faults.signal = signal;
    faults.began = bh_now();
    faults.draws = (uint64_t)bh_restart_count() << 32;
    if (bh_restart_count() > 0)
        bh_options.injection_count = 0;
    for (int i = 0; i < bh_options.injection_count; i++)
        bh_loop_once(bh_options.injections[i].delay, inject, &bh_options.injections[i]);
    if (bh_options.chaos.mean == 0)
        return;
    bh_output_log("killing ranks at random; to repeat that, give --chaos %g:%d",
                  seconds(bh_options.chaos.mean), bh_options.chaos.seed);
    continue_chaos(-1, 0, NULL);
}

void bh_injection_end(void)
{
    if (faults.table == NULL)
        return;
    faults.table = NULL;
    for (int i = 0; i < bh_options.injection_count; i++)
        if (!bh_options.injections[i].is_done)
            warn(&bh_options.injections[i], "the job");
    if (bh_options.chaos.mean != 0 && faults.chaos_kills == 0)
        bh_output_log(
            "warning: --chaos never struck in the %.2f s of the job; give a shorter time, "
            "and more than one rank",
            seconds(bh_now() - faults.began));
}
