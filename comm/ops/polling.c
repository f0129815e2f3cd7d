#include "comm/ops/polling.h"

#include <pthread.h>
#include <sys/resource.h>

/* The CPU time that a loop may spend on each poll, and on a yield or a sleep between two, and still
 * do nothing else. They leave room for an interpreter. */
#define TIME_PER_POLL (10 * BH_MICROSECOND)
#define TIME_PER_YIELD (50 * BH_MICROSECOND)
#define TIME_PER_SLEEP (250 * BH_MICROSECOND)

/* Over less than this, an interrupt or the capture of a stack would pass for work. */
#define SHORTEST_SAMPLE (200 * BH_MILLISECOND)

/* A loop that sleeps for longer than this between two polls is taken to have ended. */
#define LONGEST_PAUSE (2500 * BH_MILLISECOND)

enum {
    MAX_DISTINCT = 64 /* polls in one turn of a loop */
};

struct usage {
    uint64_t misses;
    int64_t taken_at, time, sleeps, yields;
};

struct bh_polls bh_polls;

static struct {
    pthread_mutex_t mutex;
    struct bh_wait_state state; /* the union of the distinct polls; `since` the newest of them */
    uint64_t fingerprints[MAX_DISTINCT];
    int distinct;
    int64_t confirmed; /* when the thread was last found to do nothing else */
    int budget;        /* requests that are still to be described */
    struct usage usage;
} loop = {PTHREAD_MUTEX_INITIALIZER};

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * BH_SECOND + time.tv_usec * BH_MICROSECOND;
}

static bool has_only_polled(int64_t at)
{
    struct usage before = loop.usage;
    struct rusage now;
    int64_t polls = (int64_t)(bh_polls.misses - before.misses);

    getrusage(RUSAGE_THREAD, &now);
    loop.usage =
        (struct usage){bh_polls.misses, at, nanoseconds(now.ru_utime) + nanoseconds(now.ru_stime),
                       now.ru_nvcsw, now.ru_nivcsw};
    return loop.usage.time - before.time <
           polls * TIME_PER_POLL + BH_MIN(now.ru_nivcsw - before.yields, polls) * TIME_PER_YIELD +
               BH_MIN(now.ru_nvcsw - before.sleeps, polls) * TIME_PER_SLEEP;
}

/* A transfer that has moved has a new fingerprint, and so begins the wait anew. */
static void remember(const struct bh_wait_state *poll, uint64_t fingerprint)
{
    for (int i = 0; i < loop.distinct; i++)
        if (loop.fingerprints[i] == fingerprint)
            return;
    loop.distinct %= MAX_DISTINCT;
    if (loop.distinct == 0)
        loop.state = *poll;
    else
        bh_wait_state_add_choice(&loop.state, poll);
    loop.state.since = poll->since;
    loop.fingerprints[loop.distinct++] = fingerprint;
}

void bh_poll_describe(const struct bh_request *request, const MPI_Request *handles, int count,
                      bool all)
{
    struct bh_wait_state poll;
    uint64_t fingerprint = bh_wait_state_of(request, handles, count, all, &poll);

    pthread_mutex_lock(&loop.mutex);
    if (poll.since - loop.usage.taken_at >= SHORTEST_SAMPLE) {
        if (has_only_polled(poll.since))
            loop.confirmed = poll.since;
        else
            loop.distinct = 0;
    }
    remember(&poll, fingerprint);
    loop.budget -= BH_MAX(count, 1);
    bh_polls.is_watched = loop.budget > 0;
    pthread_mutex_unlock(&loop.mutex);
}

void bh_polls_watch(bool has_advanced)
{
    pthread_mutex_lock(&loop.mutex);
    loop.distinct = has_advanced ? 0 : loop.distinct;
    loop.budget = MAX_DISTINCT;
    bh_polls.is_watched = true;
    pthread_mutex_unlock(&loop.mutex);
}

bool bh_polls_read(struct bh_wait_state *state)
{
    int64_t age;
    bool is_waiting;

    pthread_mutex_lock(&loop.mutex);
    age = bh_now() - loop.confirmed;
    is_waiting = loop.distinct > 0 && loop.confirmed > loop.state.since && age < LONGEST_PAUSE;
    *state = loop.state;
    pthread_mutex_unlock(&loop.mutex);
    state->since += age; /* what is not yet confirmed does not count */
    state->polls = true;
    return is_waiting;
}
