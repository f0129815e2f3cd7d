/* One rank's read or write, and how it does that by itself. Under the library lock. */
#ifndef BH_IO_ACCESS_INDEPENDENT_H
#define BH_IO_ACCESS_INDEPENDENT_H

#include "io/file/file.h"
#include "io/view/stream.h"

struct bh_access {
    struct bh_file *file;
    struct bh_file_view *view;
    struct bh_file_stream stream;
    int64_t position; /* in the view */
    size_t size;      /* that of the stream, or 0 if the rank cannot take part */
    size_t moved;
};

/* A read stops at the end of the file. */
int bh_access_independently(struct bh_access *access);

#endif
