      logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
      external MPI_NULL_COPY_FN, MPI_DUP_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_NULL_COPY_FN, MPI_COMM_DUP_FN
      external MPI_TYPE_NULL_COPY_FN, MPI_TYPE_DUP_FN
      external MPI_WIN_NULL_COPY_FN, MPI_WIN_DUP_FN
      external MPI_COMM_NULL_DELETE_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_DELETE_FN, MPI_CONVERSION_FN_NULL
! The library knows these by their addresses.
      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
      integer MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character MPI_ARGVS_NULL(1, 1), MPI_ARGV_NULL(1)
      common /mpipriv1/ MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE
      common /mpipriv2/ MPI_STATUSES_IGNORE, MPI_ERRCODES_IGNORE
      common /mpiprivc/ MPI_ARGVS_NULL, MPI_ARGV_NULL
      common /mpifcmb5/ MPI_UNWEIGHTED
      common /mpifcmb9/ MPI_WEIGHTS_EMPTY
      common /mpifcmba/ MPI_BUFFER_AUTOMATIC
