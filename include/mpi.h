/* The MPI 5.0 C interface with the standard ABI, and the ULFM fault-tolerance extension. */
#ifndef BULKHEAD_MPI_H
#define BULKHEAD_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "mpi-abi/constants.h"
#include "mpi-abi/fault-tolerance.h"
#include "mpi-abi/types.h"

#ifdef __GNUC__
#define BULKHEAD_PUBLIC __attribute__((visibility("default")))
#else
#define BULKHEAD_PUBLIC
#endif

#include "mpi-abi/calls.h"

/* Two 16-bit floating-point types beyond the standard: IEEE binary16, and bfloat16. */
#define MPIX_C_FLOAT16 ((MPI_Datatype)766)
#define MPIX_BFLOAT16 ((MPI_Datatype)767)

/* The ABI has no value for it. */
#define MPIX_STREAM_NULL ((MPIX_Stream)0)

/* Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE, or NULL in a program without Fortran. */
BULKHEAD_PUBLIC extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
BULKHEAD_PUBLIC extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

/* The standard ABI leaves out the c2f and f2c conversions, in favor of _toint and _fromint. The
 * library has them, but these macros keep a binary from depending on that. */
#ifndef BULKHEAD_NO_CONVERSION_MACROS
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#define MPI_Errhandler_c2f MPI_Errhandler_toint
#define MPI_Errhandler_f2c MPI_Errhandler_fromint
#define MPI_File_c2f MPI_File_toint
#define MPI_File_f2c MPI_File_fromint
#define MPI_Group_c2f MPI_Group_toint
#define MPI_Group_f2c MPI_Group_fromint
#define MPI_Info_c2f MPI_Info_toint
#define MPI_Info_f2c MPI_Info_fromint
#define MPI_Message_c2f MPI_Message_toint
#define MPI_Message_f2c MPI_Message_fromint
#define MPI_Op_c2f MPI_Op_toint
#define MPI_Op_f2c MPI_Op_fromint
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#define MPI_Session_c2f MPI_Session_toint
#define MPI_Session_f2c MPI_Session_fromint
#define MPI_Type_c2f MPI_Type_toint
#define MPI_Type_f2c MPI_Type_fromint
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
#define MPI_Status_c2f bulkhead_status_c2f
#define MPI_Status_f2c bulkhead_status_f2c
#endif

/* A Fortran status is MPI_F_STATUS_SIZE integers, laid out as the C one. */
static __inline int bulkhead_status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
    *(MPI_Status *)f_status = *c_status;
    return MPI_SUCCESS;
}

static __inline int bulkhead_status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
    *c_status = *(const MPI_Status *)f_status;
    return MPI_SUCCESS;
}

#ifdef __cplusplus
}
#endif

#endif
