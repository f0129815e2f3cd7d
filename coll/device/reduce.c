#include "coll/device/reduce.h"

_Static_assert((int)BH_GPU_SUM == (int)BH_OP_SUM && (int)BH_GPU_LAND == (int)BH_OP_LAND &&
                   (int)BH_GPU_MAXLOC == (int)BH_OP_MAXLOC,
               "the two lists of operations are alike");

enum structure {
    SCALAR,
    COMPLEX,
    WITH_INTEGER,
    WITH_REAL
};

/* A compound type is looked up by the format of its first member, and by its whole size. */
static const struct {
    enum structure structure;
    enum bh_format format;
    size_t size;
    enum bh_gpu_element element;
} elements[] = {
    {SCALAR, BH_FORMAT_REAL, 4, BH_GPU_float32},
    {SCALAR, BH_FORMAT_REAL, 8, BH_GPU_float64},
    {SCALAR, BH_FORMAT_REAL, 2, BH_GPU_float16},
    {SCALAR, BH_FORMAT_BFLOAT, 2, BH_GPU_bfloat16},
    {SCALAR, BH_FORMAT_SIGNED, 1, BH_GPU_int8},
    {SCALAR, BH_FORMAT_SIGNED, 2, BH_GPU_int16},
    {SCALAR, BH_FORMAT_SIGNED, 4, BH_GPU_int32},
    {SCALAR, BH_FORMAT_SIGNED, 8, BH_GPU_int64},
    {SCALAR, BH_FORMAT_UNSIGNED, 1, BH_GPU_uint8},
    {SCALAR, BH_FORMAT_UNSIGNED, 2, BH_GPU_uint16},
    {SCALAR, BH_FORMAT_UNSIGNED, 4, BH_GPU_uint32},
    {SCALAR, BH_FORMAT_UNSIGNED, 8, BH_GPU_uint64},
    {COMPLEX, BH_FORMAT_REAL, 4, BH_GPU_complex16},
    {COMPLEX, BH_FORMAT_REAL, 8, BH_GPU_complex32},
    {COMPLEX, BH_FORMAT_REAL, 16, BH_GPU_complex64},
    {WITH_INTEGER, BH_FORMAT_SIGNED, 6, BH_GPU_int16_int32},
    {WITH_INTEGER, BH_FORMAT_SIGNED, 8, BH_GPU_int32_int32},
    {WITH_INTEGER, BH_FORMAT_SIGNED, 12, BH_GPU_int64_int32},
    {WITH_INTEGER, BH_FORMAT_REAL, 8, BH_GPU_float32_int32},
    {WITH_INTEGER, BH_FORMAT_REAL, 12, BH_GPU_float64_int32},
    {WITH_REAL, BH_FORMAT_REAL, 8, BH_GPU_float32_float32},
    {WITH_REAL, BH_FORMAT_REAL, 16, BH_GPU_float64_float64},
};

static enum structure structure_of(const struct bh_datatype *basic)
{
    if (basic->member_count == 0)
        return SCALAR;
    if (basic->format == BH_FORMAT_COMPLEX)
        return COMPLEX;
    return basic->members[1].type->format == BH_FORMAT_REAL ? WITH_REAL : WITH_INTEGER;
}

bool bh_device_find_reducer(const struct bh_op *op, const struct bh_datatype *basic,
                            struct bh_gpu_reducer *reducer)
{
    const struct bh_datatype *number;
    enum bh_format format;
    enum structure structure;

    if (!op->predefined)
        return false;
    structure = structure_of(basic);
    number = structure == SCALAR ? basic : basic->members[0].type;
    format = number->format;
    if (format == BH_FORMAT_BYTE || format == BH_FORMAT_LOGICAL)
        format = BH_FORMAT_UNSIGNED;
    for (size_t i = 0; i < BH_COUNT_OF(elements); i++) {
        if (elements[i].structure != structure || elements[i].format != format ||
            elements[i].size != basic->size)
            continue;
        *reducer =
            (struct bh_gpu_reducer){elements[i].element, (enum bh_gpu_operation)op->operation,
                                    basic->size, structure >= WITH_INTEGER ? 1 : number->size};
        return true;
    }
    return false;
}

