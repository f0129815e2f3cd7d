#include "runtime/transport/shm/streaming.h"

#include "runtime/util/assert.h"

#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>

enum {
    /* A prime, so that the trials do not always fall on the same fragment of a message. */
    COPIES_BETWEEN_TRIALS = 31,
    TRIAL_BYTES = 16 << 10,
    /* An interrupt can decide a trial, so it takes several to change the stores. */
    MAX_LEAD = 3
};

static void stream(char *to, const char *from, size_t size)
{
    size_t whole = size & -(size_t)BH_CACHE_LINE;

    for (size_t line = 0; line < whole; line += BH_CACHE_LINE)
#pragma GCC unroll 4
        for (size_t at = line; at < line + BH_CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
    memcpy(to + whole, from + whole, size - whole);
    _mm_sfence();
}

/* When all earlier stores are done. */
static int64_t settled_now(void)
{
    _mm_mfence();
    return bh_now();
}

/* Copies `half` bytes in each way. */
static void run_trial(struct bh_streaming *streaming, char *to, const char *from, size_t half)
{
    int64_t start = settled_now(), middle;

    memcpy(to, from, half);
    middle = settled_now();
    stream(to + half, from + half, half);
    if (settled_now() - middle < middle - start)
        streaming->lead = (int8_t)BH_MIN(streaming->lead + 1, MAX_LEAD);
    else
        streaming->lead = (int8_t)BH_MAX(streaming->lead - 1, 1 - MAX_LEAD);
}

void bh_streaming_copy(struct bh_streaming *streaming, void *to, const void *from, size_t size)
{
    size_t done = -(uintptr_t)to % BH_CACHE_LINE;

    bh_assert(size >= BH_STREAMING_MIN_BYTES);
    memcpy(to, from, done);
    if (++streaming->copies == COPIES_BETWEEN_TRIALS) {
        size_t half = BH_MIN(size - done, TRIAL_BYTES) / 2 & -(size_t)BH_CACHE_LINE;

        streaming->copies = 0;
        run_trial(streaming, (char *)to + done, (const char *)from + done, half);
        done += 2 * half;
    }
    if (streaming->lead > 0)
        stream((char *)to + done, (const char *)from + done, size - done);
    else
        memcpy((char *)to + done, (const char *)from + done, size - done);
}

#else

void bh_streaming_copy(struct bh_streaming *streaming BH_UNUSED, void *to, const void *from,
                       size_t size)
{
    memcpy(to, from, size);
}

#endif
