#include "runtime/util/util.h"

#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

static void *require(void *memory, size_t size)
{
    if (memory == NULL)
        bh_die("cannot allocate %zu bytes: %s", size, bh_explain_errno(ENOMEM));
    return memory;
}

void *bh_alloc(size_t size)
{
    return require(calloc(1, BH_MAX(size, 1)), size);
}

void *bh_realloc(void *memory, size_t size)
{
    return require(realloc(memory, BH_MAX(size, 1)), size);
}

void *bh_memdup(const void *memory, size_t size)
{
    void *copy = bh_realloc(NULL, size);

    if (size > 0)
        memcpy(copy, memory, size);
    return copy;
}

char *bh_strdup(const char *text)
{
    return bh_memdup(text, strlen(text) + 1);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * BH_SECOND + time.tv_nsec;
}

int64_t bh_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t bh_wall_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

void bh_random_bytes(void *bytes, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = getrandom((char *)bytes + filled, size - filled, 0);

        if (got < 0 && errno != EINTR)
            bh_die("cannot read random bytes: %s", bh_explain_errno(errno));
        filled += (size_t)BH_MAX(got, 0);
    }
}

/* FNV-1a, with a final fold so that the low bits depend on the high ones. */
uint64_t bh_hash(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash ^ (hash >> 32);
}
