/* Reduction operators. Under the library lock; a kernel may run on any thread. */
#ifndef BH_COLL_OP_OP_H
#define BH_COLL_OP_OP_H

#include "comm/datatype/datatype.h"

enum bh_operation {
    BH_OP_SUM,
    BH_OP_PROD,
    BH_OP_MIN,
    BH_OP_MAX,
    BH_OP_LAND,
    BH_OP_LOR,
    BH_OP_LXOR,
    BH_OP_BAND,
    BH_OP_BOR,
    BH_OP_BXOR,
    BH_OP_MINLOC,
    BH_OP_MAXLOC,
    BH_OP_OTHER /* the application's, or one for windows only */
};

struct bh_op {
    struct bh_object object;
    bool predefined;
    bool commutative;
    const char *name;
    enum bh_operation operation;
    /* The application's operator has one of the two. */
    MPI_User_function *function;
    MPI_User_function_c *large_function;
};

/* NULL unless `handle` is a live operator. */
struct bh_op *bh_op_from_handle(MPI_Op handle);

/* The one reference is the application's, whose handle is op->object.handle; bh_op_free takes both
 * back. */
struct bh_op *bh_op_create(MPI_User_function *function, MPI_User_function_c *large_function,
                           bool commutative);
void bh_op_free(struct bh_op *op);

/* Both do nothing to a predefined operator. */
void bh_op_retain(struct bh_op *op);
void bh_op_release(struct bh_op *op);

/* Finds the operator and checks that it can reduce `type`; else MPI_ERR_OP, with a message. */
int bh_op_check(MPI_Op handle, const struct bh_datatype *type, struct bh_op **op);

/* out = left op right, for `count` elements of `type` at each base. `out` may be `left` or `right`.
 * The operator has passed bh_op_check. The application's operators are cheapest with `out ==
 * right`. They run without the lock, so the caller holds references to `op` and `type`. */
void bh_op_combine(const struct bh_op *op, struct bh_datatype *type, void *out, const void *left,
                   const void *right, size_t count);

/* As bh_op_combine, on arrays that need no alignment. But for the payload of a NaN, an
 * element's result has the same bits wherever it lies, and with every instruction set. */
typedef void bh_op_kernel(void *out, const void *left, const void *right, size_t count);

/* Between two host arrays of one length: of float32, and of float16 or bfloat16. */
void bh_convert_floats(const struct bh_buffer *to, const struct bh_buffer *from);

/* NULL unless the operator is predefined, and the type is predefined and contiguous. */
bh_op_kernel *bh_op_kernel_for(const struct bh_op *op, const struct bh_datatype *type);

#endif
