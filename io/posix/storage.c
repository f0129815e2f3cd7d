#include "io/posix/storage.h"

#include "comm/ops/wait_state.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

struct bh_storage_totals bh_storage_totals;

static int class_of(int number)
{
    switch (number) {
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return MPI_ERR_BAD_FILE;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case ENOSPC:
        return MPI_ERR_NO_SPACE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    default:
        return MPI_ERR_IO;
    }
}

/* `number` is an errno, or 0. */
static int outcome(const struct bh_storage *storage, const char *action, int number)
{
    if (number == 0)
        return MPI_SUCCESS;
    return bh_error(class_of(number), "cannot %s \"%s\": %s", action, storage->name,
                    bh_explain_errno(number));
}

static int errno_of(int result)
{
    return result < 0 ? errno : 0;
}

static void set_name(struct bh_storage *storage, const char *path)
{
    size_t length = strlen(path), room = sizeof storage->name - sizeof "...";
    const char *tail = length > room ? path + length - room : path;

    while (tail > path && (*tail & 0xc0) == 0x80) /* inside a character of UTF-8 */
        tail++;
    snprintf(storage->name, sizeof storage->name, "%s%.*s", tail > path ? "..." : "", (int)room,
             tail);
}

/* Lets other threads use MPI during a system call. */
static struct bh_lock_hold step_out(const struct bh_storage *storage)
{
    return storage->is_locked ? (struct bh_lock_hold){0} : bh_lock_drop();
}

static void step_in(struct bh_lock_hold hold)
{
    if (hold.depth > 0)
        bh_lock_resume(hold);
}

const char *bh_storage_path(const char *filename)
{
    static const char *const prefixes[] = {"ufs:", "nfs:", "xfs:", "lustre:", "gpfs:", "panfs:"};

    for (size_t i = 0; i < BH_COUNT_OF(prefixes); i++)
        if (strncasecmp(filename, prefixes[i], strlen(prefixes[i])) == 0)
            return filename + strlen(prefixes[i]);
    return filename;
}

