/* The cache of opened IPC handles. Opening one takes far longer than a copy; and an exporter never
 * reuses a serial number, so an entry is never taken for another buffer. Declared in gpu/gpu.h. */
#include "gpu/driver.h"
#include "runtime/proc/peer.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct import {
    struct bh_list link;
    const struct bh_peer *peer;
    uint64_t serial;
    int64_t ordinal;
    CUdeviceptr address; /* 0 if it could not be opened */
};

static struct import *import_at(struct bh_list *link)
{
    return bh_container_of(link, struct import, link);
}

bool bh_gpu_may_import(const struct bh_gpu *gpu, const struct bh_peer *peer)
{
    bh_list_for_each (link, &gpu->imports)
        if (import_at(link)->peer == peer && import_at(link)->address == 0)
            return false;
    return true;
}

/* A process cannot open its own handles. */
static uintptr_t own_export(const struct bh_gpu *gpu, uint64_t serial)
{
    for (int i = 0; i < gpu->exportable_count; i++)
        if (gpu->exportable[i]->ipc_handle.serial == serial)
            return gpu->exportable[i]->address;
    return 0;
}

static void close_import(struct bh_gpu *gpu, struct import *import)
{
    if (import->address != 0)
        bh_gpu_retire(gpu, BH_GPU_IMPORTED_MEMORY, import->address);
    bh_list_remove(&import->link);
    free(import);
}

/* With `newer`, only the buffers of earlier contexts on its device. */
static void close_imports(const struct bh_peer *peer, const struct bh_gpu_ipc_handle *newer)
{
    for (struct bh_gpu *gpu = bh_gpu_first(); gpu != NULL; gpu = gpu->next) {
        bh_list_for_each_safe (link, &gpu->imports) {
            struct import *import = import_at(link);

            if (import->peer != peer || (newer != NULL && (import->ordinal != newer->ordinal ||
                                                           import->serial >= newer->first_serial)))
                continue;
            bh_trace(BH_LOG_GPU, "closing buffer %d of rank %d", import->serial, peer->rank);
            close_import(gpu, import);
        }
    }
}

uintptr_t bh_gpu_import(struct bh_gpu *gpu, const struct bh_peer *peer,
                        const struct bh_gpu_ipc_handle *ipc_handle)
{
    struct import *import;
    CUipcMemHandle handle;
    int error;

    bh_assert_locked();
    if (gpu->is_gone)
        return 0;
    if (peer == bh_self)
        return own_export(gpu, ipc_handle->serial);
    bh_list_for_each (link, &gpu->imports)
        if (import_at(link)->peer == peer && import_at(link)->serial == ipc_handle->serial)
            return import_at(link)->address;
    close_imports(peer, ipc_handle);
    bh_gpu_free_retired(); /* the new buffer may have the address of an old one */
    import = bh_alloc(sizeof *import);
    import->peer = peer;
    import->serial = ipc_handle->serial;
    import->ordinal = ipc_handle->ordinal;
    bh_list_append(&gpu->imports, &import->link);
    bh_trace(BH_LOG_GPU, "importing buffer %d of rank %d", import->serial, peer->rank);
    memcpy(&handle, ipc_handle->handle, sizeof handle);
    error = BH_CUDA_CALL(gpu, cuIpcOpenMemHandle, &import->address, handle,
                         CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    if (error != MPI_SUCCESS) {
        import->address = 0;
        bh_debug(BH_LOG_GPU, "device memory of rank %d comes through the host: %s", peer->rank,
                 bh_error_explanation(error));
    }
    return import->address;
}

void bh_gpu_drop_imports(struct bh_gpu *gpu)
{
    bh_list_for_each_safe (link, &gpu->imports)
        close_import(gpu, import_at(link));
}

void bh_gpu_forget(const struct bh_peer *peer)
{
    bh_assert_locked();
    close_imports(peer, NULL);
}
