#include "comm/p2p/gpu_direct.h"

#include "comm/p2p/protocol.h"
#include "gpu/direct.h"
#include "runtime/progress/progress.h"
#include "runtime/util/trace.h"

#include <stdlib.h>

/* A failure may have taken the adapter's whole timeout, and ends the host's reads too. */
static const int64_t REST = 30 * BH_SECOND;

struct read {
    struct bh_list link;
    struct bh_rdma_op op;
    struct bh_region *region;
    struct bh_gpu_buffer *fragment; /* NULL if there was none to be had */
    uint64_t serial;
    size_t size;
    bool needs_release;
    struct bh_transfer *transfer; /* NULL once its data is not wanted */
    bh_gpu_fragment_taker *take;
};

struct rest {
    struct bh_list link;
    const struct bh_peer *peer;
    int64_t until;
};

static struct {
    struct bh_list reads, rests;
    struct bh_poller poller; /* registered while there are reads */
} direct;

static struct read *read_at(struct bh_list *link)
{
    return bh_container_of(link, struct read, link);
}

/* Drops the rests that are over by `now`. */
static bool is_resting(const struct bh_peer *peer, int64_t now)
{
    bool found = false;

    bh_list_for_each_safe (link, &direct.rests) {
        struct rest *rest = bh_container_of(link, struct rest, link);

        if (rest->until > now) {
            found |= rest->peer == peer;
            continue;
        }
        bh_list_remove(link);
        free(rest);
    }
    return found;
}

bool bh_gpu_direct_suits(const struct bh_transfer *transfer, size_t size)
{
    return size >= BH_GPU_DIRECT_SHORTEST && bh_rdma_reaches(transfer->peer) &&
           bh_gpu_fragment_size(BH_GPU_EXPORTABLE) >= BH_GPU_DIRECT_SHORTEST &&
           transfer->pipeline->error == MPI_SUCCESS &&
           bh_gpu_direct_works(transfer->pipeline->view.gpu) &&
           !is_resting(transfer->peer, bh_now());
}

/* The bytes of the transfer's reads before `end`. */
static size_t pending_bytes(const struct bh_transfer *transfer, const struct bh_list *end)
{
    size_t size = 0;

    for (struct bh_list *link = direct.reads.next; link != end; link = link->next)
        size += read_at(link)->transfer == transfer ? read_at(link)->size : 0;
    return size;
}

static void start(struct read *read, struct bh_gpu *gpu, const struct bh_rdma_export *export)
{
    read->fragment = bh_gpu_buffer_get_exportable(gpu);
    if (read->fragment != NULL && read->fragment->size >= read->size)
        read->region = bh_gpu_direct_region(read->fragment);
    if (read->region == NULL)
        return;
    read->region->users++;
    read->op.local = read->region->base;
    read->op.region = read->region;
    read->op.remote = export->address;
    read->op.key = &export->key;
    /* A short last fragment is read with what lies behind it. */
    read->op.size = BH_MAX(read->size, BH_GPU_DIRECT_SHORTEST);
    bh_gpu_direct_start(gpu, &read->op);
}

void bh_gpu_direct_read(struct bh_peer *from, const struct bh_frame *frame, const void *payload,
                        struct bh_transfer *transfer, bh_gpu_fragment_taker *take)
{
    struct read *read = bh_alloc(sizeof *read);
    struct bh_rdma_export export;

    memcpy(&export, payload, sizeof export);
    *read = (struct read){.op = {.peer = from, .state = BH_RDMA_FAILED},
                          .serial = export.serial,
                          .size = export.size,
                          .needs_release = true,
                          .take = take};
    /* The exports that were on their way when a read failed are out of place. */
    if (transfer != NULL &&
        frame->match_bits == transfer->moved + pending_bytes(transfer, &direct.reads) &&
        export.size > 0 && export.size <= transfer->request.status.size - frame->match_bits) {
        read->transfer = transfer;
        start(read, transfer->pipeline->view.gpu, &export);
    }
    bh_list_append(&direct.reads, &read->link);
    if (bh_list_is_empty(&direct.poller.link))
        bh_poller_add(&direct.poller);
}

void bh_gpu_direct_detach(const struct bh_transfer *transfer)
{
    bh_list_for_each (link, &direct.reads)
        if (read_at(link)->transfer == transfer)
            read_at(link)->transfer = NULL;
}

static void rest(const struct bh_peer *peer)
{
    struct rest *rest = bh_alloc(sizeof *rest);

    *rest = (struct rest){.peer = peer, .until = bh_now() + REST};
    bh_list_append(&direct.rests, &rest->link);
}

static void end(struct read *read)
{
    struct bh_transfer *transfer = read->transfer;
    struct bh_frame release = {read->serial, .kind = BH_FRAME_IPC_RELEASE};

    bh_list_remove(&read->link);
    if (read->region != NULL)
        read->region->users--;
    if (transfer != NULL && read->op.state == BH_RDMA_DONE) {
        bh_trace(BH_LOG_GPU, "receive %x has read %d bytes by RDMA", transfer->id, read->size);
        if (transfer->pipeline->error == MPI_SUCCESS)
            transfer->pipeline->error = bh_gpu_direct_flush(read->fragment->gpu);
        read->fragment->filled = read->size;
        read->take(transfer, read->fragment);
        read->fragment = NULL;
    } else if (transfer != NULL) {
        release.detail = 1;
        release.match_bits = transfer->moved;
        bh_gpu_direct_detach(transfer);
        if (read->region != NULL)
            rest(read->op.peer);
    }
    bh_gpu_buffer_put(read->fragment);
    if (read->needs_release && !read->op.peer->failed)
        bh_send_queue_send(read->op.peer, &release, NULL);
    free(read);
}

/* Those of one transfer end in order. */
static bool poll_reads(struct bh_poller *poller)
{
    bool any = false;

    bh_list_for_each_safe (link, &direct.reads) {
        struct read *read = read_at(link);

        if (read->op.state == BH_RDMA_PENDING ||
            (read->transfer != NULL && pending_bytes(read->transfer, link) > 0))
            continue;
        end(read);
        any = true;
    }
    if (bh_list_is_empty(&direct.reads))
        bh_list_remove(&poller->link);
    return any;
}

void bh_gpu_direct_init(void)
{
    bh_list_init(&direct.reads);
    bh_list_init(&direct.rests);
    bh_list_init(&direct.poller.link);
    direct.poller.poll = poll_reads;
}

void bh_gpu_direct_reclaim(const struct bh_peer *peer)
{
    bh_list_for_each (link, &direct.reads) {
        struct read *read = read_at(link);

        if (peer != NULL && read->op.peer != peer)
            continue;
        read->transfer = NULL;
        read->needs_release = false;
        if (read->op.state == BH_RDMA_PENDING)
            bh_rdma_abort(read->op.peer);
    }
    if (peer != NULL)
        return;
    while (!bh_list_is_empty(&direct.reads)) {
        bh_rdma_poll();
        poll_reads(&direct.poller);
    }
    is_resting(NULL, INT64_MAX);
    bh_gpu_direct_fini();
}
