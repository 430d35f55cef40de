// A C++ program that links the library and includes its header. It uses MPI's C++ datatypes and
// the old C++ bindings, whose user functions have a calling convention of their own.
#include <shmlane.h>

extern "C" {
#include "harness.h"
}

#include <complex>
#include <vector>

namespace
{

void complex_numbers_and_bools_reduce()
{
    std::vector<std::complex<double>> values(100, {1.0, 2.0 * world_rank});
    MPI_Allreduce(MPI_IN_PLACE, values.data(), 100, MPI_CXX_DOUBLE_COMPLEX, MPI_SUM,
                  MPI_COMM_WORLD);
    for (const auto &value : values)
        CHECK(value == std::complex<double>(world_size, world_size * (world_size - 1)));
    bool any = world_rank == world_size - 1;
    MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_CXX_BOOL, MPI_LOR, MPI_COMM_WORLD);
    CHECK(any);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

void keep_left(const void *left, void *right, int count, const MPI::Datatype &type)
{
    CHECK(type == MPI::INT);
    for (int i = 0; i < count; i++)
        static_cast<int *>(right)[i] = static_cast<const int *>(left)[i];
}

void user_op_of_the_bindings_runs_in_rank_order()
{
    MPI::Op op;
    op.Init(keep_left, false);
    int value = world_rank + 40, first = 0;
    MPI::COMM_WORLD.Allreduce(&value, &first, 1, MPI::INT, op);
    op.Free();
    CHECK_EQUAL(first, 40);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

void window_of_the_bindings_is_served()
{
    std::vector<long> memory(2, 0);
    MPI::Win win = MPI::Win::Create(memory.data(), 2 * sizeof(long), sizeof(long), MPI::INFO_NULL,
                                    MPI::COMM_WORLD);
    int served = 0;
    CHECK_EQUAL(shmlane_win_served(win, &served, nullptr), MPI_SUCCESS);
    CHECK(served);
    long value = world_rank + 1;
    win.Fence(0);
    win.Accumulate(&value, 1, MPI::LONG, 0, 1, 1, MPI::LONG, MPI::SUM);
    win.Fence(0);
    CHECK_EQUAL(memory[1], world_rank == 0 ? world_size * (world_size + 1) / 2 : 0);
    CHECK_CALLS("MPI_Accumulate", SERVED);
    win.Free();
}

void messages_of_the_bindings_are_served()
{
    const std::vector<std::complex<double>> out(5000, {1.0, 1.0 * world_rank});
    std::vector<std::complex<double>> in(out.size() + 1);
    MPI::Request request =
        MPI::COMM_WORLD.Irecv(in.data(), 5001, MPI::DOUBLE_COMPLEX, MPI::ANY_SOURCE, MPI::ANY_TAG);
    MPI::COMM_WORLD.Send(out.data(), 5000, MPI::DOUBLE_COMPLEX, next_rank(), 6);
    MPI::Status status;
    request.Wait(status);
    CHECK(status.Get_source() == previous_rank() && status.Get_tag() == 6);
    CHECK_EQUAL(status.Get_count(MPI::DOUBLE_COMPLEX), 5000);
    CHECK(in[4999] == std::complex<double>(1, previous_rank()) && in[5000] == 0.0);
    CHECK_CALLS("MPI_Irecv", SERVED);
    CHECK_CALLS("MPI_Send", SERVED);
}

} // namespace

int main(int argc, char **argv)
{
    MPI::Init(argc, argv);
    test_attach(MPI_COMM_WORLD);
    RUN(complex_numbers_and_bools_reduce);
    RUN(user_op_of_the_bindings_runs_in_rank_order);
    RUN(window_of_the_bindings_is_served);
    RUN(messages_of_the_bindings_are_served);
    return test_finalize();
}
