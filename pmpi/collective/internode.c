#include "pmpi/collective/internode.h"

#include "pmpi/core/host_wait.h"

struct internode internode_on(const struct comm *comm, bool overlaps)
{
    return (struct internode){comm->multinode->leaders, overlaps, MPI_REQUEST_NULL, MPI_SUCCESS};
}

/* Where a node is oversubscribed, leaders wait in our loop and not in the host's. */
static bool blocks(const struct internode *step)
{
    return !step->overlaps && !world.yield_in_host_collectives;
}

static void note(struct internode *step, int result)
{
    if (result == MPI_SUCCESS)
        return;
    step->request = MPI_REQUEST_NULL;
    if (step->result == MPI_SUCCESS)
        step->result = result;
}

void internode_barrier(struct internode *step)
{
    note(step,
         blocks(step) ? host.Barrier(step->leaders) : host.Ibarrier(step->leaders, &step->request));
}

void internode_bcast(struct internode *step, void *data, size_t bytes, int root)
{
    note(step, blocks(step)
                   ? host.Bcast(data, (int)bytes, MPI_BYTE, root, step->leaders)
                   : host.Ibcast(data, (int)bytes, MPI_BYTE, root, step->leaders, &step->request));
}

void internode_allreduce(struct internode *step, void *data, size_t count, MPI_Datatype type,
                         MPI_Op op)
{
    note(step, blocks(step)
                   ? host.Allreduce(MPI_IN_PLACE, data, (int)count, type, op, step->leaders)
                   : host.Iallreduce(MPI_IN_PLACE, data, (int)count, type, op, step->leaders,
                                     &step->request));
}

void internode_reduce(struct internode *step, const void *in, void *out, size_t count,
                      MPI_Datatype type, MPI_Op op, int root)
{
    note(step, blocks(step) ? host.Reduce(in, out, (int)count, type, op, root, step->leaders)
                            : host.Ireduce(in, out, (int)count, type, op, root, step->leaders,
                                           &step->request));
}

void internode_reduce_scatter(struct internode *step, const void *in, void *out,
                              const MPI_Count *counts, MPI_Datatype type, MPI_Op op)
{
    note(step, blocks(step) ? host.Reduce_scatter_c(in, out, counts, type, op, step->leaders)
                            : host.Ireduce_scatter_c(in, out, counts, type, op, step->leaders,
                                                     &step->request));
}

void internode_poll(struct internode *step)
{
    int ended;
    if (step->request != MPI_REQUEST_NULL)
        note(step, host.Test(&step->request, &ended, MPI_STATUS_IGNORE));
}

void internode_finish(struct internode *step)
{
    if (step->request != MPI_REQUEST_NULL)
        note(step, host_wait(&step->request, MPI_STATUS_IGNORE));
}
