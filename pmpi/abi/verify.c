#include "pmpi/abi/verify.h"

#include "pmpi/abi/quirks.h"

static bool agrees_on_sizes(void)
{
    const struct {
        MPI_Datatype type;
        size_t bytes;
    } rows[] = {{MPI_BYTE, 1},
                {MPI_INT, sizeof(int)},
                {MPI_INT64_T, sizeof(int64_t)},
                {MPI_DOUBLE, sizeof(double)},
                {MPI_AINT, sizeof(MPI_Aint)},
                {MPI_COUNT, sizeof(MPI_Count)}};
    for (size_t i = 0; i < LENGTH(rows); i++) {
        MPI_Count bytes = 0;
        if (host.Type_size_x(rows[i].type, &bytes) || (size_t)bytes != rows[i].bytes)
            return false;
    }
    return true;
}

/* The host must read what we write, write no further than we would, and use our wildcards. */
static bool agrees_on_statuses(MPI_Comm self)
{
    const size_t bytes = (size_t)5 << 32 | 7;
    MPI_Status statuses[4], untouched;
    MPI_Count count = 0;
    int cancelled = false;
    memset(statuses, 0x5a, sizeof statuses);
    memcpy(&untouched, &statuses[1], sizeof untouched);
    status_set(statuses, 0, 0, bytes, true);
    if (host.Get_elements_x(statuses, MPI_BYTE, &count) || (size_t)count != bytes ||
        host.Test_cancelled(statuses, &cancelled) || !cancelled)
        return false;
    return !host.Recv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, self, statuses) &&
           statuses[0].MPI_SOURCE == MPI_PROC_NULL && statuses[0].MPI_TAG == MPI_ANY_TAG &&
           memcmp(&statuses[1], &untouched, sizeof untouched) == 0;
}

static bool agrees_on_ops(void)
{
    static const int results[] = {
        [OP_MAX] = 12, [OP_MIN] = 6, [OP_SUM] = 18, [OP_PROD] = 72, [OP_LAND] = 1,
        [OP_BAND] = 4, [OP_LOR] = 1, [OP_BOR] = 14, [OP_LXOR] = 0,  [OP_BXOR] = 10};
    for (size_t op = 0; op < LENGTH(results); op++) {
        int in = 6, inout = 12;
        if (host.Reduce_local(&in, &inout, 1, MPI_INT, op_handle((enum op)op)) ||
            inout != results[op])
            return false;
    }
    return true;
}

/* Frees the type that a constructor has made with this result. */
static bool has_combiner(int result, MPI_Datatype *type, int expected)
{
    MPI_Count counts[4];
    int combiner = MPI_UNDEFINED;
    if (result != MPI_SUCCESS)
        return false;
    host.Type_get_envelope_c(*type, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
    host.Type_free(type);
    return combiner == expected;
}

static bool agrees_on_combiners(void)
{
    const int lengths[] = {1, 2}, places[] = {0, 3}, sizes[] = {4, 8};
    const MPI_Aint offsets[] = {0, 24};
    const MPI_Datatype parts[] = {MPI_INT, MPI_DOUBLE};
    MPI_Datatype type;
    return has_combiner(host.Type_contiguous(2, MPI_INT, &type), &type, MPI_COMBINER_CONTIGUOUS) &&
           has_combiner(host.Type_vector(2, 1, 3, MPI_INT, &type), &type, MPI_COMBINER_VECTOR) &&
           has_combiner(host.Type_indexed(2, lengths, places, MPI_INT, &type), &type,
                        MPI_COMBINER_INDEXED) &&
           has_combiner(host.Type_create_hindexed_block(2, 1, offsets, MPI_INT, &type), &type,
                        MPI_COMBINER_HINDEXED_BLOCK) &&
           has_combiner(host.Type_create_struct(2, lengths, offsets, parts, &type), &type,
                        MPI_COMBINER_STRUCT) &&
           has_combiner(
               host.Type_create_subarray(2, sizes, lengths, places, MPI_ORDER_C, MPI_INT, &type),
               &type, MPI_COMBINER_SUBARRAY) &&
           has_combiner(host.Type_create_resized(MPI_INT, 0, 8, &type), &type,
                        MPI_COMBINER_RESIZED);
}

/* Making a window is slow, so only a release that we do not know is asked. */
static bool agrees_on_windows(MPI_Comm self)
{
    MPI_Win win;
    void *base;
    int *flavor, *unit, found[2] = {false, false};
    if (!quirks.is_untested || host.Win_allocate(0, 3, MPI_INFO_NULL, self, &base, &win))
        return true;
    host.Win_set_errhandler(win, MPI_ERRORS_RETURN);
    host.Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &found[0]);
    host.Win_get_attr(win, MPI_WIN_DISP_UNIT, &unit, &found[1]);
    const bool agrees = found[0] && *flavor == MPI_WIN_FLAVOR_ALLOCATE && found[1] && *unit == 3 &&
                        !host.Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, win) &&
                        !host.Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win) &&
                        !host.Win_unlock(0, win);
    host.Win_free(&win);
    return agrees;
}

/* The handlers of MPI_COMM_WORLD and MPI_COMM_SELF must stay as they are. MPICH tells one that was
 * never set from MPI_ERRORS_ARE_FATAL, and that state cannot be restored. */
bool host_has_our_abi(MPI_Comm self)
{
    return agrees_on_sizes() && agrees_on_statuses(self) && agrees_on_ops() &&
           agrees_on_combiners() && agrees_on_windows(self);
}
