#include "runtime/util/trace.h"

#include "runtime/util/log.h"

#include <inttypes.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum level {
    LEVEL_OFF,
    LEVEL_DEBUG,
    LEVEL_TRACE
};

enum {
    LINE_BYTES = 256
};

struct record {
    int64_t time;
    const char *format;
    int32_t component, thread;
    int64_t values[BH_TRACE_VALUES];
};

union record_words {
    struct record record;
    uint64_t words[sizeof(struct record) / sizeof(uint64_t)];
};

/* A sequence lock: the one writer counts a record as begun before it stores the words, and as
 * written afterwards. Rings are never freed; that of an ended thread goes to the next new one. */
struct ring {
    struct ring *next;
    atomic_bool is_taken;
    int thread;
    _Atomic(uint64_t) begun, written;
    _Atomic(uint64_t) records[BH_TRACE_RECORDS][sizeof(struct record) / sizeof(uint64_t)];
};

#define COMPONENT_NAME(NAME, name) #name,
#define COMPONENT_IN_LIST(NAME, name) ", " #name
static const char *const component_names[] = {BH_COMPONENTS(COMPONENT_NAME) "all"};
static const char *const level_names[] = {"off", "debug", "trace"};

static struct {
    enum level levels[BH_COMPONENT_COUNT];
    atomic_int rank;
    _Atomic(struct ring *) rings;
    pthread_once_t key_once;
    pthread_key_t key; /* of the thread's ring */
} trace = {.rank = -1, .key_once = PTHREAD_ONCE_INIT};

static _Thread_local struct ring *own_ring;

static int find_name(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(name, names[i]) == 0)
            return (int)i;
    return -1;
}

static int apply_item(char *item, const char *text)
{
    const char *name = strsep(&item, ":");
    int component = find_name(name, component_names, BH_COUNT_OF(component_names));
    int level = item == NULL ? LEVEL_DEBUG : find_name(item, level_names, BH_COUNT_OF(level_names));

    if (component < 0)
        return bh_error(
            MPI_ERR_ARG,
            "BULKHEAD_LOG=%.100s: `%.40s` is not a component; choose among: all" BH_COMPONENTS(
                COMPONENT_IN_LIST),
            text, name);
    if (level < 0)
        return bh_error(MPI_ERR_ARG,
                        "BULKHEAD_LOG=%.100s: `%.40s` is not a level; choose off, debug or trace",
                        text, item);
    for (int i = 0; i < BH_COMPONENT_COUNT; i++)
        if (component == i || component == BH_COMPONENT_COUNT)
            trace.levels[i] = (enum level)level;
    return MPI_SUCCESS;
}

int bh_trace_configure(const char *text, bool verbose)
{
    char *items = bh_strdup(text != NULL ? text : ""), *rest = items, *item;
    size_t length = 0;
    int error = MPI_SUCCESS;

    for (int i = 0; i < BH_COMPONENT_COUNT; i++)
        trace.levels[i] = verbose ? LEVEL_DEBUG : LEVEL_OFF;
    for (const char *at = items; *at != '\0'; at++)
        if (strchr(" \t\r\n", *at) == NULL)
            items[length++] = *at;
    items[length] = '\0';
    while (error == MPI_SUCCESS && (item = strsep(&rest, ",")) != NULL)
        if (*item != '\0')
            error = apply_item(item, text);
    free(items);
    return error;
}

void bh_trace_set_rank(int rank)
{
    trace.rank = rank;
}

void bh_debug(enum bh_component component, const char *format, ...)
{
    va_list arguments;

    if (trace.levels[component] < LEVEL_DEBUG)
        return;
    va_start(arguments, format);
    bh_vlog(format, arguments);
    va_end(arguments);
}

static void release_ring(void *ring)
{
    own_ring = NULL;
    ((struct ring *)ring)->is_taken = false;
}

static void create_key(void)
{
    pthread_key_create(&trace.key, release_ring);
}

