/* A deterministic simulator for protocols: virtual ranks, virtual time, one queue of events and one
 * seeded source of chance. A schedule is a function of its seed alone, so a seed replays it. */
#ifndef BH_TEST_SIM_SIM_H
#define BH_TEST_SIM_SIM_H

#include "runtime/util/util.h"

struct sim;

/* `data` is aligned to 8 bytes and valid for the call. `from` is `rank` for a posted event. */
typedef void sim_handler(struct sim *sim, int rank, int from, const void *data, size_t size);

struct sim_rank {
    bool crashed;
    int64_t fuse; /* steps left before it crashes; negative for never */
    int64_t sent;
};

struct sim {
    uint64_t seed;
    int64_t now;
    int size;
    struct sim_rank *ranks;
    int64_t sent; /* by all ranks */

    /* For the scenario to set, after sim_populate. */
    void *world;
    int64_t latency;                             /* the usual one of a link; default 1 */
    bool is_erratic;                             /* delays vary, a few by a factor of 1000 */
    void (*on_crash)(struct sim *sim, int rank); /* may run inside the crashing rank's sim_send */

    /* Private. */
    uint64_t random_state, posted;
    struct sim_event **heap;
    size_t count, capacity;
    struct sim_link *links;
};

struct sim_scenario {
    const char *name;
    void (*run)(struct sim *sim); /* one schedule; it fails through SIM_CHECK */
    uint64_t schedules;           /* seeds 0 up to this make the quick slice */
};

/* Arguments: [SCENARIO] [--seed N] [--schedules N] [--trace]. `--seed` alone runs that schedule. */
int sim_main(int argc, char **argv, const struct sim_scenario *scenarios, size_t count);

/* Makes `size` living ranks. Calling it again discards all ranks and events, and rewinds time. */
void sim_populate(struct sim *sim, int size);

uint64_t sim_random(struct sim *sim);
int sim_below(struct sim *sim, int limit);
bool sim_one_in(struct sim *sim, int odds);

/* `usual`, or if the schedule is erratic something around it with a long tail. At least 1. */
int64_t sim_delay(struct sim *sim, int64_t usual);

/* Has `rank` run `handler` with a copy of `data`, unless it has crashed by then. */
void sim_post(struct sim *sim, int rank, int64_t delay, sim_handler *handler, const void *data,
              size_t size);

/* Messages with the same ends and `channel` keep their order, and no others do. A crashed rank
 * sends nothing, and any tail of what it had sent on a link may be lost. */
void sim_send(struct sim *sim, int from, int to, int channel, sim_handler *handler,
              const void *data, size_t size);

void sim_crash(struct sim *sim, int rank);

/* Lets the rank take `steps` more steps. Each event that it handles is one, and so is each send:
 * a handler may thus run on after its rank has crashed, but nothing of that gets out. */
void sim_crash_after(struct sim *sim, int rank, int64_t steps);

/* Runs the events up to time `until`; returns whether none is left. */
bool sim_run(struct sim *sim, int64_t until);

/* Prints a line, with the time, under --trace. */
void sim_trace(const struct sim *sim, const char *format, ...) BH_PRINTF(2);

/* Prints the message and the command that replays the schedule, and exits with 1. */
_Noreturn void sim_fail(const struct sim *sim, const char *format, ...) BH_PRINTF(2);

#define SIM_CHECK(sim, condition, ...) ((condition) ? (void)0 : sim_fail(sim, __VA_ARGS__))

#endif
