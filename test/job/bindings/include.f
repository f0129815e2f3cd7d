! mpif.h in fixed form, with the calls of MPI-1, and then a kill and a
! shrink. MPICH's mpifort builds it too. On 3 ranks; the last one dies.
      program old
      implicit none
      include 'mpif.h'
      external add, copy, query, release
      integer rank, e, i, n(1), op, key, comm, type, requests(2)
      integer status(MPI_STATUS_SIZE), info
      logical flag
      character*12 text
      character*(MPI_MAX_OBJECT_NAME) name
      integer(MPI_ADDRESS_KIND), volatile :: state

      call MPI_INIT(e)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)

      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(n, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &               MPI_COMM_SELF, requests(2), e)
      call MPI_SEND((/ 7 /), 1, MPI_INTEGER, 0, 5, MPI_COMM_SELF, e)
      call MPI_WAITANY(2, requests, i, status, e)
      call expect(i .eq. 2 .and. status(MPI_TAG) .eq. 5, 1)
      call expect(requests(2) .eq. MPI_REQUEST_NULL, 2)
      call MPI_WAITANY(2, requests, i, MPI_STATUS_IGNORE, e)
      call expect(i .eq. MPI_UNDEFINED, 3)

      call MPI_OP_CREATE(add, .true., op, e)
      call MPI_ALLREDUCE(MPI_IN_PLACE, n, 1, MPI_INTEGER, op,
     &                   MPI_COMM_WORLD, e)
      call MPI_OP_FREE(op, e)
      call expect(n(1) .eq. 21, 4)

      call MPI_ATTR_GET(MPI_COMM_WORLD, MPI_HOST, i, flag, e)
      call expect(flag .and. i .eq. MPI_PROC_NULL, 5)
      call MPI_KEYVAL_CREATE(copy, MPI_NULL_DELETE_FN, key, -10, e)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, 3, e)
      call MPI_COMM_DUP(MPI_COMM_WORLD, comm, e)
      call MPI_ATTR_GET(comm, key, i, flag, e)
      call expect(flag .and. i .eq. -7, 6)
      call MPI_COMM_FREE(comm, e)

      call MPI_TYPE_HVECTOR(2, 1, 12, MPI_INTEGER, type, e)
      call MPI_TYPE_EXTENT(type, i, e)
      call MPI_TYPE_FREE(type, e)
      call expect(i .eq. 16, 7)
      call MPI_TYPE_STRUCT(3, (/ 1, 1, 1 /), (/ -4, 0, 20 /),
     &                 (/ MPI_LB, MPI_INTEGER, MPI_UB /), type, e)
      call MPI_TYPE_LB(type, n(1), e)
      call MPI_TYPE_EXTENT(type, i, e)
      call MPI_TYPE_FREE(type, e)
      call expect(n(1) .eq. -4 .and. i .eq. 24, 11)
      call MPI_TYPE_GET_NAME(MPI_UB, name, i, e)
      call expect(name .eq. 'MPI_UB' .and. i .eq. 6, 12)

      state = 5
      call MPI_GREQUEST_START(query, release, query, state, i, e)
      call MPI_GREQUEST_COMPLETE(i, e)
      call MPI_WAIT(i, status, e)
      call expect(status(MPI_TAG) .eq. 5 .and. state .eq. 6, 13)

      call MPI_INFO_CREATE(info, e)
      call MPI_INFO_SET(info, ' key ', '  a value  ', e)
      text = 'xxxxxxxxxxxx'
      call MPI_INFO_GET(info, 'other', 12, text, flag, e)
      call expect(.not. flag .and. text .eq. 'xxxxxxxxxxxx', 8)
      call MPI_INFO_GET(info, 'key', 12, text, flag, e)
      call expect(flag .and. text .eq. 'a value', 9)
      call MPI_INFO_FREE(info, e)

      call MPI_ERRHANDLER_SET(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
      call MPI_TYPE_SIZE(MPI_DATATYPE_NULL, i, e)
      call expect(e .ne. MPI_SUCCESS, 14)
      call MPI_BARRIER(MPI_COMM_WORLD, e)
      if (rank .eq. 2) call kill(getpid(), 9)
      call MPI_BARRIER(MPI_COMM_WORLD, e)
      call expect(e .ne. MPI_SUCCESS, 10)
      call MPIX_COMM_SHRINK(MPI_COMM_WORLD, comm, e)
      call MPI_COMM_SIZE(comm, i, e)
      print '(i0, a)', i, ' survivors'
      call MPI_COMM_FREE(comm, e)
      call MPI_FINALIZE(e)
      end

      subroutine add(in, inout, length, type)
      include 'mpif.h'
      integer length, type, in(length), inout(length)
      call expect(type .eq. MPI_INTEGER, 20)
      inout = inout + in
      end

      subroutine copy(comm, key, state, in, out, flag, e)
      include 'mpif.h'
      integer comm, key, state, in, out, e
      logical flag
      call expect(comm .eq. MPI_COMM_WORLD .and. key .ne. 0, 21)
      out = in + state
      flag = .true.
      e = MPI_SUCCESS
      end

      subroutine query(state, status, e)
      include 'mpif.h'
      integer(MPI_ADDRESS_KIND) state
      integer status(MPI_STATUS_SIZE), e
      status(MPI_SOURCE) = MPI_UNDEFINED
      status(MPI_TAG) = int(state)
      e = MPI_SUCCESS
      end

      subroutine release(state, e)
      include 'mpif.h'
      integer(MPI_ADDRESS_KIND) state
      integer e
      state = state + 1
      e = MPI_SUCCESS
      end

      subroutine expect(condition, number)
      include 'mpif.h'
      logical condition
      integer number, e
      if (condition) return
      print *, 'check', number, 'failed'
      call MPI_ABORT(MPI_COMM_WORLD, 1, e)
      end
