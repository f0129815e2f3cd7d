/* The local side of checkpoints: registered buffers, and the memory of replicas. */
#include "recovery/checkpoint/checkpoint.h"
#include "recovery/team/internal.h"
#include "recovery/team/team.h"
#include "runtime/util/log.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    STRIDE = 256 << 10, /* small enough to be checksummed from the cache straight after its copy */
    HUGE_PAGE = 2 << 20
};

/* Huge pages are quicker to fault in, and for a neighbor to read. */
static void prefer_huge_pages(unsigned char *bytes, size_t size)
{
    size_t skipped = -(uintptr_t)bytes % HUGE_PAGE;

    madvise(bytes + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

struct bh_replica *bh_store_get_replica(struct bh_store *store, size_t size)
{
    struct bh_replica *replica;

    for (struct bh_replica **link = &store->cache; *link != NULL; link = &(*link)->next) {
        replica = *link;
        if (replica->capacity >= size && replica->capacity / 2 <= size) {
            *link = replica->next;
            replica->references = 1;
            return replica;
        }
    }
    if (posix_memalign((void **)&replica, BH_CACHE_LINE, sizeof *replica + size) != 0)
        return NULL;
    *replica = (struct bh_replica){.capacity = size, .references = 1};
    if (size >= 2 * (size_t)HUGE_PAGE)
        prefer_huge_pages(replica->bytes, size);
    return replica;
}

void bh_store_put_replica(struct bh_store *store, struct bh_replica *replica)
{
    if (replica == NULL || --replica->references > 0)
        return;
    replica->next = store->cache;
    store->cache = replica;
}

struct bh_checkpoint bh_checkpoint_create(struct bh_checkpoint_index index)
{
    return (struct bh_checkpoint){
        index, .held = bh_alloc(2 * (size_t)index.owner_count * sizeof(struct bh_replica *))};
}

void bh_store_release(struct bh_store *store, struct bh_checkpoint *checkpoint)
{
    for (int i = 0; i < 2 * checkpoint->index.owner_count; i++)
        bh_store_put_replica(store, checkpoint->held[i]);
    bh_checkpoint_index_destroy(&checkpoint->index);
    free(checkpoint->held);
    *checkpoint = (struct bh_checkpoint){0};
}

void bh_store_adopt(struct bh_store *store, const struct bh_checkpoint *checkpoint)
{
    bh_store_release(store, &store->latest);
    store->latest = *checkpoint;
    store->has_metadata = true;
}

void bh_store_drop_cache(struct bh_store *store)
{
    while (store->cache != NULL) {
        struct bh_replica *replica = store->cache;

        store->cache = replica->next;
        free(replica);
    }
}

void bh_store_destroy(struct bh_store *store)
{
    bh_store_release(store, &store->latest);
    bh_store_drop_cache(store);
    free(store->regions);
    free(store);
}

int bh_store_pack(const struct bh_store *store, const struct bh_checkpoint_extent *extents,
                  struct bh_replica *replica, uint64_t *checksum)
{
    *checksum = 0;
    for (int i = 0; i < store->region_count; i++) {
        char *from = (char *)store->regions[i].buffer + extents[i].skipped;
        unsigned char *to = replica->bytes + extents[i].position;

        for (size_t done = 0; done < extents[i].stored; done += STRIDE) {
            size_t size = BH_MIN(extents[i].stored - done, STRIDE);
            int error = bh_recovery_copy(to + done, from + done, size);

            if (error != MPI_SUCCESS)
                return error;
            *checksum = bh_checkpoint_checksum(*checksum, to + done, size);
        }
    }
    return MPI_SUCCESS;
}

static int protect(bulkhead_team *team, struct bh_region region)
{
    struct bh_store *store;
    int index = 0;

    if (team == NULL)
        return bh_error(MPI_ERR_ARG, "team is NULL");
    if (region.buffer == NULL && region.size > 0)
        return bh_error(MPI_ERR_BUFFER, "buffer is NULL, but size is %zu", region.size);
    if (region.size > (size_t)1 << 48)
        return bh_error(MPI_ERR_ARG, "size is %zu; the limit is 2^48", region.size);
    store = bh_team_state_of(team)->store;
    while (index < store->region_count && store->regions[index].id != region.id)
        index++;
    if (index == store->region_count)
        store->regions = bh_realloc(store->regions, (size_t)++store->region_count * sizeof region);
    store->regions[index] = region;
    if (region.size == 0)
        store->regions[index] = store->regions[--store->region_count];
    return MPI_SUCCESS;
}

int bulkhead_protect(bulkhead_team *team, int id, void *buffer, size_t size)
{
    return protect(team, (struct bh_region){id, BH_PRIVATE, size, buffer});
}

int bulkhead_protect_slice(bulkhead_team *team, int id, void *buffer, size_t size, size_t offset)
{
    if (offset > (size_t)1 << 62)
        return bh_error(MPI_ERR_ARG, "offset is %zu; the limit is 2^62", offset);
    return protect(team, (struct bh_region){id, (int64_t)offset, size, buffer});
}
