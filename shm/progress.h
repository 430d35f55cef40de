/* Work that must go on whichever call the program is in. A module registers a function that does
 * some of its work without blocking. Every wait runs those functions, and so, by the clock, do the
 * calls that never have to wait. */
#ifndef SHM_PROGRESS_H
#define SHM_PROGRESS_H

#include "shm/base.h"

enum progress_class {
    PROGRESS_URGENT, /* a peer is spinning for it, so it runs at every spin, from any thread */
    PROGRESS_OWN,    /* the library's other work, which runs once a wait is past its first spins */
    PROGRESS_IDLE,   /* cheap work for every few spins of a wait, and never for any other call */
    PROGRESS_HOST,   /* drives the host's progress, as often as PROGRESS_OWN */
    PROGRESS_CLASSES
};

struct progress_hook {
    bool (*run)(void); /* returns whether it found work */
    struct progress_hook *next;
};
extern HIDDEN struct progress_hook *_Atomic progress_hooks[PROGRESS_CLASSES];

/* The hook stays for good. Registering it again does nothing. */
void progress_register(enum progress_class class, struct progress_hook *hook);

static inline bool progress_is_wanted(enum progress_class class)
{
    return atomic_load_explicit(&progress_hooks[class], memory_order_relaxed) != NULL;
}

/* Returns whether any hook of the class found work. */
bool progress_run(enum progress_class class);

/* A call that never has to wait must drive the host all the same, or the host's pending operations
 * would stall. Each such call spends some of a budget, and looks at the clock when that is used up.
 * The budget is large while calls follow one another closely, and none when they are far apart. */
extern HIDDEN THREAD_LOCAL int polls_left;
int polling_rest(void);
int progress_rest(void);

/* For a one-sided call that a program may poll with, which is waiting too and so yields now and
 * then. Like progress_tick it returns 0, so that a wrapper can end with it. */
static inline int polling_ticks(int calls)
{
    return unlikely((polls_left -= calls) < 0) ? polling_rest() : 0;
}

static inline int polling_tick(void)
{
    return polling_ticks(1);
}

/* The same after a number of calls that the caller has counted itself. */
enum { POLLS_PER_YIELD_OVERSUBSCRIBED = 64 };
void polling_count(int calls);

/* For any other call, which counts as this many one-sided ones. */
enum { POLLS_PER_CALL = 8 };
static inline int progress_tick(void)
{
    return unlikely((polls_left -= POLLS_PER_CALL) < 0) ? progress_rest() : 0;
}

/* After a test that failed: does what peers are spinning for, and lets them run if they may need
 * this core. */
void polling_failed(void);

#endif