enum {
    OUT,
    LEFT,
    RIGHT,
    OPERANDS
};

/* A misaligned load would make the device unusable. */
static bool is_ready(const struct bh_view *view, const struct bh_gpu_reducer *reducer)
{
    return bh_view_contiguous(view) != 0 && bh_view_contiguous(view) % reducer->alignment == 0;
}

static int reduce_packed(const struct bh_gpu_reducer *reducer, struct bh_view *views,
                         struct bh_device_work *work)
{
    struct bh_gpu *gpu = views[OUT].gpu;
    size_t size = bh_buffer_size(&views[OUT].buffer);
    size_t unit = reducer->size * BH_GPU_WIDE_BYTES;
    size_t step = (BH_MIN(size, bh_gpu_fragment_size(BH_GPU_EXPORTABLE)) + unit - 1) / unit * unit;
    struct bh_gpu_buffer *block = NULL;
    int error = bh_gpu_buffer_get_scratch(gpu, 2 * step, &block);

    bh_gpu_buffers_add(&work->buffers, block);
    for (size_t offset = 0; error == MPI_SUCCESS && offset < size; offset += step) {
        uintptr_t left = block->address, right = left + step;
        size_t part = BH_MIN(step, size - offset);

        error = bh_view_pack(&views[LEFT], BH_GPU_IN, offset, left, part);
        if (error == MPI_SUCCESS)
            error = bh_view_pack(&views[RIGHT], BH_GPU_IN, offset, right, part);
        if (error == MPI_SUCCESS)
            error = bh_gpu_reduce(gpu, reducer, right, 0, left, right, part);
        if (error == MPI_SUCCESS)
            error = bh_view_unpack(&views[OUT], offset, right, part);
    }
    return error;
}

static int reduce_on_device(const struct bh_gpu_reducer *reducer, struct bh_view *views,
                            struct bh_device_work *work)
{
    work->gpu = views[OUT].gpu;
    for (int i = 0; i < OPERANDS; i++)
        if (!is_ready(&views[i], reducer))
            return reduce_packed(reducer, views, work);
    return bh_gpu_reduce(work->gpu, reducer, bh_view_contiguous(&views[OUT]), 0,
                         bh_view_contiguous(&views[LEFT]), bh_view_contiguous(&views[RIGHT]),
                         bh_buffer_size(&views[OUT].buffer));
}

/* The application's operator may begin operations of its own, which have their own order. */
static int reduce_on_host(const struct bh_op *op, const struct bh_buffer *buffers)
{
    struct bh_host_copy host_copies[OPERANDS] = {0};
    enum bh_gpu_order order = bh_gpu_order;
    enum bh_gpu_order ready = BH_MAX(order, BH_GPU_ORDERED);
    int error = MPI_SUCCESS;

    bh_gpu_order = ready;
    for (int i = 0; i < OPERANDS && error == MPI_SUCCESS; i++)
        error = bh_host_copy_open(&host_copies[i], &buffers[i], i != OUT);
    bh_gpu_order = order;
    if (error == MPI_SUCCESS)
        bh_op_combine(op, buffers[OUT].type, host_copies[OUT].host.base,
                      host_copies[LEFT].host.base, host_copies[RIGHT].host.base,
                      buffers[OUT].count);
    bh_gpu_order = ready;
    for (int i = 0; i < OPERANDS; i++)
        error = bh_host_copy_close(&host_copies[i], i == OUT, error);
    bh_gpu_order = order;
    return error;
}