/* Whether a lock costs no more than a system call. */
static bool is_local(int descriptor)
{
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC};
    struct statfs system = {0};

    fstatfs(descriptor, &system);
    for (size_t i = 0; i < BH_COUNT_OF(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

/* Returns an errno. */
static int open_descriptor(struct bh_storage *storage, const char *path, int flags, mode_t mode)
{
    struct stat status;
    int number = EACCES;

    /* Without O_NONBLOCK a FIFO would keep the call waiting. It is cleared below. */
    flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    /* Data sieving reads before it writes. */
    if ((flags & O_ACCMODE) == O_WRONLY)
        number = errno_of(storage->descriptor = open(path, (flags & ~O_ACCMODE) | O_RDWR, mode));
    storage->can_read = number == 0 || (flags & O_ACCMODE) != O_WRONLY;
    if (number == EACCES)
        number = errno_of(storage->descriptor = open(path, flags, mode));
    if (number == 0)
        number = errno_of(fstat(storage->descriptor, &status));
    if (number != 0)
        return number;
    storage->is_local = is_local(storage->descriptor);
    storage->is_dirty = (flags & O_ACCMODE) != O_RDONLY; /* an earlier handle may have written */
    return S_ISDIR(status.st_mode)    ? EISDIR
           : S_ISFIFO(status.st_mode) ? ESPIPE
                                      : errno_of(fcntl(storage->descriptor, F_SETFL, 0));
}

int bh_storage_open(struct bh_storage *storage, const char *path, int flags, mode_t mode)
{
    struct bh_lock_hold hold = step_out(storage);
    int number;

    set_name(storage, path);
    number = open_descriptor(storage, path, flags, mode);
    step_in(hold);
    if (number != 0)
        bh_storage_close(storage);
    return outcome(storage, "open", number);
}

int bh_storage_close(struct bh_storage *storage)
{
    int descriptor = storage->descriptor, number;
    struct bh_lock_hold hold;

    if (descriptor < 0)
        return MPI_SUCCESS;
    storage->descriptor = -1;
    hold = step_out(storage);
    number = errno_of(close(descriptor));
    step_in(hold);
    return outcome(storage, "close", number);
}

int bh_storage_delete(const char *path)
{
    struct bh_storage storage = {0};

    set_name(&storage, path);
    return outcome(&storage, "delete", errno_of(unlink(path)));
}

int bh_storage_flush(struct bh_storage *storage)
{
    struct bh_lock_hold hold;
    int number;

    if (!storage->is_dirty)
        return outcome(storage, "sync", storage->sync_errno);
    storage->is_dirty = false;
    hold = step_out(storage);
    number = errno_of(fdatasync(storage->descriptor));
    step_in(hold);
    /* EINVAL is from a device that keeps nothing, as /dev/null. */
    if (number != 0 && number != EINVAL)
        storage->sync_errno = number;
    return outcome(storage, "sync", storage->sync_errno);
}

/* Returns an errno. An empty range is all of the file from its start on. */
static int set_lock(const struct bh_storage *storage, int command, short type,
                    struct bh_file_range range)
{
    struct flock lock = {.l_type = type,
                         .l_whence = SEEK_SET,
                         .l_start = range.first,
                         .l_len = range.end - range.first};

    return errno_of(fcntl(storage->descriptor, command, &lock));
}

/* An NFS client revalidates its cache when it gets a lock. This one is on a byte that no file has.
 */
void bh_storage_refresh(struct bh_storage *storage)
{
    if (!storage->is_local && storage->can_read &&
        set_lock(storage, F_OFD_SETLK, F_RDLCK, (struct bh_file_range){INT64_MAX - 1, INT64_MAX}) ==
            0)
        bh_storage_unlock(storage);
}

int bh_storage_size(struct bh_storage *storage, int64_t *size)
{
    struct stat status = {0};
    int number = errno_of(fstat(storage->descriptor, &status));

    *size = status.st_size;
    return outcome(storage, "get the size of", number);
}

int bh_storage_resize(struct bh_storage *storage, int64_t size)
{
    struct bh_lock_hold hold = step_out(storage);
    int number = errno_of(ftruncate(storage->descriptor, size));

    step_in(hold);
    storage->is_dirty = true;
    return outcome(storage, "resize", number);
}

int bh_storage_preallocate(struct bh_storage *storage, int64_t size)
{
    struct bh_lock_hold hold = step_out(storage);
    int number = 0;

    while (size > 0 && (number = posix_fallocate(storage->descriptor, 0, size)) == EINTR)
        continue;
    step_in(hold);
    storage->is_dirty = true;
    return outcome(storage, "preallocate", number);
}

/* Stops at an error, or when the system moves nothing. */
static int transfer(struct bh_storage *storage, bool is_write, char *bytes, size_t size,
                    int64_t offset, size_t *moved)
{
    int descriptor = storage->descriptor, number = 0;
    struct bh_lock_hold hold = step_out(storage);
    char action[80];

    for (*moved = 0; *moved < size && number == 0;) {
        int64_t at = offset + (int64_t)*moved;
        ssize_t count = is_write ? pwrite(descriptor, bytes + *moved, size - *moved, at)
                                 : pread(descriptor, bytes + *moved, size - *moved, at);

        if (count == 0)
            break;
        if (count > 0)
            *moved += (size_t)count;
        else if (errno != EINTR)
            number = errno;
    }
    step_in(hold);
    bh_storage_totals.calls++;
    bh_storage_totals.bytes[is_write] += *moved;
    if (number == 0 && (!is_write || *moved == size))
        return MPI_SUCCESS;
    snprintf(action, sizeof action, "%s %zu bytes at offset %" PRId64 " of",
             is_write ? "write" : "read", size - *moved, offset + (int64_t)*moved);
    return outcome(storage, action, number != 0 ? number : EIO);
}

int bh_storage_write(struct bh_storage *storage, const char *bytes, size_t size, int64_t offset)
{
    int error = transfer(storage, true, (char *)bytes, size, offset, &(size_t){0});

    storage->is_dirty = true;
    return error;
}

int bh_storage_read(struct bh_storage *storage, char *bytes, size_t size, int64_t offset,
                    int64_t *end)
{
    size_t moved;
    int error = transfer(storage, false, bytes, size, offset, &moved);

    if (moved < size)
        *end = BH_MIN(*end, offset + (int64_t)moved);
    return error;
}

/* A holder keeps its lock only during its system calls. But one that was evicted, or whose node is
 * gone, may keep it until the file server gives up, and nothing tells whose a lock is. So after a
 * failure the wait lasts one failure timeout. */
static int check_wait(const struct bh_storage *storage, int64_t *failed_since)
{
    bh_progress_check();
    if (bh_comm_is_revoked(storage->comm))
        return bh_comm_explain(storage->comm, MPIX_ERR_REVOKED, NULL);
    if (bh_comm_failed_count(storage->comm) == 0)
        *failed_since = bh_now();
    if (bh_now() - *failed_since > bh_failed_holder_timeout())
        return bh_comm_explain(storage->comm, MPIX_ERR_PROC_FAILED, NULL);
    return MPI_SUCCESS;
}

/* It polls, since nothing could end a wait inside the kernel. */
int bh_storage_lock(struct bh_storage *storage, struct bh_file_range range, bool exclusive)
{
    short type = exclusive || !storage->can_read ? F_WRLCK : F_RDLCK;
    struct timespec pause = {.tv_nsec = 10 * BH_MICROSECOND};
    struct bh_blocking_wait wait = {0};
    int64_t failed_since = bh_now();
    int number, error = MPI_SUCCESS;

    bh_assert(!storage->is_locked && range.first < range.end);
    while ((number = set_lock(storage, F_OFD_SETLK, type, range)) == EAGAIN || number == EACCES ||
           number == EINTR) {
        struct bh_lock_hold hold = step_out(storage);

        nanosleep(&pause, NULL);
        step_in(hold);
        pause.tv_nsec = BH_MIN(2 * pause.tv_nsec, BH_MILLISECOND);
        bh_blocking_wait_publish(&wait, NULL, NULL, 0, true);
        error = check_wait(storage, &failed_since);
        if (error != MPI_SUCCESS)
            break;
    }
    bh_blocking_wait_end(&wait);
    storage->is_locked = number == 0;
    return error != MPI_SUCCESS ? error : outcome(storage, "lock", number);
}

void bh_storage_unlock(struct bh_storage *storage)
{
    set_lock(storage, F_OFD_SETLK, F_UNLCK, (struct bh_file_range){0, 0});
    storage->is_locked = false;
}

bool bh_storage_can_lock(const struct bh_storage *storage)
{
    return storage->is_local ||
           set_lock(storage, F_OFD_GETLK, F_RDLCK, (struct bh_file_range){0, 1}) == 0;
}
