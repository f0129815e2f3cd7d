#include "coll/op/op.h"

#include "coll/op/kernel.h"
#include "comm/datatype/contents.h"
#include "runtime/progress/progress.h"
#include "runtime/util/log.h"

#include <limits.h>
#include <stdlib.h>

enum {
    STAGING_BYTES = 4096
};

#define PREDEFINED(op, what)                                                                       \
    {                                                                                              \
        .predefined = true, .commutative = (what) != BH_OP_OTHER,                                  \
        .object = {BH_OBJECT_OP, .handle = (op)}, .name = #op, .operation = (what)                 \
    }

static struct bh_op predefined[] = {
    PREDEFINED(MPI_SUM, BH_OP_SUM),       PREDEFINED(MPI_MAX, BH_OP_MAX),
    PREDEFINED(MPI_MIN, BH_OP_MIN),       PREDEFINED(MPI_PROD, BH_OP_PROD),
    PREDEFINED(MPI_LAND, BH_OP_LAND),     PREDEFINED(MPI_LOR, BH_OP_LOR),
    PREDEFINED(MPI_LXOR, BH_OP_LXOR),     PREDEFINED(MPI_BAND, BH_OP_BAND),
    PREDEFINED(MPI_BOR, BH_OP_BOR),       PREDEFINED(MPI_BXOR, BH_OP_BXOR),
    PREDEFINED(MPI_MINLOC, BH_OP_MINLOC), PREDEFINED(MPI_MAXLOC, BH_OP_MAXLOC),
    PREDEFINED(MPI_REPLACE, BH_OP_OTHER), PREDEFINED(MPI_NO_OP, BH_OP_OTHER),
};

struct bh_op *bh_op_from_handle(MPI_Op handle)
{
    for (size_t i = 0; i < BH_COUNT_OF(predefined); i++)
        if (predefined[i].object.handle == handle)
            return &predefined[i];
    return bh_handle_object(BH_OBJECT_OP, handle);
}

struct bh_op *bh_op_create(MPI_User_function *function, MPI_User_function_c *large_function,
                           bool commutative)
{
    struct bh_op *op = bh_alloc(sizeof *op);

    bh_object_init(&op->object, BH_OBJECT_OP);
    op->commutative = commutative;
    op->name = "the program's operator";
    op->operation = BH_OP_OTHER;
    op->function = function;
    op->large_function = large_function;
    bh_handle_hand_out(&op->object);
    return op;
}

void bh_op_free(struct bh_op *op)
{
    bh_handle_take_back(&op->object);
    bh_op_release(op);
}

void bh_op_retain(struct bh_op *op)
{
    if (!op->predefined)
        bh_object_retain(&op->object);
}

void bh_op_release(struct bh_op *op)
{
    if (op->predefined || !bh_object_release(&op->object))
        return;
    bh_handle_retire(&op->object);
    free(op);
}

bh_op_kernel *bh_op_kernel_for(const struct bh_op *op, const struct bh_datatype *type)
{
    return type->predefined && type->contiguous ? bh_kernel_of(op->operation, type->basic) : NULL;
}

int bh_op_check(MPI_Op handle, const struct bh_datatype *type, struct bh_op **checked)
{
    struct bh_op *op = bh_op_from_handle(handle);

    if (op == NULL)
        return bh_handle_reject(MPI_ERR_OP, "op", handle == MPI_OP_NULL, "operator");
    if (op->predefined && op->operation == BH_OP_OTHER)
        return bh_error(MPI_ERR_OP, "%s serves one-sided calls only", op->name);
    if (op->predefined && type->size > 0) {
        if (type->basic == NULL)
            return bh_error(MPI_ERR_OP, "%s cannot reduce a mix of basic types; use MPI_Op_create",
                            op->name);
        if (bh_kernel_of(op->operation, type->basic) == NULL)
            return bh_error(MPI_ERR_OP, "%s is not defined on %s", op->name,
                            type->basic->properties.name);
    }
    *checked = op;
    return MPI_SUCCESS;
}

/* In integers, since the base may be MPI_BOTTOM. */
static void *displace(const void *base, MPI_Aint offset)
{
    return (void *)((uintptr_t)base + (uintptr_t)offset);
}

