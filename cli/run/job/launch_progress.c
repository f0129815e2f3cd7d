#include "cli/run/job/launch_progress.h"

#include "cli/common/launch_status.h"
#include "cli/common/loop.h"

#include <string.h>
#include <unistd.h>

/* Changes come in bursts, and a job that has ended by then needs no launch status. */
#define DELAY (100 * BH_MILLISECOND)

enum {
    MAX_RANGES = 6
};

static struct {
    const struct bh_launch_job *job;
    struct bh_launch_status status;
    struct event *timer;
} progress;

static bool is_alive(int number)
{
    return !progress.job->ranks[number].ended && !progress.job->ranks[number].evicted;
}

static bool is_late(int number)
{
    return number < progress.job->size && is_alive(number) &&
           progress.job->ranks[number].mpi_pid == 0;
}

/* Empty if there are none. */
static struct bh_ras_string format_late_ranks(void)
{
    struct bh_ras_string ranges = {""};
    int count = 0, shown = 0, last = 0;

    for (int first = 0; first < progress.job->size; first++) {
        if (!is_late(first))
            continue;
        for (last = first; is_late(last + 1); last++)
            continue;
        count += last - first + 1;
        if (shown++ < MAX_RANGES)
            bh_ras_append(&ranges, "%s%d%s", shown > 1 ? ", " : "", first,
                          last > first ? bh_ras_format("-%d", last).text : "");
        first = last;
    }
    if (count <= 1)
        return count == 0 ? ranges
                          : bh_ras_format("%s has", bh_rank_name(&progress.job->ranks[last]).text);
    return bh_ras_format("%d ranks (%s%s) have", count, ranges.text,
                         shown > MAX_RANGES ? ", ..." : "");
}

/* A host with a rank that is alive; NULL if this host is one, or there is none. */
static const char *other_host(void)
{
    char own[BH_HOST_BYTES] = "";
    const char *other = NULL;

    gethostname(own, sizeof own - 1);
    for (int number = progress.job->size - 1; number >= 0; number--) {
        if (!is_alive(number))
            continue;
        other = progress.job->ranks[number].host;
        if (strcmp(other, own) == 0)
            return NULL;
    }
    return other;
}

static void write_status(evutil_socket_t fd BH_UNUSED, short what BH_UNUSED,
                         void *context BH_UNUSED)
{
    struct bh_ras_string late = format_late_ranks(), summary;
    const char *host = other_host();

    progress.status.is_starting = late.text[0] != '\0' || host == NULL;
    if (late.text[0] != '\0')
        summary = bh_ras_format("is starting: %s not reached MPI_Init", late.text);
    else if (host != NULL)
        summary = bh_ras_format("has no rank on this node; run this command on %s", host);
    else
        summary =
            bh_ras_format("is starting: all ranks have reached MPI_Init, but none answers yet");
    if (strcmp(summary.text, progress.status.summary.text) == 0)
        return;
    progress.status.summary = summary;
    bh_launch_status_write(&progress.status);
}

void bh_launch_progress_update(void)
{
    if (progress.timer != NULL && !event_pending(progress.timer, EV_TIMEOUT, NULL))
        bh_loop_arm(progress.timer, DELAY);
}

void bh_launch_progress_init(const struct bh_launch_job *first, const char *program)
{
    progress.job = first;
    progress.status = (struct bh_launch_status){progress.job->number, progress.job->size};
    snprintf(progress.status.program, sizeof progress.status.program, "%s", basename(program));
    snprintf(progress.status.started, sizeof progress.status.started, "%.31s",
             bh_ras_time(bh_wall_time()).text);
    progress.timer = bh_loop_timer(write_status, NULL);
    bh_launch_progress_update();
}
