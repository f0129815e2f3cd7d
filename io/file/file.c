#include "io/file/file.h"

#include "coll/construct/construct.h"
#include "comm/ops/wait.h"
#include "ft/revoke/revoke.h"
#include "io/file/outcome.h"
#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    struct bh_list open;
    struct bh_comm *null_comm; /* of MPI_FILE_NULL; never established */
} files;

static void replace_errhandler(struct bh_comm *comm, struct bh_errhandler *errhandler)
{
    bh_errhandler_release(comm->properties.errhandler);
    comm->properties.errhandler = bh_errhandler_retain(errhandler);
}

void bh_files_init(void)
{
    bh_list_init(&files.open);
    files.null_comm = bh_comm_prepare(bh_comm_self->group, NULL, NULL);
    files.null_comm->owner = (struct bh_comm_owner){BH_OBJECT_FILE, MPI_FILE_NULL};
    replace_errhandler(files.null_comm, bh_errhandler_from_handle(MPI_ERRORS_RETURN));
}

struct bh_comm *bh_file_comm(const struct bh_file *file)
{
    return file != NULL ? file->comm : files.null_comm;
}

static struct bh_file *create(struct bh_comm *comm, const char *filename, int amode)
{
    struct bh_file *file = bh_alloc(sizeof *file);
    struct bh_datatype *byte = bh_datatype_from_handle(MPI_BYTE);
    const char *slash = strrchr(filename, '/');

    bh_object_init(&file->object, BH_OBJECT_FILE);
    bh_list_append(&files.open, &file->link);
    file->comm = comm;
    file->filename = bh_strdup(filename);
    file->amode = amode;
    file->storage = (struct bh_storage){comm, .descriptor = -1};
    comm->owner = (struct bh_comm_owner){BH_OBJECT_FILE, bh_handle_hand_out(&file->object)};
    replace_errhandler(comm, files.null_comm->properties.errhandler);
    bh_comm_registry_lock();
    snprintf(comm->properties.name, sizeof comm->properties.name, "%s",
             slash != NULL ? slash + 1 : filename);
    bh_comm_registry_unlock();
    bh_file_hints_init(&file->hints, comm);
    bh_file_view_create(0, byte, byte, "native", &file->view);
    bh_shared_pointer_open(&file->shared_pointer, comm);
    return file;
}

void bh_file_release(struct bh_file *file)
{
    if (!bh_object_release(&file->object))
        return;
    bh_file_view_release(file->view);
    bh_file_hints_destroy(&file->hints);
    bh_comm_free(file->comm);
    free(file->path_to_delete);
    free(file->filename);
    free(file);
}

/* The local half of closing. */
static void discard(struct bh_file *file)
{
    bh_storage_close(&file->storage);
    bh_shared_pointer_close(&file->shared_pointer);
    bh_list_remove(&file->link);
    bh_handle_retire(&file->object);
    file->comm->owner.handle = MPI_FILE_NULL;
    bh_file_release(file);
}

static int check_amode(int amode)
{
    int access = amode & (MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR);
    int known = access | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE |
                MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND;

    if ((amode & ~known) != 0)
        return bh_error(MPI_ERR_AMODE, "amode has the unknown bits 0x%x",
                        (unsigned)(amode & ~known));
    if (__builtin_popcount((unsigned)access) != 1)
        return bh_error(MPI_ERR_AMODE, "amode needs exactly one of MPI_MODE_RDONLY, "
                                       "MPI_MODE_WRONLY and MPI_MODE_RDWR");
    if (access == MPI_MODE_RDONLY && (amode & (MPI_MODE_CREATE | MPI_MODE_EXCL)) != 0)
        return bh_error(MPI_ERR_AMODE,
                        "MPI_MODE_RDONLY excludes MPI_MODE_CREATE and MPI_MODE_EXCL");
    if (access == MPI_MODE_RDWR && (amode & MPI_MODE_SEQUENTIAL) != 0)
        return bh_error(MPI_ERR_AMODE, "MPI_MODE_RDWR excludes MPI_MODE_SEQUENTIAL");
    return MPI_SUCCESS;
}

