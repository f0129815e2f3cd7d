! As faults.c.
program faults
  use mpi_f08
  implicit none
  interface
    subroutine usleep(microseconds) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: microseconds
    end subroutine
  end interface
  character(32) :: fault, word
  integer :: rank, ranks, victim, first, step
  logical, volatile :: forever = .true.

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call get_command_argument(1, fault)
  call get_command_argument(2, word)
  read (word, *) victim
  call get_command_argument(3, word)
  read (word, *) first
  do step = 0, huge(step) - 1
    call advance()
  end do

contains

  logical function strikes(name)
    character(*), intent(in) :: name
    strikes = step >= first .and. fault == name .and. rank == victim
  end function

  subroutine advance()
    double precision :: value
    type(MPI_Op) :: op

    value = 0
    op = merge(MPI_MAX, MPI_SUM, strikes('wrong-op'))
    if (strikes('spin')) then
      do while (forever); end do ! spin
    end if
    call usleep(merge(60000, 20000, strikes('slow')))
    if (strikes('self-send')) then
      call MPI_Ssend(value, 1, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD) ! self-send
    end if
    if (.not. strikes('skipped-barrier')) call MPI_Barrier(MPI_COMM_WORLD)
    call MPI_Bcast(value, 1, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD) ! bcast
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE_PRECISION, op, MPI_COMM_WORLD) ! allreduce
  end subroutine
end program
