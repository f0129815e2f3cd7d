/* What the hardware allows, in microseconds. For each argument, a number of bytes, prints the time
 * of a memcpy within one core; for 0, the time that a cache line takes to reach another core. */
#include "timing.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    BATCHES = 11,
    CROSSINGS = 4000,
    BYTES_PER_BATCH = 16 << 20
};

static _Alignas(128) atomic_int line;
static cpu_set_t allowed;

static void pin(int index)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        cpu_set_t one;

        if (!CPU_ISSET(cpu, &allowed) || index-- != 0)
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
}

/* Relaxed: the counter is the only data that the threads share. */
static void pingpong(int first, int end)
{
    for (int turn = first; turn < end; turn += 2) {
        while (atomic_load_explicit(&line, memory_order_relaxed) != turn)
            continue;
        atomic_store_explicit(&line, turn + 1, memory_order_relaxed);
    }
}

static void *answer(void *unused)
{
    pin(1);
    pingpong(1, BATCHES * CROSSINGS);
    return unused;
}

static double time_crossing(void)
{
    double samples[BATCHES];
    pthread_t partner;

    line = 0;
    if (CPU_COUNT(&allowed) < 2 || pthread_create(&partner, NULL, answer, NULL) != 0)
        return 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();

        pingpong(batch * CROSSINGS, (batch + 1) * CROSSINGS);
        samples[batch] = (now() - start) / CROSSINGS;
    }
    pthread_join(partner, NULL);
    return median(samples, BATCHES);
}

static double time_copy(size_t bytes)
{
    /* Volatile, so that the compiler cannot drop a copy. */
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    size_t copies = BYTES_PER_BATCH / (bytes + 256) + 1;
    char *memory = malloc(2 * bytes);
    double samples[BATCHES];

    if (memory == NULL)
        return 0;
    memset(memory, 1, 2 * bytes);
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();

        for (size_t i = 0; i < copies; i++)
            copy(memory, memory + bytes, bytes);
        samples[batch] = (now() - start) / (double)copies;
    }
    free(memory);
    return median(samples, BATCHES);
}

int main(int argc, char **argv)
{
    sched_getaffinity(0, sizeof allowed, &allowed);
    pin(0);
    for (int i = 1; i < argc; i++) {
        size_t bytes = strtoull(argv[i], NULL, 10);

        printf("%zu %.4f\n", bytes, (bytes == 0 ? time_crossing() : time_copy(bytes)) * 1e6);
    }
    return 0;
}
