#include "io/access/window.h"

#include "io/posix/sieve.h"

#include "coll/engine/memory.h"

#include <stdlib.h>

enum {
    WORD_BITS = 64,
    MAX_READ_WASTE = 16 /* times the bytes wanted, that one read of the whole window may take */
};

static struct bh_sieve_memory memory_of(const struct bh_file_window *window)
{
    return (struct bh_sieve_memory){bh_displace(window->bytes, -window->range.first), false};
}

struct bh_buffer bh_file_window_buffer(const struct bh_file_window *window, struct bh_share *share,
                                       size_t size)
{
    char *base = memory_of(window).base;
    struct bh_file_range range;

    if (size == 0 || size <= share->blocks->segments[0].size)
        return bh_buffer_of_bytes(
            size == 0 ? window->bytes
                      : bh_displace(base, (MPI_Aint)share->blocks->segments[0].offset),
            size);
    range = bh_blocks_range(share->blocks);
    /* Marked as predefined, so that nothing counts references to it. */
    share->type = (struct bh_datatype){.size = size,
                                       .extent = range.end,
                                       .true_lb = range.first,
                                       .true_extent = range.end - range.first,
                                       .committed = true,
                                       .predefined = true,
                                       .flat = share->blocks};
    return (struct bh_buffer){base, 1, &share->type};
}

/* A bitmap of the bytes that the shares cover. Adding up their sizes would not do: where two
 * overlap, the sum could hide a gap. */
struct coverage {
    uint64_t *words;
    size_t bits;
    int shift; /* a bit stands for 1 << shift bytes */
};

static void set_bits(uint64_t *words, size_t first, size_t count)
{
    while (count > 0) {
        size_t within = first % WORD_BITS, part = BH_MIN(count, WORD_BITS - within);

        words[first / WORD_BITS] |= UINT64_MAX >> (WORD_BITS - part) << within;
        first += part;
        count -= part;
    }
}

static void cover(struct coverage *coverage, const struct bh_type_segment *segment, int64_t origin)
{
    size_t first = (segment->offset - (uint64_t)origin) >> coverage->shift;
    size_t size = segment->size >> coverage->shift, stride = segment->stride >> coverage->shift;

    for (size_t i = 0; i < segment->count; i++, first += stride)
        set_bits(coverage->words, first, size);
}

/* The largest power of two that divides all offsets and sizes, as a shift. */
static int granularity(const struct bh_file_window *window)
{
    uint64_t bits = UINT64_C(1) << 30;

    for (int i = 0; i < window->share_count; i++) {
        const struct bh_type_flat *blocks = window->shares[i].blocks;

        for (size_t k = 0; blocks != NULL && k < blocks->count; k++) {
            const struct bh_type_segment *segment = &blocks->segments[k];

            bits |= (segment->offset - (uint64_t)window->range.first) | segment->size |
                    (segment->count > 1 ? segment->stride : 0);
        }
    }
    return __builtin_ctzll(bits);
}

/* The first bit from `bit` on that has this value, or the number of bits. */
static size_t find_bit(const struct coverage *coverage, size_t bit, bool value)
{
    for (; bit < coverage->bits; bit += WORD_BITS - bit % WORD_BITS) {
        uint64_t word = coverage->words[bit / WORD_BITS];

        word = (value ? word : ~word) >> bit % WORD_BITS;
        if (word != 0)
            return BH_MIN(bit + (size_t)__builtin_ctzll(word), coverage->bits);
    }
    return coverage->bits;
}

/* The union of the shares, or NULL if that is empty. */
static struct bh_type_flat *unite(const struct bh_file_window *window)
{
    int shift = granularity(window);
    struct coverage coverage = {NULL, (size_t)(window->range.end - window->range.first) >> shift,
                                shift};
    struct bh_type_flat *all = NULL;

    coverage.words = bh_alloc((coverage.bits / WORD_BITS + 1) * sizeof(uint64_t));
    for (int i = 0; i < window->share_count; i++)
        for (size_t k = 0; k < window->shares[i].segment_count; k++)
            cover(&coverage, &window->shares[i].blocks->segments[k], window->range.first);
    for (size_t bit = find_bit(&coverage, 0, true), end; bit < coverage.bits;
         bit = find_bit(&coverage, end, true)) {
        end = find_bit(&coverage, bit, false);
        bh_blocks_append(&all, (uint64_t)window->range.first + (bit << shift), (end - bit) << shift,
                         1, 0);
    }
    free(coverage.words);
    return all;
}

int bh_file_window_write(const struct bh_file_window *window, struct bh_storage *storage)
{
    struct bh_type_flat *all = unite(window);
    int error = all != NULL ? bh_sieve_write(storage, all, memory_of(window)) : MPI_SUCCESS;

    bh_type_flat_release(all);
    return error;
}

int bh_file_window_read(const struct bh_file_window *window, struct bh_storage *storage,
                        int64_t *end)
{
    struct bh_file_range hull = {INT64_MAX, 0};
    struct bh_type_flat *all;
    size_t wanted = 0;
    int error;

    for (int i = 0; i < window->share_count; i++) {
        const struct bh_type_flat *blocks = window->shares[i].blocks;
        struct bh_file_range each = blocks != NULL ? bh_blocks_range(blocks) : hull;

        hull = (struct bh_file_range){BH_MIN(hull.first, each.first), BH_MAX(hull.end, each.end)};
        wanted += blocks != NULL ? blocks->size : 0;
    }
    if (wanted == 0)
        return MPI_SUCCESS;
    if ((size_t)(hull.end - hull.first) <= MAX_READ_WASTE * wanted)
        return bh_storage_read(storage, bh_displace(memory_of(window).base, hull.first),
                               (size_t)(hull.end - hull.first), hull.first, end);
    all = unite(window);
    error = bh_sieve_read(storage, all, memory_of(window), end);
    bh_type_flat_release(all);
    return error;
}
