/* The loops of the predefined operators, over the packed form of a basic type. Any thread. */
#ifndef BH_COLL_OP_KERNEL_H
#define BH_COLL_OP_KERNEL_H

#include "coll/op/op.h"

/* Each includes the one before. */
enum bh_instruction_set {
    BH_PORTABLE,
    BH_AVX2,
    BH_AVX512,
    BH_INSTRUCTION_SETS
};

/* The best that this processor has. */
enum bh_instruction_set bh_instruction_set(void);

/* NULL if the standard does not define the operation on that type. */
bh_op_kernel *bh_kernel_find(enum bh_operation operation, const struct bh_datatype *basic,
                             enum bh_instruction_set set);

/* The latest look-up: a small reduction asks several times, and applications repeat theirs. Basic
 * types are never freed, so it never goes stale. */
extern struct bh_kernel_cache {
    const struct bh_datatype *basic;
    enum bh_operation operation;
    bh_op_kernel *kernel;
} bh_kernel_cache BH_HIDDEN;

/* bh_kernel_find for this processor. Under the library lock. */
static inline bh_op_kernel *bh_kernel_of(enum bh_operation operation,
                                         const struct bh_datatype *basic)
{
    if (bh_unlikely(basic != bh_kernel_cache.basic || operation != bh_kernel_cache.operation))
        bh_kernel_cache = (struct bh_kernel_cache){
            basic, operation, bh_kernel_find(operation, basic, bh_instruction_set())};
    return bh_kernel_cache.kernel;
}

#endif