int bh_device_begin_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                           const void *right, struct bh_device_work *work)
{
    const struct bh_buffer buffers[OPERANDS] = {
        *out, {(void *)left, out->count, out->type}, {(void *)right, out->count, out->type}};
    struct bh_view views[OPERANDS] = {0};
    struct bh_gpu_reducer reducer;
    int error = MPI_SUCCESS;
    bool on_device;

    if (bh_buffer_size(out) == 0)
        return MPI_SUCCESS;
    on_device = bh_device_find_reducer(op, out->type->basic, &reducer);
    for (int i = 0; i < OPERANDS && on_device && error == MPI_SUCCESS; i++) {
        error = bh_view_open(&views[i], &buffers[i]);
        on_device = views[i].gpu != NULL && views[i].gpu == views[OUT].gpu;
    }
    if (error == MPI_SUCCESS)
        error = on_device ? reduce_on_device(&reducer, views, work) : reduce_on_host(op, buffers);
    for (int i = 0; i < OPERANDS; i++)
        bh_view_close_after(&views[i], work);
    return error;
}

int bh_device_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                     const void *right)
{
    const void *bases[OPERANDS] = {out->base, left, right};
    struct bh_device_work work = {0};
    int error = MPI_SUCCESS;

    for (int i = 0; i < OPERANDS && error == MPI_SUCCESS; i++)
        error = bh_device_await_default_stream(
            &(struct bh_buffer){(void *)bases[i], out->count, out->type});
    if (error == MPI_SUCCESS)
        error = bh_device_begin_reduce(op, out, left, right, &work);
    return bh_device_finish(&work, error);
}

static int convert_on_host(const struct bh_buffer *to, const struct bh_buffer *from)
{
    struct bh_host_copy target, source = {0};
    enum bh_gpu_order order = bh_gpu_order;
    int error;

    bh_gpu_order = BH_MAX(order, BH_GPU_ORDERED);
    error = bh_host_copy_open(&target, to, false);
    if (error == MPI_SUCCESS)
        error = bh_host_copy_open(&source, from, true);
    if (error == MPI_SUCCESS)
        bh_convert_floats(&target.host, &source.host);
    error = bh_host_copy_close(&target, true, bh_host_copy_close(&source, false, error));
    bh_gpu_order = order;
    return error;
}

int bh_device_begin_convert(const struct bh_buffer *to, const struct bh_buffer *from,
                            struct bh_device_work *work)
{
    bool narrows = to->type->size < from->type->size;
    const struct bh_buffer *narrow = narrows ? to : from, *wide = narrows ? from : to;
    const struct bh_gpu_conversion job = {
        (uintptr_t)wide->base, (uintptr_t)narrow->base, to->count,
        narrow->type->format == BH_FORMAT_BFLOAT ? BH_GPU_bfloat16 : BH_GPU_float16, narrows};
    struct bh_gpu *gpu, *other;

    if (bh_device_locate(to, &gpu) != MPI_SUCCESS ||
        bh_device_locate(from, &other) != MPI_SUCCESS || gpu == NULL || gpu != other ||
        job.narrow % narrow->type->size != 0)
        return convert_on_host(to, from);
    work->gpu = gpu;
    return bh_gpu_convert(gpu, &job);
}

bool bh_device_can_reduce_on_receive(const struct bh_op *op, const struct bh_buffer *out,
                                     const void *own)
{
    struct bh_gpu_reducer reducer;
    struct bh_gpu *gpu, *other;

    if (bh_gpu_locate((uintptr_t)out->base, &gpu) != MPI_SUCCESS ||
        bh_gpu_locate((uintptr_t)own, &other) != MPI_SUCCESS || gpu != other)
        return false;
    return gpu == NULL || (bh_device_find_reducer(op, out->type->basic, &reducer) &&
                           ((uintptr_t)out->base | (uintptr_t)own) % reducer.alignment == 0);
}

void bh_device_set_reduce_on_receive(struct bh_transfer *transfer, const struct bh_op *op,
                                     const void *own, bool message_is_left)
{
    transfer->device_reduce =
        (struct bh_device_reduce_on_receive){.own = own, .message_is_left = message_is_left};
    bh_device_find_reducer(op, transfer->buffer.type->basic, &transfer->device_reduce.reducer);
}
