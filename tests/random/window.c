#include "window.h"

#include "draw.h"
#include "harness.h"

#include <stdlib.h>

enum { LINE = 64 };

const char *flavour_name(enum flavour flavour)
{
    static const char *const names[FLAVOURS] = {"allocated", "shared", "created",
                                                "created on MPI_Alloc_mem", "dynamic"};
    return names[flavour];
}

static void provide_memory(struct window *window, size_t bytes, size_t skew)
{
    size_t whole = (bytes / LINE + 2) * LINE;
    if (window->flavour == CREATE_ON_ALLOC_MEM)
        MPI_Alloc_mem((MPI_Aint)whole, MPI_INFO_NULL, (void *)&window->memory);
    else
        window->memory = aligned_alloc(LINE, whole);
    CHECK(window->memory);
    window->base = (unsigned char *)window->memory + skew;
}

static void create(struct window *window, size_t skew, MPI_Info info)
{
    MPI_Comm comm = window->team->comm;
    MPI_Aint bytes = (MPI_Aint)window->bytes[window->team->rank], address;
    int unit = (int)window->unit[window->team->rank];
    if (window->flavour >= CREATE)
        provide_memory(window, (size_t)bytes, skew);
    if (window->flavour == ALLOCATE) {
        MPI_Win_allocate(bytes, unit, info, comm, (void *)&window->base, &window->handle);
    } else if (window->flavour == ALLOCATE_SHARED) {
        MPI_Win_allocate_shared(bytes, unit, info, comm, (void *)&window->base, &window->handle);
    } else if (window->flavour == DYNAMIC) {
        MPI_Win_create_dynamic(info, comm, &window->handle);
        MPI_Win_attach(window->handle, window->base, bytes);
        MPI_Get_address(window->base, &address);
        MPI_Allgather(&address, 1, MPI_AINT, window->start, 1, MPI_AINT, comm);
    } else {
        MPI_Win_create(window->base, bytes, unit, info, comm, &window->handle);
    }
}

void window_draw(struct window *window, const struct team *team)
{
    static const size_t sizes[] = {0, 1, 40, 300, 300, 1200}, units[] = {1, 1, 4, 8, 12};
    uint64_t common = draw_apart(0);
    *window = (struct window){.team = team, .flavour = draw_below(FLAVOURS)};
    for (int rank = 0; rank < team->size; rank++) {
        size_t bytes = DRAW_FROM(sizes) * KIB;
        window->bytes[rank] = bytes + (one_in(3) ? draw_below(bytes / 4) : 0);
        window->unit[rank] = window->flavour == DYNAMIC ? 1 : DRAW_FROM(units);
    }
    MPI_Info info = one_in(2) ? info_with("shmlane_early_fence", "true") : MPI_INFO_NULL;
    draw_apart((uint64_t)team->rank);
    test_context("making a %s window", flavour_name(window->flavour));
    create(window, one_in(2) ? 0 : draw_below(LINE), info);
    if (info != MPI_INFO_NULL)
        MPI_Info_free(&info);
    CHECK_WINDOW(window->handle, SERVED);
    draw_from(common);
}

void window_free(struct window *window)
{
    if (window->flavour == DYNAMIC)
        MPI_Win_detach(window->handle, window->base);
    MPI_Win_free(&window->handle);
    if (window->flavour == CREATE_ON_ALLOC_MEM)
        MPI_Free_mem(window->memory);
    else
        free(window->memory);
}
