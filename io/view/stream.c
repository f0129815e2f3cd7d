#include "io/view/stream.h"

#include "comm/device/view.h"
#include "runtime/util/log.h"

#include "coll/engine/memory.h"

#include <stdlib.h>

static int allocate(struct bh_file_stream *stream, size_t size)
{
    free(stream->staging);
    stream->staging = malloc(size);
    stream->capacity = stream->staging != NULL ? size : 0;
    if (stream->staging == NULL)
        return bh_error(MPI_ERR_NO_MEM, "no memory to stage %zu bytes; access less at a time",
                        size);
    return MPI_SUCCESS;
}

/* Between the buffer and `size` bytes of its whole staged form. */
static int convert(struct bh_file_stream *stream, size_t size, size_t *transferred)
{
    struct bh_buffer bytes = bh_buffer_of_bytes(stream->whole, size);
    struct bh_host_copy copy = {.host = stream->buffer};
    int error = MPI_SUCCESS;

    *transferred = size;
    if (stream->datarep->kind == BH_DATAREP_NATIVE)
        return stream->is_write ? bh_buffer_copy_anywhere(&bytes, &stream->buffer, size)
                                : bh_buffer_copy_anywhere(&stream->buffer, &bytes, size);
    if (bh_gpu_is_possible())
        error = bh_host_copy_open(&copy, &stream->buffer, true);
    if (error == MPI_SUCCESS)
        error = stream->is_write ? bh_datarep_encode(stream->datarep, &copy.host, stream->whole)
                                 : bh_datarep_decode(stream->datarep, &copy.host, stream->layout,
                                                     stream->whole, size, transferred);
    return bh_gpu_is_possible() ? bh_host_copy_close(&copy, !stream->is_write, error) : error;
}

static int measure(struct bh_file_stream *stream)
{
    const struct bh_datarep *datarep = stream->datarep;
    struct bh_datarep_conversion conversion = stream->is_write ? datarep->write : datarep->read;
    int64_t size;
    int error = bh_datarep_layout(datarep, stream->buffer.type, &stream->layout);

    if (error != MPI_SUCCESS)
        return error;
    if (__builtin_mul_overflow(stream->buffer.count, stream->layout->size, &size))
        return bh_error(MPI_ERR_COUNT, "the data would take over 2^63 bytes in the file");
    if (datarep->kind == BH_DATAREP_USER && conversion.function == NULL &&
        conversion.large_function == NULL && stream->layout->size != stream->buffer.type->size)
        return bh_error(MPI_ERR_CONVERSION,
                        "\"%s\" changes the size of the datatype, but has no conversion function",
                        datarep->name);
    stream->size = (size_t)size;
    return MPI_SUCCESS;
}

int bh_file_stream_open(struct bh_file_stream *stream, const struct bh_buffer *buffer,
                        const struct bh_datarep *datarep, bool is_write)
{
    int error;

    *stream = (struct bh_file_stream){.is_write = is_write, .buffer = *buffer, .datarep = datarep};
    bh_datatype_retain(buffer->type);
    error = measure(stream);
    if (error != MPI_SUCCESS || stream->size == 0)
        return error;
    if (datarep->kind == BH_DATAREP_NATIVE && bh_buffer_is_on_host(buffer)) {
        if (buffer->type->contiguous)
            stream->whole = bh_displace(buffer->base, buffer->type->true_lb);
        return MPI_SUCCESS;
    }
    error = allocate(stream, stream->size);
    stream->whole = stream->staging;
    return error == MPI_SUCCESS && is_write ? convert(stream, stream->size, &(size_t){0}) : error;
}

int bh_file_stream_reserve(struct bh_file_stream *stream, size_t size)
{
    size = BH_MIN(size, stream->size);
    return stream->whole != NULL || size <= stream->capacity ? MPI_SUCCESS : allocate(stream, size);
}

char *bh_file_stream_part(struct bh_file_stream *stream, size_t at, size_t size)
{
    if (stream->whole != NULL)
        return stream->whole + at;
    bh_assert(size <= stream->capacity);
    if (stream->is_write)
        bh_buffer_pack(&stream->buffer, at, stream->staging, size);
    return stream->staging;
}

void bh_file_stream_store(struct bh_file_stream *stream, size_t at, size_t size)
{
    if (stream->whole == NULL && !stream->is_write)
        bh_buffer_unpack(&stream->buffer, at, stream->staging, size);
}

int bh_file_stream_close(struct bh_file_stream *stream, int error, size_t moved,
                         size_t *transferred)
{
    *transferred = stream->is_write && moved > 0 ? bh_buffer_size(&stream->buffer) : moved;
    if (error == MPI_SUCCESS && !stream->is_write && moved > 0 && stream->whole != NULL &&
        stream->whole == stream->staging)
        error = convert(stream, moved, transferred);
    if (error != MPI_SUCCESS)
        *transferred = 0;
    free(stream->staging);
    if (stream->layout != NULL)
        bh_datatype_release(stream->layout);
    bh_datatype_release(stream->buffer.type);
    return error;
}
