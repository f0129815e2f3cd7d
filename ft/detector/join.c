#include "ft/detector/join.h"

#include "runtime/control/control.h"

#include <stdlib.h>
#include <string.h>

/* Room for the largest address, and for hundreds of usual ones. */
enum {
    BATCH_BYTES = 128 << 10
};

void bh_join_send_addresses(struct bh_peer *to, uint32_t job, int size)
{
    char *batch = bh_realloc(NULL, BATCH_BYTES);
    size_t filled = 0;

    for (int rank = 0; rank < size; rank++) {
        const struct bh_peer *peer = bh_peer_find(bh_peer_id_of(job, rank));
        const struct bh_address *address = peer == NULL || peer->dead ? NULL : peer->address;

        if (address == NULL)
            continue;
        if (filled + bh_address_size(address) > BATCH_BYTES) {
            bh_control_send(to, BH_CONTROL_DETECTOR, batch, filled);
            filled = 0;
        }
        memcpy(batch + filled, address, bh_address_size(address));
        filled += bh_address_size(address);
    }
    if (filled > 0)
        bh_control_send(to, BH_CONTROL_DETECTOR, batch, filled);
    free(batch);
}

void bh_join_on_addresses(struct bh_peer *from BH_UNUSED, const void *payload, size_t size)
{
    bh_peer_add_all(payload, size);
}
