! Jacobi relaxation of a rod, in Fortran. It survives the death of any rank: the survivors share the
! rod out anew, and go on from the last checkpoint. The result does not depend on who died.
!
!     mpifort relax.f90 -o relax
!     bulkhead run -n 4 --kill 2@0.2 ./relax [STEPS [RANK STEP]]
!
! With RANK and STEP, that rank kills itself at that step.
program relax
  use mpi_f08
  use bulkhead
  implicit none
  integer, parameter :: cells = 64, steps_per_save = 100
  type(bulkhead_team) :: team
  double precision, allocatable, target :: u(:)
  integer, target :: step
  integer :: error, ignored

  call MPI_Init()
  call bulkhead_start(MPI_COMM_WORLD, bulkhead_options(), team, error)
  do while (error == MPI_SUCCESS .and. team%exists)
    call bulkhead_commit(team, solve(argument(1, 200000)) == MPI_SUCCESS, error)
    if (error == MPI_SUCCESS) exit
    call bulkhead_repair(team, error)
  end do
  call bulkhead_finish(team, ignored)
  if (allocated(u)) deallocate (u)
  call MPI_Finalize()
  if (error /= MPI_SUCCESS) error stop 'relax: the team could not recover'

contains

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(32) :: text
    integer :: status

    argument = default
    if (position > command_argument_count()) return
    call get_command_argument(position, text)
    read (text, *, iostat=status) argument
    if (status /= 0) error stop 'usage: relax [STEPS [RANK STEP]]'
  end function

  ! Returns an MPI error class.
  integer function solve(steps) result(error)
    integer, intent(in) :: steps
    integer :: first, n, victim, last_step
    double precision :: peak
    logical :: found

    victim = argument(2, -1)
    last_step = argument(3, 0)
    first = cells * team%rank / team%size
    n = cells * (team%rank + 1) / team%size - first
    if (allocated(u)) deallocate (u)
    allocate (u(0:n + 1), source=0d0)
    step = 0
    call bulkhead_protect_slice(team, 0, step, 0_MPI_COUNT_KIND, error)
    call bulkhead_protect_slice(team, 1, u(1:n), 8_MPI_COUNT_KIND * first, error)
    call bulkhead_restore(team, found, error)
    do while (error == MPI_SUCCESS .and. step < steps)
      if (team%origin == victim .and. step == last_step) call kill(getpid(), 9)
      call exchange(n, error)
      if (error /= MPI_SUCCESS) return
      u(1:n) = (u(0:n - 1) + u(2:n + 1) + 1) / 2
      step = step + 1
      if (mod(step, steps_per_save) == 0) call bulkhead_save(team, error)
    end do
    if (error /= MPI_SUCCESS) return
    call MPI_Allreduce(maxval(u(1:n)), peak, 1, MPI_DOUBLE_PRECISION, MPI_MAX, team%comm, error)
    if (error == MPI_SUCCESS .and. team%rank == 0) &
      print '(a, f0.6, a, i0, a, i0, a)', 'peak ', peak, ' after ', step, ' steps, on ', team%size, ' ranks'
  end function

  subroutine exchange(n, error)
    integer, intent(in) :: n
    integer, intent(out) :: error
    integer :: left, right

    left = merge(team%rank - 1, MPI_PROC_NULL, team%rank > 0)
    right = merge(team%rank + 1, MPI_PROC_NULL, team%rank < team%size - 1)
    call MPI_Sendrecv(u(1), 1, MPI_DOUBLE_PRECISION, left, 0, u(n + 1), 1, MPI_DOUBLE_PRECISION, &
                      right, 0, team%comm, MPI_STATUS_IGNORE, error)
    if (error /= MPI_SUCCESS) return
    call MPI_Sendrecv(u(n), 1, MPI_DOUBLE_PRECISION, right, 0, u(0), 1, MPI_DOUBLE_PRECISION, &
                      left, 0, team%comm, MPI_STATUS_IGNORE, error)
  end subroutine
end program
