/* The shared file pointer. The file's last rank holds it, and its service thread answers the
 * others, so the holder need not be inside MPI. Nobody locks anything, and there is no second file.
 * Under the library lock. */
#ifndef BH_IO_FILE_SHARED_POINTER_H
#define BH_IO_FILE_SHARED_POINTER_H

#include "comm/communicator/comm.h"

/* The pointer, in etypes, is `base` plus what was added in this epoch. */
struct bh_shared_pointer {
    struct bh_comm *comm;
    uint64_t epoch;
    int64_t base;
};

/* Before bh_control_start. */
void bh_shared_pointers_init(void);

/* The holder opens it before another rank can use it. Closing twice is harmless. */
void bh_shared_pointer_open(struct bh_shared_pointer *pointer, struct bh_comm *comm);
void bh_shared_pointer_close(struct bh_shared_pointer *pointer);

static inline int bh_shared_pointer_holder(const struct bh_comm *comm)
{
    return comm->size - 1;
}

/* Atomic. PROC_FAILED if the holder has failed, or REVOKED. */
int bh_shared_pointer_fetch_add(struct bh_shared_pointer *pointer, int64_t amount, int64_t *before);

/* Local: all ranks do it after a barrier. */
static inline void bh_shared_pointer_set(struct bh_shared_pointer *pointer, int64_t etypes)
{
    pointer->epoch++;
    pointer->base = etypes;
}

#endif
