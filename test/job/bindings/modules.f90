! The modules: array sections, large counts, callbacks, teams, spawning and ULFM. On 3 ranks, and two
! that it spawns; the last of the 3 dies.
module checks
  use mpi_f08
  implicit none
  integer :: rank, handled = 0
contains
  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what

    if (condition) return
    print *, 'rank', rank, 'failed: ', what
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine

  subroutine on_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code

    call expect(comm == MPI_COMM_SELF, 'the communicator of an error')
    call MPI_Error_class(code, handled)
  end subroutine

  subroutine test_sections
    integer, asynchronous :: a(6, 5), b(6, 5), wanted(6, 5), flat(15), sums(6)
    complex, asynchronous :: z(4)
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)
    type(MPI_Datatype) :: spaced
    type(MPI_Errhandler) :: handler
    type particle
      double precision :: mass
      integer :: id
    end type
    type(particle), asynchronous, target :: particles(3)
    integer :: i, count, error

    a = reshape([(i, i = 1, 30)], shape(a))
    ! Every count, so that each part of the datatype is exercised; backwards too.
    do count = 0, 15
      b = 0
      wanted = 0
      flat = 0
      flat(:count) = pack(a(1:5:2, :), reshape([(i <= count, i = 1, 15)], [3, 5]))
      wanted(6:2:-2, :) = reshape(flat, [3, 5])
      call MPI_Irecv(b(6:2:-2, :), 15, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
      call MPI_Isend(a(1:5:2, :), count, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, i)
      call expect(all(b == wanted) .and. i == count, 'a section as a datatype')
    end do

    z = 0
    call MPI_Irecv(z(::2), 3_MPI_COUNT_KIND, MPI_REAL, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send([1., 2., 3.], 3, MPI_REAL, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call expect(all(nint([z%re, z%im]) == [1, 0, 3, 0, 2, 0, 0, 0]), 'two items in an element')

    ! Unless the procedure is BIND(C), gfortran passes a temporary copy of this.
    particles = particle(2, 0)
    call MPI_Irecv(particles%id, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send([4, 5, 6], 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call expect(all(particles%id == [4, 5, 6] .and. nint(particles%mass) == 2), 'a component')

    b = 0
    call MPI_Type_vector(2, 1, 2, MPI_INTEGER, spaced)
    call MPI_Type_commit(spaced)
    call MPI_Irecv(b(1, :), 1, spaced, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Type_free(spaced)
    call MPI_Send(a(2, :), 2, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE)
    call expect(all(b(1, :) == [2, 0, 8, 0, 0]), 'a datatype that spans elements')

    sums = rank
    call MPI_Iallreduce(MPI_IN_PLACE, sums(::2), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call expect(all(sums(::2) == 3) .and. all(sums(2::2) == rank), 'a nonblocking reduction')
    call MPI_Allgather(rank, 1, MPI_INTEGER, sums(2::2), 1, MPI_INTEGER, MPI_COMM_WORLD)
    call expect(all(sums == [3, 0, 3, 1, 3, 2]), 'a gather')

    call MPI_Comm_create_errhandler(on_error, handler)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler)
    call MPI_Errhandler_free(handler)
    call MPI_Allreduce_init(MPI_IN_PLACE, sums(::2), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_SELF, &
                            MPI_INFO_NULL, requests(1), error)
    call expect(error /= MPI_SUCCESS .and. handled == MPI_ERR_BUFFER, 'a persistent reduction')
  end subroutine

  ! The last members of the options, which any slip in the layout would displace.
  subroutine test_team
    use bulkhead
    type(bulkhead_team) :: team
    character(4096) :: folder
    integer, target :: value
    integer(MPI_COUNT_KIND) :: size
    integer :: error, other
    logical :: flag

    call get_environment_variable('BULKHEAD_STATE_DIR', folder)
    folder = trim(folder) // '/saved'
    call bulkhead_start(MPI_COMM_WORLD, named('first'), team, error)
    call expect(error == MPI_SUCCESS .and. team%size == 3 .and. team%origin == rank, 'a team')
    value = 10 + rank
    call bulkhead_protect(team, 7, value, error)
    call bulkhead_save(team, error)
    call bulkhead_saved_size(team, 1, 7, size, error)
    call bulkhead_fetch(team, 1, 7, other, error)
    call expect(error == MPI_SUCCESS .and. size == 4 .and. other == 11, 'a fetch')
    call bulkhead_should_stop(team, flag, error)
    call expect(error == MPI_SUCCESS .and. .not. flag, 'no request to stop')
    call bulkhead_finish(team, error)
    call expect(.not. team%exists, 'a finished team')

    call bulkhead_start(MPI_COMM_WORLD, named('second'), team, error)
    call expect(error == MPI_ERR_IO, 'the checkpoints of another name')
    call bulkhead_start(MPI_COMM_WORLD, named('first'), team, error)
    value = 0
    call bulkhead_protect(team, 7, value, error)
    call bulkhead_restore(team, flag, error)
    call expect(flag .and. value == 10 + rank, 'a checkpoint on disk')
    call bulkhead_finish(team, error)
    call bulkhead_start(MPI_COMM_WORLD, bulkhead_options(checkpoint_interval=-1d0), team, error)
    call expect(error == MPI_ERR_ARG, 'a negative interval')
  contains
    type(bulkhead_options) function named(name)
      character(*), intent(in) :: name

      named%checkpoint_dir = folder
      named%checkpoint_name = name
    end function
  end subroutine

  subroutine test_spawn(program)
    character(*), intent(in) :: program
    character(8) :: arguments(2, 3)
    type(MPI_Comm) :: children

    arguments = reshape([character(8) :: ' a ', 'c', 'b b', '', '', 'ignored'], shape(arguments))
    call MPI_Comm_spawn_multiple(2, [program, program], arguments, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, &
                                 MPI_ERRCODES_IGNORE)
    call MPI_Comm_disconnect(children)
  end subroutine

  subroutine be_child(parent)
    type(MPI_Comm) :: parent
    character(8) :: first, second

    call get_command_argument(1, first)
    call get_command_argument(2, second)
    call expect(first == merge('a', 'c', rank == 0), 'the first argument')
    call expect(second == merge('b b', '   ', rank == 0), 'the second argument')
    call MPI_Comm_disconnect(parent)
  end subroutine
end module

subroutine test_integer_handles
  use mpi
  use mpi_ext
  use checks, only: expect, rank
  implicit none
  integer(MPI_ADDRESS_KIND) :: value
  integer :: e, key, comm, request, size, bits
  logical :: flag
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
  call MPI_Comm_get_attr(comm, key, value, flag, e)
  call expect(flag .and. value == 2_MPI_ADDRESS_KIND**40, 'a wide attribute')
  call MPI_Comm_set_name(comm, ' my name ', e)
  call MPI_Comm_get_name(comm, name, size, e)
  call expect(name == ' my name' .and. size == 8, 'a name')
  call MPI_Comm_free(comm, e)
  call MPI_Sizeof([1d0, 2d0], size, e)
  call expect(size == 8, 'MPI_Sizeof')

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  if (rank == 2) call kill(getpid(), 9)
  bits = 6 + rank
  call MPIX_Comm_agree(MPI_COMM_WORLD, bits, e)
  call expect(e == MPIX_ERR_PROC_FAILED .and. bits == 6, 'an agreement')
  call MPIX_Comm_ishrink(MPI_COMM_WORLD, comm, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  flag = rank == 0
  call MPIX_Comm_agree(comm, flag, e)
  call expect(e == MPI_SUCCESS .and. .not. flag, 'an agreement on a logical')
  call MPI_Comm_size(comm, size, e)
  print '(i0, a)', size, ' survivors'
  call MPI_Comm_free(comm, e)
end subroutine

program modules
  use checks
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: parent
  character(4096) :: program

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_parent(parent)
  if (parent /= MPI_COMM_NULL) then
    call be_child(parent)
  else
    call get_command_argument(0, program)
    call test_sections
    call test_team
    call test_spawn(program)
    call test_integer_handles
  end if
  call MPI_Finalize()
end program
