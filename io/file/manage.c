#include "io/file/manage.h"

#include "io/file/outcome.h"
#include "runtime/util/log.h"

#include <inttypes.h>
#include <string.h>

static int agree(struct bh_file *file, enum bh_coll_kind kind, int error)
{
    return bh_file_outcome_agree(&(struct bh_file_outcome){0}, file->comm, kind, error, 0);
}

/* Also takes the hints, and fails unless `value`, which is called `name`, is the same at all. */
static int agree_on(struct bh_file *file, enum bh_coll_kind kind, int error,
                    const struct bh_info *info, int64_t value, const char *name)
{
    struct bh_file_outcome outcome = {.values = {[BH_FILE_HINTS] = value, ~value}};

    bh_file_hints_parse(info, file->comm->rank == 0, outcome.values);
    error = bh_file_outcome_agree(&outcome, file->comm, kind, error, BH_FILE_HINTS + 2);
    if (error != MPI_SUCCESS)
        return error;
    if (outcome.values[BH_FILE_HINTS] != ~outcome.values[BH_FILE_HINTS + 1])
        return bh_error(MPI_ERR_NOT_SAME, "%s differs between the ranks", name);
    outcome.values[BH_HINT_PERMISSIONS] = BH_HINT_UNSET; /* it counts only when opening */
    bh_file_apply_hints(file, outcome.values);
    return MPI_SUCCESS;
}

static bool holds_shared_pointer(const struct bh_file *file)
{
    return file->comm->rank == bh_shared_pointer_holder(file->comm);
}

/* The byte at which the shared pointer stands, once all ranks have entered. */
static int find_current_displacement(struct bh_file *file, int64_t *displacement)
{
    struct bh_file_outcome outcome = {0};
    int64_t etypes = 0, position = 0;
    int error = agree(file, BH_COLL_FILE_SET_VIEW, MPI_SUCCESS);

    if (error != MPI_SUCCESS)
        return error;
    if (holds_shared_pointer(file))
        error = bh_shared_pointer_fetch_add(&file->shared_pointer, 0, &etypes);
    if (error == MPI_SUCCESS)
        error = bh_file_view_locate(file->view, etypes, 0, &position);
    if (error == MPI_SUCCESS && holds_shared_pointer(file))
        outcome.values[0] = bh_file_view_offset(file->view, position);
    error = bh_file_outcome_agree(&outcome, file->comm, BH_COLL_FILE_SET_VIEW, error, 1);
    *displacement = outcome.values[0];
    return error;
}

static int resolve_displacement(struct bh_file *file, int64_t *displacement)
{
    int64_t current = 0;
    int error = MPI_SUCCESS;

    /* All ranks have the same mode, but may wrongly differ in the displacement. */
    if (file->amode & MPI_MODE_SEQUENTIAL)
        error = find_current_displacement(file, &current);
    if (*displacement == MPI_DISPLACEMENT_CURRENT && (file->amode & MPI_MODE_SEQUENTIAL))
        *displacement = current;
    if (error == MPI_SUCCESS && *displacement < 0)
        return bh_error(MPI_ERR_ARG,
                        "disp is %" PRId64 "; it must not be negative, and may be "
                        "MPI_DISPLACEMENT_CURRENT only with MPI_MODE_SEQUENTIAL",
                        *displacement);
    return error;
}

int bh_file_set_view(struct bh_file *file, int64_t displacement, struct bh_datatype *etype,
                     struct bh_datatype *filetype, const char *datarep, const struct bh_info *info)
{
    struct bh_file_view *view = NULL;
    const char *name = "";
    int error = resolve_displacement(file, &displacement);

    if (error == MPI_SUCCESS)
        error = bh_file_view_create(displacement, etype, filetype, datarep, &view);
    if (error == MPI_SUCCESS)
        name = view->datarep->name;
    error = agree_on(file, BH_COLL_FILE_SET_VIEW, error, info,
                     (int64_t)bh_hash(0, name, strlen(name)), "datarep");
    if (error != MPI_SUCCESS) {
        bh_file_view_release(view);
        return error;
    }
    bh_file_view_release(file->view);
    file->view = view;
    file->pointer = 0;
    bh_shared_pointer_set(&file->shared_pointer, 0);
    return MPI_SUCCESS;
}

