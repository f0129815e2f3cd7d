#include "io/posix/sieve.h"

#include "coll/engine/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIEVE_BYTES = 512 << 10, /* stays in the cache between the system call and the copy */
    /* A system call costs about as much as copying this; a sieved write copies twice. */
    MAX_READ_GAP = 4096,
    /* A sieved write puts back the gaps as it has read them, so a write into one must not run
     * meanwhile. Only one of this size or less fits there: it takes a lock too. */
    MAX_WRITE_GAP = 1024
};

struct cursor {
    const struct bh_type_segment *segment;
    size_t index;
};

/* Blocks that move in one system call. */
struct batch {
    struct cursor first;
    size_t count;
    uint64_t offset, end;
};

static uint64_t offset_at(struct cursor at)
{
    return at.segment->offset + at.index * at.segment->stride;
}

static char *memory_at(struct bh_sieve_memory memory, struct cursor at)
{
    return bh_displace(memory.base,
                       (MPI_Aint)(memory.is_packed ? at.segment->start + at.index * at.segment->size
                                                   : offset_at(at)));
}

static void advance(struct cursor *at, size_t count)
{
    at->index += count;
    if (at->index == at->segment->count)
        *at = (struct cursor){at->segment + 1, 0};
}

/* Takes blocks and gaps of up to `limit` bytes. A gap that is negative wraps around to a large one.
 */
static struct batch next_batch(struct cursor *at, const struct bh_type_flat *blocks, size_t limit)
{
    struct batch batch = {*at, 1, offset_at(*at), offset_at(*at) + at->segment->size};

    advance(at, 1);
    while (batch.first.segment->size <= limit && at->segment < blocks->segments + blocks->count) {
        const struct bh_type_segment *segment = at->segment;
        uint64_t end = offset_at(*at) + segment->size;
        size_t count = 1;

        if (segment->size > limit || offset_at(*at) - batch.end > limit ||
            end - batch.offset > SIEVE_BYTES)
            break;
        if (segment->stride > 0 && segment->stride - segment->size <= limit)
            count = BH_MIN(segment->count - at->index,
                           1 + (SIEVE_BYTES - (end - batch.offset)) / segment->stride);
        batch.count += count;
        batch.end = end + (count - 1) * segment->stride;
        advance(at, count);
    }
    return batch;
}

/* Between memory and the sieve, which holds the file from the batch's offset to `end`. */
static void copy_batch(const struct batch *batch, struct bh_sieve_memory memory, char *sieve,
                       uint64_t end, bool is_write)
{
    struct cursor at = batch->first;

    for (size_t i = 0; i < batch->count && offset_at(at) < end; i++, advance(&at, 1)) {
        char *in_sieve = sieve + (offset_at(at) - batch->offset), *own = memory_at(memory, at);
        size_t size = BH_MIN(at.segment->size, end - offset_at(at));

        if (size == sizeof(double)) /* the usual case, without a call */
            memcpy(is_write ? in_sieve : own, is_write ? own : in_sieve, sizeof(double));
        else
            memcpy(is_write ? in_sieve : own, is_write ? own : in_sieve, size);
    }
}

static int move_batch(struct bh_storage *storage, const struct batch *batch,
                      struct bh_sieve_memory memory, bool is_write, int64_t *file_end)
{
    size_t size = batch->end - batch->offset;
    int64_t offset = (int64_t)batch->offset, end = (int64_t)batch->end;
    char *sieve;
    int error;

    if (batch->count == 1)
        return is_write ? bh_storage_write(storage, memory_at(memory, batch->first), size, offset)
                        : bh_storage_read(storage, memory_at(memory, batch->first), size, offset,
                                          file_end);
    sieve = bh_realloc(NULL, size);
    error = bh_storage_read(storage, sieve, size, offset, &end);
    if (error == MPI_SUCCESS && is_write) {
        memset(sieve + (end - offset), 0, batch->end - (uint64_t)end);
        copy_batch(batch, memory, sieve, batch->end, true);
        error = bh_storage_write(storage, sieve, size, offset);
    } else if (error == MPI_SUCCESS) {
        copy_batch(batch, memory, sieve, (uint64_t)end, false);
        if ((uint64_t)end < batch->end)
            *file_end = end;
    }
    free(sieve);
    return error;
}

static int move(struct bh_storage *storage, const struct bh_type_flat *blocks,
                struct bh_sieve_memory memory, bool is_write, size_t limit, int64_t *end)
{
    struct cursor at = {blocks->segments, 0};
    int64_t file_end = INT64_MAX;
    int error = MPI_SUCCESS;

    while (error == MPI_SUCCESS && file_end == INT64_MAX &&
           at.segment < blocks->segments + blocks->count) {
        struct batch batch = next_batch(&at, blocks, limit);

        error = move_batch(storage, &batch, memory, is_write, &file_end);
    }
    *end = BH_MIN(*end, file_end);
    return error;
}

int bh_sieve_read(struct bh_storage *storage, const struct bh_type_flat *blocks,
                  struct bh_sieve_memory memory, int64_t *end)
{
    return move(storage, blocks, memory, false, storage->sieves_reads ? MAX_READ_GAP : 0, end);
}

static bool has_small_block(const struct bh_type_flat *blocks)
{
    for (size_t i = 0; i < blocks->count; i++)
        if (blocks->segments[i].size <= MAX_WRITE_GAP)
            return true;
    return false;
}

int bh_sieve_write(struct bh_storage *storage, const struct bh_type_flat *blocks,
                   struct bh_sieve_memory memory)
{
    bool sieves = storage->sieves_writes && has_small_block(blocks);
    bool locks = sieves && !storage->is_locked;
    int error = locks ? bh_storage_lock(storage, bh_blocks_range(blocks),
                                        blocks->size > blocks->segments[0].size)
                      : MPI_SUCCESS;

    if (error != MPI_SUCCESS)
        return error;
    error = move(storage, blocks, memory, true, sieves && storage->can_read ? MAX_WRITE_GAP : 0,
                 &(int64_t){0});
    if (locks)
        bh_storage_unlock(storage);
    return error;
}
