/* A node's mapping of a window. Declared in rma/shm/control.h. */
#include "ft/detector/fence.h"
#include "rma/shm/control.h"
#include "runtime/transport/shm/segment.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

struct name {
    char text[48];
};

static struct name name_of(const struct bh_win *win)
{
    struct name name;

    snprintf(name.text, sizeof name.text, "bulkhead-window-%016" PRIx64, win->comm->context);
    return name;
}

static bool can_share(const struct bh_peer *peer)
{
    return peer == bh_self || (bh_peer_is_on_this_node(peer) && peer->address->segment_fd >= 0 &&
                               bh_self->address->segment_fd >= 0);
}

/* Returns how many ranks could share memory with this one. */
static int find_neighbors(const struct bh_win *win, int *first)
{
    int count = 0;

    for (int rank = win->size - 1; rank >= 0; rank--) {
        if (can_share(win->targets[rank].peer)) {
            *first = rank;
            count++;
        }
    }
    return count;
}

static int no_shared_memory(int number)
{
    return bh_error(MPI_ERR_NO_MEM, "cannot get shared memory for the window: %s",
                    bh_explain_errno(number));
}

int bh_win_mapping_offer(const struct bh_win *win, struct bh_win_member *own)
{
    bool must_share = win->flavor == MPI_WIN_FLAVOR_SHARED;
    int first = 0, count = find_neighbors(win, &first);

    own->fd = -1;
    if (must_share && count < win->size)
        return bh_error(MPI_ERR_RMA_SHARED,
                        "only %d of the %d ranks share memory with this one; split comm with "
                        "MPI_COMM_TYPE_SHARED first",
                        count, win->size);
    if (count == 1 || first != win->rank ||
        (bh_settings.transport == BH_TRANSPORT_UCX && !must_share))
        return MPI_SUCCESS;
    own->fd = memfd_create(name_of(win).text, MFD_CLOEXEC);
    return own->fd >= 0 ? MPI_SUCCESS : no_shared_memory(errno);
}

static bool names_mapping(const struct bh_win *win, const char *path)
{
    char target[96] = "";

    if (readlink(path, target, sizeof target - 1) < 0)
        return false;
    errno = ENOENT;
    return strstr(target, name_of(win).text) != NULL;
}

/* A first rank that has given up may have reused the descriptor, or died and left its process id
 * to another, even between the first test and the open. */
static int open_mapping(const struct bh_win *win, const struct bh_peer *first, int its_fd)
{
    char path[64];
    int fd;

    snprintf(path, sizeof path, "/proc/%d/fd/%d", first->address->segment_thread, its_fd);
    fd = names_mapping(win, path) ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", bh_self->address->segment_thread, fd);
    if (fd < 0 || names_mapping(win, path))
        return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

/* Saturates, so that an absurd size is refused like any that is too large. */
static size_t add(size_t a, size_t b)
{
    return BH_MIN(a + b, (size_t)PTRDIFF_MAX);
}

static size_t round_up(size_t size, size_t alignment)
{
    return add(size, -size & (alignment - 1));
}

/* Returns the size of the mapping. With `base`, also tells the targets where they lie in it. */
static size_t lay_out(struct bh_win *win, const struct bh_win_member *members, size_t alignment,
                      char *base)
{
    size_t stride =
        round_up(bh_win_signals_offset(win, win->local_count), alignof(struct bh_win_control));
    size_t size = round_up(stride * (size_t)win->local_count, alignment);
    bool allocates = win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
    bool has_gaps = true;

    for (int slot = 0; slot < win->local_count; slot++)
        has_gaps &= members[win->local_ranks[slot]].may_leave_gaps;
    for (int slot = 0; slot < win->local_count; slot++) {
        struct bh_win_target *target = &win->targets[win->local_ranks[slot]];

        target->slot = slot;
        if (has_gaps)
            size = round_up(size, alignment);
        if (base != NULL)
            target->control = (struct bh_win_control *)(void *)(base + (size_t)slot * stride);
        if (base != NULL && allocates) {
            target->memory = has_gaps && target->size == 0 ? NULL : base + size;
            target->is_direct = true;
        }
        size = add(size, allocates ? target->size : 0);
    }
    return size;
}

/* Pages are taken when they are first touched, and so near the rank that uses them. That is too
 * late to refuse, and the kernel's answer to a file limit is a fatal signal. */
static int check_size(size_t size, bool is_file)
{
    struct sysinfo machine;
    struct rlimit limit;

    if (sysinfo(&machine) == 0 && size / machine.mem_unit > machine.totalram + machine.totalswap)
        return bh_error(MPI_ERR_NO_MEM,
                        "the ranks of this node ask for %zu bytes, which is more than it has",
                        size);
    if (is_file && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return no_shared_memory(EFBIG);
    return MPI_SUCCESS;
}

/* Private memory if `fd` is -1. NULL sets errno. */
static char *map_aligned(struct bh_win *win, int fd, size_t size, size_t alignment)
{
    size_t reserved = add(size, alignment - bh_page_round_up(1));
    char *room = mmap(NULL, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *base;

    if (room == MAP_FAILED)
        return NULL;
    win->mapping = room;
    win->mapping_size = reserved;
    if (fd >= 0 && ftruncate(fd, (off_t)size) != 0)
        return NULL;
    base = mmap(room + (-(uintptr_t)room & (alignment - 1)), size, PROT_READ | PROT_WRITE,
                MAP_FIXED | (fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS), fd, 0);
    return base == MAP_FAILED ? NULL : base;
}

static int map(struct bh_win *win, const struct bh_win_member *members, int fd)
{
    size_t alignment = bh_page_round_up(1), size;
    char *base;
    int error;

    for (int slot = 0; slot < win->local_count; slot++)
        alignment = BH_MAX(alignment, members[win->local_ranks[slot]].alignment);
    size = lay_out(win, members, alignment, NULL);
    error = check_size(size, fd >= 0);
    if (error != MPI_SUCCESS)
        return error;
    base = map_aligned(win, fd, size, alignment);
    if (base == NULL)
        return no_shared_memory(errno);
    lay_out(win, members, alignment, base);
    return MPI_SUCCESS;
}

int bh_win_mapping_open(struct bh_win *win, const struct bh_win_member *members)
{
    int first = 0, count = find_neighbors(win, &first), fd, error;
    bool shares = members[first].fd >= 0;

    win->local_ranks = bh_alloc((size_t)count * sizeof *win->local_ranks);
    for (int rank = 0; rank < win->size; rank++) {
        if (rank == win->rank)
            win->slot = win->local_count;
        if (rank == win->rank || (shares && can_share(win->targets[rank].peer)))
            win->local_ranks[win->local_count++] = rank;
    }
    if (!shares || first == win->rank)
        return map(win, members, members[first].fd);
    fd = open_mapping(win, win->targets[first].peer, members[first].fd);
    if (fd < 0)
        return no_shared_memory(errno);
    error = map(win, members, fd);
    close(fd);
    return error;
}

void bh_win_mapping_close(struct bh_win *win)
{
    if (win->mapping != NULL)
        munmap(win->mapping, win->mapping_size);
    free(win->local_ranks);
}

void bh_win_fence_off(const struct bh_peer *peer)
{
    const struct bh_failure *failure = peer->failure;

    if (failure != NULL && failure->detected_by == BH_DETECTED_BY_SILENCE &&
        bh_peer_is_on_this_node(peer))
        bh_fence_signal(peer, SIGKILL);
}
