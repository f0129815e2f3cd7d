/* Reduction operators and error handlers. MPI passes them no state, so each of the application's
 * functions gets a function of its own here, from a fixed pool, which converts the arguments. */
#include "bindings/mpich/convert.h"

#include <pthread.h>

enum role {
    OP,
    LARGE_OP,
    COMM_HANDLER,
    FILE_HANDLER,
    SESSION_HANDLER,
    WIN_HANDLER
};

struct slot {
    enum role role;
    void *function; /* NULL while the slot is free */
    /* MPICH's _x calls make functions that take a state. Their slot belongs to one object. */
    bool has_state;
    void *state;
    void (*destructor)(void *state);
    void *object;
};

enum {
    SLOTS = 256
};

static struct {
    pthread_mutex_t mutex;
    struct slot slots[SLOTS];
} pool = {PTHREAD_MUTEX_INITIALIZER};

static void run_op(const struct slot *slot, void *in, void *inout, void *length, int type)
{
    if (slot->has_state)
        ((void (*)(void *, void *, MPI_Count, int, void *))slot->function)(
            in, inout, *(MPI_Count *)length, type, slot->state);
    else
        ((void (*)(void *, void *, void *, int *))slot->function)(in, inout, length, &type);
}

static void run_handler(const struct slot *slot, void *handle, int code)
{
    MPI_File file = from_file(handle);
    int number = slot->role == COMM_HANDLER  ? from_comm(handle)
                 : slot->role == WIN_HANDLER ? from_win(handle)
                                             : from_session(handle);

    if (!slot->has_state)
        ((void (*)(void *, int *, ...))slot->function)(
            slot->role == FILE_HANDLER ? (void *)&file : &number, &code);
    else if (slot->role == FILE_HANDLER)
        ((void (*)(MPI_File, int, void *))slot->function)(file, code, slot->state);
    else
        ((void (*)(int, int, void *))slot->function)(number, code, slot->state);
}

/* An error handler has only the first two arguments. */
static __attribute__((noinline)) void run(void *a, void *b, void *c, void *d, int index)
{
    const struct slot *slot = &pool.slots[index];

    if (slot->role == OP || slot->role == LARGE_OP)
        run_op(slot, a, b, c, from_datatype(*(MPI_Datatype *)d));
    else
        run_handler(slot, *(void **)a, from_error(*(int *)b));
}

