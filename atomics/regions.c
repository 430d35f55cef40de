#include "atomics/regions.h"

#include "shm/arena.h"
#include "shm/node.h"
#include "shm/wait.h"

struct region {
    uint64_t start, end;
    uint64_t reach; /* the highest end up to and including this region */
};

/* A table that was outgrown stays, since a reader may be in it; together they are no larger than
 * the newest. */
struct table {
    uint64_t outgrown;
    size_t capacity;
    _Atomic size_t count;
    struct region regions[];
};

static struct table *table_of(const struct regions *regions)
{
    const uint64_t offset = atomic_load_explicit(&regions->table, memory_order_acquire);
    return offset ? node_at(offset) : NULL;
}

/* How many regions start at or below the address. */
static size_t count_up_to(const struct table *table, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = atomic_load_explicit(&table->count, memory_order_relaxed); low < high;) {
        const size_t middle = (low + high) / 2;
        if (table->regions[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* An odd version also keeps the owner's other threads out. */
static void change_begin(struct regions *regions)
{
    for (;; sched_yield()) {
        uint64_t version = atomic_load(&regions->version) & ~(uint64_t)1;
        if (atomic_compare_exchange_strong(&regions->version, &version, version + 1))
            break;
    }
    atomic_thread_fence(memory_order_release); /* pairs with the fence in regions_cover */
}

static void change_end(struct regions *regions)
{
    atomic_fetch_add_explicit(&regions->version, 1, memory_order_release);
}

static void update_reach(struct table *table, size_t changed)
{
    for (size_t i = changed; i < table->count; i++) {
        struct region *region = &table->regions[i];
        const uint64_t reach = larger(region->end, i > 0 ? region[-1].reach : 0);
        if (i > changed && reach == region->reach)
            break;
        region->reach = reach;
    }
}

static struct table *table_with_room(struct regions *regions)
{
    struct table *old = table_of(regions);
    const size_t count = old ? old->count : 0, capacity = larger(2 * count, 16);
    if (old && count < old->capacity)
        return old;
    struct table *table = arena_allocate(sizeof *table + capacity * sizeof(struct region), 0);
    if (!table)
        return NULL;
    table->outgrown = regions->table;
    table->capacity = capacity;
    table->count = count;
    if (old)
        memcpy(table->regions, old->regions, count * sizeof(struct region));
    atomic_store_explicit(&regions->table, node_offset(table), memory_order_release);
    return table;
}

bool regions_attach(struct regions *regions, uintptr_t start, size_t bytes)
{
    change_begin(regions);
    struct table *table = table_with_room(regions);
    if (table) {
        const size_t index = count_up_to(table, start);
        struct region *region = &table->regions[index];
        memmove(region + 1, region, (table->count++ - index) * sizeof *region);
        *region = (struct region){.start = start, .end = start + bytes};
        update_reach(table, index);
    }
    change_end(regions);
    return table != NULL;
}

bool regions_detach(struct regions *regions, uintptr_t start)
{
    change_begin(regions);
    struct table *table = table_of(regions);
    const size_t after = table ? count_up_to(table, start) : 0;
    const bool found = after > 0 && table->regions[after - 1].start == start;
    if (found) {
        struct region *region = &table->regions[after - 1];
        memmove(region, region + 1, (table->count-- - after) * sizeof *region);
        update_reach(table, after - 1);
    }
    change_end(regions);
    return found;
}

void regions_free(struct regions *regions)
{
    for (uint64_t offset = regions->table; offset;) {
        struct table *table = node_at(offset);
        offset = table->outgrown;
        arena_free(table);
    }
}

static bool table_covers(const struct table *table, uintptr_t start, uintptr_t end)
{
    while (table) { /* on through regions that adjoin */
        const size_t after = count_up_to(table, start);
        const uint64_t reach = after > 0 ? table->regions[after - 1].reach : 0;
        if (reach >= end || reach <= start)
            return reach >= end;
        start = reach;
    }
    return false;
}

bool regions_cover(const struct regions *regions, uintptr_t start, size_t bytes)
{
    struct waiter waiter = quiet_waiter(ANY_PEER);
    do {
        const uint64_t version = atomic_load_explicit(&regions->version, memory_order_acquire);
        const bool covered =
            start + bytes > start && table_covers(table_of(regions), start, start + bytes);
        atomic_thread_fence(memory_order_acquire); /* what was read counts only if this holds: */
        if (version % 2 == 0 &&
            atomic_load_explicit(&regions->version, memory_order_relaxed) == version)
            return covered;
    } while (waiter_pause(&waiter));
    return false;
}
