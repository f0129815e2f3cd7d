#include "ras/agent/tree.h"

#include "ft/detector/driver.h"
#include "runtime/control/control.h"
#include "runtime/control/service.h"

#include <stdlib.h>
#include <string.h>

static struct {
    void (*handlers[BH_RAS_MESSAGE_TYPES])(const struct bh_ras_message *message);
} tree;

bool bh_ras_can_answer(const struct bh_peer *peer)
{
    return !peer->dead && !peer->finalized && peer->address != NULL;
}

static struct bh_ras_set expand(const struct bh_ras_run *runs, uint32_t count)
{
    struct bh_ras_set peers = {0};
    int left = bh_peer_count();

    for (uint32_t run = 0; run < count; run++) {
        for (uint32_t i = 0; i < runs[run].count && left > 0; i++, left--) {
            int index = bh_peer_index_of(bh_ras_run_at(&runs[run], i));

            if (index >= 0)
                bh_ras_set_add(&peers, index);
        }
    }
    return peers;
}

static void on_control(struct bh_peer *from, const void *bytes, size_t size)
{
    const struct bh_ras_envelope *envelope = bytes;
    const struct bh_ras_run *runs = (const void *)(envelope + 1);
    struct bh_ras_message message = {from, envelope};

    if (size < sizeof *envelope || envelope->type >= BH_RAS_MESSAGE_TYPES ||
        tree.handlers[envelope->type] == NULL ||
        envelope->run_count > (size - sizeof *envelope) / sizeof *runs)
        return;
    message.subtree = expand(runs, envelope->run_count);
    message.payload = runs + envelope->run_count;
    message.size = size - sizeof *envelope - envelope->run_count * sizeof *runs;
    tree.handlers[envelope->type](&message);
    free(message.subtree.at);
}

void bh_ras_tree_handle(enum bh_ras_message_type type,
                        void (*handler)(const struct bh_ras_message *message))
{
    tree.handlers[type] = handler;
    bh_control_handle(BH_CONTROL_RAS, on_control);
}

void bh_ras_tree_fini(void)
{
    memset(tree.handlers, 0, sizeof tree.handlers);
}

/* The first of `peers` is the receiver, and the rest its subtree. */
static void send_to_subtree(const int *peers, int count, struct bh_ras_envelope envelope,
                            const void *payload, size_t size)
{
    struct bh_ras_runs runs = {0};
    size_t header_size;
    char *bytes;

    bh_assert_service_thread();
    for (int i = 1; i < count; i++)
        bh_ras_runs_add(&runs, bh_peer_id_at(peers[i]));
    envelope.run_count = (uint32_t)runs.count;
    header_size = sizeof envelope + runs.count * sizeof *runs.runs;
    bytes = bh_realloc(NULL, header_size + size);
    memcpy(bytes, &envelope, sizeof envelope);
    if (runs.count > 0)
        memcpy(bytes + sizeof envelope, runs.runs, header_size - sizeof envelope);
    if (size > 0)
        memcpy(bytes + header_size, payload, size);
    /* What is too large to pass on is asked for again, in smaller subtrees. */
    if (header_size + size <= BH_CONTROL_MAX_PAYLOAD)
        bh_control_send(bh_peer_at(peers[0]), BH_CONTROL_RAS, bytes, header_size + size);
    free(bytes);
    free(runs.runs);
}

void bh_ras_tree_send(struct bh_peer *to, struct bh_ras_envelope envelope, const void *payload,
                      size_t size)
{
    send_to_subtree(&to->index, 1, envelope, payload, size);
}

struct bh_ras_set bh_ras_tree_multicast(const struct bh_ras_set *peers, int fanout,
                                        struct bh_ras_envelope envelope, const void *payload,
                                        size_t size)
{
    struct bh_ras_set roots = {0}, responsive = {0};

    for (int i = 0; i < peers->count; i++) {
        struct bh_peer *peer = bh_peer_if_used(peers->at[i]);

        /* Nothing is known against one that was never used. */
        if (peer == NULL)
            bh_ras_set_add(&responsive, peers->at[i]);
        else if (peer != bh_self && bh_ras_can_answer(peer))
            bh_ras_set_add(bh_ft_detector_silence(peer) > 0 ? &roots : &responsive, peer->index);
    }
    for (int i = 0; i < roots.count; i++)
        send_to_subtree(&roots.at[i], 1, envelope, payload, size);
    for (int first = 0, left = fanout; first < responsive.count; left--) {
        int count = (responsive.count - first + left - 1) / left;

        bh_ras_set_add(&roots, responsive.at[first]);
        send_to_subtree(&responsive.at[first], count, envelope, payload, size);
        first += count;
    }
    free(responsive.at);
    return roots;
}
