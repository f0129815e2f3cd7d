#include "coll/stream/stream.h"

#include "comm/object/info.h"
#include "runtime/progress/thread.h"
#include "runtime/util/log.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static struct {
    bool has_thread;
    /* The signals of the probes of freed streams, which a stream may still have to write. */
    struct bh_gpu_buffer *probes;
} streams;

/* The inverse of MPIX_Info_set_hex. */
static bool read_hex(const char *text, void *value, size_t size)
{
    if (text == NULL || strlen(text) != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++, text += 2) {
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        ((unsigned char *)value)[i] =
            (unsigned char)strtol((char[]){text[0], text[1], 0}, NULL, 16);
    }
    return true;
}

static int open_cuda(struct bh_mpi_stream *stream, const struct bh_info *info, const char *type)
{
    void *handle;
    int error = MPI_SUCCESS;

    if (strcmp(type, "cudaStream_t") != 0 && strcmp(type, "CUstream") != 0)
        return bh_error(MPI_ERR_INFO_VALUE, "the stream's type is \"%s\"; use cudaStream_t", type);
    if (!read_hex(bh_info_get(info, "value"), (void *)&handle, sizeof handle))
        return bh_error(MPI_ERR_INFO_VALUE,
                        "the key \"value\" does not hold a cudaStream_t; use "
                        "MPIX_Info_set_hex(info, \"value\", &stream, sizeof stream)");
    if (!BH_CUDA || !bh_gpu_is_enabled() || !bh_gpu_is_present())
        return bh_error(MPI_ERR_UNSUPPORTED_OPERATION, "a CUDA stream cannot be used: %s",
                        !BH_CUDA               ? "Bulkhead was built without CUDA"
                        : !bh_gpu_is_enabled() ? "BULKHEAD_GPU is off"
                                               : "this process has not loaded NVIDIA's driver");
    if (!read_hex(bh_info_get(info, "bulkhead_store_status"), (void *)&stream->store_status,
                  sizeof stream->store_status))
        stream->store_status = NULL;
    /* It stays to the end, since operations may outlast the stream's handle. */
    if (!streams.has_thread)
        error = bh_progress_thread_retain();
    streams.has_thread = error == MPI_SUCCESS;
    return BH_CUDA && error == MPI_SUCCESS ? bh_gpu_app_stream_open(&stream->cuda, handle) : error;
}

int bh_mpi_stream_create(const struct bh_info *info, struct bh_mpi_stream **stream)
{
    const char *type = info != NULL ? bh_info_get(info, "type") : NULL;
    struct bh_mpi_stream *made = bh_alloc(sizeof *made);
    int error = type != NULL ? open_cuda(made, info, type) : MPI_SUCCESS;

    bh_object_init(&made->object, BH_OBJECT_STREAM);
    if (error == MPI_SUCCESS)
        *stream = made;
    else
        bh_mpi_stream_release(made);
    return error;
}

void bh_mpi_stream_release(struct bh_mpi_stream *stream)
{
    if (!bh_object_release(&stream->object))
        return;
    bh_gpu_buffers_add(&streams.probes, stream->cuda.probe);
    bh_handle_retire(&stream->object);
    free(stream);
}

void bh_mpi_stream_attach(struct bh_comm *comm, struct bh_mpi_stream *stream)
{
    struct bh_stream_comm *layer = comm->layers[BH_LAYER_STREAM] = bh_alloc(sizeof *layer);
    struct bh_info *hints = bh_info_create();

    layer->stream = stream;
    if (stream != NULL)
        bh_object_retain(&stream->object);
    /* At every member, whatever its stream, since they must choose the same algorithms. */
    bh_info_set(hints, "bulkhead_buffers", "device");
    bh_comm_add_hints(comm, hints);
    bh_info_destroy(hints);
}

static void detach(struct bh_comm *comm)
{
    struct bh_stream_comm *layer = bh_stream_comm_of(comm);

    if (layer != NULL && layer->stream != NULL)
        bh_mpi_stream_release(layer->stream);
    free(layer);
    comm->layers[BH_LAYER_STREAM] = NULL;
}

void bh_stream_comms_init(void)
{
    bh_comm_observe(&(struct bh_comm_observer){.destroyed = detach});
}

/* The pool only retires them now, and freeing waits for the device. */
void bh_stream_comms_fini(void)
{
    if (BH_CUDA)
        bh_gpu_buffers_put(&streams.probes);
}
