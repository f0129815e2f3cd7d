#include "runtime/proc/peer.h"

#include "runtime/util/assert.h"
#include "runtime/util/hash.h"
#include "runtime/util/table.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* A process of another job. */
struct entry {
    struct bh_peer peer;
    UT_hash_handle hh;
};

struct bh_peer *bh_self;

static struct {
    uint32_t job;
    int job_size;
    _Atomic(struct bh_peer *) *by_rank; /* NULL until used; untouched pages of it cost nothing */
    _Atomic(const struct bh_directory *) directory;

    pthread_mutex_t mutex; /* for `by_id`, and for all writing */
    struct bh_table others, used;
    struct entry *by_id;
} peers = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void bh_peers_init(uint32_t job, int size)
{
    bh_check(bh_peer_count() == 0);
    peers.job = job;
    peers.job_size = size;
    peers.by_rank = bh_alloc((size_t)size * sizeof *peers.by_rank);
}

int bh_peer_count(void)
{
    return peers.job_size + bh_table_count(&peers.others);
}

int bh_peer_used_count(void)
{
    return bh_table_count(&peers.used);
}

struct bh_peer *bh_peer_used_at(int position)
{
    return bh_table_at(&peers.used, position);
}

struct bh_peer *bh_peer_if_used(int index)
{
    return index < peers.job_size ? peers.by_rank[index]
                                  : bh_table_at(&peers.others, index - peers.job_size);
}

static const struct bh_address *listed_address(int rank)
{
    const struct bh_directory *directory = peers.directory;

    return directory != NULL ? bh_directory_address(directory, rank) : NULL;
}

static BH_COLD struct bh_peer *use_rank(int rank)
{
    struct bh_peer *peer;

    pthread_mutex_lock(&peers.mutex);
    peer = peers.by_rank[rank];
    if (peer == NULL) {
        peer = bh_alloc(sizeof *peer);
        peer->id = bh_peer_id_of(peers.job, rank);
        peer->rank = peer->index = rank;
        peer->address = listed_address(rank);
        bh_table_append(&peers.used, peer);
        peers.by_rank[rank] = peer;
    }
    pthread_mutex_unlock(&peers.mutex);
    return peer;
}

struct bh_peer *bh_peer_at(int index)
{
    struct bh_peer *peer = bh_peer_if_used(index);

    return bh_likely(peer != NULL) ? peer : use_rank(index);
}

bh_peer_id bh_peer_id_at(int index)
{
    return index < peers.job_size ? bh_peer_id_of(peers.job, index) : bh_peer_if_used(index)->id;
}

const struct bh_address *bh_peer_address_at(int index)
{
    const struct bh_peer *peer = bh_peer_if_used(index);

    return peer != NULL ? peer->address : listed_address(index);
}

struct bh_span bh_peer_span_at(int index)
{
    const struct bh_directory *directory = peers.directory;
    const struct bh_address *address;

    if (directory != NULL && index < peers.job_size) {
        struct bh_span span = bh_directory_span(directory, index);

        if (span.node != 0)
            return span;
    }
    address = bh_peer_address_at(index);
    return (struct bh_span){address != NULL ? address->node : 0, index + 1};
}

static void use_ranks_on_this_node(const struct bh_directory *directory)
{
    uint64_t node = bh_self->address->node;

    for (int rank = 0; rank < peers.job_size;) {
        struct bh_span span = bh_directory_span(directory, rank);

        for (; span.node == node && rank < span.end; rank++)
            bh_peer_at(rank);
        rank = span.end;
    }
}

bool bh_peers_use_directory(const struct bh_directory *directory, size_t bytes)
{
    if (peers.directory != NULL ||
        !bh_directory_is_valid(directory, bytes, peers.job, peers.job_size))
        return false;
    pthread_mutex_lock(&peers.mutex);
    peers.directory = directory;
    for (int i = 0; i < bh_peer_used_count(); i++) {
        struct bh_peer *peer = bh_peer_used_at(i);
        const struct bh_address *none = NULL;

        if (peer->index < peers.job_size)
            atomic_compare_exchange_strong(&peer->address, &none, listed_address(peer->index));
    }
    pthread_mutex_unlock(&peers.mutex);
    use_ranks_on_this_node(directory);
    return true;
}

