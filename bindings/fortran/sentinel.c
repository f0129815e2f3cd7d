#include "bindings/fortran/sentinel.h"

#include <mpi.h>

/* Common blocks, which the application's own definitions replace. gfortran aligns them widely. */
#define BLOCK BULKHEAD_PUBLIC __attribute__((aligned(64)))

/* Those of sentinels.inc. They have MPICH's names and layout, so that these serve both ABIs. */
BLOCK struct {
    int bottom, in_place, status[MPI_F_STATUS_SIZE];
} mpipriv1_;
BLOCK struct {
    int statuses[MPI_F_STATUS_SIZE], errcodes;
} mpipriv2_;
BLOCK struct {
    char argvs, argv;
} mpiprivc_;
BLOCK int mpifcmb5_, mpifcmb9_, mpifcmba_;

#ifdef BH_MPICH
#define F08(name, mpich_name) f08_##name __asm__(mpich_name)
#else
#define F08(name, mpich_name) f08_##name __asm__("bulkhead_f08_" #name)
#endif
#define MPICH_MODULE "__mpi_f08_link_constants_MOD_"

BLOCK int F08(bottom, "MPIR_F08_MPI_BOTTOM");
BLOCK int F08(in_place, "MPIR_F08_MPI_IN_PLACE");
BLOCK int F08(automatic, MPICH_MODULE "mpi_buffer_automatic");
BLOCK int F08(errcodes, MPICH_MODULE "mpi_errcodes_ignore");
BLOCK int F08(unweighted, MPICH_MODULE "mpi_unweighted");
BLOCK int F08(weights_empty, MPICH_MODULE "mpi_weights_empty");
BLOCK char F08(argv, MPICH_MODULE "mpi_argv_null");
BLOCK char F08(argvs, MPICH_MODULE "mpi_argvs_null");
BLOCK MPI_F08_status F08(status, "MPIR_F08_MPI_STATUS_IGNORE_OBJ");
BLOCK MPI_F08_status F08(statuses, "MPIR_F08_MPI_STATUSES_IGNORE_OBJ");

__attribute__((constructor)) static void tell_c(void)
{
    MPI_F_STATUS_IGNORE = mpipriv1_.status;
    MPI_F_STATUSES_IGNORE = mpipriv2_.statuses;
    MPI_F08_STATUS_IGNORE = &f08_status;
    MPI_F08_STATUSES_IGNORE = &f08_statuses;
}

void *to_buffer(const void *buffer)
{
    if (buffer == &mpipriv1_.in_place || buffer == &f08_in_place)
        return MPI_IN_PLACE;
    if (buffer == &mpipriv1_.bottom || buffer == &f08_bottom)
        return MPI_BOTTOM;
    return buffer == &mpifcmba_ || buffer == &f08_automatic ? MPI_BUFFER_AUTOMATIC : (void *)buffer;
}

void *to_status(const void *status)
{
    bool is_ignored = status == mpipriv1_.status || status == mpipriv2_.statuses ||
                      status == &f08_status || status == &f08_statuses;

    return is_ignored ? MPI_STATUS_IGNORE : (void *)status;
}

int *to_weights(const int *weights)
{
    if (weights == &mpifcmb5_ || weights == &f08_unweighted)
        return MPI_UNWEIGHTED;
    return weights == &mpifcmb9_ || weights == &f08_weights_empty ? MPI_WEIGHTS_EMPTY
                                                                  : (int *)weights;
}

int *to_errcodes(const int *codes)
{
    return codes == &mpipriv2_.errcodes || codes == &f08_errcodes ? MPI_ERRCODES_IGNORE
                                                                  : (int *)codes;
}

bool bh_is_argv_null(const char *argv)
{
    return argv == &mpiprivc_.argv || argv == &mpiprivc_.argvs || argv == &f08_argv ||
           argv == &f08_argvs;
}