void bh_file_apply_hints(struct bh_file *file, const int64_t values[BH_FILE_HINTS])
{
    struct bh_storage *storage = &file->storage;
    int64_t sieve;

    bh_file_hints_apply(&file->hints, file->comm, values);
    sieve = file->hints.values[BH_HINT_SIEVE_WRITE];
    storage->sieves_reads = file->hints.values[BH_HINT_SIEVE_READ] != BH_HINT_DISABLE;
    /* It makes each small write take a lock, which over a network costs a round trip. */
    storage->sieves_writes = sieve == BH_HINT_ENABLE
                                 ? bh_storage_can_lock(storage)
                                 : sieve == BH_HINT_AUTOMATIC && storage->is_local;
}

/* The first collective of opening: the ranks compare their modes, and merge their hints. */
static int agree_on_arguments(struct bh_file *file, struct bh_comm *parent,
                              const struct bh_info *info, struct bh_file_outcome *outcome)
{
    int64_t *amodes = &outcome->values[BH_FILE_HINTS];
    int error;

    bh_file_hints_parse(info, file->comm->rank == 0, outcome->values);
    amodes[0] = file->amode;
    amodes[1] = -amodes[0];
    error = bh_file_outcome_agree(outcome, parent, BH_COLL_FILE_OPEN, check_amode(file->amode),
                                  BH_FILE_HINTS + 2);
    if (error == MPI_SUCCESS && amodes[0] != -amodes[1])
        return bh_error(MPI_ERR_NOT_SAME, "amode differs between the ranks");
    return error;
}

/* A collective in which this rank opens the file if it `acts`. Sets the pointers. */
static int open_storage(struct bh_file *file, struct bh_comm *parent, bool acts, int flags,
                        int64_t permissions)
{
    struct bh_file_outcome outcome = {0};
    int error = MPI_SUCCESS;

    flags |= file->amode & MPI_MODE_RDONLY ? O_RDONLY
             : file->amode & MPI_MODE_RDWR ? O_RDWR
                                           : O_WRONLY;
    if (acts)
        error = bh_storage_open(&file->storage, bh_storage_path(file->filename), flags,
                                permissions != BH_HINT_UNSET ? (mode_t)permissions : 0666);
    if (error == MPI_SUCCESS && (file->amode & MPI_MODE_APPEND) && file->comm->rank == 0)
        error = bh_storage_size(&file->storage, &outcome.values[0]);
    error = bh_file_outcome_agree(&outcome, parent, BH_COLL_FILE_OPEN, error, 1);
    file->pointer = file->shared_pointer.base = outcome.values[0];
    return error;
}

/* Its collectives run on the parent, whose revoke must end them. */
static int open_everywhere(struct bh_file *file, struct bh_comm *parent, const struct bh_info *info)
{
    struct bh_file_outcome arguments = {0};
    int error = agree_on_arguments(file, parent, info, &arguments);
    int64_t permissions = arguments.values[BH_HINT_PERMISSIONS];
    bool creates = file->amode & MPI_MODE_CREATE, is_first = file->comm->rank == 0;

    if (error == MPI_SUCCESS && creates)
        error = open_storage(file, parent, is_first,
                             O_CREAT | (file->amode & MPI_MODE_EXCL ? O_EXCL : 0), permissions);
    /* The others pass O_CREAT too: NFS may have cached that the name does not exist. */
    if (error == MPI_SUCCESS)
        error =
            open_storage(file, parent, !creates || !is_first, creates ? O_CREAT : 0, permissions);
    if (error == MPI_SUCCESS)
        bh_file_apply_hints(file, arguments.values);
    return error;
}

/* The application may change its directory before it closes the file. */
static char *absolute_path(const char *path)
{
    char *directory = path[0] == '/' ? NULL : getcwd(NULL, 0), *absolute;

    if (directory == NULL || asprintf(&absolute, "%s/%s", directory, path) < 0)
        absolute = bh_strdup(path);
    free(directory);
    return absolute;
}