static bool is_of_own_job(bh_peer_id id)
{
    return bh_job_of(id) == peers.job && (uint32_t)id < (uint32_t)peers.job_size;
}

static struct bh_peer *look_up(bh_peer_id id, bool add)
{
    struct entry *entry;

    if (is_of_own_job(id))
        return bh_peer_at((int)(uint32_t)id);
    pthread_mutex_lock(&peers.mutex);
    HASH_FIND(hh, peers.by_id, &id, sizeof id, entry);
    if (entry == NULL && add) {
        entry = bh_alloc(sizeof *entry);
        entry->peer.id = id;
        entry->peer.rank = (int)(id & INT32_MAX);
        entry->peer.index = bh_peer_count();
        HASH_ADD(hh, peers.by_id, peer.id, sizeof id, entry);
        bh_table_append(&peers.others, &entry->peer);
        bh_table_append(&peers.used, &entry->peer);
    }
    pthread_mutex_unlock(&peers.mutex);
    return entry == NULL ? NULL : &entry->peer;
}

struct bh_peer *bh_peer_find(bh_peer_id id)
{
    return look_up(id, false);
}

int bh_peer_index_of(bh_peer_id id)
{
    const struct bh_peer *peer;

    if (is_of_own_job(id))
        return (int)(uint32_t)id;
    peer = look_up(id, false);
    return peer != NULL ? peer->index : -1;
}

struct bh_peer *bh_peer_intern(bh_peer_id id)
{
    return look_up(id, true);
}

static const struct bh_address *address_of(bh_peer_id id)
{
    const struct bh_peer *peer = bh_peer_find(id);

    return peer != NULL ? peer->address : NULL;
}

bool bh_peer_collides(const struct bh_address *address)
{
    const struct bh_address *known = address_of(address->id);
    uint32_t job = bh_job_of(address->id);

    if (address->version != BH_ADDRESS_VERSION)
        return false;
    if (known != NULL)
        return known->nonce != address->nonce;
    /* A larger job has ids that the known one lacks. */
    known = bh_self != NULL && bh_job_of(bh_self->id) == job ? bh_self->address
                                                             : address_of(bh_peer_id_of(job, 0));
    return known != NULL && known->job_size != address->job_size;
}

struct bh_peer *bh_peer_add(const void *bytes, size_t size)
{
    const struct bh_address *known = NULL;
    struct bh_address head, *copy;
    struct bh_peer *peer;

    if (size < sizeof head)
        return NULL;
    memcpy(&head, bytes, sizeof head);
    if (head.version != BH_ADDRESS_VERSION || size < bh_address_size(&head) || head.job_size <= 0 ||
        (uint32_t)head.id >= (uint32_t)head.job_size || head.ip_count > BH_ADDRESS_IPS ||
        memchr(head.host, '\0', sizeof head.host) == NULL || bh_peer_collides(&head))
        return NULL;
    peer = bh_peer_intern(head.id);
    copy = bh_memdup(bytes, bh_address_size(&head));
    if (atomic_compare_exchange_strong(&peer->address, &known, copy))
        return peer;
    free(copy);
    return known->nonce == head.nonce ? peer : NULL;
}

void bh_peer_add_all(const void *bytes, size_t size)
{
    struct bh_address head;

    for (size_t at = 0; at < size; at += bh_address_size(&head)) {
        if (bh_peer_add((const char *)bytes + at, size - at) == NULL)
            return;
        memcpy(&head, (const char *)bytes + at, sizeof head);
    }
}

bool bh_peer_is_on_this_node(const struct bh_peer *peer)
{
    const struct bh_address *address = peer->address, *own = bh_self->address;

    return address != NULL && own != NULL && address->node == own->node;
}

struct bh_peer_name bh_peer_name(const struct bh_peer *peer)
{
    const struct bh_address *address = peer->address;
    struct bh_peer_name name;
    char job[24] = "";

    if (bh_self != NULL && peer->id >> 32 != bh_self->id >> 32)
        snprintf(job, sizeof job, " of job %08x", (unsigned)(peer->id >> 32));
    if (address == NULL)
        snprintf(name.text, sizeof name.text, "rank %d%s", peer->rank, job);
    else
        snprintf(name.text, sizeof name.text, "rank %d%s (pid %d on %s)", peer->rank, job,
                 address->pid, address->host);
    return name;
}
