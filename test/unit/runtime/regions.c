/* The registration cache, on a transport that only counts. */
#include "runtime/transport/rdma.h"
#include "test/unit/expect.h"

static char memory[300];
static int registered, registrations;
static size_t longest = sizeof memory;

static bool map(struct bh_region *region)
{
    if (region->size > longest)
        return false;
    registered++;
    registrations++;
    region->handle = region;
    return true;
}

static void unmap(struct bh_region *region BH_UNUSED)
{
    registered--;
}

/* Returns the size of the region that served. */
static size_t use(size_t offset, size_t size, bool revoke)
{
    struct bh_region *region = bh_region_acquire(memory + offset, size);
    size_t served;

    EXPECT(region != NULL && region->base <= memory + offset);
    EXPECT(memory + offset + size <= region->base + region->size);
    served = region->size;
    bh_region_release(region, revoke);
    return served;
}

int main(void)
{
    static const struct bh_rdma_ops ops = {.map = map, .unmap = unmap};
    struct bh_region *held;

    EXPECT(bh_region_acquire(memory, 1) == NULL);
    bh_rdma = &ops;

    /* Only kept memory stays registered, from its first use on. */
    bh_region_keep(memory + 100, 100);
    EXPECT(use(0, 100, false) == 100 && use(200, 50, false) == 50 && registered == 0);
    EXPECT(use(99, 2, false) == 2 && use(150, 51, false) == 51 && registered == 0);
    registrations = 0;
    EXPECT(use(100, 1, false) == 100 && use(150, 50, false) == 100);
    EXPECT(registered == 1 && registrations == 1);

    /* Neither revoking nor forgetting takes a registration from another user. */
    EXPECT(use(100, 1, true) == 100 && registered == 0);
    held = bh_region_acquire(memory + 100, 1);
    EXPECT(use(100, 1, true) == 100 && registered == 1);
    bh_region_forget(memory + 100);
    EXPECT(use(100, 1, false) == 1 && registered == 1);
    bh_region_release(held, false);
    EXPECT(registered == 0);

    /* If the whole cannot be registered, a part still may. */
    bh_region_keep(memory, sizeof memory);
    longest = 10;
    EXPECT(use(5, 10, false) == 10 && bh_region_acquire(memory, 11) == NULL);
    longest = sizeof memory;
    EXPECT(use(5, 10, false) == sizeof memory && registered == 1);
    bh_rdma_fini();
    EXPECT(registered == 0 && bh_rdma == NULL);
    return 0;
}
