/* Attributes, which are integers in Fortran, and their callbacks. */
#include "bindings/common/intern.h"
#include "bindings/fortran/fortran.h"

struct keyval {
    void (*copy)(int *handle, int *key, void *state, void *in, void *out, int *flag, int *error);
    void (*delete)(int *handle, int *key, void *value, void *state, int *error);
    MPI_Aint state;
    MPI_Aint is_narrow; /* MPI_KEYVAL_CREATE's callbacks take default integers */
};

/* On a little-endian machine a narrow callback reads the low half of each integer. */
static int run_copy(int handle, int key, struct keyval keyval, void *in, void **out, int *flag)
{
    MPI_Aint value = bh_attribute_to_fortran(in), copy = 0, before = value;
    int error = MPI_SUCCESS;

    keyval.copy(&handle, &key, &keyval.state, &value, &copy, flag, &error);
    if (keyval.is_narrow)
        copy = (int)copy;
    /* A pointer that C has set stays one. */
    if (error == MPI_SUCCESS && *flag)
        *out = copy == before ? in : bh_attribute_from_fortran(copy);
    return error;
}

static int run_delete(int handle, int key, void *attribute, struct keyval keyval)
{
    MPI_Aint value = bh_attribute_to_fortran(attribute);
    int error = MPI_SUCCESS;

    keyval.delete(&handle, &key, &value, &keyval.state, &error);
    return error;
}

/* In C these give the address of the value. */
static MPI_Aint read_attribute(int key, const void *attribute)
{
    switch (key) {
    case MPI_TAG_UB:
    case MPI_HOST:
    case MPI_IO:
    case MPI_WTIME_IS_GLOBAL:
    case MPI_APPNUM:
    case MPI_LASTUSEDCODE:
    case MPI_UNIVERSE_SIZE:
    case MPIX_FT:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_MODEL:
        return *(const int *)attribute;
    case MPI_WIN_SIZE:
        return *(const MPI_Aint *)attribute;
    default:
        return bh_attribute_to_fortran(attribute);
    }
}

#define ATTRIBUTE_CALLS(lower, Mixed, Handle)                                                      \
    static int copy_##lower(Handle handle, int key, void *keyval, void *in, void *out, int *flag)  \
    {                                                                                              \
        return run_copy(PMPI_##Mixed##_toint(handle), key, *(struct keyval *)keyval, in,           \
                        (void **)out, flag);                                                       \
    }                                                                                              \
    static int delete_##lower(Handle handle, int key, void *value, void *keyval)                   \
    {                                                                                              \
        return run_delete(PMPI_##Mixed##_toint(handle), key, value, *(struct keyval *)keyval);     \
    }                                                                                              \
    int bh_fortran_##lower##_create_keyval(void *copy, void *delete, int *key,                     \
                                           const MPI_Aint *state)                                  \
    {                                                                                              \
        const struct keyval keyval = {copy, delete, *state, false};                                \
                                                                                                   \
        return MPI_##Mixed##_create_keyval(copy_##lower, delete_##lower, key,                      \
                                           bh_intern(&keyval, sizeof keyval));                     \
    }                                                                                              \
    int bh_fortran_##lower##_set_attr(Handle handle, int key, const MPI_Aint *value)               \
    {                                                                                              \
        return MPI_##Mixed##_set_attr(handle, key, bh_attribute_from_fortran(*value));             \
    }                                                                                              \
    int bh_fortran_##lower##_get_attr(Handle handle, int key, MPI_Aint *value, int *flag)          \
    {                                                                                              \
        void *attribute = NULL;                                                                    \
        int error = MPI_##Mixed##_get_attr(handle, key, (void *)&attribute, flag);                 \
                                                                                                   \
        if (error == MPI_SUCCESS && *flag)                                                         \
            *value = read_attribute(key, attribute);                                               \
        return error;                                                                              \
    }

ATTRIBUTE_CALLS(comm, Comm, MPI_Comm)
ATTRIBUTE_CALLS(type, Type, MPI_Datatype)
ATTRIBUTE_CALLS(win, Win, MPI_Win)

int bh_fortran_keyval_create(void *copy, void *delete, int *key, const int *state)
{
    const struct keyval keyval = {copy, delete, *state, true};

    return MPI_Keyval_create(copy_comm, delete_comm, key, bh_intern(&keyval, sizeof keyval));
}

int bh_fortran_attr_put(MPI_Comm comm, int key, const int *value)
{
    return MPI_Attr_put(comm, key, bh_attribute_from_fortran(*value));
}

int bh_fortran_attr_get(MPI_Comm comm, int key, int *value, int *flag)
{
    MPI_Aint wide = 0;
    int error = bh_fortran_comm_get_attr(comm, key, &wide, flag);

    if (error == MPI_SUCCESS && *flag)
        *value = (int)wide;
    return error;
}

/* The predefined callbacks, which a program may also call. */

#define UNUSED __attribute__((unused))

static void copy_nothing(int *handle UNUSED, int *key UNUSED, void *state UNUSED, void *in UNUSED,
                         void *out UNUSED, int *flag, int *error)
{
    *flag = 0;
    *error = MPI_SUCCESS;
}

#define COPY(name, Value)                                                                          \
    static void name(int *handle UNUSED, int *key UNUSED, void *state UNUSED, const Value *in,     \
                     Value *out, int *flag, int *error)                                            \
    {                                                                                              \
        *out = *in;                                                                                \
        *flag = 1;                                                                                 \
        *error = MPI_SUCCESS;                                                                      \
    }
COPY(copy_wide, MPI_Aint)
COPY(copy_narrow, int)

static void delete_nothing(int *handle UNUSED, int *key UNUSED, void *value UNUSED,
                           void *state UNUSED, int *error)
{
    *error = MPI_SUCCESS;
}

#define PREDEFINED(prefix, suffix, copy)                                                           \
    ALIAS(copy_nothing, prefix##null_copy_fn##suffix);                                             \
    ALIAS(copy, prefix##dup_fn##suffix);                                                           \
    ALIAS(delete_nothing, prefix##null_delete_fn##suffix)

PREDEFINED(mpi_, _, copy_narrow);
PREDEFINED(mpi_comm_, _, copy_wide);
PREDEFINED(mpi_type_, _, copy_wide);
PREDEFINED(mpi_win_, _, copy_wide);
#ifdef BH_MPICH
PREDEFINED(__mpi_f08_callbacks_MOD_mpi_comm_, , copy_wide);
PREDEFINED(__mpi_f08_callbacks_MOD_mpi_type_, , copy_wide);
PREDEFINED(__mpi_f08_callbacks_MOD_mpi_win_, , copy_wide);
#endif