int bh_file_set_info(struct bh_file *file, const struct bh_info *info)
{
    return agree_on(file, BH_COLL_FILE_SET_INFO, MPI_SUCCESS, info, 0, "");
}

int bh_file_set_atomicity(struct bh_file *file, bool is_atomic)
{
    int error = MPI_SUCCESS;

    if (is_atomic && !bh_storage_can_lock(&file->storage))
        error = bh_error(MPI_ERR_IO,
                         "atomic mode needs locks, which the file system of \"%s\" lacks; mount "
                         "Lustre with -o flock, and NFS without -o nolock",
                         file->storage.name);
    error = agree_on(file, BH_COLL_FILE_SET_ATOMICITY, error, NULL, is_atomic, "flag");
    if (error == MPI_SUCCESS)
        file->is_atomic = is_atomic;
    return error;
}

int bh_file_set_size(struct bh_file *file, int64_t size, bool preallocates)
{
    enum bh_coll_kind kind = preallocates ? BH_COLL_FILE_PREALLOCATE : BH_COLL_FILE_SET_SIZE;
    int error = bh_file_check_access(file, true);

    if (error == MPI_SUCCESS)
        error = bh_file_check_not_sequential(file);
    if (error == MPI_SUCCESS && size < 0)
        error = bh_error(MPI_ERR_ARG, "size is %" PRId64 "; it must not be negative", size);
    error = agree_on(file, kind, error, NULL, size, "size");
    if (error != MPI_SUCCESS)
        return error;
    if (file->comm->rank == 0)
        error = preallocates ? bh_storage_preallocate(&file->storage, size)
                             : bh_storage_resize(&file->storage, size);
    error = agree(file, kind, error);
    bh_storage_refresh(&file->storage);
    return error;
}

int bh_file_sync(struct bh_file *file)
{
    int error = agree(file, BH_COLL_FILE_SYNC, bh_storage_flush(&file->storage));

    bh_storage_refresh(&file->storage);
    return error;
}

/* Moves `*pointer`. */
static int seek(struct bh_file *file, int64_t etypes, int whence, int64_t *pointer)
{
    int64_t from = whence == MPI_SEEK_CUR ? *pointer : 0, size = 0;
    int error = bh_file_check_not_sequential(file);

    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
        return bh_error(MPI_ERR_ARG, "whence must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
    if (error == MPI_SUCCESS && whence == MPI_SEEK_END) {
        error = bh_storage_size(&file->storage, &size);
        from = bh_file_view_end(file->view, size);
    }
    if (error != MPI_SUCCESS)
        return error;
    if (__builtin_add_overflow(from, etypes, &from) || from < 0)
        return bh_error(MPI_ERR_ARG, "offset is %" PRId64 ", which leads outside the view", etypes);
    *pointer = from;
    return MPI_SUCCESS;
}

int bh_file_seek(struct bh_file *file, int64_t etypes, int whence)
{
    return seek(file, etypes, whence, &file->pointer);
}

int bh_file_seek_shared(struct bh_file *file, int64_t etypes, int whence)
{
    struct bh_file_outcome outcome = {0};
    int error =
        agree_on(file, BH_COLL_FILE_SEEK_SHARED, MPI_SUCCESS, NULL,
                 (int64_t)bh_hash((uint64_t)whence, &etypes, sizeof etypes), "offset or whence");

    if (error != MPI_SUCCESS)
        return error;
    if (holds_shared_pointer(file)) {
        error = bh_shared_pointer_fetch_add(&file->shared_pointer, 0, &outcome.values[0]);
        if (error == MPI_SUCCESS)
            error = seek(file, etypes, whence, &outcome.values[0]);
    }
    error = bh_file_outcome_agree(&outcome, file->comm, BH_COLL_FILE_SEEK_SHARED, error, 1);
    if (error == MPI_SUCCESS)
        bh_shared_pointer_set(&file->shared_pointer, outcome.values[0]);
    return error;
}
