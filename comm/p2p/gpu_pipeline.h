/* The pipeline of a transfer whose buffer is in device memory. Private to comm/; under the library
 * lock.
 *
 * The message is matched, and its rendezvous begun, like any other's; only its fragments differ.
 * The sender packs each into a staging buffer. A pinned one then leaves in DATA frames, which any
 * receiver takes. If the receiver's buffer is device memory on this node, the staging buffer is
 * device memory too, and is exported: the receiver reads it through CUDA IPC, and releases it.
 * Between nodes it may read it by RDMA instead (gpu_direct.h).
 *
 * So here too only its own process ever touches an application's buffer. An exported staging buffer
 * is not reused until it is released or its importer has failed, whatever became of its transfer.
 *
 * Data read through CUDA IPC is valid only while the exporter's context exists, and exit() or a
 * reset destroys that while the process still lives. So once all staging buffers are released, the
 * sender checks its context and sends FIN, which completes both requests.
 *
 * Nothing here waits in the driver. A transfer issues no work, and a receive sends no CTS, until
 * the work that was in the default stream at its start has run; until then it can end at once. */
#ifndef BH_COMM_P2P_GPU_PIPELINE_H
#define BH_COMM_P2P_GPU_PIPELINE_H

#include "comm/device/view.h"
#include "comm/p2p/transfer.h"
#include "comm/request/drain.h"

enum {
    /* Fragments of a transfer that are under way at once: one for each stage from packing to
     * unpacking, and one to spare. It also bounds the staging buffers that one peer can hold. */
    BH_GPU_PIPELINE_DEPTH = 4
};

/* The detail of a CTS, which asks for exports, and of an IPC_EXPORT frame. */
enum bh_export_kind {
    BH_EXPORT_NONE,
    BH_EXPORT_IPC,
    BH_EXPORT_RDMA
};

struct bh_gpu_pipeline {
    struct bh_transfer *transfer;
    struct bh_view view; /* its GPU is NULL if the buffer could not be located */
    enum bh_gpu_stream stream;
    int error;
    bh_gpu_event default_stream; /* NULL once the work there has run */
    int64_t since;               /* when that was recorded */
    struct bh_list fragments;    /* staging buffers, in order; one with work on it has an event */
    bool has_issued;             /* any work at all */
    bool needs_fin;              /* there was an export, and no FIN yet */

    /* While it waits for its device. */
    struct bh_list link;
    bool (*resume)(struct bh_transfer *transfer);

    /* Of a send. */
    enum bh_export_kind export_kind;
    int packing;                   /* how many fragments it has */
    int exports;                   /* that are not released yet */
    size_t packed;                 /* bytes that were put in fragments */
    struct bh_gpu_buffer *dropped; /* fragments that will not be sent */

    /* Once its transfer has ended with work in the stream. */
    struct bh_drain drain;
    bh_gpu_event last; /* NULL after an error */
};

/* The payload of an IPC_EXPORT frame; FIN has none. */
struct bh_ipc_export {
    struct bh_gpu_ipc_handle ipc_handle;
    uint64_t size;
};

#define bh_transfer_has_pipeline(transfer) (BH_CUDA && bh_unlikely((transfer)->pipeline != NULL))

/* gpu_pipeline.c */

void bh_gpu_pipelines_init(void);
void bh_gpu_pipelines_fini(void);

/* At the start of a transfer: gives it a pipeline, and `release`, if the buffer is in device memory
 * or cannot be located. */
void bh_gpu_pipeline_open(struct bh_transfer *transfer,
                          void (*release)(struct bh_transfer *transfer));

/* For `release`. If work on fragments is pending, or with `has_reads` IPC reads that have not run,
 * the request drains. */
void bh_gpu_pipeline_close(struct bh_transfer *transfer, bool has_reads);

/* False while it waits for the default stream; true also after an error. */
bool bh_gpu_pipeline_is_ready(struct bh_gpu_pipeline *pipeline);

/* Has progress call `resume` until that returns true, which it must if it ends the transfer. */
void bh_gpu_pipeline_wait(struct bh_transfer *transfer,
                          bool (*resume)(struct bh_transfer *transfer));

/* Ends a collective's transfer, and returns true, if bh_device_wait_outcome says so. */
bool bh_gpu_pipeline_gives_up(struct bh_transfer *transfer);

/* Records the event of a fragment after its work, which was issued with the result `error`. */
void bh_gpu_pipeline_note_work(struct bh_gpu_pipeline *pipeline, struct bh_gpu_buffer *fragment,
                               int error);

/* The oldest fragment, if the work on it has run; else NULL. */
struct bh_gpu_buffer *bh_gpu_pipeline_first_done(struct bh_gpu_pipeline *pipeline);

/* NULL for the head of the list. */
static inline struct bh_gpu_buffer *bh_gpu_fragment_at(struct bh_gpu_pipeline *pipeline,
                                                       struct bh_list *link)
{
    return link == &pipeline->fragments ? NULL : bh_container_of(link, struct bh_gpu_buffer, link);
}

/* gpu_send.c */

void bh_gpu_sends_init(void);

/* As bh_gpu_pipeline_open; returns the error. */
int bh_gpu_pipeline_open_send(struct bh_transfer *transfer);

/* An eager send is held back until its device has packed it, and so are later sends that must not
 * overtake it. For a tracked send: returns whether it has taken over queueing it. */
bool bh_gpu_send_hold(struct bh_transfer *transfer);

/* Whether the buffer is in host memory, and no such send is ahead. */
bool bh_gpu_send_may_go(const struct bh_comm *comm, const struct bh_buffer *buffer, int member,
                        const struct bh_coll_scope *collective);

/* The packed message of an eager send that was queued. */
struct bh_buffer bh_gpu_pipeline_eager_copy(const struct bh_transfer *transfer);

/* Takes the detail of its CTS. */
void bh_gpu_pipeline_on_cts(struct bh_transfer *transfer, enum bh_export_kind wanted);

/* The `push` of a send that has its CTS. */
bool bh_gpu_pipeline_push(struct bh_outgoing *outgoing, struct bh_send_queue *queue);

bool bh_gpu_pipeline_on_release(struct bh_peer *from, const struct bh_frame *frame);

/* After the transfers with the peer, or with NULL all transfers, have ended. */
void bh_ipc_exports_reclaim(const struct bh_peer *peer);

/* gpu_receive.c */

void bh_ipc_reads_init(void);

void bh_gpu_pipeline_open_receive(struct bh_transfer *transfer);

/* For a matched receive that is in no table or list; in the second it has an id. */
void bh_gpu_pipeline_take_eager(struct bh_transfer *transfer, const void *data);
void bh_gpu_pipeline_on_rts(struct bh_transfer *transfer, const struct bh_rts *rts);

/* Each returns whether the transfer is now complete. */
bool bh_gpu_pipeline_on_data(struct bh_transfer *transfer, const void *data, size_t size);
bool bh_gpu_pipeline_on_export(struct bh_peer *from, const struct bh_frame *frame,
                               const void *payload);

/* As bh_ipc_exports_reclaim. */
void bh_ipc_reads_reclaim(const struct bh_peer *peer);

#endif
