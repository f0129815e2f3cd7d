/* One process's descriptor of a file, through POSIX alone. Errors have a message that names the
 * path and the cause. Under the library lock, which is dropped during a system call that may take
 * long, unless a range is locked: threads share the descriptor, and so its locks. */
#ifndef BH_IO_POSIX_STORAGE_H
#define BH_IO_POSIX_STORAGE_H

#include "comm/communicator/comm.h"
#include "io/view/view.h"

#include <sys/types.h>

struct bh_storage {
    struct bh_comm *comm; /* its revoke, or a failure in it, ends the wait for a lock */
    int descriptor;       /* -1 while it is closed */
    char name[200];       /* the end of the path, for messages */
    bool can_read, is_local, is_dirty, is_locked;
    int sync_errno; /* it lasts, since Linux reports lost data only once */
    bool sieves_reads, sieves_writes;
};

/* Of all files. Any thread may read them. */
extern struct bh_storage_totals {
    _Atomic uint64_t calls, bytes[2]; /* read, and written */
} bh_storage_totals;

/* Without the prefix that names a file system for other libraries, as "lustre:". */
const char *bh_storage_path(const char *filename);

/* `storage` is zeroed but for `comm`. `flags` are those of open(2). */
int bh_storage_open(struct bh_storage *storage, const char *path, int flags, mode_t mode);
int bh_storage_close(struct bh_storage *storage);
int bh_storage_delete(const char *path);

/* Puts this process's writes on the device, and has it see those that others have put there. */
int bh_storage_flush(struct bh_storage *storage);
void bh_storage_refresh(struct bh_storage *storage);

int bh_storage_size(struct bh_storage *storage, int64_t *size);
int bh_storage_resize(struct bh_storage *storage, int64_t size);
int bh_storage_preallocate(struct bh_storage *storage, int64_t size);

/* All of `size` bytes. A read that meets the end of the file lowers `*end` to there. */
int bh_storage_write(struct bh_storage *storage, const char *bytes, size_t size, int64_t offset);
int bh_storage_read(struct bh_storage *storage, char *bytes, size_t size, int64_t offset,
                    int64_t *end);

/* One range at a time. The kernel frees the lock of a process that dies. */
int bh_storage_lock(struct bh_storage *storage, struct bh_file_range range, bool exclusive);
void bh_storage_unlock(struct bh_storage *storage);

/* Whether the file system has locks. */
bool bh_storage_can_lock(const struct bh_storage *storage);

#endif
