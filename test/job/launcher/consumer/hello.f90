! A user's program.
program hello
  use mpi_f08
  implicit none
  integer :: size

  call MPI_Init()
  call MPI_Allreduce(1, size, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  print '(a, i0)', 'hello from one of ', size
  call MPI_Finalize()
end program
