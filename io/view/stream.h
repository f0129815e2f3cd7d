/* The application's buffer of one read or write, as the stream of bytes that the file holds. One in
 * host memory is used in place, or packed a part at a time. One that is converted, or lies in
 * device memory, is staged whole. Under the library lock. */
#ifndef BH_IO_VIEW_STREAM_H
#define BH_IO_VIEW_STREAM_H

#include "io/view/datarep.h"

struct bh_file_stream {
    size_t size; /* in the file */
    bool is_write;

    struct bh_buffer buffer;
    const struct bh_datarep *datarep;
    struct bh_datatype *layout; /* of the buffer's type */
    char *whole;                /* all the bytes; or NULL, and `staging` holds a part */
    char *staging;
    size_t capacity; /* of `staging` */
};

/* Close it also after an error. */
int bh_file_stream_open(struct bh_file_stream *stream, const struct bh_buffer *buffer,
                        const struct bh_datarep *datarep, bool is_write);

/* Makes room for parts of up to `size` bytes. */
int bh_file_stream_reserve(struct bh_file_stream *stream, size_t size);

/* Memory for the part, valid until the next call. For a write it holds the data. After a read,
 * bh_file_stream_store takes the bytes that came. */
char *bh_file_stream_part(struct bh_file_stream *stream, size_t at, size_t size);
void bh_file_stream_store(struct bh_file_stream *stream, size_t at, size_t size);

/* Returns `error` if that is one. Else `moved` bytes of the stream were read or written, and
 * `transferred` becomes their size in memory. */
int bh_file_stream_close(struct bh_file_stream *stream, int error, size_t moved,
                         size_t *transferred);

#endif
