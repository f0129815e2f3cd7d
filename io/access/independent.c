#include "io/access/independent.h"

#include "io/posix/sieve.h"

enum {
    PART_BYTES = 4 << 20 /* bounds the staging memory and the block list */
};

static int move_parts(struct bh_access *access)
{
    struct bh_storage *storage = &access->file->storage;
    struct bh_file_stream *stream = &access->stream;
    size_t limit =
        access->view->blocks_per_tile == 0 && stream->whole != NULL ? access->size : PART_BYTES;
    int64_t end = INT64_MAX;
    int error = bh_file_stream_reserve(stream, limit);

    while (error == MPI_SUCCESS && access->moved < access->size && end == INT64_MAX) {
        size_t size = BH_MIN(limit, access->size - access->moved);
        struct bh_type_flat *blocks =
            bh_file_view_blocks(access->view, access->position + (int64_t)access->moved, size);
        struct bh_sieve_memory memory = {bh_file_stream_part(stream, access->moved, size), true};

        error = stream->is_write ? bh_sieve_write(storage, blocks, memory)
                                 : bh_sieve_read(storage, blocks, memory, &end);
        if (error == MPI_SUCCESS) {
            size = end == INT64_MAX ? size : bh_blocks_size_before(blocks, end);
            bh_file_stream_store(stream, access->moved, size);
            access->moved += size;
        }
        bh_type_flat_release(blocks);
    }
    return error;
}

int bh_access_independently(struct bh_access *access)
{
    struct bh_storage *storage = &access->file->storage;
    int error;

    if (access->size == 0)
        return MPI_SUCCESS;
    if (!access->file->is_atomic)
        return move_parts(access);
    error =
        bh_storage_lock(storage, bh_file_view_range(access->view, access->position, access->size),
                        access->stream.is_write);
    if (error != MPI_SUCCESS)
        return error;
    error = move_parts(access);
    bh_storage_unlock(storage);
    return error;
}
