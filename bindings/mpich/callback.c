/* The callbacks of generalized requests and of data representations. */
#include "bindings/common/intern.h"
#include "bindings/mpich/convert.h"

struct grequest {
    union {
        struct {
            int (*query)(void *state, struct mpich_status *status);
            int (*release)(void *state);
            int (*cancel)(void *state, int complete);
        } c;
        struct {
            void (*query)(void *state, struct mpich_status *status, int *error);
            void (*release)(void *state, int *error);
            void (*cancel)(void *state, int *complete, int *error);
        } fortran;
    };
    void *state;
    bool is_fortran;
};

static _Thread_local struct grequest *latest_grequest;

static int on_query(void *context, MPI_Status *status)
{
    const struct grequest *grequest = context;
    struct mpich_status converted = {0};
    int error = MPI_SUCCESS;

    store_status(&converted, status);
    if (grequest->is_fortran)
        grequest->fortran.query(grequest->state, &converted, &error);
    else
        error = grequest->c.query(grequest->state, &converted);
    *status = to_status(&converted);
    return to_error(error);
}

static int on_free(void *context)
{
    struct grequest grequest = *(struct grequest *)context;
    int error = MPI_SUCCESS;

    free(context);
    if (grequest.is_fortran)
        grequest.fortran.release(grequest.state, &error);
    else if (grequest.c.release != NULL)
        error = grequest.c.release(grequest.state);
    return to_error(error);
}

static int on_cancel(void *context, int complete)
{
    const struct grequest *grequest = context;
    int error = MPI_SUCCESS;

    if (grequest->is_fortran)
        grequest->fortran.cancel(grequest->state, &complete, &error);
    else
        error = grequest->c.cancel(grequest->state, complete);
    return to_error(error);
}

int bh_mpich_grequest_start(void *query, void *release, void *cancel, void *state,
                            MPI_Request *request)
{
    struct grequest *grequest = bh_binding_alloc(1, sizeof *grequest);
    int error;

    *grequest = (struct grequest){.c = {query, release, cancel}, .state = state};
    error = bh_abi.MPI_Grequest_start(query != NULL ? on_query : NULL, on_free,
                                      cancel != NULL ? on_cancel : NULL, grequest, request);
    if (error == MPI_SUCCESS)
        latest_grequest = grequest;
    else
        free(grequest);
    return error;
}

/* MPICH's Fortran library calls it right after each MPI_Grequest_start that succeeds. */
BULKHEAD_PUBLIC void MPII_Grequest_set_lang_f77(int request);

void MPII_Grequest_set_lang_f77(int request __attribute__((unused)))
{
    latest_grequest->is_fortran = true;
}

struct datarep {
    void *read, *write;
    int (*extent)(int type, MPI_Aint *extent, void *state);
    void *state;
};

#define CONVERSION(name, member, Count)                                                            \
    static int name(void *memory, MPI_Datatype type, Count count, void *file, MPI_Offset position, \
                    void *context)                                                                 \
    {                                                                                              \
        const struct datarep *datarep = context;                                                   \
        int (*convert)(void *, int, Count, void *, MPI_Offset, void *) = datarep->member;          \
                                                                                                   \
        return to_error(                                                                           \
            convert(memory, from_datatype(type), count, file, position, datarep->state));          \
    }

CONVERSION(on_read, read, int)
CONVERSION(on_write, write, int)
CONVERSION(on_large_read, read, MPI_Count)
CONVERSION(on_large_write, write, MPI_Count)

static int on_extent(MPI_Datatype type, MPI_Aint *extent, void *context)
{
    const struct datarep *datarep = context;

    return to_error(datarep->extent(from_datatype(type), extent, datarep->state));
}

int bh_mpich_register_datarep(const char *name, void *read, void *write, void *extent, void *state)
{
    const struct datarep datarep = {read, write, extent, state};

    return bh_abi.MPI_Register_datarep(
        name, read != NULL ? on_read : NULL, write != NULL ? on_write : NULL,
        extent != NULL ? on_extent : NULL, bh_intern(&datarep, sizeof datarep));
}

int bh_mpich_register_datarep_c(const char *name, void *read, void *write, void *extent,
                                void *state)
{
    const struct datarep datarep = {read, write, extent, state};

    return bh_abi.MPI_Register_datarep_c(
        name, read != NULL ? on_large_read : NULL, write != NULL ? on_large_write : NULL,
        extent != NULL ? on_extent : NULL, bh_intern(&datarep, sizeof datarep));
}
