#include "runtime/proc/directory_file.h"

#include "runtime/proc/peer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_FORMAT "bulkhead-directory-%016" PRIx64

enum {
    SEALS = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK
};

void bh_directory_file_create(struct bh_address *self)
{
    char name[48];
    int fd;

    snprintf(name, sizeof name, NAME_FORMAT, self->nonce);
    fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    self->directory_fd = BH_MAX(fd, 0);
}

void bh_directory_file_seal(int fd, const void *bytes, size_t size)
{
    struct rlimit limit;
    ssize_t written = 1;

    /* Past the limit, the kernel's refusal comes as a fatal signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        size = 0;
    for (size_t at = 0; at < size && written > 0; at += (size_t)written)
        written = write(fd, (const char *)bytes + at, size - at);
    fcntl(fd, F_ADD_SEALS, SEALS);
}

int bh_directory_file_open(const struct bh_address *leader)
{
    char path[64], expected[64], target[96];
    int length = snprintf(expected, sizeof expected, "/memfd:" NAME_FORMAT, leader->nonce);

    /* Its process id may mean another process here. */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", leader->segment_thread, leader->directory_fd);
    if (readlink(path, target, sizeof target) < length ||
        memcmp(target, expected, (size_t)length) != 0)
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

bool bh_directory_file_is_sealed(int fd)
{
    return (fcntl(fd, F_GET_SEALS) & SEALS) == SEALS;
}

bool bh_directory_file_use(int fd)
{
    struct stat status;
    void *memory = bh_directory_file_is_sealed(fd) && fstat(fd, &status) == 0
                       ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                       : MAP_FAILED;

    if (memory == MAP_FAILED)
        return false;
    if (bh_peers_use_directory(memory, (size_t)status.st_size))
        return true;
    munmap(memory, (size_t)status.st_size);
    return false;
}