static void combine_in_stages(bh_op_kernel *kernel, const struct bh_buffer *out,
                              const struct bh_buffer *left, const struct bh_buffer *right)
{
    char a[STAGING_BYTES], b[STAGING_BYTES];
    size_t unit = out->type->basic->size, step = STAGING_BYTES / unit * unit;
    size_t size = bh_buffer_size(out);

    for (size_t offset = 0; offset < size; offset += step) {
        size_t part = BH_MIN(step, size - offset);

        bh_buffer_pack(left, offset, a, part);
        bh_buffer_pack(right, offset, b, part);
        kernel(b, a, b, part / unit);
        bh_buffer_unpack(out, offset, b, part);
    }
}

static void call_user_function(const struct bh_op *op, const void *left,
                               const struct bh_buffer *right)
{
    struct bh_datatype *type = right->type;
    size_t step = op->function != NULL ? INT_MAX : right->count;
    struct bh_lock_hold hold;

    /* The function may ask about a type that the application frees while the reduction goes on. */
    bh_datatype_retain(type);
    bh_datatype_to_handle(type);
    hold = bh_lock_drop();
    for (size_t done = 0; done < right->count; done += step) {
        MPI_Aint offset = (MPI_Aint)done * type->extent;
        MPI_Count large_length = (MPI_Count)BH_MIN(step, right->count - done);
        int length = (int)BH_MIN(large_length, INT_MAX);
        MPI_Datatype handle = type->object.handle;

        if (op->function != NULL)
            op->function(displace(left, offset), displace(right->base, offset), &length, &handle);
        else
            op->large_function(displace(left, offset), displace(right->base, offset), &large_length,
                               &handle);
    }
    bh_lock_resume(hold);
    if (!type->predefined)
        bh_datatype_free(type);
}

/* Copies a buffer into new memory, with the same layout and alignment, and returns that memory.
 * It covers the padding too, since an operator may assign whole structs. */
static void *copy_to_temporary(struct bh_buffer *buffer)
{
    const struct bh_datatype *type = buffer->type;
    struct bh_buffer original = *buffer;
    MPI_Aint span = (MPI_Aint)(buffer->count - 1) * type->extent;
    MPI_Aint low = BH_MIN(type->true_lb, type->lb) + BH_MIN(span, 0);
    MPI_Aint high =
        BH_MAX(type->true_lb + type->true_extent, type->lb + type->extent) + BH_MAX(span, 0);
    void *memory;

    low -= (MPI_Aint)((uintptr_t)displace(buffer->base, low) % _Alignof(max_align_t));
    memory = bh_realloc(NULL, (size_t)(high - low));
    buffer->base = displace(memory, -low);
    bh_buffer_copy(buffer, &original, bh_buffer_size(buffer));
    return memory;
}

/* The operands keep their order even for a commutative operator, so that all ranks agree. */
static void combine_by_user_function(const struct bh_op *op, const struct bh_buffer *out,
                                     struct bh_buffer left, const struct bh_buffer *right)
{
    void *memory = out->base == left.base ? copy_to_temporary(&left) : NULL;

    bh_buffer_copy(out, right, bh_buffer_size(out));
    call_user_function(op, left.base, out);
    free(memory);
}

void bh_op_combine(const struct bh_op *op, struct bh_datatype *type, void *out, const void *left,
                   const void *right, size_t count)
{
    struct bh_buffer result = {out, count, type};
    struct bh_buffer a = {(void *)left, count, type}, b = {(void *)right, count, type};

    if (count == 0 || type->size == 0)
        return;
    if (!op->predefined)
        combine_by_user_function(op, &result, a, &b);
    else if (type->predefined && type->contiguous)
        bh_kernel_of(op->operation, type->basic)(out, left, right, count);
    else if (type->contiguous)
        bh_kernel_of(op->operation, type->basic)(
            displace(out, type->true_lb), displace(left, type->true_lb),
            displace(right, type->true_lb), count * (type->size / type->basic->size));
    else
        combine_in_stages(bh_kernel_of(op->operation, type->basic), &result, &a, &b);
}
