#include "test/sim/sim.h"

#include "runtime/util/hash.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct link_key {
    int from, to, channel;
};

struct sim_link {
    struct link_key key;
    int64_t last_arrival;
    bool is_cut;
    UT_hash_handle hh;
};

struct sim_event {
    int64_t time;
    uint64_t order;
    int rank;
    struct sim_link *link; /* NULL unless it is a message */
    sim_handler *handler;
    size_t size;
    uint64_t data[];
};

static bool tracing;
static char replay_advice[512];

uint64_t sim_random(struct sim *sim)
{
    /* SplitMix64. */
    uint64_t bits = sim->random_state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int sim_below(struct sim *sim, int limit)
{
    return (int)(sim_random(sim) % (uint64_t)limit);
}

bool sim_one_in(struct sim *sim, int odds)
{
    return sim_below(sim, odds) == 0;
}

int64_t sim_delay(struct sim *sim, int64_t usual)
{
    int64_t limit = 2 * BH_MAX(usual, 1);

    if (!sim->is_erratic)
        return BH_MAX(usual, 1);
    for (int i = 0; i < 3 && sim_one_in(sim, 4); i++)
        limit *= 8;
    return 1 + (int64_t)(sim_random(sim) % (uint64_t)limit);
}

static bool precedes(const struct sim_event *a, const struct sim_event *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static struct sim_event *push(struct sim *sim, int rank, int64_t time, sim_handler *handler,
                              const void *data, size_t size)
{
    struct sim_event *event = bh_alloc(sizeof *event + size);
    size_t slot = sim->count++;

    *event = (struct sim_event){time, sim->posted++, rank, NULL, handler, size};
    if (size > 0)
        memcpy(event->data, data, size);
    if (sim->count > sim->capacity) {
        sim->capacity = 2 * sim->count;
        sim->heap = bh_realloc(sim->heap, sim->capacity * sizeof(struct sim_event *));
    }
    for (; slot > 0 && precedes(event, sim->heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
        sim->heap[slot] = sim->heap[(slot - 1) / 2];
    sim->heap[slot] = event;
    return event;
}

static struct sim_event *pop(struct sim *sim)
{
    struct sim_event *first = sim->heap[0], *last = sim->heap[--sim->count];
    size_t slot = 0;

    for (size_t child = 1; child < sim->count; slot = child, child = 2 * slot + 1) {
        if (child + 1 < sim->count && precedes(sim->heap[child + 1], sim->heap[child]))
            child++;
        if (precedes(last, sim->heap[child]))
            break;
        sim->heap[slot] = sim->heap[child];
    }
    sim->heap[slot] = last;
    return first;
}

void sim_post(struct sim *sim, int rank, int64_t delay, sim_handler *handler, const void *data,
              size_t size)
{
    push(sim, rank, sim->now + delay, handler, data, size);
}

void sim_crash(struct sim *sim, int rank)
{
    if (sim->ranks[rank].crashed)
        return;
    sim->ranks[rank].crashed = true;
    sim_trace(sim, "%d crashes", rank);
    if (sim->on_crash != NULL)
        sim->on_crash(sim, rank);
}

void sim_crash_after(struct sim *sim, int rank, int64_t steps)
{
    sim->ranks[rank].fuse = steps;
}

static bool survives_step(struct sim *sim, int rank)
{
    if (sim->ranks[rank].fuse-- == 0)
        sim_crash(sim, rank);
    return !sim->ranks[rank].crashed;
}

static struct sim_link *link_of(struct sim *sim, struct link_key key)
{
    struct sim_link *link;

    HASH_FIND(hh, sim->links, &key, sizeof key, link);
    if (link == NULL) {
        link = bh_alloc(sizeof *link);
        link->key = key;
        HASH_ADD(hh, sim->links, key, sizeof key, link);
    }
    return link;
}

void sim_send(struct sim *sim, int from, int to, int channel, sim_handler *handler,
              const void *data, size_t size)
{
    if (!survives_step(sim, from))
        return;

    struct sim_link *link = link_of(sim, (struct link_key){from, to, channel});
    int64_t arrival = sim->now + sim_delay(sim, sim->latency);

    link->last_arrival = BH_MAX(link->last_arrival, arrival);
    push(sim, to, link->last_arrival, handler, data, size)->link = link;
    sim->ranks[from].sent++;
    sim->sent++;
}

static bool is_lost(struct sim *sim, struct sim_link *link)
{
    if (sim->ranks[link->key.from].crashed && sim_one_in(sim, 4))
        link->is_cut = true;
    return link->is_cut;
}

bool sim_run(struct sim *sim, int64_t until)
{
    while (sim->count > 0 && sim->heap[0]->time <= until) {
        struct sim_event *event = pop(sim);
        struct sim_link *link = event->link;

        sim->now = event->time;
        if ((link == NULL || !is_lost(sim, link)) && survives_step(sim, event->rank))
            event->handler(sim, event->rank, link != NULL ? link->key.from : event->rank,
                           event->data, event->size);
        free(event);
    }
    return sim->count == 0;
}

static void clear(struct sim *sim)
{
    struct sim_link *link = sim->links;

    HASH_CLEAR(hh, sim->links);
    while (link != NULL) {
        struct sim_link *next = link->hh.next;

        free(link);
        link = next;
    }
    for (size_t i = 0; i < sim->count; i++)
        free(sim->heap[i]);
    free(sim->heap);
    free(sim->ranks);
    *sim = (struct sim){.seed = sim->seed, .random_state = sim->random_state, .latency = 1};
}

void sim_populate(struct sim *sim, int size)
{
    clear(sim);
    sim->size = size;
    sim->ranks = bh_alloc((size_t)size * sizeof *sim->ranks);
    for (int rank = 0; rank < size; rank++)
        sim->ranks[rank].fuse = -1;
}

void sim_trace(const struct sim *sim, const char *format, ...)
{
    va_list arguments;

    if (!tracing)
        return;
    va_start(arguments, format);
    printf("%8" PRId64 "  ", sim->now);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void sim_fail(const struct sim *sim, const char *format, ...)
{
    va_list arguments;

    fflush(stdout);
    va_start(arguments, format);
    fprintf(stderr, "seed %" PRIu64 " failed at time %" PRId64 ": ", sim->seed, sim->now);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n%s", replay_advice);
    va_end(arguments);
    _exit(1);
}

/* The code under test may fail by crashing. */
static void on_fault(int number)
{
    if (write(STDERR_FILENO, replay_advice, strlen(replay_advice)) < 0)
        _exit(1);
    signal(number, SIG_DFL);
    raise(number);
}

static void run_schedules(const char *program, const struct sim_scenario *scenario, uint64_t first,
                          uint64_t count)
{
    for (uint64_t seed = first; seed - first < count; seed++) {
        struct sim sim = {.seed = seed, .random_state = seed};

        snprintf(replay_advice, sizeof replay_advice,
                 "replay it with: %s %s --seed %" PRIu64 " --trace\n", program, scenario->name,
                 seed);
        scenario->run(&sim);
        clear(&sim);
    }
    printf("%s: %" PRIu64 " schedules passed\n", scenario->name, count);
}

static bool read_number(const char *text, uint64_t *number)
{
    char *end = NULL;

    if (text == NULL || *text < '0' || *text > '9')
        return false;
    *number = strtoull(text, &end, 10);
    return *end == '\0';
}

static int print_usage(const char *program, const struct sim_scenario *scenarios, size_t count)
{
    fprintf(stderr,
            "usage: %s [SCENARIO] [--seed N] [--schedules N] [--trace]\nscenarios:", program);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, " %s", scenarios[i].name);
    fputc('\n', stderr);
    return 2;
}

int sim_main(int argc, char **argv, const struct sim_scenario *scenarios, size_t count)
{
    const char *name = NULL;
    uint64_t first = 0, schedules = 0;
    bool has_seed = false, has_run = false;

    for (int i = 1; i < argc; i++) {
        bool is_valid = true;

        if (strcmp(argv[i], "--trace") == 0)
            tracing = true;
        else if (strcmp(argv[i], "--seed") == 0)
            is_valid = has_seed = read_number(argv[++i], &first);
        else if (strcmp(argv[i], "--schedules") == 0)
            is_valid = read_number(argv[++i], &schedules) && schedules > 0;
        else if (name == NULL)
            name = argv[i];
        else
            is_valid = false;
        if (!is_valid)
            return print_usage(argv[0], scenarios, count);
    }
    if (has_seed && schedules == 0)
        schedules = 1;
    signal(SIGABRT, on_fault);
    signal(SIGSEGV, on_fault);
    for (size_t i = 0; i < count; i++) {
        if (name != NULL && strcmp(name, scenarios[i].name) != 0)
            continue;
        run_schedules(argv[0], &scenarios[i], first,
                      schedules > 0 ? schedules : scenarios[i].schedules);
        has_run = true;
    }
    return has_run ? 0 : print_usage(argv[0], scenarios, count);
}
