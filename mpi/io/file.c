/* Opening and closing files, and the calls that ask about them or change their state. */
#include "comm/datatype/contents.h"
#include "ft/revoke/revoke.h"
#include "gpu/presence.h"
#include "io/file/manage.h"
#include "mpi/coll/binding.h"
#include "mpi/io/handle.h"
#include "mpi/object/error.h"
#include "mpi/object/output.h"

/* The error goes to the handler of MPI_FILE_NULL, but a failure is one of `comm`. */
static int file_open(struct bh_comm *comm, const char *filename, int amode,
                     const struct bh_info *info, MPI_File *handle)
{
    struct bh_file *file = NULL;
    int error = bh_file_open(comm, filename, amode, info, &file);

    *handle = error == MPI_SUCCESS ? file->object.handle : MPI_FILE_NULL;
    if (error == MPIX_ERR_PROC_FAILED) {
        bh_comm_mark_handled(comm, bh_comm_failed_count(comm));
        bh_comm_announce_failure(comm);
    }
    return error;
}

/* It leaves. */
static int file_close(struct bh_file *file, MPI_File *handle)
{
    struct bh_comm *comm = file->comm;
    int error;

    bh_comm_retain(comm);
    error = bh_file_close(file);
    *handle = MPI_FILE_NULL;
    if (error != MPI_SUCCESS)
        return bh_raise_and_release(comm, error, error);
    bh_comm_release(comm);
    return bh_leave(NULL, MPI_SUCCESS);
}

/* For the calls on error handlers, which take MPI_FILE_NULL too. */
static int enter_for_errhandler(const char *call, MPI_File handle, struct bh_file **file)
{
    int error = bh_enter(call);

    return error != MPI_SUCCESS || handle == MPI_FILE_NULL ? error : bh_check_file(handle, file);
}

static int file_set_errhandler(const char *call, MPI_File handle, MPI_Errhandler errhandler_handle)
{
    struct bh_file *file = NULL;
    struct bh_errhandler *errhandler = NULL;
    int error = enter_for_errhandler(call, handle, &file);

    if (error == MPI_SUCCESS)
        error = bh_check_errhandler(errhandler_handle, &errhandler);
    if (error == MPI_SUCCESS)
        error = bh_object_set_errhandler(bh_file_comm(file), errhandler);
    return bh_leave(bh_file_comm(file), error);
}

static int file_get_errhandler(const char *call, MPI_File handle, MPI_Errhandler *errhandler)
{
    struct bh_file *file = NULL;
    int error = enter_for_errhandler(call, handle, &file);

    if (error == MPI_SUCCESS)
        error = bh_check_pointer(errhandler, "errhandler");
    if (error == MPI_SUCCESS)
        error = bh_object_get_errhandler(bh_file_comm(file), errhandler);
    return bh_leave(bh_file_comm(file), error);
}

static int file_call_errhandler(const char *call, MPI_File handle, int errorcode)
{
    struct bh_file *file = NULL;
    int error = enter_for_errhandler(call, handle, &file);

    return error == MPI_SUCCESS ? bh_object_call_errhandler(bh_file_comm(file), errorcode)
                                : bh_leave(bh_file_comm(file), error);
}

static int file_get_info(const struct bh_file *file, MPI_Info *handle)
{
    struct bh_info *info = bh_info_create();
    char filename[MPI_MAX_INFO_VAL];

    bh_copy_text(file->filename, filename, sizeof filename);
    bh_info_set(info, "filename", filename);
    bh_file_hints_export(&file->hints, info);
    bh_info_set(info, "mpi_memory_alloc_kinds", bh_memory_alloc_kinds());
    *handle = bh_info_to_handle(info);
    return MPI_SUCCESS;
}

static int check_committed(const struct bh_datatype *type, const char *name)
{
    if (!type->committed)
        return bh_error(MPI_ERR_TYPE, "%s is not committed; see MPI_Type_commit", name);
    return MPI_SUCCESS;
}

static MPI_Datatype hand_out(struct bh_datatype *type)
{
    bh_datatype_retain(type);
    return bh_datatype_to_handle(type);
}

static int file_get_view(const struct bh_file *file, MPI_Offset *disp, MPI_Datatype *etype,
                         MPI_Datatype *filetype, char *datarep)
{
    *disp = file->view->displacement;
    *etype = hand_out(file->view->etype);
    *filetype = hand_out(file->view->filetype);
    bh_copy_text(file->view->datarep->name, datarep, MPI_MAX_DATAREP_STRING);
    return MPI_SUCCESS;
}

static int file_get_byte_offset(const struct bh_file *file, MPI_Offset offset, MPI_Offset *disp)
{
    int64_t position = 0;
    int error = bh_file_view_locate(file->view, offset, 0, &position);

    if (error == MPI_SUCCESS)
        *disp = bh_file_view_offset(file->view, position);
    return error;
}

static int file_get_type_extent(const struct bh_file *file, struct bh_datatype *type,
                                MPI_Aint *extent)
{
    struct bh_datatype *layout = NULL;
    int error = bh_datarep_layout(file->view->datarep, type, &layout);

    if (error != MPI_SUCCESS)
        return error;
    *extent = layout->extent;
    bh_datatype_release(layout);
    return MPI_SUCCESS;
}

static int file_is_revoked(const struct bh_file *file, int *flag)
{
    bh_progress_test();
    *flag = bh_comm_is_revoked(file->comm);
    return MPI_SUCCESS;
}

#define REGISTER(name, member, read_fn, write_fn, extent_fn, extra_state)                          \
    bh_datarep_register(name, &(struct bh_datarep){.kind = BH_DATAREP_USER,                        \
                                                   .read.member = (read_fn),                       \
                                                   .write.member = (write_fn),                     \
                                                   .extent = (extent_fn),                          \
                                                   .state = (extra_state)})

#include "mpi/io/file.inc"
