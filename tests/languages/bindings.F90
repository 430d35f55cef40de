! One program for Fortran's three bindings, chosen by -DMPIF_H, -DUSE_MPI or -DUSE_MPI_F08.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#define STATUS(name) type(MPI_Status) :: name
#define FIELD(status, name) status%name
#else
#define HANDLE(kind) integer
#define STATUS(name) integer :: name(MPI_STATUS_SIZE)
#define FIELD(status, name) status(name)
#endif

module cases
  use, intrinsic :: iso_c_binding
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#ifdef MPIF_H
  include 'mpif.h'
#endif
  integer :: rank, ranks, rank_sum, error

  interface
    subroutine fortran_attach() bind(c)
    end subroutine
    subroutine fortran_check(holds, what) bind(c)
      import :: c_int, c_char
      integer(c_int), value :: holds
      character(kind=c_char) :: what(*)
    end subroutine
    subroutine fortran_served(name) bind(c)
      import :: c_char
      character(kind=c_char) :: name(*)
    end subroutine
  end interface

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    call fortran_check(merge(1, 0, holds .and. error == MPI_SUCCESS), what//c_null_char)
  end subroutine

  ! There were calls of this name, and shmlane carried them all.
  subroutine served(name)
    character(*), intent(in) :: name
    call fortran_served(name//c_null_char)
  end subroutine

  subroutine reductions_work_in_place()
    double precision :: values(500)
    complex :: number(1)
    logical :: flag(1)
    integer :: pair(2), i
    values = [(i * (rank + 1), i = 1, 500)]
    call MPI_Allreduce(MPI_IN_PLACE, values, 500, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call check(all(nint(values) == [(i * rank_sum, i = 1, 500)]), 'doubles sum in place')
    number = cmplx(1, rank + 1)
    call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, error)
    call check(nint(real(number(1))) == ranks .and. nint(aimag(number(1))) == rank_sum, 'complex sum')
    flag = rank == ranks - 1
    call MPI_Allreduce(MPI_IN_PLACE, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD, error)
    call check(flag(1), 'logical or')
    pair = [10 * rank, rank]
    call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INTEGER, MPI_MAXLOC, MPI_COMM_WORLD, error)
    call check(all(pair == [10 * (ranks - 1), ranks - 1]), 'maxloc')
    call served('MPI_Allreduce')
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call served('MPI_Barrier')
  end subroutine

  subroutine broadcast_works_from_bottom()
    integer, volatile :: values(3)
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: absolute
    values = [1, 2, 3] + 10 * rank
    call MPI_Get_address(values, address(1), error)
    call MPI_Type_create_hindexed(1, [2], address, MPI_INTEGER, absolute, error)
    call MPI_Type_commit(absolute, error)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, MPI_COMM_WORLD, error)
    call check(all(values == [1, 2, 3 + 10 * rank]), 'broadcast from MPI_BOTTOM')
    call served('MPI_Bcast')
    call MPI_Type_free(absolute, error)
  end subroutine

  ! Writes the digits of `left` before those of `right`, which is associative but not commutative.
#ifdef USE_MPI_F08
  subroutine join_digits(left_address, right_address, count, datatype)
    type(c_ptr), value :: left_address, right_address
    integer :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(left_address, left, [count])
    call c_f_pointer(right_address, right, [count])
#else
  subroutine join_digits(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)
