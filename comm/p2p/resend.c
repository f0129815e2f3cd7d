#include "comm/p2p/resend.h"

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
    return transfer->size > BH_MAX(bh_crossovers[BH_RESEND_COPY_LIMIT], endpoint->eager_limit) &&
           transfer->size <= bh_copy_limit() && endpoint->can_get && !bh_oversubscribed &&
           !transfer->is_multicast &&
           (transfer->collective == NULL || !bh_sender_is_free(transfer)) &&
           transfer->buffer.type->contiguous && !bh_gpu_is_possible();
}

bool bh_resend_is_unchanged(const char *bytes, size_t size, const struct bh_peer *peer)
{
    static uint64_t fingerprints[REMEMBERED];
    uint64_t hash = hash_of(bytes);
    uint64_t *last = &fingerprints[(hash + (uint64_t)peer->index) % REMEMBERED];

    hash = bh_hash(hash, &receipts[hash % REMEMBERED], sizeof *receipts);
    for (size_t i = 0; i < SAMPLES; i++)
        hash = bh_hash(hash, bytes + (size - sizeof hash) * i / (SAMPLES - 1), sizeof hash);
    if (*last == hash)
        return true;
    *last = hash;
    return false;
}

bool bh_resend_detect(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint)
{
    return would_gain(transfer, endpoint) &&
           bh_resend_is_unchanged(bh_buffer_contiguous(&transfer->buffer, 0), transfer->size,
                                  endpoint->peer);
}
