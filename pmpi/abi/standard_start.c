#include "pmpi/abi/host.h"

const MPI_Op op_handles[OP_COUNT] = {
    [OP_MAX] = MPI_MAX,         [OP_MIN] = MPI_MIN,       [OP_SUM] = MPI_SUM,
    [OP_PROD] = MPI_PROD,       [OP_LAND] = MPI_LAND,     [OP_BAND] = MPI_BAND,
    [OP_LOR] = MPI_LOR,         [OP_BOR] = MPI_BOR,       [OP_LXOR] = MPI_LXOR,
    [OP_BXOR] = MPI_BXOR,       [OP_MINLOC] = MPI_MINLOC, [OP_MAXLOC] = MPI_MAXLOC,
    [OP_REPLACE] = MPI_REPLACE, [OP_NO_OP] = MPI_NO_OP};
uint8_t ops_by_handle[OP_HANDLES];
bool statuses_are_mpichs;

bool abi_open(void)
{
    memset(ops_by_handle, OP_COUNT, sizeof ops_by_handle);
    for (int op = 0; op < OP_COUNT; op++)
        ops_by_handle[(uintptr_t)op_handles[op] - (uintptr_t)MPI_OP_NULL] = (uint8_t)op;
    return true;
}

void status_set_by_host(MPI_Status *status, size_t bytes, bool cancelled)
{
    host.Status_set_elements_x(status, MPI_BYTE, (MPI_Count)bytes);
    host.Status_set_cancelled(status, cancelled);
}

void abi_start(void)
{
    const size_t bytes = (size_t)3 << 32 | 5;
    MPI_Status theirs = {0}, ours = {0};
    status_set_by_host(&theirs, bytes, true);
    statuses_are_mpichs = true;
    status_set_length(&ours, bytes, true);
    statuses_are_mpichs = memcmp(&theirs, &ours, sizeof ours) == 0;
}
