/* Making and freeing communicators, windows and memory. To use a communicator is to make an
 * allreduce on it, and to use memory is to write all of it. */
#include <string.h>

#include "bench/team.h"
#include "data.h"

enum constructor {
    DUP,
    IDUP,
    SPLIT,
    SPLIT_TYPE,
    CREATE,
    CREATE_GROUP,
    CART,
    DIST_GRAPH,
    ALLOC_MEM,
    WIN_ALLOCATE,
    WIN_ALLOCATE_SHARED,
    WIN_CREATE,
    WIN_DYNAMIC
};

static MPI_Comm parent_of(const struct trial *trial)
{
    return uses(trial, ALONE) ? MPI_COMM_SELF : trial->side->world;
}

static void make_comm(const struct trial *trial, MPI_Group group, MPI_Comm *comm)
{
    const struct calls *mpi = trial->mpi;
    const MPI_Comm parent = parent_of(trial);
    const int size = uses(trial, ALONE) ? 1 : team.size, rank = team.rank % size;
    MPI_Request request;
    switch (case_of(trial)->variant) {
    case DUP:
        mpi->Comm_dup(parent, comm);
        break;
    case IDUP:
        mpi->Comm_idup(parent, comm, &request);
        mpi->Wait(&request, MPI_STATUS_IGNORE);
        break;
    case SPLIT:
        mpi->Comm_split(parent, 0, -rank, comm);
        break;
    case SPLIT_TYPE:
        mpi->Comm_split_type(parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, comm);
        break;
    case CREATE:
        mpi->Comm_create(parent, group, comm);
        break;
    case CREATE_GROUP:
        mpi->Comm_create_group(parent, group, 0, comm);
        break;
    case CART:
        mpi->Cart_create(parent, 1, &size, &(int){1}, 0, comm);
        break;
    default:
        mpi->Dist_graph_create_adjacent(parent, 1, &(int){(rank + size - 1) % size}, MPI_UNWEIGHTED,
                                        1, &(int){(rank + 1) % size}, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                        0, comm);
    }
}

static void run_comms(struct trial *trial, long calls)
{
    MPI_Comm comms[OUTSTANDING];
    MPI_Group group;
    double sum = 0;
    MPI_Comm_group(parent_of(trial), &group);
    for (long call = 0; call < calls; call++) {
        for (int i = 0; i < outstanding(trial); i++) {
            make_comm(trial, group, &comms[i]);
            if (uses(trial, USED))
                trial->mpi->Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comms[i]);
        }
        for (int i = 0; i < outstanding(trial); i++)
            trial->mpi->Comm_free(&comms[i]);
    }
    MPI_Group_free(&group);
}

/* `memory` comes with the address of memory for the constructors that need some. */
static void make_memory(const struct trial *trial, MPI_Aint bytes, void **memory, MPI_Win *win)
{
    const struct calls *mpi = trial->mpi;
    switch (case_of(trial)->variant) {
    case ALLOC_MEM:
        mpi->Alloc_mem(bytes, MPI_INFO_NULL, memory);
        break;
    case WIN_ALLOCATE:
        mpi->Win_allocate(bytes, 1, MPI_INFO_NULL, parent_of(trial), memory, win);
        break;
    case WIN_ALLOCATE_SHARED:
        mpi->Win_allocate_shared(bytes, 1, MPI_INFO_NULL, parent_of(trial), memory, win);
        break;
    case WIN_CREATE:
        mpi->Win_create(*memory, bytes, 1, MPI_INFO_NULL, parent_of(trial), win);
        break;
    default:
        mpi->Win_create_dynamic(MPI_INFO_NULL, parent_of(trial), win);
        mpi->Win_attach(*win, *memory, bytes);
    }
}

static const char *open_memory(struct trial *trial)
{
    if (case_of(trial)->variant == WIN_ALLOCATE_SHARED && team.nodes > 1)
        return "needs one node";
    return NULL;
}

static void run_memory(struct trial *trial, long calls)
{
    const enum constructor constructor = case_of(trial)->variant;
    const size_t bytes = trial->vector.count * trial->vector.width, apart = (bytes + 63) / 64 * 64;
    char *own = buffer_for(trial, RECEIVED, outstanding(trial) * apart);
    void *memory[OUTSTANDING];
    MPI_Win wins[OUTSTANDING];
    for (long call = 0; call < calls; call++) {
        for (int i = 0; i < outstanding(trial); i++) {
            memory[i] = own + i * apart;
            make_memory(trial, (MPI_Aint)bytes, &memory[i], &wins[i]);
            if (uses(trial, USED))
                memset(memory[i], 0, bytes);
        }
        for (int i = 0; i < outstanding(trial); i++) {
            if (constructor == WIN_DYNAMIC)
                trial->mpi->Win_detach(wins[i], memory[i]);
            if (constructor == ALLOC_MEM)
                trial->mpi->Free_mem(memory[i]);
            else
                trial->mpi->Win_free(&wins[i]);
        }
    }
}

static const struct fixture memory_fixture = {.open = open_memory};

void add_object_cases(void)
{
    static const struct {
        const char *name, *mpi_name;
        unsigned admits;
    } constructors[] = {
        [DUP] = {"comm.dup", "MPI_Comm_dup", USED | MANY | ALONE},
        [IDUP] = {"comm.idup", "MPI_Comm_idup", USED | MANY | ALONE},
        [SPLIT] = {"comm.split", "MPI_Comm_split", USED | MANY | ALONE},
        [SPLIT_TYPE] = {"comm.split_type", "MPI_Comm_split_type", USED | MANY},
        [CREATE] = {"comm.create", "MPI_Comm_create", USED | MANY},
        [CREATE_GROUP] = {"comm.create_group", "MPI_Comm_create_group", USED | MANY},
        [CART] = {"comm.cart", "MPI_Cart_create", USED | MANY},
        [DIST_GRAPH] = {"comm.dist_graph", "MPI_Dist_graph_create_adjacent", USED | MANY},
        [ALLOC_MEM] = {"mem.alloc", "MPI_Alloc_mem", USED | MANY},
        [WIN_ALLOCATE] = {"win.allocate", "MPI_Win_allocate", USED | MANY | ALONE},
        [WIN_ALLOCATE_SHARED] = {"win.allocate_shared", "MPI_Win_allocate_shared", USED | ALONE},
        [WIN_CREATE] = {"win.create", "MPI_Win_create", MANY | ALONE},
        [WIN_DYNAMIC] = {"win.dynamic", "MPI_Win_create_dynamic", MANY | ALONE},
    };
    for (int i = 0; i < (int)LENGTH(constructors); i++) {
        const bool is_comm = i < ALLOC_MEM;
        cases_add(&(struct sweep_call){constructors[i].name, constructors[i].mpi_name,
                                       is_comm ? CONSTRUCTOR : SIZED, constructors[i].admits,
                                       is_comm ? &no_fixture : &memory_fixture,
                                       is_comm ? run_comms : run_memory, NULL, i, false});
    }
}
