/* A published name is a file in the state directory that holds the port's name, and behind the
 * room for that its publisher's id. It counts only while the publisher has a lock on it, so it goes
 * when that process does, however it ends. */
#include "mpi/dpm/name_service.h"

#include "mpi/api/check.h"
#include "ras/journal/state_dir.h"
#include "runtime/proc/failure.h"
#include "runtime/proc/job.h"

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
    CLAIMING,
    WRITTEN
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

static bool set_lock(int descriptor, int byte, short type)
{
    return fcntl(descriptor, F_OFD_SETLK,
                 &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

static bool is_written(int descriptor)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = WRITTEN, .l_len = 1};

    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The kernel frees a dead process's locks after its memory, and an evicted one may keep them. */
static bool publisher_has_failed(int descriptor)
{
    bh_peer_id id;

    if (pread(descriptor, &id, sizeof id, MPI_MAX_PORT_NAME) != sizeof id)
        return false;
    for (int i = 0; i < bh_failure_count(); i++)
        if (bh_failure_at(i)->peer->id == id)
            return true;
    return false;
}

/* Returns an errno, which is EAGAIN if a living process has the name. */
static int open_unowned(struct name *name)
{
    for (;; close(name->descriptor)) {
        struct stat status;
        bool is_taken;

        name->descriptor =
            openat(name->directory, name->file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (name->descriptor < 0 || !set_lock(name->descriptor, CLAIMING, F_WRLCK))
            return errno;
        is_taken = is_written(name->descriptor);
        if (fstat(name->descriptor, &status) != 0)
            return errno;
        if (status.st_nlink == 0) /* it has been removed since the open */
            continue;
        if (!is_taken)
            return 0;
        if (!publisher_has_failed(name->descriptor))
            return EAGAIN;
        if (unlinkat(name->directory, name->file, 0) != 0)
            return errno;
    }
}

static int claim(struct name *name, const char *port)
{
    int number = open_unowned(name), file = name->descriptor;

    if (number == 0 && (ftruncate(file, 0) != 0 || dprintf(file, "%s", port) < 0 ||
                        pwrite(file, &bh_self->id, sizeof bh_self->id, MPI_MAX_PORT_NAME) < 0 ||
                        fdatasync(file) != 0 || !set_lock(file, WRITTEN, F_WRLCK) ||
                        !set_lock(file, CLAIMING, F_UNLCK)))
        return errno;
    return number;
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

static bool read_port(int descriptor, char *port)
{
    ssize_t size = pread(descriptor, port, MPI_MAX_PORT_NAME - 1, 0);

    port[BH_MAX(size, 0)] = '\0';
    return size >= 0;
}

static int lookup_name(const char *service, char *port)
{
    char first[MPI_MAX_PORT_NAME], second[MPI_MAX_PORT_NAME];
    struct name name;
    int error = open_directory(service, &name);

    if (error != MPI_SUCCESS)
        return close_name(&name, error);
    name.descriptor = openat(name.directory, name.file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    /* Twice, since a new publisher may be replacing what a dead one has left. */
    if (name.descriptor >= 0 && read_port(name.descriptor, first) && is_written(name.descriptor) &&
        read_port(name.descriptor, second) && strcmp(first, second) == 0 &&
        !publisher_has_failed(name.descriptor))
        memcpy(port, first, strlen(first) + 1);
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
    char known[MPI_MAX_PORT_NAME];
    struct name name;
    int error = close_name(&name, open_directory(service, &name));

    for (struct name **link = &published.first; error == MPI_SUCCESS && *link != NULL;
         link = &(*link)->next) {
        if (strcmp((*link)->file, name.file) == 0 && read_port((*link)->descriptor, known) &&
            strcmp(known, port) == 0) {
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
