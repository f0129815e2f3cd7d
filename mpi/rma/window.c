/* Making and freeing windows, their local calls, and their ULFM calls. */
#include "ft/revoke/revoke.h"
#include "gpu/presence.h"
#include "mpi/object/error.h"
#include "mpi/object/memory.h"
#include "mpi/object/output.h"
#include "mpi/rma/check.h"
#include "rma/create.h"

/* `baseptr` is NULL unless it allocates. */
static int create(struct bh_comm *comm, struct bh_win_arguments arguments, void *baseptr,
                  MPI_Win *handle)
{
    struct bh_win *win = NULL;
    int error = MPI_SUCCESS;

    *handle = MPI_WIN_NULL;
    if (bh_comm_is_inter(comm))
        return bh_error(MPI_ERR_COMM, "comm is an intercommunicator; see MPI_Intercomm_merge");
    if (arguments.size < 0)
        return bh_error(MPI_ERR_SIZE, "size is %lld; it must not be negative",
                        (long long)arguments.size);
    if (arguments.unit <= 0)
        return bh_error(MPI_ERR_DISP, "disp_unit is %lld; it must be positive",
                        (long long)arguments.unit);
    if (baseptr != NULL)
        error = bh_check_alignment_hint(arguments.info, &arguments.alignment);
    else if (arguments.base == NULL && arguments.size > 0)
        error = bh_error(MPI_ERR_BASE, "base is NULL, but size is %lld", (long long)arguments.size);
    if (error == MPI_SUCCESS)
        error = bh_win_create(comm, &arguments, &win);
    if (error != MPI_SUCCESS)
        return error;
    if (baseptr != NULL)
        *(void **)baseptr = win->base;
    *handle = win->object.handle;
    return MPI_SUCCESS;
}

#define ARGUMENTS(flavor, base, size, unit)                                                        \
    ((struct bh_win_arguments){MPI_WIN_FLAVOR_##flavor, base, size, unit, 1, info})

/* The error handler of a fault runs once the window is gone, and is given MPI_WIN_NULL. */
static int win_free(struct bh_win *win, MPI_Win *handle)
{
    struct bh_comm *comm = win->comm;
    int error = bh_win_check_can_free(win);

    if (error == MPI_SUCCESS)
        error = bh_attributes_delete(bh_win_attributes(win));
    if (error != MPI_SUCCESS)
        return bh_leave(comm, error);
    error = bh_win_close(win);
    *handle = MPI_WIN_NULL;
    if (error != MPI_SUCCESS)
        bh_comm_retain(comm);
    bh_win_destroy(win);
    return error == MPI_SUCCESS ? bh_leave(NULL, error) : bh_raise_and_release(comm, error, error);
}

static int check_dynamic(const struct bh_win *win)
{
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_RMA_FLAVOR, "win was not made by MPI_Win_create_dynamic");
}

static int win_attach(struct bh_win *win, const void *base, MPI_Aint size)
{
    if (size < 0)
        return bh_error(MPI_ERR_SIZE, "size is %lld; it must not be negative", (long long)size);
    if (base == NULL && size > 0)
        return bh_error(MPI_ERR_BASE, "base is NULL, but size is %lld", (long long)size);
    return bh_win_attach(win, (uintptr_t)base, (size_t)size);
}

/* Memory that this process cannot load and store has the size 0. */
static int shared_query(const struct bh_win *win, int rank, MPI_Aint *size, MPI_Aint *unit,
                        void *baseptr)
{
    const struct bh_win_target *target = &win->targets[rank == MPI_PROC_NULL ? 0 : rank];

    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return bh_error(MPI_ERR_RMA_FLAVOR, "win was made by MPI_Win_create_dynamic");
    while (rank == MPI_PROC_NULL && target->size == 0 && target < &win->targets[win->size - 1])
        target++;
    *size = target->is_direct ? (MPI_Aint)target->size : 0;
    *unit = (MPI_Aint)target->unit;
    *(void **)baseptr = target->memory;
    return MPI_SUCCESS;
}

static int win_shared_query(const struct bh_win *win, int rank, MPI_Aint *size, int *disp_unit,
                            void *baseptr)
{
    MPI_Aint unit = 0;
    int error = shared_query(win, rank, size, &unit, baseptr);

    *disp_unit = bh_narrow_count(unit);
    return error;
}

static int win_get_attr(struct bh_win *win, int key, void *value, int *flag)
{
    static const int model = MPI_WIN_UNIFIED;
    const void *predefined;

    switch (key) {
    case MPI_WIN_BASE:
        predefined = win->base;
        break;
    case MPI_WIN_SIZE:
        predefined = &win->own_size;
        break;
    case MPI_WIN_DISP_UNIT:
        predefined = &win->own_unit;
        break;
    case MPI_WIN_CREATE_FLAVOR:
        predefined = &win->flavor;
        break;
    case MPI_WIN_MODEL:
        predefined = &model;
        break;
    default:
        return bh_attribute_get(bh_win_attributes(win), key, (void **)value, flag);
    }
    *(const void **)value = predefined;
    *flag = true;
    return MPI_SUCCESS;
}

static int win_get_info(const struct bh_win *win, MPI_Info *info_used)
{
    struct bh_info *info = bh_info_copy(win->hints);

    bh_info_set(info, "mpi_memory_alloc_kinds", bh_memory_alloc_kinds());
    *info_used = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int win_set_name(struct bh_win *win, const char *name)
{
    bh_comm_registry_lock();
    bh_set_object_name(win->comm->properties.name, name);
    bh_comm_registry_unlock();
    return MPI_SUCCESS;
}

/* MPI_WIN_NULL has a name too. */
static int win_get_name(const char *call, MPI_Win handle, char *name, int *resultlen)
{
    struct bh_win *win = NULL;
    int error = bh_enter(call);

    if (error == MPI_SUCCESS && handle != MPI_WIN_NULL)
        error = bh_check_win(handle, &win);
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(name, "win_name");
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(resultlen, "resultlen");
    if (error == MPI_SUCCESS)
        *resultlen = bh_copy_text(win == NULL ? "MPI_WIN_NULL" : win->comm->properties.name, name,
                                  MPI_MAX_OBJECT_NAME);
    return bh_leave(bh_win_comm(win), error);
}

static int win_revoke(struct bh_win *win)
{
    win->fault_is_known = true;
    bh_revoke(win->comm);
    return MPI_SUCCESS;
}

/* These two make progress, since applications poll them. */
static int win_is_revoked(struct bh_win *win, int *flag)
{
    bh_progress_test();
    *flag = bh_comm_is_revoked(win->comm);
    win->fault_is_known |= *flag;
    return MPI_SUCCESS;
}

static int win_get_failed(struct bh_win *win, MPI_Group *failed)
{
    int count;

    bh_progress_test();
    count = bh_comm_failed_count(win->comm);
    *failed = bh_group_to_handle(bh_comm_failed_group(win->comm, count));
    win->fault_is_known |= count > 0;
    return MPI_SUCCESS;
}

#include "mpi/rma/window.inc"
