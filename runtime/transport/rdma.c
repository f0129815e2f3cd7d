#include "runtime/transport/rdma.h"

#include "runtime/util/assert.h"
#include "runtime/util/list.h"

#include <search.h>
#include <stdlib.h>

struct listed_region {
    struct bh_region region;
    struct bh_list link;
};

const struct bh_rdma_ops *bh_rdma;
struct bh_rdma_cuda bh_rdma_cuda;

static struct {
    void *kept; /* a search tree of regions */
    struct bh_list all;
} regions = {NULL, BH_LIST_EMPTY(regions.all)};

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct bh_region *a = left, *b = right;

    return (uintptr_t)a->base + a->size <= (uintptr_t)b->base
               ? -1
               : (uintptr_t)b->base + b->size <= (uintptr_t)a->base;
}

static struct bh_region *find_kept(const void *base, size_t size)
{
    struct bh_region **found =
        tfind(&(struct bh_region){(char *)base, size}, &regions.kept, compare);

    return found != NULL ? *found : NULL;
}

static struct bh_region *create(const void *base, size_t size)
{
    struct listed_region *entry = bh_alloc(sizeof *entry);

    entry->region = (struct bh_region){(char *)base, size};
    bh_list_append(&regions.all, &entry->link);
    return &entry->region;
}

static void unmap(struct bh_region *region)
{
    if (region->handle != NULL)
        bh_rdma->unmap(region);
    region->handle = NULL;
}

static void settle(struct bh_region *region, bool revoke)
{
    struct listed_region *entry = bh_container_of(region, struct listed_region, region);

    if (region->users > 0)
        return;
    if (revoke || !region->is_kept)
        unmap(region);
    if (!region->is_kept) {
        bh_list_remove(&entry->link);
        free(entry);
    }
}

static struct bh_region *use(struct bh_region *region)
{
    if (region->handle != NULL || bh_rdma->map(region)) {
        region->users++;
        return region;
    }
    settle(region, false);
    return NULL;
}

struct bh_region *bh_region_acquire(const void *base, size_t size)
{
    struct bh_region *kept;

    if (bh_rdma == NULL || size == 0)
        return NULL;
    kept = find_kept(base, size);
    if (kept != NULL && (uintptr_t)kept->base <= (uintptr_t)base &&
        (uintptr_t)base + size <= (uintptr_t)kept->base + kept->size && use(kept) != NULL)
        return kept;
    return use(create(base, size));
}

void bh_region_release(struct bh_region *region, bool revoke)
{
    bh_assert(region->users > 0);
    region->users--;
    settle(region, revoke);
}

void bh_region_keep(void *base, size_t size)
{
    struct bh_region *region;

    if (bh_rdma == NULL || size == 0 || find_kept(base, size) != NULL)
        return;
    region = create(base, size);
    region->is_kept = tsearch(region, &regions.kept, compare) != NULL;
    settle(region, false);
}

static void forget(struct bh_region *region)
{
    tdelete(region, &regions.kept, compare);
    region->is_kept = false;
    settle(region, true);
}

void bh_region_forget(void *base)
{
    struct bh_region *region = find_kept(base, 1);

    if (region != NULL && region->base == base)
        forget(region);
}

void bh_rdma_fini(void)
{
    bh_list_for_each_safe (link, &regions.all) {
        struct bh_region *region = &bh_container_of(link, struct listed_region, link)->region;

        unmap(region);
        if (region->is_kept)
            forget(region);
    }
    bh_rdma = NULL;
}