/* clang-format off */
#define EACH_4(f, n) f(n##0) f(n##1) f(n##2) f(n##3)
#define EACH_8(f, n) EACH_4(f, n) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_64(f, n) EACH_8(f, n##0) EACH_8(f, n##1) EACH_8(f, n##2) EACH_8(f, n##3) \
                      EACH_8(f, n##4) EACH_8(f, n##5) EACH_8(f, n##6) EACH_8(f, n##7)
/* In octal. */
#define EACH_SLOT(f) EACH_64(f, 00) EACH_64(f, 01) EACH_64(f, 02) EACH_64(f, 03)
#define DEFINE(n) static void run_##n(void *a, void *b, void *c, void *d) { run(a, b, c, d, n); }
#define ADDRESS(n) (void *)run_##n,
EACH_SLOT(DEFINE)
static void *const trampolines[SLOTS] = {EACH_SLOT(ADDRESS)};
/* clang-format on */

/* An object outlives its handle while an operation uses it. It is gone for certain once its
 * integer form names another. */
static bool is_free(const struct slot *slot)
{
    return slot->function == NULL ||
           (slot->object != NULL && to_made(from_made(slot->object)) != slot->object);
}

/* Returns an index, or -1. */
static int take_slot(struct slot wanted)
{
    struct slot old = {0};
    int index = -1;

    pthread_mutex_lock(&pool.mutex);
    for (int i = SLOTS - 1; i >= 0; i--) {
        const struct slot *slot = &pool.slots[i];

        if (!slot->has_state && !wanted.has_state && slot->function == wanted.function &&
            slot->role == wanted.role) {
            pthread_mutex_unlock(&pool.mutex);
            return i;
        }
        if (is_free(slot))
            index = i;
    }
    if (index >= 0) {
        old = pool.slots[index];
        pool.slots[index] = wanted;
    }
    pthread_mutex_unlock(&pool.mutex);
    if (old.destructor != NULL)
        old.destructor(old.state);
    return index;
}

static int create_object(enum role role, void *function, int commute, void *handle)
{
    switch (role) {
    case OP:
        return bh_abi.MPI_Op_create(function, commute, handle);
    case LARGE_OP:
        return bh_abi.MPI_Op_create_c(function, commute, handle);
    case COMM_HANDLER:
        return bh_abi.MPI_Comm_create_errhandler(function, handle);
    case FILE_HANDLER:
        return bh_abi.MPI_File_create_errhandler(function, handle);
    case SESSION_HANDLER:
        return bh_abi.MPI_Session_create_errhandler(function, handle);
    default:
        return bh_abi.MPI_Win_create_errhandler(function, handle);
    }
}

static int create(struct slot wanted, int commute, void *handle)
{
    int index, error;

    if (wanted.function == NULL || handle == NULL)
        return create_object(wanted.role, wanted.function, commute, handle); /* which fails */
    index = take_slot(wanted);
    if (index < 0)
        return to_error(bh_binding_raise(bh_binding_error(
            MPICH_MPI_ERR_OTHER,
            "with the MPICH ABI, at most %d functions can be operators or error handlers", SLOTS)));
    error = create_object(wanted.role, trampolines[index], commute, handle);
    pthread_mutex_lock(&pool.mutex);
    if (wanted.has_state && error == MPI_SUCCESS)
        pool.slots[index].object = *(void **)handle;
    else if (wanted.has_state)
        pool.slots[index] = (struct slot){0};
    pthread_mutex_unlock(&pool.mutex);
    return error;
}

int bh_mpich_op_create(void *function, int commute, MPI_Op *op)
{
    return create((struct slot){OP, function}, commute, (void *)op);
}

int bh_mpich_op_create_c(void *function, int commute, MPI_Op *op)
{
    return create((struct slot){LARGE_OP, function}, commute, (void *)op);
}

static int create_with_state(struct slot wanted, int commute, int *handle)
{
    void *object = NULL;
    int error = create(wanted, commute, handle != NULL ? (void *)&object : NULL);

    if (object != NULL)
        *handle = from_made(object);
    return from_error(error);
}

BULKHEAD_PUBLIC int MPIX_Op_create_x(void *function, void *destructor, int commute, void *state,
                                     int *op);

int MPIX_Op_create_x(void *function, void *destructor, int commute, void *state, int *op)
{
    return create_with_state((struct slot){LARGE_OP, function, true, state, destructor}, commute,
                             op);
}

#define HANDLER_CALLS(lower, Mixed, role)                                                          \
    int bh_mpich_##lower##_create_errhandler(void *function, MPI_Errhandler *errhandler)           \
    {                                                                                              \
        return create((struct slot){role, function}, 0, (void *)errhandler);                       \
    }                                                                                              \
    BULKHEAD_PUBLIC int MPIX_##Mixed##_create_errhandler_x(void *, void *, void *, int *);         \
    int MPIX_##Mixed##_create_errhandler_x(void *function, void *destructor, void *state,          \
                                           int *errhandler)                                        \
    {                                                                                              \
        return create_with_state((struct slot){role, function, true, state, destructor}, 0,        \
                                 errhandler);                                                      \
    }

HANDLER_CALLS(comm, Comm, COMM_HANDLER)
HANDLER_CALLS(file, File, FILE_HANDLER)
HANDLER_CALLS(session, Session, SESSION_HANDLER)
HANDLER_CALLS(win, Win, WIN_HANDLER)
