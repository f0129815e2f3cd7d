/* The tables of one rank among 100,000, with 128 to a node: their memory, and the local work of a
 * dup and a shrink. The transport stands in for all other ranks, and answers whatever is waited
 * for. */
#include "coll/construct/construct.h"
#include "coll/init.h"
#include "comm/init.h"
#include "comm/ops/wait.h"
#include "comm/p2p/protocol.h"
#include "ft/agree/agree.h"
#include "ft/agree/vote.h"
#include "runtime/progress/progress.h"
#include "runtime/util/settings.h"
#include "test/unit/expect.h"

#include <malloc.h>
#include <time.h>

enum {
    RANKS = 100000,
    NODE_SIZE = 128,
    UCX_BYTES = 400,
    PAYLOAD = 1024,
    ROUNDS = 5
};

static struct {
    alignas(struct bh_vote) unsigned char payload[PAYLOAD], vote[PAYLOAD];
    struct bh_frame frame;
    struct bh_peer *parent; /* set while a vote waits for its decision */
    uint64_t context;
} others;

static bool reaches(const struct bh_peer *peer BH_UNUSED)
{
    return true;
}

static bool open_endpoint(struct bh_endpoint *endpoint)
{
    endpoint->eager_limit = endpoint->fragment_size = endpoint->max_payload = PAYLOAD;
    return true;
}

static void *reserve(struct bh_endpoint *endpoint BH_UNUSED, size_t size BH_UNUSED)
{
    return others.payload;
}

static void commit(struct bh_endpoint *endpoint, const struct bh_frame *frame)
{
    if (frame->kind != BH_FRAME_AM)
        return;
    memcpy(others.vote, others.payload, frame->size);
    others.frame = *frame;
    others.parent = endpoint->peer;
}

static bool flush(const struct bh_endpoint *endpoint BH_UNUSED)
{
    return true;
}

/* This rank's vote comes back as the decision, and each receive gets a new context id. */
static bool answer(void)
{
    struct bh_peer *parent = others.parent;
    struct bh_transfer *receive;

    if (parent != NULL) {
        others.parent = NULL;
        ((struct bh_vote *)others.vote)->kind = BH_VOTE_DECISION;
        bh_p2p_on_frame(parent, &others.frame, others.vote);
        return true;
    }
    if (bh_list_is_empty(&bh_transfers.in_progress))
        return false;
    receive = bh_container_of(bh_transfers.in_progress.next, struct bh_transfer, pending);
    others.context += UINT64_C(1) << 40;
    bh_p2p_on_frame(receive->peer,
                    &(struct bh_frame){receive->posted.context, receive->posted.match_bits,
                                       sizeof others.context, BH_FRAME_EAGER},
                    &others.context);
    return true;
}

static void ignore(struct bh_peer *peer BH_UNUSED)
{
}

/* The caller's to keep. */
static struct bh_directory *make_directory(size_t *bytes)
{
    const size_t each = sizeof(struct bh_address) + UCX_BYTES;
    const struct bh_address **addresses = bh_alloc(RANKS * sizeof(struct bh_address *));
    char *all = bh_alloc(RANKS * each);
    struct bh_directory *directory;

    for (int rank = 0; rank < RANKS; rank++) {
        struct bh_address *address = (void *)(all + (size_t)rank * each);

        *address =
            (struct bh_address){BH_ADDRESS_VERSION,
                                UCX_BYTES,
                                RANKS,
                                bh_peer_id_of(bh_job.number, rank),
                                .node = 1 + bh_hash(0, &(int){rank / NODE_SIZE}, sizeof rank),
                                .domains = {1 + rank % NODE_SIZE / 64, 1 + rank % NODE_SIZE / 8}};
        address->cpus[rank % NODE_SIZE / 64] = UINT64_C(1) << rank % 64;
        addresses[rank] = address;
    }
    directory = bh_directory_pack(addresses, bh_job.number, RANKS, bytes);
    free(all);
    free((void *)addresses);
    return directory;
}

/* Counts untouched pages too. A sanitizer's allocator counts nothing. */
static size_t allocated(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

static double cpu_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static struct bh_comm *latest;

/* The first collective of a communicator also builds its hierarchy, so each dup is of a new one. */
static void dup_latest(void)
{
    EXPECT(bh_construct_dup(latest, &latest) == MPI_SUCCESS && latest->size > RANKS - NODE_SIZE);
}

static void shrink_latest(void)
{
    int size = latest->size, victim = size / 7 * (1 + bh_failure_count());
    struct bh_peer *peer = bh_comm_peer(latest, victim);
    struct bh_request *request;
    MPI_Comm shrunk;

    bh_failure_declare(peer, BH_DETECTED_BY_LAUNCHER);
    request = bh_shrink_begin(latest, &shrunk);
    EXPECT(bh_request_wait(request) == MPI_SUCCESS);
    bh_request_destroy(request);
    latest = bh_comm_from_handle(shrunk);
    EXPECT(latest->size == size - 1 && !bh_comm_includes(latest, peer));
    EXPECT(bh_group_index(latest->group, victim) == peer->index + 1);
}

/* The yardstick, which suits any machine and build. */
static void visit_every_member(void)
{
    for (int rank = 0; rank < RANKS; rank++)
        EXPECT(bh_peer_span_at(bh_group_index(bh_world->group, rank)).end > rank);
}

static double least_seconds(const char *name, void (*work)(void))
{
    double least = 1e9;

    for (int round = 0; round < ROUNDS; round++) {
        double seconds = -cpu_seconds();

        work();
        seconds += cpu_seconds();
        least = BH_MIN(least, seconds);
    }
    printf("%s: %.0f us\n", name, least * 1e6);
    return least;
}

int main(void)
{
    static const struct bh_transport_ops transport = {
        "stand-in",     reaches,        open_endpoint,   reserve,        commit,
        .flush = flush, .poll = answer, .drain = ignore, .close = ignore};
    struct bh_directory *directory;
    size_t shared, own;
    double yardstick;

    EXPECT(bh_settings_load() == MPI_SUCCESS);
    bh_job =
        (struct bh_job){.number = 1, .rank = RANKS - 1, .size = RANKS, .phase = BH_JOB_RUNNING};
    directory = make_directory(&shared);
    own = allocated();
    bh_peers_init(bh_job.number, RANKS);
    bh_self = bh_peer_at(bh_job.rank);
    bh_self->address = bh_directory_address(directory, bh_job.rank);
    EXPECT(!bh_peers_use_directory(directory, shared - 1) &&
           bh_peers_use_directory(directory, shared));
    bh_progress_init(1);
    bh_transport_add(&transport);
    bh_comm_layer_init();
    bh_coll_init();
    bh_agree_init();
    bh_comm_world_init();
    latest = bh_world;

    yardstick = least_seconds("a visit of every member", visit_every_member);
    EXPECT(least_seconds("dup", dup_latest) < yardstick / 4);
    EXPECT(least_seconds("shrink", shrink_latest) < yardstick / 4);
    EXPECT(least_seconds("dup after shrinks", dup_latest) < yardstick / 4);

    own = allocated() - own;
    printf("%zu KiB of its own, a share of %zu KiB, and %d peers\n", own >> 10,
           shared / NODE_SIZE >> 10, bh_peer_used_count());
    EXPECT(own + shared / NODE_SIZE < 2000000 && bh_peer_used_count() < 2 * NODE_SIZE);
    return 0;
}
