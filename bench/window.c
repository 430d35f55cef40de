#include "window.h"

#include <stdlib.h>

#include "team.h"

/* Whole pages, because MPICH 4.0 misplaces a window whose base is not a multiple of 16. */
enum { PAGE = 4096 };

void window_create(struct window *window, struct side *side, enum flavour flavour, size_t bytes)
{
    const struct calls *mpi = side->mpi;
    MPI_Aint size = (MPI_Aint)((bytes + 64) / PAGE + 1) * PAGE;
    *window = (struct window){.flavour = flavour};
    if (flavour == ALLOCATED) {
        mpi->Win_allocate(size, 1, MPI_INFO_NULL, side->world, &window->memory, &window->handle);
        return;
    }
    if (flavour == ON_ALLOC_MEM)
        mpi->Alloc_mem(size, MPI_INFO_NULL, &window->memory);
    else
        window->memory = or_exit(aligned_alloc(PAGE, size));
    if (flavour == DYNAMIC) {
        mpi->Win_create_dynamic(MPI_INFO_NULL, side->world, &window->handle);
        mpi->Win_attach(window->handle, window->memory, size);
        MPI_Get_address(window->memory, &window->displacement);
    } else {
        mpi->Win_create(window->memory, size, 1, MPI_INFO_NULL, side->world, &window->handle);
    }
}

void window_free(struct window *window, struct side *side)
{
    if (window->flavour == DYNAMIC)
        side->mpi->Win_detach(window->handle, window->memory);
    side->mpi->Win_free(&window->handle);
    if (window->flavour == ON_ALLOC_MEM)
        side->mpi->Free_mem(window->memory);
    else if (window->flavour != ALLOCATED)
        free(window->memory);
}

MPI_Group group_of(int rank)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

size_t window_room(void)
{
    return 2 * team.largest_size;
}

struct window *window_acquire(struct side *side, enum flavour flavour)
{
    if (side->window && side->window->flavour == flavour)
        return side->window;
    window_release(side);
    side->window = allocate(1, sizeof *side->window);
    window_create(side->window, side, flavour, team.rank == team.target ? window_room() : 0);
    team_share(&side->window->displacement, sizeof(MPI_Aint), team.target);
    return side->window;
}

void window_release(struct side *side)
{
    if (!side->window)
        return;
    window_free(side->window, side);
    free(side->window);
    side->window = NULL;
}
