/* The memory that this rank exposes. Declared in rma/window/window.h. */
#include "rma/window/window.h"
#include "runtime/util/log.h"

#include <string.h>

/* How many regions start at or before `address`. */
static size_t count_up_to(const struct bh_win *win, uintptr_t address)
{
    size_t low = 0, high = win->region_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (win->regions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Empty regions are not kept: they would overlap nothing, and hold nothing. */
int bh_win_attach(struct bh_win *win, uintptr_t start, size_t size)
{
    size_t index = count_up_to(win, start), count = win->region_count;

    if (size == 0) {
        win->empty_regions++;
        return MPI_SUCCESS;
    }
    if (start + size < start)
        return bh_error(MPI_ERR_SIZE, "base and size reach past the end of the address space");
    if ((index > 0 && win->regions[index - 1].end > start) ||
        (index < count && win->regions[index].start < start + size))
        return bh_error(MPI_ERR_RMA_ATTACH, "the %zu bytes at %p overlap memory that is attached",
                        size, (void *)start);
    if ((count & (count - 1)) == 0)
        win->regions = bh_realloc(win->regions, BH_MAX(2 * count, 1) * sizeof *win->regions);
    memmove(&win->regions[index + 1], &win->regions[index], (count - index) * sizeof *win->regions);
    win->regions[index] = (struct bh_win_region){start, start + size};
    win->region_count++;
    return MPI_SUCCESS;
}

int bh_win_detach(struct bh_win *win, uintptr_t start)
{
    size_t after = count_up_to(win, start);

    if (after > 0 && win->regions[after - 1].start == start)
        memmove(&win->regions[after - 1], &win->regions[after],
                (win->region_count-- - after) * sizeof *win->regions);
    else if (win->empty_regions > 0)
        win->empty_regions--;
    else
        return bh_error(MPI_ERR_BASE, "no attached memory starts at %p", (void *)start);
    return MPI_SUCCESS;
}

/* An access may run on from one region into the next. */
static bool is_attached(const struct bh_win *win, uintptr_t start, uintptr_t end)
{
    size_t index = count_up_to(win, start);

    if (index-- == 0)
        return false;
    while (win->regions[index].end < end && index + 1 < win->region_count &&
           win->regions[index + 1].start == win->regions[index].end)
        index++;
    return end <= win->regions[index].end;
}

bool bh_win_holds(const struct bh_win *win, uintptr_t offset, size_t size)
{
    if (offset + size < offset)
        return false;
    return win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? is_attached(win, offset, offset + size)
                                                 : offset + size <= (size_t)win->own_size;
}