#endif
    call check(datatype == MPI_INTEGER, 'the user function gets the Fortran datatype')
    right = left * 10**(1 + int(log10(real(right)))) + right
  end subroutine

  subroutine user_op_runs_in_rank_order()
    integer :: digit(1), joined(1), i
    HANDLE(MPI_Op) :: op
    digit = rank + 1
    call MPI_Op_create(join_digits, .false., op, error)
    call MPI_Scan(digit, joined, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
    call check(joined(1) == sum([(i * 10**(rank + 1 - i), i = 1, rank + 1)]), 'scan with a user op')
    call served('MPI_Scan')
    call MPI_Op_free(op, error)
  end subroutine

  subroutine nonblocking_collectives_complete()
    integer, asynchronous :: total(1)
    HANDLE(MPI_Request) :: requests(2)
    total = rank + 1
    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1), error)
    call MPI_Ibarrier(MPI_COMM_WORLD, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call check(total(1) == rank_sum, 'nonblocking sum')
    call check(requests(1) == MPI_REQUEST_NULL .and. requests(2) == MPI_REQUEST_NULL, 'null requests')
    call served('MPI_Iallreduce')
    call served('MPI_Ibarrier')
  end subroutine

  subroutine check_status(status, source, tag, expected_count, what)
    STATUS(status)
    integer, intent(in) :: source, tag, expected_count
    character(*), intent(in) :: what
    integer :: count
    call MPI_Get_count(status, MPI_INTEGER, count, error)
    call check(FIELD(status, MPI_SOURCE) == source .and. FIELD(status, MPI_TAG) == tag, what)
    call check(count == expected_count, what)
  end subroutine

  subroutine messages_go_round_the_ring()
    integer, parameter :: long = 30000
    integer, asynchronous, save :: sent(long), received(long), space(100)
    integer :: next, previous, i
    logical :: cancelled
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Message) :: message
    STATUS(status)
    next = modulo(rank + 1, ranks)
    previous = modulo(rank - 1, ranks)
    sent = [(i + rank, i = 1, long)]

    call MPI_Irecv(received, long, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, requests(1), error)
    call MPI_Send(sent, long, MPI_INTEGER, next, 1, MPI_COMM_WORLD, error)
    call MPI_Wait(requests(1), status, error)
    call check_status(status, previous, 1, long, 'the status of a wait')
    call check(all(received == [(i + previous, i = 1, long)]), 'a long message')

    received = 0
    call MPI_Isend(sent, 3, MPI_INTEGER, next, 2, MPI_COMM_WORLD, requests(1), error)
    call MPI_Mprobe(previous, MPI_ANY_TAG, MPI_COMM_WORLD, message, status, error)
    call check_status(status, previous, 2, 3, 'the status of a matched probe')
    call MPI_Mrecv(received, long, MPI_INTEGER, message, MPI_STATUS_IGNORE, error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    call check(all(received(:4) == [1 + previous, 2 + previous, 3 + previous, 0]), 'a matched message')

    call MPI_Recv_init(received, 1, MPI_INTEGER, previous, 3, MPI_COMM_WORLD, requests(1), error)
    call MPI_Ssend_init(sent(9), 1, MPI_INTEGER, next, 3, MPI_COMM_WORLD, requests(2), error)
    call MPI_Startall(2, requests, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call check(received(1) == 9 + previous, 'a persistent message')
    call MPI_Start(requests(1), error)
    call MPI_Cancel(requests(1), error)
    call MPI_Wait(requests(1), status, error)
    call MPI_Test_cancelled(status, cancelled, error)
    call check(cancelled, 'a cancelled receive')
    call MPI_Request_free(requests(1), error)
    call MPI_Request_free(requests(2), error)

    call MPI_Buffer_attach(space, 400, error)
    call MPI_Bsend(sent(5), 1, MPI_INTEGER, next, 4, MPI_COMM_WORLD, error)
    call MPI_Probe(previous, 4, MPI_COMM_WORLD, status, error)
    call check_status(status, previous, 4, 1, 'the status of a probe')
    call MPI_Recv(received, 1, MPI_INTEGER, previous, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call check(received(1) == 5 + previous, 'a buffered message')

    call MPI_Sendrecv_replace(sent, long, MPI_INTEGER, next, 5, previous, 5, MPI_COMM_WORLD, status, error)
    call check_status(status, previous, 5, long, 'the status of an exchange')
    call check(all(sent == [(i + previous, i = 1, long)]), 'an exchange in place')
    call served('MPI_Irecv')
    call served('MPI_Send')
    call served('MPI_Isend')
    call served('MPI_Mprobe')
    call served('MPI_Mrecv')
    call served('MPI_Recv_init')
    call served('MPI_Ssend_init')
    call served('MPI_Bsend')
    call served('MPI_Probe')
    call served('MPI_Recv')
    call served('MPI_Sendrecv_replace')
  end subroutine

  subroutine check_attribute(win, key, expected, what)
    HANDLE(MPI_Win), intent(in) :: win
    integer, intent(in) :: key
    integer(MPI_ADDRESS_KIND), intent(in) :: expected
    character(*), intent(in) :: what
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    call MPI_Win_get_attr(win, key, value, found, error)
    call check(found .and. value == expected, what)
  end subroutine

  ! `memory` is the window's four integers.
  subroutine use_window(win, memory, flavour)
    HANDLE(MPI_Win), intent(inout) :: win
    integer, volatile :: memory(:)
    integer, intent(in) :: flavour
    integer, parameter :: address_kind = MPI_ADDRESS_KIND
    integer(address_kind) :: address
    integer, volatile :: mine(1), fetched(1)
    call MPI_Get_address(memory(1), address, error)
    call check_attribute(win, MPI_WIN_BASE, address, 'MPI_WIN_BASE')
    call check_attribute(win, MPI_WIN_SIZE, 16_address_kind, 'MPI_WIN_SIZE')
    call check_attribute(win, MPI_WIN_DISP_UNIT, 4_address_kind, 'MPI_WIN_DISP_UNIT')
    call check_attribute(win, MPI_WIN_CREATE_FLAVOR, int(flavour, address_kind), 'the flavour')

    memory = 0
    mine = rank + 1
    call MPI_Win_fence(0, win, error)
    call MPI_Accumulate(mine, 1, MPI_INTEGER, 0, 2_address_kind, 1, MPI_INTEGER, MPI_SUM, win, error)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win, error)
    call check(all(memory == [0, 0, merge(rank_sum, 0, rank == 0), 0]), 'accumulate')
    call MPI_Win_lock_all(0, win, error)
    call MPI_Fetch_and_op(mine, fetched, MPI_INTEGER, 0, 2_address_kind, MPI_NO_OP, win, error)
    call MPI_Win_flush(0, win, error)
    call check(fetched(1) == rank_sum, 'fetch')
    call MPI_Win_unlock_all(win, error)
    call MPI_Win_free(win, error)
    call served('MPI_Win_fence')
    call served('MPI_Accumulate')
    call served('MPI_Fetch_and_op')
    call served('MPI_Win_flush')
  end subroutine

  subroutine windows_are_served()
    integer(MPI_ADDRESS_KIND), parameter :: bytes = 16
    HANDLE(MPI_Win) :: win
    type(c_ptr) :: base
    integer, pointer, volatile :: allocated_memory(:)
    integer, volatile, save :: own_memory(5)
#ifdef USE_MPI_F08
    call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win, error)
#else
    integer(MPI_ADDRESS_KIND) :: address
    call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, address, win, error)
    base = transfer(address, base)
#endif
    call served('MPI_Win_allocate')
    call c_f_pointer(base, allocated_memory, [4])
    call use_window(win, allocated_memory, MPI_WIN_FLAVOR_ALLOCATE)

    call MPI_Win_create(own_memory(2), bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, error)
    call served('MPI_Win_create')
    call use_window(win, own_memory(2:), MPI_WIN_FLAVOR_CREATE)
  end subroutine
end module

program bindings
  use cases
  implicit none
  call MPI_Init(error)
  call fortran_attach()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  rank_sum = ranks * (ranks + 1) / 2
  call reductions_work_in_place()
  call broadcast_works_from_bottom()
  call user_op_runs_in_rank_order()
  call nonblocking_collectives_complete()
  call messages_go_round_the_ring()
  call windows_are_served()
  call MPI_Finalize(error)
end program
