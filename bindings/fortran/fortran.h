/* The C side of the Fortran interface. It is compiled twice: with Bulkhead's mpi.h, and with one
 * for the MPICH ABI, which defines BH_MPICH. Any thread.
 *
 * A generated entry point converts its arguments to C's and makes the MPI call. If a function here
 * has the call's name, as bh_fortran_comm_get_attr, it calls that instead.
 *
 * Operators and error handlers need no such function. They take handles by address, and the first
 * four bytes of a handle are its integer form. */
#ifndef BH_BINDINGS_FORTRAN_FORTRAN_H
#define BH_BINDINGS_FORTRAN_FORTRAN_H

#include "bindings/common/deferred.h"
#include "bindings/common/support.h"
#include "bindings/fortran/section.h"
#include "bindings/fortran/sentinel.h"
#include "bindings/fortran/text.h"

#include <limits.h>

/* The library's: tells the flight recorder who has called the binding. See comm/ops/recorder.h. */
__attribute__((visibility("default"))) void bulkhead_note_caller(void *return_address);

/* Gives a function another symbol, which a profiler may replace. */
#define ALIAS(defined, name)                                                                       \
    extern __typeof__(defined) name __attribute__((weak, alias(#defined), visibility("default")))

#define is_given(pointer) ((pointer) != NULL && to_status(pointer) != MPI_STATUS_IGNORE)

static inline int from_index(int index)
{
    return index == MPI_UNDEFINED ? index : index + 1;
}

static inline int read_comm(const void *cell)
{
    return PMPI_Comm_toint(*(const MPI_Comm *)cell);
}

static inline int read_group(const void *cell)
{
    return PMPI_Group_toint(*(const MPI_Group *)cell);
}

/* attribute.c. Values and states are passed by address. */
int bh_fortran_comm_create_keyval(void *copy, void *delete, int *keyval, const MPI_Aint *state);
int bh_fortran_type_create_keyval(void *copy, void *delete, int *keyval, const MPI_Aint *state);
int bh_fortran_win_create_keyval(void *copy, void *delete, int *keyval, const MPI_Aint *state);
int bh_fortran_keyval_create(void *copy, void *delete, int *keyval, const int *state);
int bh_fortran_comm_set_attr(MPI_Comm comm, int keyval, const MPI_Aint *value);
int bh_fortran_type_set_attr(MPI_Datatype type, int keyval, const MPI_Aint *value);
int bh_fortran_win_set_attr(MPI_Win win, int keyval, const MPI_Aint *value);
int bh_fortran_attr_put(MPI_Comm comm, int keyval, const int *value);
int bh_fortran_comm_get_attr(MPI_Comm comm, int keyval, MPI_Aint *value, int *flag);
int bh_fortran_type_get_attr(MPI_Datatype type, int keyval, MPI_Aint *value, int *flag);
int bh_fortran_win_get_attr(MPI_Win win, int keyval, MPI_Aint *value, int *flag);
int bh_fortran_attr_get(MPI_Comm comm, int keyval, int *value, int *flag);

/* callback.c */
int bh_fortran_grequest_start(void *query, void *release, void *cancel, MPI_Aint *state,
                              MPI_Request *request);
int bh_fortran_register_datarep(const char *name, void *read, void *write, void *extent,
                                const MPI_Aint *state);
int bh_fortran_register_datarep_c(const char *name, void *read, void *write, void *extent,
                                  const MPI_Aint *state);

/* extras.c */
int bh_fortran_comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler);
int bh_fortran_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[],
                                  const MPI_Datatype types[], MPI_Datatype *type);
int bh_fortran_type_get_name(MPI_Datatype type, char *name, int *length);

/* text.c. Fortran's lengths leave out the terminator. */
int bh_fortran_info_get_string(MPI_Info info, const char *key, int *length, char *value, int *flag);
int bh_fortran_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *length,
                                    char *name);

#endif
