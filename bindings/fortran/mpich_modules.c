/* The symbols of MPICH's Fortran modules that a program refers to, as gfortran names them. */
#include "bindings/fortran/fortran.h"

static int are_equal(const int *a, const int *b)
{
    return *a == *b;
}

static int differ(const int *a, const int *b)
{
    return *a != *b;
}

#define HANDLE(name, value)                                                                        \
    BULKHEAD_PUBLIC const int __mpi_f08_compile_constants_MOD_##name = (int)(value);
#define OPERATOR(type, noun, function, word)                                                       \
    ALIAS(function, __mpi_constants_MOD_##noun##word);                                             \
    ALIAS(function, __mpi_f08_types_MOD_##type##_##word);                                          \
    ALIAS(function, __mpi_f08_types_MOD_##type##_f08_##word##_f);                                  \
    ALIAS(function, __mpi_f08_types_MOD_##type##_f_##word##_f08);
#define OPERATORS(type, noun) OPERATOR(type, noun, are_equal, eq) OPERATOR(type, noun, differ, neq)
#include "bindings/fortran/mpich_modules.inc"

#define SIZEOF(bytes, name, f08_name)                                                              \
    static void sizeof_##name(const void *x __attribute__((unused)), int *size, int *error)        \
    {                                                                                              \
        *size = bytes;                                                                             \
        if (error != NULL)                                                                         \
            *error = MPI_SUCCESS;                                                                  \
    }                                                                                              \
    ALIAS(sizeof_##name, __mpi_sizeofs_MOD_mpi_sizeof_##name);                                     \
    ALIAS(sizeof_##name, __mpi_sizeofs_MOD_mpi_sizeof_##name##v);                                  \
    ALIAS(sizeof_##name, __mpi_f08_types_MOD_mpi_sizeof_##f08_name)

SIZEOF(1, ch1, character);
SIZEOF(4, l4, logical);
SIZEOF(1, i1, xint8);
SIZEOF(2, i2, xint16);
SIZEOF(4, i4, xint32);
SIZEOF(8, i8, xint64);
SIZEOF(4, r4, xreal32);
SIZEOF(8, r8, xreal64);
SIZEOF(16, r16, xreal128);
SIZEOF(8, cx8, xcomplex32);
SIZEOF(16, cx16, xcomplex64);
SIZEOF(32, cx32, xcomplex128);

static void copy_status(const MPI_Status *from, MPI_Status *to, int *error)
{
    *to = *from;
    if (error != NULL)
        *error = MPI_SUCCESS;
}

ALIAS(copy_status, __mpi_f08_types_MOD_mpi_status_f2f08);
ALIAS(copy_status, __mpi_f08_types_MOD_mpi_status_f082f);
ALIAS(copy_status, __mpi_f08_types_MOD_pmpi_status_f2f08);
ALIAS(copy_status, __mpi_f08_types_MOD_pmpi_status_f082f);

/* It sets up the sentinels in MPICH, and some programs call it from C. */
static void do_nothing(void)
{
}

ALIAS(do_nothing, mpirinitf_);
