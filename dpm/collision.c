#include "dpm/collision.h"

#include <string.h>

struct identity {
    bh_peer_id id;
    uint64_t nonce;
};

void *bh_collision_list(size_t offset, size_t *size)
{
    int count = bh_peer_count();
    char *list = bh_alloc(offset + (size_t)count * sizeof(struct identity)), *end = list + offset;

    for (int i = 0; i < count; i++) {
        const struct bh_address *address = bh_peer_address_at(i);

        if (address != NULL)
            end = mempcpy(end, &(struct identity){address->id, address->nonce},
                          sizeof(struct identity));
    }
    *size = (size_t)(end - list);
    return list;
}

bool bh_collision_find(const void *list, size_t size, uint32_t *job)
{
    struct identity theirs;

    for (size_t at = 0; at + sizeof theirs <= size; at += sizeof theirs) {
        memcpy(&theirs, (const char *)list + at, sizeof theirs);

        const struct bh_peer *peer = bh_peer_find(theirs.id);
        const struct bh_address *ours = peer != NULL ? peer->address : NULL;

        if (ours != NULL && ours->nonce != theirs.nonce) {
            *job = bh_job_of(theirs.id);
            return true;
        }
    }
    return false;
}
