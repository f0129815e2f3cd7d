/* The host's copy of a device buffer of a stream-ordered operation. The application's stream fills
 * it and writes it back, so the host's part needs no call of the driver. Private to coll/stream;
 * under the library lock. */
#ifndef BH_COLL_STREAM_STAGING_H
#define BH_COLL_STREAM_STAGING_H

#include "comm/device/view.h"
#include "gpu/stream.h"

/* Zero it first. */
struct bh_staging {
    struct bh_view view;
    struct bh_gpu_buffer *packed; /* NULL if nothing is staged */
    struct bh_host_copy copy;     /* with the buffer's type map, unless `packed` has that */
    size_t read, written;         /* the first bytes of its packed form that the operation uses */
};

/* If the buffer is in device memory, moves its base to the copy. Close it also after an error. */
int bh_staging_open(struct bh_staging *staging, struct bh_buffer *buffer, size_t read,
                    size_t written);

/* Once the stream uses it no more. */
void bh_staging_close(struct bh_staging *staging);

/* The stream's part before the operation, and after it. */
void bh_staging_add_read(struct bh_staging *staging, struct bh_gpu_batch *batch);
void bh_staging_add_write(struct bh_staging *staging, struct bh_gpu_batch *batch);

/* The host's part. */
void bh_staging_begin(const struct bh_staging *staging);
void bh_staging_end(const struct bh_staging *staging);

#endif
