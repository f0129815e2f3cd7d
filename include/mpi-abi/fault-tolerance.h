/* Part of mpi.h: the constants of User-Level Failure Mitigation (ULFM). */
#ifndef BULKHEAD_MPI_ABI_FAULT_TOLERANCE_H
#define BULKHEAD_MPI_ABI_FAULT_TOLERANCE_H

/* The ABI has no values for these. The error classes have Open MPI's. */
#define MPIX_ERR_PROC_FAILED 75
#define MPIX_ERR_PROC_FAILED_PENDING 76
#define MPIX_ERR_REVOKED 77
#define MPI_ERR_PROC_FAILED MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED MPIX_ERR_REVOKED

/* Error classes of the calls in bulkhead.h. */
#define BULKHEAD_ERR_DATA_LOST 78
#define BULKHEAD_ERR_NO_REPLACEMENT 79

/* The key of a predefined attribute whose value is true: failures can be survived. */
#define MPIX_FT 599
#define MPI_FT MPIX_FT

/* mpi4py assumes that a library with the standard ABI lacks all this, and would silently turn
 * shrink into dup and agree into allreduce. These are the macros by which it learns better. */
#ifdef Py_PYTHON_H
#define PyMPI_HAVE_MPI_ERR_PROC_FAILED 1
#define PyMPI_HAVE_MPI_ERR_PROC_FAILED_PENDING 1
#define PyMPI_HAVE_MPI_ERR_REVOKED 1
#define PyMPI_HAVE_MPI_Comm_revoke 1
#define PyMPI_HAVE_MPI_Comm_is_revoked 1
#define PyMPI_HAVE_MPI_Comm_get_failed 1
#define PyMPI_HAVE_MPI_Comm_ack_failed 1
#define PyMPI_HAVE_MPI_Comm_agree 1
#define PyMPI_HAVE_MPI_Comm_iagree 1
#define PyMPI_HAVE_MPI_Comm_shrink 1
#define PyMPI_HAVE_MPI_Comm_ishrink 1
#endif

#endif
