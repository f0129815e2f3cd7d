/* Attribute keys and their callbacks, and the values of predefined attributes. */
#include "bindings/common/intern.h"
#include "bindings/mpich/convert.h"

#include <pthread.h>
#include <utlist.h>

enum owner {
    COMM,
    DATATYPE,
    WIN
};

typedef int copy_function(int handle, int keyval, void *state, void *in, void *out, int *flag);
typedef int delete_function(int handle, int keyval, void *value, void *state);

/* MPICH's Fortran and C++ libraries have their callbacks called through these. */
typedef int copy_proxy(copy_function *function, int handle, int keyval, void *state, int type,
                       void *in, void **out, int *flag);
typedef int delete_proxy(delete_function *function, int handle, int keyval, int type, void *value,
                         void *state);

/* It stays for good: MPI does not say when a key's last attribute is gone. */
struct keyval {
    struct keyval *next;
    int key;
    enum owner owner;
    copy_function *copy;
    delete_function *delete;
    void *state;
    copy_proxy *copy_proxy;
    delete_proxy *delete_proxy;
};

static struct {
    pthread_mutex_t mutex;
    struct keyval *keyvals;
} state = {PTHREAD_MUTEX_INITIALIZER};

static int from_owner(const struct keyval *keyval, void *handle)
{
    return keyval->owner == COMM       ? from_comm(handle)
           : keyval->owner == DATATYPE ? from_datatype(handle)
                                       : from_win(handle);
}

static int on_copy(void *handle, int key, void *context, void *in, void **out, int *flag)
{
    const struct keyval *keyval = context;
    int owner = from_owner(keyval, handle), error;
    void *value;

    if (keyval->copy_proxy == NULL)
        return to_error(keyval->copy(owner, key, keyval->state, in, (void *)out, flag));
    value = (void *)bh_attribute_to_fortran(in);
    error = keyval->copy_proxy(keyval->copy, owner, key, keyval->state, 0, value, out, flag);
    if (error == MPI_SUCCESS && *flag && value != in)
        *out = bh_attribute_from_fortran((intptr_t)*out);
    return to_error(error);
}

static int on_delete(void *handle, int key, void *value, void *context)
{
    const struct keyval *keyval = context;
    int owner = from_owner(keyval, handle);

    if (keyval->delete_proxy == NULL)
        return to_error(keyval->delete (owner, key, value, keyval->state));
    return to_error(keyval->delete_proxy(keyval->delete, owner, key, 0,
                                         (void *)bh_attribute_to_fortran(value), keyval->state));
}

static int create_keyval(enum owner owner, void *copy, void *delete, int *key, void *extra_state)
{
    struct keyval *keyval = bh_binding_alloc(1, sizeof *keyval);
    void *our_copy = copy != NULL ? (void *)on_copy : NULL;
    void *our_delete = delete != NULL ? (void *)on_delete : NULL;
    int error;

    *keyval = (struct keyval){NULL, 0, owner, copy, delete, extra_state};
    pthread_mutex_lock(&state.mutex);
    LL_PREPEND(state.keyvals, keyval);
    pthread_mutex_unlock(&state.mutex);
    if (owner == COMM)
        error = bh_abi.MPI_Comm_create_keyval(our_copy, our_delete, key, keyval);
    else if (owner == DATATYPE)
        error = bh_abi.MPI_Type_create_keyval(our_copy, our_delete, key, keyval);
    else
        error = bh_abi.MPI_Win_create_keyval(our_copy, our_delete, key, keyval);
    pthread_mutex_lock(&state.mutex);
    keyval->key = error == MPI_SUCCESS ? *key : MPI_KEYVAL_INVALID;
    pthread_mutex_unlock(&state.mutex);
    return error;
}

int bh_mpich_comm_create_keyval(void *copy, void *delete, int *keyval, void *extra_state)
{
    return create_keyval(COMM, copy, delete, keyval, extra_state);
}

int bh_mpich_type_create_keyval(void *copy, void *delete, int *keyval, void *extra_state)
{
    return create_keyval(DATATYPE, copy, delete, keyval, extra_state);
}

int bh_mpich_win_create_keyval(void *copy, void *delete, int *keyval, void *extra_state)
{
    return create_keyval(WIN, copy, delete, keyval, extra_state);
}

int bh_mpich_keyval_create(void *copy, void *delete, int *keyval, void *extra_state)
{
    return create_keyval(COMM, copy, delete, keyval, extra_state);
}

BULKHEAD_PUBLIC void MPII_Keyval_set_proxy(int key, copy_proxy *copy, delete_proxy *delete);

void MPII_Keyval_set_proxy(int key, copy_proxy *copy, delete_proxy *delete)
{
    struct keyval *keyval;

    pthread_mutex_lock(&state.mutex);
    LL_SEARCH_SCALAR(state.keyvals, keyval, key, key);
    if (keyval != NULL) {
        keyval->copy_proxy = copy;
        keyval->delete_proxy = delete;
    }
    pthread_mutex_unlock(&state.mutex);
}

/* In Fortran a predefined key is one more than in C, and gives the value instead of its address. */
static bool is_fortran_key(int key)
{
    return key > MPICH_MPI_TAG_UB && to_keyval(key - 1) != key - 1;
}

static int to_c_key(int key)
{
    return is_fortran_key(key) ? to_keyval(key - 1) : key;
}

static const int *lasting(int value)
{
    return bh_intern(&(intptr_t){value}, sizeof(intptr_t));
}

static void convert_value(int key, const void **value)
{
    int c_key = to_c_key(key);
    const int *number = *value;

    if (c_key == MPI_HOST || c_key == MPI_IO)
        *value = lasting(from_rank(*number));
    else if (c_key == MPI_LASTUSEDCODE)
        *value = lasting(from_error(*number));
    else if (c_key == MPI_WIN_CREATE_FLAVOR)
        *value = lasting(from_flavor(*number));
    else if (c_key == MPI_WIN_MODEL)
        *value = lasting(from_model(*number));
    if (c_key != key && c_key == MPI_WIN_SIZE)
        *value = (void *)*(const MPI_Aint *)*value;
    else if (c_key != key && c_key != MPI_WIN_BASE)
        *value = (void *)(intptr_t) * (const int *)*value;
}

int bh_mpich_comm_get_attr(MPI_Comm comm, int keyval, void *value, int *flag)
{
    int error = bh_abi.MPI_Comm_get_attr(comm, to_c_key(keyval), value, flag);

    if (error == MPI_SUCCESS && *flag)
        convert_value(keyval, (const void **)value);
    return error;
}

int bh_mpich_attr_get(MPI_Comm comm, int keyval, void *value, int *flag)
{
    return bh_mpich_comm_get_attr(comm, keyval, value, flag);
}

int bh_mpich_win_get_attr(MPI_Win win, int keyval, void *value, int *flag)
{
    int error = bh_abi.MPI_Win_get_attr(win, to_c_key(keyval), value, flag);

    if (error == MPI_SUCCESS && *flag)
        convert_value(keyval, (const void **)value);
    return error;
}
