/* GPUDirect RDMA: the exports of gpu_pipeline.h between nodes. Private to comm/; under the library
 * lock.
 *
 * The receiver reads an exported staging buffer by RDMA into one of its own, and releases it. So
 * the adapter never touches an application's buffer, and a transfer can end while its reads go on.
 * A read needs no epoch: the buffer stays as it is until the release, and FIN confirms that. When
 * one fails, its release asks for the rest of the message through the host. */
#ifndef BH_COMM_P2P_GPU_DIRECT_H
#define BH_COMM_P2P_GPU_DIRECT_H

#include "comm/p2p/gpu_pipeline.h"
#include "runtime/transport/rdma.h"

/* The payload of an IPC_EXPORT frame whose detail is BH_EXPORT_RDMA. */
struct bh_rdma_export {
    uint64_t serial, address, size;
    struct bh_rdma_key key;
};

void bh_gpu_direct_init(void);

/* Whether it is worth trying for `size` bytes of a transfer that has a pipeline. */
bool bh_gpu_direct_suits(const struct bh_transfer *transfer, size_t size);

/* Gets the fragments of a receive in order, and with them their buffers. */
typedef void bh_gpu_fragment_taker(struct bh_transfer *transfer, struct bh_gpu_buffer *fragment);

/* Begins to read an export, or releases it. `transfer` is NULL if it has ended. */
void bh_gpu_direct_read(struct bh_peer *from, const struct bh_frame *frame, const void *payload,
                        struct bh_transfer *transfer, bh_gpu_fragment_taker *take);

/* For a receive that ends. */
void bh_gpu_direct_detach(const struct bh_transfer *transfer);

/* As bh_ipc_exports_reclaim. */
void bh_gpu_direct_reclaim(const struct bh_peer *peer);

#endif
