/* Reductions on buffers that may be in device memory. Under the library lock, and only if
 * bh_gpu_is_possible(). */
#ifndef BH_COLL_DEVICE_REDUCE_H
#define BH_COLL_DEVICE_REDUCE_H

#include "coll/op/op.h"
#include "comm/device/view.h"
#include "comm/p2p/transfer.h"

/* False for the application's operators, and for numbers of more than 64 bits. */
bool bh_device_find_reducer(const struct bh_op *op, const struct bh_datatype *basic,
                            struct bh_gpu_reducer *reducer);

/* As bh_op_combine, with operands laid out like `out`; each may be anywhere. It has finished when
 * it returns, also with an error, which has a message. */
int bh_device_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                     const void *right);

/* The same, as bh_device_begin_copy. */
int bh_device_begin_reduce(const struct bh_op *op, const struct bh_buffer *out, const void *left,
                           const void *right, struct bh_device_work *work);

/* As bh_convert_floats, and as bh_device_begin_copy. */
int bh_device_begin_convert(const struct bh_buffer *to, const struct bh_buffer *from,
                            struct bh_device_work *work);

/* Whether a message can be reduced with `own` into `out` as it arrives, given that the operator has
 * a kernel for host memory. */
bool bh_device_can_reduce_on_receive(const struct bh_op *op, const struct bh_buffer *out,
                                     const void *own);

/* For a receive of which that is true. */
void bh_device_set_reduce_on_receive(struct bh_transfer *transfer, const struct bh_op *op,
                                     const void *own, bool message_is_left);

#endif
