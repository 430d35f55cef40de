#include "p2p/shuttle.h"

#include "p2p/pool.h"

#include <stdlib.h>

struct shuttles shuttles;

bool shuttles_open(void)
{
    shuttles = (struct shuttles){.docks = calloc((size_t)node.size, sizeof *shuttles.docks)};
    return shuttles.docks != NULL;
}

void shuttles_close(void)
{
    free(shuttles.docks);
    shuttles.docks = NULL;
}

static size_t size_for(size_t bytes)
{
    size_t size = LEAST_SHUTTLE;
    while (size < smaller(bytes, SHUTTLE_STEP))
        size *= 2;
    return round_up(bytes, size);
}

static bool admit_partner(int peer)
{
    for (int size = 0; size < SHUTTLE_SIZES; size++)
        if (shuttles.docks[peer][size].made > 0)
            return true;
    if (shuttles.partners == MOST_PARTNERS)
        return false;
    shuttles.partners++;
    return true;
}

NEVER_INLINE void *shuttle_make(struct dock *dock, int peer, size_t bytes)
{
    if (dock->turns < TURNS_BEFORE_SHUTTLES) {
        dock->turns += dock->heard;
        dock->heard = false;
        return NULL;
    }
    if (dock->made == MOST_SHUTTLES)
        return NULL;
    const size_t size = size_for(bytes);
    if (size > shuttles.left) {
        char *block = pool_give_up_block();
        if (!block)
            return NULL;
        shuttles.block = block;
        shuttles.left = POOL_BLOCK;
    }
    if (!admit_partner(peer)) {
        dock->turns = 0;
        return NULL;
    }
    char *shuttle = shuttles.block + (POOL_BLOCK - shuttles.left);
    shuttles.left -= size;
    dock->made++;
    return shuttle;
}
