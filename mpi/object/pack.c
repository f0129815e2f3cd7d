/* Packing and unpacking, in the native representation and in external32. */
#include "comm/datatype/signature.h"
#include "comm/device/view.h"
#include "comm/p2p/gpu_order.h"
#include "mpi/api/check.h"

#include <inttypes.h>
#include <string.h>

enum direction {
    PACK,
    UNPACK
};

/* The packed side of a call. */
struct packed {
    const void *bytes;
    MPI_Count size;
    enum direction direction;
    bool external;
};

static int check_datarep(const char *datarep)
{
    if (strcmp(datarep, "external32") != 0)
        return bh_error(MPI_ERR_UNSUPPORTED_DATAREP, "datarep must be \"external32\"");
    return MPI_SUCCESS;
}

static int check_size(const struct bh_datatype *type, MPI_Count count, bool external)
{
    MPI_Count size;

    if (count < 0)
        return bh_error(MPI_ERR_COUNT, "the count, %" PRId64 ", is negative", count);
    if (__builtin_mul_overflow(count, external ? type->external_size : type->size, &size))
        return bh_error(MPI_ERR_COUNT, "the size of %" PRId64 " elements overflows", count);
    return MPI_SUCCESS;
}

static int copy(const struct bh_buffer *buffer, const struct bh_buffer *bytes, struct packed packed)
{
    bool packing = packed.direction == PACK;
    int error = bh_device_await(buffer, NULL);

    if (error == MPI_SUCCESS)
        error = bh_device_await(bytes, NULL);
    if (error != MPI_SUCCESS)
        return error;
    if (!packed.external)
        return packing ? bh_buffer_copy_anywhere(bytes, buffer, bytes->count)
                       : bh_buffer_copy_anywhere(buffer, bytes, bytes->count);
    if (bh_gpu_is_possible())
        return bh_device_convert(buffer, bytes, packing);
    if (packing)
        return bh_buffer_pack_external(buffer, bytes->base);
    bh_buffer_unpack_external(buffer, bytes->base);
    return MPI_SUCCESS;
}

static int convert(const struct bh_buffer *buffer, struct packed packed, MPI_Count *position)
{
    const char *name = packed.direction == PACK ? "outbuf" : "inbuf";
    MPI_Count size = (MPI_Count)(buffer->count * (packed.external ? buffer->type->external_size
                                                                  : buffer->type->size));
    struct bh_buffer bytes;
    int error;

    if (*position < 0 || *position > packed.size)
        return bh_error(MPI_ERR_ARG,
                        "position %" PRId64 " is outside the buffer of %" PRId64 " bytes",
                        *position, packed.size);
    if (size > packed.size - *position)
        return bh_error(MPI_ERR_TRUNCATE,
                        "the data take %" PRId64 " bytes, but %s has only %" PRId64
                        " after position",
                        size, name, packed.size - *position);
    if (size == 0)
        return MPI_SUCCESS;
    if (packed.bytes == NULL)
        return bh_error(MPI_ERR_BUFFER, "%s is NULL", name);
    bytes = bh_buffer_of_bytes((const char *)packed.bytes + *position, (size_t)size);
    error = copy(buffer, &bytes, packed);
    if (error == MPI_SUCCESS)
        *position += size;
    return error;
}

#include "mpi/object/pack.inc"
