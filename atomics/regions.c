#include "atomics/regions.h"

#include "shm/arena.h"
#include "shm/node.h"
#include "shm/wait.h"

/* A treap by start, with priorities that are a hash of the index. Index 0 is the empty tree. */
struct region {
    uint64_t start, end;
    uint64_t reach; /* the highest end in its subtree */
    uint32_t left, right;
};

/* A table that was outgrown stays, since a reader may be in it; together they are no larger than
 * the newest. An index never exceeds its table's capacity, even during a change. */
struct table {
    uint64_t outgrown;
    uint32_t capacity, used, root;
    uint32_t vacant; /* a list through `left` */
    struct region regions[];
};

static struct table *table_of(const struct regions *regions)
{
    const uint64_t offset = atomic_load_explicit(&regions->table, memory_order_acquire);
    return offset ? node_at(offset) : NULL;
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

static uint64_t priority_of(uint64_t index)
{
    index *= 0x9e3779b97f4a7c15u;
    return (index ^ index >> 32) * 0x9e3779b97f4a7c15u;
}

static uint32_t renewed(struct region *all, uint32_t tree)
{
    struct region *region = &all[tree];
    region->reach = larger(region->end, larger(all[region->left].reach, all[region->right].reach));
    return tree;
}

static uint32_t join(struct region *all, uint32_t low, uint32_t high)
{
    if (!low || !high)
        return low | high;
    if (priority_of(low) > priority_of(high)) {
        all[low].right = join(all, all[low].right, high);
        return renewed(all, low);
    }
    all[high].left = join(all, low, all[high].left);
    return renewed(all, high);
}

/* `low` gets the regions that start at or below the address. */
static void split(struct region *all, uint32_t tree, uintptr_t address, uint32_t *low,
                  uint32_t *high)
{
    if (!tree) {
        *low = *high = 0;
    } else if (all[tree].start <= address) {
        split(all, all[tree].right, address, &all[tree].right, high);
        *low = renewed(all, tree);
    } else {
        split(all, all[tree].left, address, low, &all[tree].left);
        *high = renewed(all, tree);
    }
}

/* Takes out the last region that starts at the address, and returns it or 0. */
static uint32_t take_out(struct region *all, uint32_t *tree, uintptr_t start)
{
    if (!*tree)
        return 0;
    struct region *region = &all[*tree];
    uint32_t taken = take_out(all, region->start <= start ? &region->right : &region->left, start);
    if (taken || region->start != start) {
        renewed(all, *tree);
    } else {
        taken = *tree;
        *tree = join(all, region->left, region->right);
    }
    return taken;
}

static struct table *table_with_room(struct regions *regions)
{
    struct table *old = table_of(regions);
    if (old && (old->vacant || old->used < old->capacity))
        return old;
    const size_t capacity = old ? 2 * (size_t)old->capacity : 16;
    struct table *table = capacity <= UINT32_MAX
                              ? arena_allocate_as(sizeof *table + capacity * sizeof(struct region),
                                                  0, ARENA_ESSENTIAL)
                              : NULL;
    if (!table)
        return NULL;
    /* A reader may follow an index before it sees that region written. */
    memset(table, 0, sizeof *table + capacity * sizeof(struct region));
    if (old)
        memcpy(table, old, sizeof *table + old->used * sizeof(struct region));
    table->outgrown = regions->table;
    table->capacity = (uint32_t)capacity;
    table->used += !old;
    atomic_store_explicit(&regions->table, node_offset(table), memory_order_release);
    return table;
}

bool regions_attach(struct regions *regions, uintptr_t start, size_t bytes)
{
    change_begin(regions);
    struct table *table = table_with_room(regions);
    if (table) {
        struct region *all = table->regions;
        const uint32_t index = table->vacant ? table->vacant : table->used++;
        uint32_t low, high;
        table->vacant = all[index].left;
        all[index] = (struct region){.start = start, .end = start + bytes, .reach = start + bytes};
        split(all, table->root, start, &low, &high);
        table->root = join(all, join(all, low, index), high);
    }
    change_end(regions);
    return table != NULL;
}

bool regions_detach(struct regions *regions, uintptr_t start)
{
    change_begin(regions);
    struct table *table = table_of(regions);
    const uint32_t index = table ? take_out(table->regions, &table->root, start) : 0;
    if (index) {
        table->regions[index].left = table->vacant;
        table->vacant = index;
    }
    change_end(regions);
    return index != 0;
}

void regions_free(struct regions *regions)
{
    for (uint64_t offset = regions->table; offset;) {
        struct table *table = node_at(offset);
        offset = table->outgrown;
        arena_free(table);
    }
}

/* The highest end of a region that starts at or below the address. During a change the links may
 * form a cycle, so the steps are counted. */
static uint64_t reach_from(const struct table *table, uintptr_t address)
{
    uint64_t reach = 0;
    for (uint32_t tree = table->root, steps = table->capacity; tree && steps > 0; steps--) {
        const struct region *region = &table->regions[tree];
        if (region->start <= address)
            reach = larger(reach, larger(region->end, table->regions[region->left].reach));
        tree = region->start <= address ? region->right : region->left;
    }
    return reach;
}

static bool table_covers(const struct table *table, uintptr_t start, uintptr_t end)
{
    while (table) { /* on through regions that adjoin */
        const uint64_t reach = reach_from(table, start);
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
