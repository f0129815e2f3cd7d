/* A published name is a file in the state directory that holds the port's name. It counts only
 * while its publisher has locks on it, so it goes when that process does, however it ends. */
#include "mpi/dpm/name_service.h"

#include "comm/ops/wait_state.h"
#include "mpi/api/check.h"
#include "ras/journal/state_dir.h"
#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bytes that are locked. */
enum {
    OWNED,
    WRITTEN
};

/* What the file holds. */
struct record {
    bh_peer_id publisher;
    char port[MPI_MAX_PORT_NAME];
};

struct name {
    char file[48];
    int directory, descriptor;
    struct name *next;
};

static struct {
    struct name *first;
} published;

static int open_directory(const char *service, struct name *name)
{
    size_t length = strlen(service);

    snprintf(name->file, sizeof name->file, "name-%016" PRIx64 "%016" PRIx64,
             bh_hash(1, service, length), bh_hash(2, service, length));
    name->descriptor = name->directory = -1;
    return bh_ras_state_open(true, &name->directory);
}

static int close_name(const struct name *name, int error)
{
    if (name->descriptor >= 0)
        close(name->descriptor);
    if (name->directory >= 0)
        close(name->directory);
    return error;
}

static bool lock(int descriptor, int byte)
{
    return fcntl(descriptor, F_OFD_SETLK,
                 &(struct flock){.l_type = F_WRLCK, .l_start = byte, .l_len = 1}) == 0;
}

static bool is_written(int descriptor)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = WRITTEN, .l_len = 1};

    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool read_record(int descriptor, struct record *record)
{
    return pread(descriptor, record, sizeof *record, 0) == sizeof *record &&
           record->port[MPI_MAX_PORT_NAME - 1] == '\0';
}

static bool has_failed(bh_peer_id id)
{
    const struct bh_peer *peer = bh_peer_find(id);

    return peer != NULL && peer->dead;
}

/* Twice, since a new publisher may be replacing what a dead one has left. */
static bool read_published(int descriptor, struct record *record)
{
    struct record again;

    return read_record(descriptor, record) && is_written(descriptor) &&
           read_record(descriptor, &again) && memcmp(record, &again, sizeof again) == 0 &&
           !has_failed(record->publisher);
}

/* Waits for an owner that is still writing, or has failed: the kernel tells of a death before it
 * frees the locks. An evicted process may keep them, so the wait has a limit. Returns an errno. */
static int own(int descriptor)
{
    int64_t deadline = bh_now() + bh_failed_holder_timeout();
    struct bh_blocking_wait wait = {0};
    struct record record;
    int number;

    while ((number = lock(descriptor, OWNED) ? 0 : errno) == EAGAIN &&
           !read_published(descriptor, &record) && bh_now() < deadline)
        bh_blocking_wait_step(&wait, NULL);
    bh_blocking_wait_end(&wait);
    return number;
}

/* Returns an errno, which is EAGAIN if another process has the name. */
static int claim(struct name *name, const char *port)
{
    struct record record = {bh_self->id};
    struct stat status = {0};
    int number;

    /* Its last owner may remove the file between the open and the lock. */
    while (status.st_nlink == 0) {
        if (name->descriptor >= 0)
            close(name->descriptor);
        name->descriptor =
            openat(name->directory, name->file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        number = name->descriptor < 0 ? errno : own(name->descriptor);
        if (number != 0)
            return number;
        if (fstat(name->descriptor, &status) != 0)
            return errno;
    }
    snprintf(record.port, sizeof record.port, "%s", port);
    errno = ENOSPC; /* of a short write */
    if (pwrite(name->descriptor, &record, sizeof record, 0) != sizeof record ||
        fdatasync(name->descriptor) != 0 || !lock(name->descriptor, WRITTEN))
        return errno;
    return 0;
}

static int publish_name(const char *service, const char *port)
{
    struct name name;
    int number, error;

    if (strlen(port) >= MPI_MAX_PORT_NAME)
        return bh_error(MPI_ERR_PORT, "port_name is longer than %d bytes", MPI_MAX_PORT_NAME - 1);
    error = open_directory(service, &name);
    number = error == MPI_SUCCESS ? claim(&name, port) : 0;
    if (number != 0)
        error = bh_error(MPI_ERR_SERVICE, "cannot publish \"%.100s\" in %s: %s", service,
                         bh_ras_state_path(),
                         number == EAGAIN ? "it is published already" : bh_explain_errno(number));
    if (error != MPI_SUCCESS)
        return close_name(&name, error);
    name.next = published.first;
    published.first = bh_memdup(&name, sizeof name);
    return MPI_SUCCESS;
}

static int lookup_name(const char *service, char *port)
{
    struct record record;
    struct name name;
    int error = open_directory(service, &name);

    if (error != MPI_SUCCESS)
        return close_name(&name, error);
    name.descriptor = openat(name.directory, name.file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (name.descriptor >= 0 && read_published(name.descriptor, &record))
        memcpy(port, record.port, strlen(record.port) + 1);
    else
        error = bh_error(MPI_ERR_NAME, "no living process has published \"%.100s\" in %s", service,
                         bh_ras_state_path());
    return close_name(&name, error);
}

static void withdraw(struct name **link)
{
    struct name *name = *link;

    *link = name->next;
    unlinkat(name->directory, name->file, 0);
    close_name(name, MPI_SUCCESS);
    free(name);
}

static int unpublish_name(const char *service, const char *port)
{
    struct record known;
    struct name name;
    int error = close_name(&name, open_directory(service, &name));

    for (struct name **link = &published.first; error == MPI_SUCCESS && *link != NULL;
         link = &(*link)->next) {
        if (strcmp((*link)->file, name.file) == 0 && read_record((*link)->descriptor, &known) &&
            strcmp(known.port, port) == 0) {
            withdraw(link);
            return MPI_SUCCESS;
        }
    }
    return error != MPI_SUCCESS
               ? error
               : bh_error(MPI_ERR_SERVICE,
                          "this process has not published \"%.100s\" with that port", service);
}

void bh_name_service_fini(void)
{
    while (published.first != NULL)
        withdraw(&published.first);
}

#include "mpi/dpm/name_service.inc"