int bh_file_open(struct bh_comm *parent, const char *filename, int amode,
                 const struct bh_info *info, struct bh_file **opened)
{
    struct bh_comm *comm;
    struct bh_file *file;
    int error = bh_construct_prefix(parent, BH_COLL_FILE_OPEN, parent->size, &comm);

    if (error != MPI_SUCCESS)
        return error;
    file = create(comm, filename, amode);
    error = open_everywhere(file, parent, info);
    bh_trace(BH_LOG_IO, "opening file %x with mode %x ends with error %d", comm->context, amode,
             error);
    if (error != MPI_SUCCESS) {
        /* Others may have the file, and no failure would tell them that this rank has not. */
        if (bh_comm_is_revoked(parent))
            bh_revoke(comm);
        discard(file);
        return error;
    }
    if (amode & MPI_MODE_DELETE_ON_CLOSE)
        file->path_to_delete = absolute_path(bh_storage_path(filename));
    *opened = file;
    return MPI_SUCCESS;
}

/* The lowest rank that is not known to have failed deletes it. */
static int delete_on_close(const struct bh_file *file)
{
    int rank = 0, error;

    while (bh_comm_peer(file->comm, rank)->dead)
        rank++;
    error = rank == file->comm->rank ? bh_storage_delete(file->path_to_delete) : MPI_SUCCESS;
    return error == MPI_ERR_NO_SUCH_FILE ? MPI_SUCCESS : error;
}

static int agree_on_close(struct bh_file *file, int error)
{
    return bh_file_outcome_agree(&(struct bh_file_outcome){0}, file->comm, BH_COLL_FILE_CLOSE,
                                 error, 0);
}

int bh_file_close(struct bh_file *file)
{
    int error;

    /* An application that has met a failure need not end its split collective. */
    if (file->split != NULL) {
        bh_request_wait(file->split);
        bh_request_destroy(file->split);
        file->split = NULL;
    }
    error = agree_on_close(file, bh_storage_close(&file->storage));
    if (file->path_to_delete != NULL && error == MPI_SUCCESS) {
        error = agree_on_close(file, delete_on_close(file));
    } else if (file->path_to_delete != NULL) {
        struct bh_file_outcome first = {0};

        bh_file_outcome_note(&first, file->comm, error);
        delete_on_close(file);
        error = bh_file_outcome_error(&first, file->comm);
    }
    bh_trace(BH_LOG_IO, "closing file %x ends with error %d", file->comm->context, error);
    discard(file);
    return error;
}

void bh_files_fini(void)
{
    while (!bh_list_is_empty(&files.open)) {
        struct bh_file *file = bh_container_of(files.open.next, struct bh_file, link);

        if (file->path_to_delete != NULL)
            delete_on_close(file);
        discard(file);
    }
    bh_comm_free(files.null_comm);
    files.null_comm = NULL;
}

int bh_file_check_access(const struct bh_file *file, bool is_write)
{
    if (is_write && (file->amode & MPI_MODE_RDONLY))
        return bh_error(MPI_ERR_READ_ONLY, "\"%s\" was opened with MPI_MODE_RDONLY",
                        file->storage.name);
    if (!is_write && (file->amode & MPI_MODE_WRONLY))
        return bh_error(MPI_ERR_ACCESS, "\"%s\" was opened with MPI_MODE_WRONLY",
                        file->storage.name);
    return MPI_SUCCESS;
}

int bh_file_check_not_sequential(const struct bh_file *file)
{
    if (file->amode & MPI_MODE_SEQUENTIAL)
        return bh_error(MPI_ERR_UNSUPPORTED_OPERATION,
                        "\"%s\" was opened with MPI_MODE_SEQUENTIAL; use the shared pointer",
                        file->storage.name);
    return MPI_SUCCESS;
}
