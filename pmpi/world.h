/* What all ranks of MPI_COMM_WORLD agreed on at start-up. */
#ifndef PMPI_WORLD_H
#define PMPI_WORLD_H

#include "pmpi/report.h"
#include "shm/wait.h"

struct residence {
    int node; /* the lowest world rank on it */
    int peer; /* the rank's number there */
};

/* The tags of `everyone`. No message ever has the first. */
enum { POKE_TAG, FIRST_SPILL_TAG };

struct world {
    enum reason aside; /* SERVED while the library runs */
    bool polite;       /* this node is crowded: wait for the host's requests in our loop */
    bool any_crowded;  /* some node is: the same goes for collectives, which must match */
    /* The program has called MPI_Comm_idup. An unfinished one can hold MPICH's context ids, and a
     * constructor on `self` would then spin for ever, since it drives no progress. */
    _Atomic bool has_idups;
    int size, rank;
    MPI_Group group;
    /* Our own duplicates. `self` returns errors, and collectives on it need `self_lock`. */
    MPI_Comm everyone, self;
    struct residence *residences; /* by world rank */
};
extern HIDDEN struct world world;

void self_lock(void);
void self_unlock(void);

/* Why a part of the library, named by its DISABLE_ bit, serves nothing; or SERVED. */
static inline enum reason world_refuses(unsigned part)
{
    return world.aside ? world.aside : settings.disable & part ? REASON_DISABLED : SERVED;
}

/* Drives the host's progress once. */
void world_poke(void);

/* Follows a test or a probe that returned `result`. */
static inline int tested(int result, const int *ended)
{
    if (result == MPI_SUCCESS && !*ended)
        polling_failed();
    return result;
}

/* For a loop that tests the host's requests. A test takes as long as the first spins would. */
static inline struct waiter waiter_for_host(void)
{
    struct waiter waiter = waiter_for(NULL, ANY_PEER);
    if (world.polite)
        waiter.spins = 0;
    return waiter;
}

/* MPI_Wait on a request of the host's, in our loop. */
int world_wait(MPI_Request *request, MPI_Status *status);

/* Waits for a request unless `started`, the result of starting it, is an error. The request must
 * have been null before: MPICH 5 can return success, and no request, after calling an error
 * handler. */
static inline int world_finish(int started, MPI_Request *request)
{
    return started == MPI_SUCCESS ? world_wait(request, MPI_STATUS_IGNORE) : started;
}

#endif
