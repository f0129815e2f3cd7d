/* A resend is a buffer that goes to the same rank again, unchanged. If that rank has read it by CMA
 * it still has it in its cache, and reads it again in half the time of two copies. A few words of
 * the data tell, since a wrong guess only costs time. */
#include "comm/p2p/protocol.h"
#include "runtime/transport/shm/crossover.h"

enum {
    REMEMBERED = 256,
    SAMPLES = 3
};

static bool would_gain(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    return transfer->size > bh_crossovers[BH_RESEND_COPY_LIMIT] &&
           transfer->size <= bh_copy_limit() && endpoint->can_get && !bh_oversubscribed &&
           !bh_send_can_pipeline(transfer) && !transfer->is_multicast &&
           transfer->buffer.type->contiguous && !bh_gpu_is_possible();
}

bool bh_resend_detect(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    static uint64_t fingerprints[REMEMBERED];
    const char *bytes;
    uint64_t hash, *last;

    if (!would_gain(transfer, endpoint))
        return false;
    bytes = bh_buffer_contiguous(&transfer->buffer, 0);
    hash = bh_hash((uintptr_t)endpoint, (const void *)&bytes, sizeof bytes);
    last = &fingerprints[hash % REMEMBERED];
    for (size_t i = 0; i < SAMPLES; i++)
        hash =
            bh_hash(hash, bytes + (transfer->size - sizeof hash) * i / (SAMPLES - 1), sizeof hash);
    if (*last == hash)
        return true;
    *last = hash;
    return false;
}
