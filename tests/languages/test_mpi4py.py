"""mpi4py loads MPI late, asks for MPI_THREAD_MULTIPLE and uses the large-count calls."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Iterator
from contextlib import contextmanager

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
rank_sum = size * (size + 1) // 2


def call_counts(name: str) -> tuple[int, int]:
    accelerated, forwarded = ctypes.c_longlong(), ctypes.c_longlong()
    error = ctypes.CDLL(None).shmlane_call_counts(
        name.encode(), ctypes.byref(accelerated), ctypes.byref(forwarded)
    )
    assert error == MPI.SUCCESS, name
    return accelerated.value, forwarded.value


@contextmanager
def served(name: str) -> Iterator[None]:
    """The block makes one call of this name, and shmlane carries it."""
    accelerated, forwarded = call_counts(name)
    yield
    assert call_counts(name) == (accelerated + 1, forwarded), name


def reduces_in_place() -> None:
    values = array("d", [(rank + 1) * i for i in range(1000)])
    with served("MPI_Allreduce"):
        world.Allreduce(MPI.IN_PLACE, values)
    assert list(values) == [rank_sum * i for i in range(1000)]


def calls_a_python_op_in_rank_order() -> None:
    def subtract_from_tenfold(left: MPI.buffer, right: MPI.buffer, _: MPI.Datatype) -> None:
        result = memoryview(right).cast("i")
        result[0] = 10 * memoryview(left).cast("i")[0] - result[0]

    assert size == 2, "the op is not associative"
    op = MPI.Op.Create(subtract_from_tenfold, commute=False)
    result = array("i", [0])
    with served("MPI_Allreduce"):
        world.Allreduce(array("i", [rank + 3]), result, op)
    op.Free()
    assert result[0] == 10 * 3 - 4


def completes_a_nonblocking_broadcast() -> None:
    values = array("i", [rank + 7] * 100)
    with served("MPI_Ibcast"):
        world.Ibcast(values, root=size - 1).Wait()
    assert list(values) == [size + 6] * 100


def accumulates_into_a_window() -> None:
    with served("MPI_Win_allocate"):
        win = MPI.Win.Allocate(8, 8, comm=world)
    assert win.flavor == MPI.WIN_FLAVOR_ALLOCATE
    memory = memoryview(win.tomemory()).cast("q")
    memory[0] = 0
    win.Fence()
    with served("MPI_Accumulate"):
        win.Accumulate(array("q", [rank + 1]), 0)
    win.Fence()
    assert list(memory) == [rank_sum if rank == 0 else 0]
    win.Free()


def passes_a_buffer_round_the_ring() -> None:
    following, previous = (rank + 1) % size, (rank - 1) % size
    received, status = array("i", [0] * 50001), MPI.Status()
    with served("MPI_Irecv"):
        request = world.Irecv(received)
    with served("MPI_Send"):
        world.Send(array("i", range(rank, rank + 50000)), following, tag=5)
    request.Wait(status)
    assert (status.source, status.tag, status.Get_count(MPI.INT)) == (previous, 5, 50000)
    assert list(received) == [*range(previous, previous + 50000), 0]


def passes_objects_round_the_ring() -> None:
    following, previous = (rank + 1) % size, (rank - 1) % size
    for length in 1, 100000:
        with served("MPI_Isend"):
            request = world.isend({rank: "x" * length}, following)
        with served("MPI_Mprobe"), served("MPI_Mrecv"):
            assert world.mprobe(previous).recv() == {previous: "x" * length}
        request.wait()


reduces_in_place()
calls_a_python_op_in_rank_order()
completes_a_nonblocking_broadcast()
accumulates_into_a_window()
passes_a_buffer_round_the_ring()
passes_objects_round_the_ring()
