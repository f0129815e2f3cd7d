/* Reads and writes in all their forms. Each is a request; a blocking call waits for it. Under the
 * library lock. */
#ifndef BH_IO_ACCESS_ACCESS_H
#define BH_IO_ACCESS_ACCESS_H

#include "io/file/file.h"

/* Without BH_ACCESS_AT or BH_ACCESS_SHARED it uses the individual pointer. */
enum bh_access_mode {
    BH_ACCESS_READ = 0,
    BH_ACCESS_WRITE = 1,
    BH_ACCESS_ALL = 2,
    BH_ACCESS_AT = 4,
    BH_ACCESS_SHARED = 8,   /* with BH_ACCESS_ALL: in the order of ranks */
    BH_ACCESS_BLOCKING = 16 /* bh_access_finish follows at once */
};

/* Returns only what is wrong with the arguments; the request reports the rest. `etypes` is the
 * offset of BH_ACCESS_AT. An independent access is complete when this returns. */
int bh_access_start(struct bh_file *file, int mode, int64_t etypes, const struct bh_buffer *buffer,
                    struct bh_request **request);

/* Waits for the request, and destroys it. */
int bh_access_finish(struct bh_request *request, MPI_Status *status);

#endif
