/* Long copies, in each kind of store and through the trials between them. */
#include "runtime/transport/shm/streaming.h"
#include "test/unit/expect.h"

#include <stdalign.h>

enum {
    LONGEST = 40000,
    GUARD = 0xa5,
    COPIES = 2000
};

int main(void)
{
    static alignas(BH_CACHE_LINE) unsigned char room[LONGEST + 2 * BH_CACHE_LINE],
        from[2 * LONGEST];
    struct bh_streaming streaming = {0};
    uint64_t state = 0;

    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (unsigned char)(state = bh_hash(state, &i, sizeof i));
    for (int i = 0; i < COPIES; i++) {
        unsigned char *to = room + i / 2 % BH_CACHE_LINE;
        size_t size, offset;

        state = bh_hash(state, &i, sizeof i);
        size = BH_STREAMING_MIN_BYTES + state % (LONGEST - BH_STREAMING_MIN_BYTES);
        offset = (state >> 32) % LONGEST;
        streaming.lead = (int8_t)(i % 2 == 0 ? 2 : -2);
        memset(room, GUARD, sizeof room);
        bh_streaming_copy(&streaming, to, from + offset, size);
        EXPECT(memcmp(to, from + offset, size) == 0);
        for (size_t at = size; at < size + BH_CACHE_LINE; at++)
            EXPECT(to[at] == GUARD);
        EXPECT((streaming.lead > 0) == (i % 2 == 0)); /* one trial does not change the stores */
    }
    return 0;
}
