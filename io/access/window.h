/* An aggregator's window: its copy of one range of the file, into which it gathers the ranks'
 * blocks, or from which it scatters them. Under the library lock. */
#ifndef BH_IO_ACCESS_WINDOW_H
#define BH_IO_ACCESS_WINDOW_H

#include "io/posix/storage.h"

/* What one rank reads or writes in one window. */
struct bh_share {
    int rank;                    /* of the other side */
    uint64_t segment_count;      /* sent ahead of the segments */
    struct bh_type_flat *blocks; /* NULL without any */
    size_t start;                /* at the client: where its bytes are in the round's part */
    struct bh_datatype type;     /* at the aggregator: where they are in the window */
};

struct bh_file_window {
    struct bh_file_range range;
    char *bytes;
    struct bh_share *shares;
    int share_count;
};

/* The first `size` bytes of a share, at their places in the window. */
struct bh_buffer bh_file_window_buffer(const struct bh_file_window *window, struct bh_share *share,
                                       size_t size);

/* Writes what the shares cover. */
int bh_file_window_write(const struct bh_file_window *window, struct bh_storage *storage);

/* Reads at least that. Lowers `*end` to the end of the file if it meets it. */
int bh_file_window_read(const struct bh_file_window *window, struct bh_storage *storage,
                        int64_t *end);

#endif
