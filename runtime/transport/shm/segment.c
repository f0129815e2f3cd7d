#include "runtime/transport/shm/segment.h"

#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"
#include "runtime/transport/shm/handover.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAME_FORMAT "bulkhead-%016" PRIx64

enum {
    LEAST_RING_BYTES = 32 << 10,
    USUAL_RING_BYTES = 256 << 10,
    ALL_RINGS_BYTES = 8 << 20
};

static struct {
    int fd; /* from bh_segment_create to bh_segment_close */
    struct bh_segment placeholder;
} own;

struct bh_segment *bh_own_segment = &own.placeholder;

size_t bh_page_round_up(size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);

    return (size + page - 1) / page * page;
}

/* On some processors a line is written faster once it has left the reader's own cache, so a ring
 * should be twice as large as that; on others writers keep to its start (BH_RING_LIMIT). But every
 * pair may come to use one, so rings shrink as the node's ranks grow. */
static uint32_t choose_ring_bytes(int node_size)
{
    long level2 = sysconf(_SC_LEVEL2_CACHE_SIZE), wanted = BH_MAX(2 * level2, USUAL_RING_BYTES);
    uint32_t bytes = LEAST_RING_BYTES;
    struct rlimit limit = {RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit); /* it counts the whole segment */
    while (bytes < wanted && (rlim_t)2 * bytes * (rlim_t)BH_MAX(node_size, 2) <=
                                 BH_MIN(ALL_RINGS_BYTES, limit.rlim_cur / 4))
        bytes *= 2;
    return bytes;
}

/* Makes the file at least `size` long; unlike ftruncate it never shortens what a peer has grown.
 * The limit is checked first, because the kernel's refusal comes as a fatal signal. */
static int grow(int fd, size_t size)
{
    struct rlimit limit;
    int failure;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return EFBIG;
    do
        failure = fallocate(fd, 0, (off_t)size - 1, 1) == 0 ? 0 : errno;
    while (failure == EINTR);
    return failure;
}

static void *map(int fd, size_t offset, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    if (memory == MAP_FAILED)
        bh_die("rank %d cannot map %zu bytes of shared memory: %s", bh_job.rank, size,
               bh_explain_errno(errno));
    return memory;
}

int bh_segment_create(struct bh_address *self, int node_size)
{
    char name[32];
    int failure;

    snprintf(name, sizeof name, NAME_FORMAT, self->nonce);
    own.fd = memfd_create(name, MFD_CLOEXEC);
    failure = own.fd < 0 ? errno : grow(own.fd, bh_page_round_up(sizeof(struct bh_segment)));
    if (failure != 0)
        return bh_error(MPI_ERR_NO_MEM, "cannot create shared memory: %s",
                        bh_explain_errno(failure));
    bh_own_segment = map(own.fd, 0, sizeof(struct bh_segment));
    bh_own_segment->ring_bytes = choose_ring_bytes(node_size);
    bh_own_doorbell = &bh_own_segment->doorbell;
    self->segment_fd = own.fd;
    return MPI_SUCCESS;
}

void bh_segment_close(void)
{
    bh_handover_fini();
    close(own.fd);
    own.fd = -1;
}

/* Whether the descriptor at `path` is the peer's segment, and not what a later owner of its process
 * id has open. */
static bool names_segment(const char *path, const struct bh_address *address)
{
    char expected[48], target[80];
    int length = snprintf(expected, sizeof expected, "/memfd:" NAME_FORMAT, address->nonce);
    ssize_t got = readlink(path, target, sizeof target);

    return got >= length && memcmp(target, expected, (size_t)length) == 0;
}

/* This needs nothing of the peer, which may be frozen. But a failure here shows nothing. */
static int open_through_proc(const struct bh_address *address)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->segment_thread, address->segment_fd);
    return names_segment(path, address) ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
                                        : -1;
}

/* Returns 0 or an errno value, which is ESRCH if the peer is gone. */
static int open_peer(const struct bh_peer *peer, int64_t deadline, int *fd)
{
    if (peer == bh_self)
        return (*fd = fcntl(own.fd, F_DUPFD_CLOEXEC, 0)) >= 0 ? 0 : errno;
    *fd = open_through_proc(peer->address);
    return *fd >= 0 ? 0 : bh_handover_request(peer, deadline, fd);
}

static int open_by(struct bh_peer *peer, int64_t deadline, int *fd, struct bh_segment **segment)
{
    int failure = open_peer(peer, deadline, fd);

    if (failure == ESRCH) {
        /* It may have finalized, if it is of another job or this one is ending. */
        peer->segment_is_gone = true;
        if (bh_job.phase < BH_JOB_FINALIZE && peer->id >> 32 == bh_job.number)
            bh_failure_declare(peer, BH_DETECTED_BY_TRANSPORT);
    }
    if (failure != 0)
        return failure;
    *segment = mmap(NULL, sizeof **segment, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    failure = *segment == MAP_FAILED ? errno : 0;
    if (failure != 0)
        close(*fd);
    return failure;
}

int bh_segment_open(struct bh_peer *peer, int *fd, struct bh_segment **segment)
{
    return open_by(peer, INT64_MAX, fd, segment);
}

int bh_segment_map_soon(struct bh_peer *peer, struct bh_segment **segment)
{
    static const int64_t TIMEOUT = 100 * BH_MILLISECOND;
    int fd, failure = open_by(peer, bh_now() + TIMEOUT, &fd, segment);

    if (failure == 0)
        close(fd);
    return failure;
}

void bh_segment_unmap(struct bh_segment *segment)
{
    munmap(segment, sizeof *segment);
}

static size_t slot_offset(unsigned slot, size_t size)
{
    return bh_page_round_up(sizeof(struct bh_segment)) + slot * size;
}

void *bh_segment_map_slot(int fd, unsigned slot, size_t size)
{
    int failure = fd < 0 ? 0 : grow(fd, slot_offset(slot + 1, size));

    if (failure != 0)
        bh_die("rank %d cannot get %zu bytes of shared memory: %s", bh_job.rank, size,
               bh_explain_errno(failure));
    return map(fd < 0 ? own.fd : fd, slot_offset(slot, size), size);
}
