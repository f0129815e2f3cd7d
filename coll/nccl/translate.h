/* From an MPI collective to NCCL's. Under the library lock. */
#ifndef BH_COLL_NCCL_TRANSLATE_H
#define BH_COLL_NCCL_TRANSLATE_H

#include "coll/call.h"
#include "gpu/nccl.h"

/* Whether NCCL has such a collective, and it is long enough. All ranks get the same answer. */
bool bh_nccl_suits(const struct bh_comm *comm, const struct bh_call *call);

/* For a call that suits. Returns the GPU that holds its buffers, or NULL if NCCL cannot take this
 * rank's buffers or datatypes. */
struct bh_gpu *bh_nccl_translate(struct bh_comm *comm, const struct bh_call *call,
                                 struct bh_nccl_collective *collective);

#endif
