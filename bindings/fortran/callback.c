/* The callbacks of generalized requests and of data representations. */
#include "bindings/common/intern.h"
#include "bindings/fortran/fortran.h"

struct grequest {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *error);
    void (*release)(MPI_Aint *state, int *error);
    void (*cancel)(MPI_Aint *state, int *complete, int *error);
    MPI_Aint state;
    MPI_Aint *variable; /* that gave the state */
};

/* MPICH and Open MPI pass the program's own variable, so programs expect to see a callback's change
 * in it. Without a change it is left alone, since it may have been a temporary. */
static void keep_state(struct grequest *grequest, MPI_Aint state)
{
    if (state != grequest->state)
        *grequest->variable = grequest->state = state;
}

static int on_query(void *context, MPI_Status *status)
{
    struct grequest *grequest = context;
    MPI_Aint state = grequest->state;
    int error = MPI_SUCCESS;

    grequest->query(&state, status, &error);
    keep_state(grequest, state);
    return error;
}

static int on_free(void *context)
{
    struct grequest *grequest = context;
    MPI_Aint state = grequest->state;
    int error = MPI_SUCCESS;

    grequest->release(&state, &error);
    keep_state(grequest, state);
    free(grequest);
    return error;
}

static int on_cancel(void *context, int complete)
{
    struct grequest *grequest = context;
    MPI_Aint state = grequest->state;
    int error = MPI_SUCCESS;

    grequest->cancel(&state, &complete, &error);
    keep_state(grequest, state);
    return error;
}

int bh_fortran_grequest_start(void *query, void *release, void *cancel, MPI_Aint *state,
                              MPI_Request *request)
{
    struct grequest *grequest = bh_binding_alloc(1, sizeof *grequest);
    int error;

    *grequest = (struct grequest){query, release, cancel, *state, state};
    error = MPI_Grequest_start(on_query, on_free, on_cancel, grequest, request);
    if (error != MPI_SUCCESS)
        free(grequest);
    return error;
}

typedef void conversion(void *memory, int *type, void *count, void *file, MPI_Offset *position,
                        MPI_Aint *state, int *error);

struct datarep {
    conversion *read, *write;
    void (*extent)(int *type, MPI_Aint *extent, MPI_Aint *state, int *error);
    MPI_Aint state;
};

#define CONVERSION(name, member, Count)                                                            \
    static int name(void *memory, MPI_Datatype type, Count count, void *file, MPI_Offset position, \
                    void *context)                                                                 \
    {                                                                                              \
        struct datarep datarep = *(struct datarep *)context;                                       \
        int number = PMPI_Type_toint(type), error = MPI_SUCCESS;                                   \
                                                                                                   \
        datarep.member(memory, &number, &count, file, &position, &datarep.state, &error);          \
        return error;                                                                              \
    }

CONVERSION(on_read, read, int)
CONVERSION(on_write, write, int)
CONVERSION(on_large_read, read, MPI_Count)
CONVERSION(on_large_write, write, MPI_Count)

static int on_extent(MPI_Datatype type, MPI_Aint *extent, void *context)
{
    struct datarep datarep = *(struct datarep *)context;
    int number = PMPI_Type_toint(type), error = MPI_SUCCESS;

    datarep.extent(&number, extent, &datarep.state, &error);
    return error;
}

/* MPI_CONVERSION_FN_NULL, which is known by its address. */
static void no_conversion(void)
{
}

ALIAS(no_conversion, mpi_conversion_fn_null_);
ALIAS(no_conversion, mpi_conversion_fn_null_c_);
#ifdef BH_MPICH
ALIAS(no_conversion, __mpi_f08_callbacks_MOD_mpi_conversion_fn_null);
ALIAS(no_conversion, __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c);
#endif

/* A program that is not position-independent has its own address for each name. */
static bool converts(const void *function)
{
    return function != mpi_conversion_fn_null_ && function != mpi_conversion_fn_null_c_ &&
           function != no_conversion;
}

int bh_fortran_register_datarep(const char *name, void *read, void *write, void *extent,
                                const MPI_Aint *state)
{
    const struct datarep datarep = {read, write, extent, *state};

    return MPI_Register_datarep(name, converts(read) ? on_read : NULL,
                                converts(write) ? on_write : NULL, on_extent,
                                bh_intern(&datarep, sizeof datarep));
}

int bh_fortran_register_datarep_c(const char *name, void *read, void *write, void *extent,
                                  const MPI_Aint *state)
{
    const struct datarep datarep = {read, write, extent, *state};

    return MPI_Register_datarep_c(name, converts(read) ? on_large_read : NULL,
                                  converts(write) ? on_large_write : NULL, on_extent,
                                  bh_intern(&datarep, sizeof datarep));
}
