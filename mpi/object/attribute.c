/* Attribute keys, and the attributes of communicators and datatypes. */
#include "comm/object/errhandler.h"
#include "mpi/api/check.h"
#include "runtime/proc/job.h"

static int create_comm_keyval(MPI_Comm_copy_attr_function *copy_fn,
                              MPI_Comm_delete_attr_function *delete_fn, int *keyval,
                              void *extra_state)
{
    const struct bh_keyval_callbacks callbacks = {BH_ATTRIBUTE_OF_COMM, .copy_comm = copy_fn,
                                                  .delete_comm = delete_fn, .state = extra_state};

    return bh_keyval_create(&callbacks, keyval);
}

static int create_type_keyval(MPI_Type_copy_attr_function *copy_fn,
                              MPI_Type_delete_attr_function *delete_fn, int *keyval,
                              void *extra_state)
{
    const struct bh_keyval_callbacks callbacks = {BH_ATTRIBUTE_OF_DATATYPE, .copy_type = copy_fn,
                                                  .delete_type = delete_fn, .state = extra_state};

    return bh_keyval_create(&callbacks, keyval);
}

static int create_win_keyval(MPI_Win_delete_attr_function *delete_fn, int *keyval,
                             void *extra_state)
{
    const struct bh_keyval_callbacks callbacks = {BH_ATTRIBUTE_OF_WIN, .delete_win = delete_fn,
                                                  .state = extra_state};

    return bh_keyval_create(&callbacks, keyval);
}

static int free_keyval(enum bh_attribute_kind kind, int *keyval)
{
    int error = bh_keyval_free(kind, *keyval);

    if (error == MPI_SUCCESS)
        *keyval = MPI_KEYVAL_INVALID;
    return error;
}

/* Returns whether `key` is predefined; `value` is then NULL if it is not set. Every communicator
 * has these, so that a shrunk one can stand in for the world. */
static bool find_predefined(int key, const int **value)
{
    static const int tag_ub = BH_TAG_UB, io = MPI_ANY_SOURCE, host = MPI_PROC_NULL, yes = 1, no = 0;

    switch (key) {
    case MPI_TAG_UB:
        *value = &tag_ub;
        return true;
    case MPI_IO:
        *value = &io;
        return true;
    case MPI_HOST:
        *value = &host;
        return true;
    case MPI_WTIME_IS_GLOBAL:
        *value = &no;
        return true;
    case MPI_APPNUM:
        *value = bh_job.app_number >= 0 ? &bh_job.app_number : NULL;
        return true;
    case MPI_UNIVERSE_SIZE:
        *value = bh_job.universe_size > 0 ? &bh_job.universe_size : NULL;
        return true;
    case MPI_LASTUSEDCODE:
        *value = &bh_last_error_class;
        return true;
    case MPIX_FT:
        *value = &yes;
        return true;
    default:
        return false;
    }
}

static int get_attribute(struct bh_attribute_owner owner, int key, void *value, int *flag)
{
    const int *predefined = NULL;

    if (owner.kind != BH_ATTRIBUTE_OF_COMM || !find_predefined(key, &predefined))
        return bh_attribute_get(owner, key, (void **)value, flag);
    *flag = predefined != NULL;
    if (predefined != NULL)
        *(const void **)value = predefined;
    return MPI_SUCCESS;
}

#include "mpi/object/attribute.inc"
