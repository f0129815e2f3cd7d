/* File views. A view shows a file as one stream of bytes: a *position* counts bytes of that stream,
 * and an *offset* bytes of the file. Under the library lock. */
#ifndef BH_IO_VIEW_VIEW_H
#define BH_IO_VIEW_VIEW_H

#include "comm/datatype/flat.h"
#include "io/view/datarep.h"

/* Constant once it is made. An access in progress holds a reference. */
struct bh_file_view {
    int references;
    const struct bh_datarep *datarep;
    int64_t displacement;
    struct bh_datatype *etype, *filetype;
    struct bh_datatype *tile; /* the filetype, as the representation lays it out */
    int64_t etype_size;       /* in the file */

    struct bh_type_segment tiles; /* as many as a position can reach */
    int64_t blocks_per_tile;      /* contiguous ones; 0 if the whole view is contiguous */
    bool tile_ascends;            /* each byte of a tile lies behind the one before it */
};

int bh_file_view_create(int64_t displacement, struct bh_datatype *etype,
                        struct bh_datatype *filetype, const char *datarep,
                        struct bh_file_view **view);
void bh_file_view_release(struct bh_file_view *view); /* harmless on NULL */

/* The position of an offset in etypes. Fails unless `size` bytes from there fit in a file. The
 * functions below take only positions that have passed this. */
int bh_file_view_locate(const struct bh_file_view *view, int64_t etypes, size_t size,
                        int64_t *position);

int64_t bh_file_view_offset(const struct bh_file_view *view, int64_t position);

/* The part of the file that `size` bytes, at least one, lie within. */
struct bh_file_range {
    int64_t first, end;
};
struct bh_file_range bh_file_view_range(const struct bh_file_view *view, int64_t position,
                                        size_t size);

/* Whether their offsets rise with their positions. */
bool bh_file_view_ascends(const struct bh_file_view *view, int64_t position, size_t size);

/* The first position in [low, high) that lies at `offset` or behind it, or else `high`. The view
 * ascends there. */
int64_t bh_file_view_search(const struct bh_file_view *view, int64_t offset, int64_t low,
                            int64_t high);

/* The first etype that starts at the end of a file of this size, or behind it. */
int64_t bh_file_view_end(const struct bh_file_view *view, int64_t file_size);

/* A *block list* is a flattened type without inner types, whose offsets are those of the file. */

/* That of `size` bytes, or NULL if that is 0. The caller releases it. */
struct bh_type_flat *bh_file_view_blocks(const struct bh_file_view *view, int64_t position,
                                         size_t size);

void bh_blocks_append(struct bh_type_flat **blocks, uint64_t offset, size_t size, size_t count,
                      uint64_t stride);

/* How many bytes of the list precede the first one at `offset` or behind it. */
size_t bh_blocks_size_before(const struct bh_type_flat *blocks, int64_t offset);

struct bh_file_range bh_blocks_range(const struct bh_type_flat *blocks);

#endif
