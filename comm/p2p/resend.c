/* A resend is a buffer that goes to the same rank again, unchanged. If that rank has read it by CMA
 * it still has it in its cache, and reads it again in half the time of two copies. A few words of
 * the data tell, since after a wrong guess the data arrives all the same. */
#include "comm/p2p/protocol.h"
#include "runtime/transport/shm/crossover.h"

enum {
    REMEMBERED = 256,
    SAMPLES = 3
};

/* By the hash of a buffer's address: its receives by rendezvous, even of the same values. */
static uint32_t receipts[REMEMBERED];

static uint64_t hash_of(const char *address)
{
    return bh_hash(0, (const void *)&address, sizeof address);
}

void bh_resend_note_receive(const struct bh_transfer *transfer)
{
    receipts[hash_of(bh_buffer_contiguous(&transfer->buffer, 0)) % REMEMBERED]++;
}

/* A scan or a reduce would lose the overlap of its operator with the copy. */
static bool would_gain(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    return transfer->size > bh_crossovers[BH_RESEND_COPY_LIMIT] &&
           transfer->size <= bh_copy_limit() && endpoint->can_get && !bh_oversubscribed &&
           !transfer->is_multicast &&
           (transfer->collective == NULL || !bh_sender_is_free(transfer)) &&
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
    hash = hash_of(bytes);
    last = &fingerprints[(hash + (uint64_t)endpoint->peer->index) % REMEMBERED];
    hash = bh_hash(hash, &receipts[hash % REMEMBERED], sizeof *receipts);
    for (size_t i = 0; i < SAMPLES; i++)
        hash =
            bh_hash(hash, bytes + (transfer->size - sizeof hash) * i / (SAMPLES - 1), sizeof hash);
    if (*last == hash)
        return true;
    *last = hash;
    return false;
}