static BH_COLD struct ring *take_ring(void)
{
    struct ring *ring = trace.rings;

    while (ring != NULL && atomic_exchange(&ring->is_taken, true))
        ring = ring->next;
    if (ring == NULL) {
        ring = bh_alloc(sizeof *ring);
        ring->is_taken = true;
        ring->next = trace.rings;
        while (!atomic_compare_exchange_weak(&trace.rings, &ring->next, ring))
            continue;
    }
    ring->thread = gettid();
    pthread_once(&trace.key_once, create_key);
    pthread_setspecific(trace.key, ring);
    return own_ring = ring;
}

static void format_record(const struct record *record, char line[LINE_BYTES])
{
    int rank = trace.rank, used = rank < 0 ? 0 : snprintf(line, LINE_BYTES, "rank %d ", rank);
    int next_value = 0;

    used += snprintf(line + used, (size_t)(LINE_BYTES - used),
                     "[%" PRId64 ".%06" PRId64 " tid %d] %s: ", record->time / BH_SECOND,
                     record->time % BH_SECOND / BH_MICROSECOND, record->thread,
                     component_names[record->component]);
    for (const char *at = record->format; *at != '\0' && used < LINE_BYTES - 1; at++) {
        if (*at == '%' && (at[1] == 'd' || at[1] == 'x') && next_value < BH_TRACE_VALUES)
            used += snprintf(line + used, (size_t)(LINE_BYTES - used),
                             *++at == 'd' ? "%" PRId64 : "%" PRIx64, record->values[next_value++]);
        else
            line[used++] = *at;
    }
    line[BH_MIN(used, LINE_BYTES - 1)] = '\0';
}

static BH_COLD void print_record(const struct record *record)
{
    char line[LINE_BYTES];

    format_record(record, line);
    bh_log("%s", line);
}

void bh_trace_record(enum bh_component component, const char *format, const int64_t *values)
{
    struct ring *ring = bh_likely(own_ring != NULL) ? own_ring : take_ring();
    uint64_t number = atomic_load_explicit(&ring->written, memory_order_relaxed);
    union record_words new = {{bh_now(), format, component, ring->thread}};

    memcpy(new.record.values, values, sizeof new.record.values);
    /* Each release pairs with an acquire in copy_record. */
    atomic_store_explicit(&ring->begun, number + 1, memory_order_relaxed);
    for (size_t i = 0; i < BH_COUNT_OF(new.words); i++)
        atomic_store_explicit(&ring->records[number % BH_TRACE_RECORDS][i], new.words[i],
                              memory_order_release);
    atomic_store_explicit(&ring->written, number + 1, memory_order_release);
    if (bh_unlikely(trace.levels[component] == LEVEL_TRACE))
        print_record(&new.record);
}

/* False if the writer has come round to the record meanwhile. */
static bool copy_record(struct ring *ring, uint64_t number, struct record *record)
{
    union record_words copy;

    for (size_t i = 0; i < BH_COUNT_OF(copy.words); i++)
        copy.words[i] = atomic_load_explicit(&ring->records[number % BH_TRACE_RECORDS][i],
                                             memory_order_acquire);
    *record = copy.record;
    return ring->begun - number <= BH_TRACE_RECORDS;
}

static int by_time(const void *left, const void *right)
{
    const struct record *a = left, *b = right;

    return (a->time > b->time) - (a->time < b->time);
}

void bh_trace_read(void (*visit)(const char *line, void *argument), void *argument)
{
    struct record *records = NULL;
    size_t count = 0;

    for (struct ring *ring = trace.rings; ring != NULL; ring = ring->next) {
        uint64_t end = ring->written;

        records = bh_realloc(records, (count + BH_TRACE_RECORDS) * sizeof *records);
        for (uint64_t number = end - BH_MIN(end, BH_TRACE_RECORDS); number < end; number++)
            count += copy_record(ring, number, &records[count]);
    }
    if (count > 0)
        qsort(records, count, sizeof *records, by_time);
    for (size_t i = 0; i < count; i++) {
        char line[LINE_BYTES];

        format_record(&records[i], line);
        visit(line, argument);
    }
    free(records);
}

static void log_line(const char *line, void *unused BH_UNUSED)
{
    bh_log("%s", line);
}

void bh_trace_dump(void)
{
    bh_trace_read(log_line, NULL);
}
