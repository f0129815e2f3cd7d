/* The MPICH ABI, as a libmpi.so.12 over libmpi_abi.so.1. Any thread.
 *
 * A generated entry point converts its arguments to the standard ABI and calls the library. If a
 * function here has the call's name, as bh_mpich_op_create, it calls that instead. */
#ifndef BH_BINDINGS_MPICH_ADAPTER_H
#define BH_BINDINGS_MPICH_ADAPTER_H

#include <mpi.h>

/* The library's entry points. Both libraries export the same names, so these are not linked. */
extern struct bh_abi {
#define CALL(name) __typeof__(P##name) *name;
#include "bindings/mpich/calls.inc"
#undef CALL
} bh_abi __attribute__((visibility("hidden")));

struct mpich_status {
    int count_low, count_high_and_cancelled, source, tag, error;
};

#define LIBRARY(name) bh_abi.name
#include "bindings/common/markers.h"

/* library.c */
int bh_mpich_abi_get_version(int *major, int *minor);
int bh_mpich_comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler);

/* port.c */
int bh_mpich_open_port(MPI_Info info, char *port_name);
int bh_mpich_lookup_name(const char *service_name, MPI_Info info, char *port_name);
int bh_mpich_close_port(const char *port_name);
int bh_mpich_comm_accept(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                         MPI_Comm *made);
int bh_mpich_comm_connect(const char *port_name, MPI_Info info, int root, MPI_Comm comm,
                          MPI_Comm *made);

/* datatype.c */
int bh_mpich_type_create_struct(int count, const int lengths[], const MPI_Aint displacements[],
                                const MPI_Datatype types[], MPI_Datatype *type);
int bh_mpich_type_get_name(MPI_Datatype type, char *name, int *length);
int bh_mpich_type_get_contents(MPI_Datatype type, int max_integers, int max_addresses,
                               int max_types, int integers[], MPI_Aint addresses[],
                               MPI_Datatype types[]);
int bh_mpich_type_get_contents_c(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                                 MPI_Count max_counts, MPI_Count max_types, int integers[],
                                 MPI_Aint addresses[], MPI_Count counts[], MPI_Datatype types[]);

/* stream.c */
int bh_mpich_stream_create(MPI_Info info, MPIX_Stream *stream);

/* In the rest, the application's functions have MPICH's types. */

/* trampoline.c */
int bh_mpich_op_create(void *function, int commute, MPI_Op *op);
int bh_mpich_op_create_c(void *function, int commute, MPI_Op *op);
int bh_mpich_comm_create_errhandler(void *function, MPI_Errhandler *errhandler);
int bh_mpich_file_create_errhandler(void *function, MPI_Errhandler *errhandler);
int bh_mpich_session_create_errhandler(void *function, MPI_Errhandler *errhandler);
int bh_mpich_win_create_errhandler(void *function, MPI_Errhandler *errhandler);

/* attribute.c */
int bh_mpich_comm_create_keyval(void *copy, void *delete, int *keyval, void *state);
int bh_mpich_type_create_keyval(void *copy, void *delete, int *keyval, void *state);
int bh_mpich_win_create_keyval(void *copy, void *delete, int *keyval, void *state);
int bh_mpich_keyval_create(void *copy, void *delete, int *keyval, void *state);
int bh_mpich_comm_get_attr(MPI_Comm comm, int keyval, void *value, int *flag);
int bh_mpich_win_get_attr(MPI_Win win, int keyval, void *value, int *flag);
int bh_mpich_attr_get(MPI_Comm comm, int keyval, void *value, int *flag);

/* callback.c */
int bh_mpich_grequest_start(void *query, void *release, void *cancel, void *state,
                            MPI_Request *request);
int bh_mpich_register_datarep(const char *name, void *read, void *write, void *extent, void *state);
int bh_mpich_register_datarep_c(const char *name, void *read, void *write, void *extent,
                                void *state);

#endif
