#include "shm/sharing.h"

#include "shm/node.h"

enum { NOWHERE = -1 };

static _Atomic int counted_on = NOWHERE, callers;

static _Atomic uint16_t *ranks_on(int cpu)
{
    return &node_header(0)->ranks_on_cpu[(unsigned)cpu % MOST_CPUS];
}

static void move_count(int cpu)
{
    const int before = atomic_exchange_explicit(&counted_on, cpu, memory_order_relaxed);
    atomic_fetch_add_explicit(ranks_on(cpu), 1, memory_order_relaxed);
    if (before != NOWHERE)
        atomic_fetch_sub_explicit(ranks_on(before), 1, memory_order_relaxed);
}

void sharing_start(void)
{
    const int cpu = sched_getcpu();
    if (cpu >= 0)
        move_count(cpu);
}

void sharing_note_caller(void)
{
    static THREAD_LOCAL bool counted;
    if (likely(counted))
        return;
    counted = true;
    atomic_fetch_add_explicit(&callers, 1, memory_order_relaxed);
}

bool core_is_shared(void)
{
    sharing_note_caller();
    const int before = atomic_load_explicit(&counted_on, memory_order_relaxed);
    if (node.oversubscribed || before == NOWHERE)
        return true;
    const int cpu = sched_getcpu();
    if (cpu != before)
        move_count(cpu);
    return atomic_load_explicit(ranks_on(cpu), memory_order_relaxed) > 1 ||
           atomic_load_explicit(&callers, memory_order_relaxed) > 1;
}
