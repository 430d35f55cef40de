#include "coll/nbc_tree.h"

#include "coll/replay.h"

/* In nanoseconds. */
enum {
    PATIENCE = 4000,          /* several hops; a quarter of the vector's bytes is added to it */
    ALWAYS_HELPS = 500000,    /* before a waiter first sleeps, it has tried everything */
    LONGEST_CLAIM = 20000000, /* past that, the claimer has stopped or died */
};

bool nbc_tree_takes(const struct team_topology *topology, const struct nbc_operation *operation)
{
    const enum algorithm order = operation->order;
    if (topology->size <= 2)
        return false;
    /* In a reduce-scatter, a member that reads all contributions reads only its block of each. */
    return order == ALGORITHM_TREE || ((order == ALGORITHM_SLICES || order == ALGORITHM_RING) &&
                                       operation->what.collective != COLLECTIVE_REDUCE_SCATTER);
}

unsigned nbc_tree_stride(const struct team_topology *topology)
{
    const size_t height =
        larger(larger(topology->tree.root->height, topology->ranked_tree.root->height),
               topology->binary_tree.root->height);
    return topology->size <= 2 ? 1 : 1 + (unsigned)height;
}

uint32_t nbc_tree_key(const struct nbc_operation *operation)
{
    const struct reduction *what = &operation->what;
    const struct combiner *combiner = what->combiner ? what->combiner : &(struct combiner){0};
    const uint64_t words[] = {
        what->collective,
        operation->order,
        (uint64_t)what->root,
        combiner->unit,
        2u * combiner->whole + combiner->noncommutative,
        operation->signature ? hash_bytes(HASH_START, operation->signature, SIGNATURE_BYTES) : 0};
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < LENGTH(words); i++)
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15u;
    return (uint32_t)(hash >> 32) | 1;
}

static struct pass pass_for(const struct team_topology *topology, const struct reduction *what,
                            enum algorithm order)
{
    return pass_of(topology, what, order, what->combiner ? what->bytes : 0, RECORD_BYTES);
}

/* Where a worker's slice of a stage begins in its payload, or the end if it has none that late. */
static size_t offset_of_stage(const struct pass *pass, int worker, int stage, size_t data_end)
{
    struct slice slices[MOST_HEIGHT];
    size_t offset = round_up(data_end, CACHE_LINE);
    for (int i = 0, count = pass_slices_of(pass, worker, slices); i < count; i++)
        if (slices[i].stage < stage && slices[i].room > RECORD_BYTES)
            offset += round_up(slices[i].room, CACHE_LINE);
    return offset;
}

size_t nbc_tree_payload_bytes(const struct team_topology *topology,
                              const struct nbc_operation *operation, size_t bytes)
{
    if (!operation->what.combiner || operation->what.bytes <= RECORD_BYTES)
        return bytes;
    const struct pass pass = pass_for(topology, &operation->what, operation->order);
    return offset_of_stage(&pass, topology->rank, MOST_HEIGHT + 1, bytes);
}

static struct record *line_of(const struct nbc_tree *tree, const struct slice *slice)
{
    return records_at(tree->records, slice->worker, tree->number) + slice->stage;
}

/* All these slices are ready. */
static bool locate_slices(struct walk *walk, const struct operand *operands, int count,
                          const unsigned char **slices)
{
    struct nbc_tree *tree = (struct nbc_tree *)walk;
    for (int i = 0; i < count; i++) {
        const struct record *line = line_of(tree, &operands[i].slice);
        tree->unretired = (uint32_t)larger(tree->unretired, line->unretired);
        slices[i] = record_payload(line) + (operands[i].slice.stage == 0 ? tree->data_at : 0);
    }
    return true;
}

/* ---- Getting a slice ---- */

static enum nbc_tree_state obtain(struct nbc_tree *tree, const struct slice *slice);

static bool agrees(const struct nbc_tree *tree, const struct record *line)
{
    return line->key == tree->key && record_bytes(line) == tree->bytes;
}

/* Moves the fold past the operands that are ready. It looks at a few beyond the first that is not,
 * so that their lines are in flight together, and so that helpers take different slices. */
static enum nbc_tree_state obtain_operands(struct nbc_tree *tree, struct fold *fold)
{
    enum nbc_tree_state state = TREE_READY;
    struct fold_place resume = fold->at;
    struct operand operand;
    for (int beyond = 0; beyond < IN_FLIGHT && fold_next(fold, &operand);) {
        const int awaited = tree->awaited;
        const enum nbc_tree_state found = obtain(tree, &operand.slice);
        if (found <= state)
            tree->awaited = awaited;
        else
            state = found;
        if (state == TREE_READY)
            resume = fold->at;
        else if (state == TREE_IRREGULAR || (state == TREE_WAITING && tree->helps))
            break;
        else
            beyond++;
    }
    fold->at = resume;
    return state;
}

static enum nbc_tree_state note_claimed(struct nbc_tree *tree, const struct slice *slice)
{
    tree->awaited = slice->worker;
    return TREE_CLAIMED;
}

/* Its operands are ready, and the worker's record agrees with this member's. */
static enum nbc_tree_state compute(struct nbc_tree *tree, const struct slice *slice)
{
    struct record *line = line_of(tree, slice), *record = line - slice->stage;
    const uint32_t claim = 1u << slice->stage;
    /* Only atomicity counts here: the worker's record has already handed over the slice's room. */
    if (atomic_fetch_or_explicit(&record->claims, claim, memory_order_relaxed) & claim)
        return note_claimed(tree, slice);
    /* A short slice is written in one go, since others are polling its line. */
    alignas(CACHE_LINE) unsigned char brief[RECORD_BYTES];
    const bool is_brief = slice->room <= RECORD_BYTES;
    unsigned char *result =
        is_brief
            ? brief
            : record_payload(record) + offset_of_stage(&tree->walk.pass, slice->worker,
                                                       slice->stage, tree->data_at + tree->bytes);
    struct fold fold;
    fold_for_slice(&fold, &tree->walk.pass, slice);
    walk_fold(&tree->walk, &fold, result);
    if (is_brief)
        copy_bytes(line->payload, brief, slice->range.bytes);
    else
        record_point_to(line, result);
    line->key = tree->key;
    line->shape = tree->bytes * 4 + (is_brief ? IN_RECORD : IN_BLOCK);
    line->unretired = tree->unretired;
    record_publish(line, tree->number, tree->records->cursors[slice->worker].head);
    return TREE_READY;
}

static enum nbc_tree_state obtain(struct nbc_tree *tree, const struct slice *slice)
{
    struct records *records = tree->records;
    if (!record_holds(line_of(tree, slice), tree->number)) {
        tree->awaited = slice->worker;
        if (!tree->helps && !records_need_search(records, slice->worker, tree->number))
            return TREE_WAITING;
        const enum whereabouts whereabouts = records_search(records, slice->worker, tree->number);
        if (whereabouts != IN_RING)
            return whereabouts == SPILLED ? TREE_IRREGULAR : TREE_WAITING;
        const struct record *record = records_at(records, slice->worker, tree->number);
        if (!agrees(tree, record))
            return TREE_IRREGULAR;
        if (!record_holds(line_of(tree, slice), tree->number)) {
            if (!tree->helps)
                return TREE_WAITING;
            if (atomic_load_explicit(&record->claims, memory_order_relaxed) >> slice->stage & 1)
                return note_claimed(tree, slice);
            struct fold fold;
            fold_for_slice(&fold, &tree->walk.pass, slice);
            const enum nbc_tree_state state = obtain_operands(tree, &fold);
            return state == TREE_READY ? compute(tree, slice) : state;
        }
    }
    return agrees(tree, line_of(tree, slice)) ? TREE_READY : TREE_IRREGULAR;
}

/* ---- A member's tasks: its own slices, the others' arrival, its result ---- */

static struct piece kept_range(const struct nbc_tree *tree)
{
    return kept_in_chunk(tree->walk.pass.what, (struct piece){0, tree->walk.pass.bytes});
}

static void begin_task(struct nbc_tree *tree, int task)
{
    const struct pass *pass = &tree->walk.pass;
    const int rank = tree->records->rank;
    tree->task = task + (task == tree->slice_count && pass_hears_all(pass, rank));
    if (tree->task < tree->slice_count)
        fold_for_slice(&tree->awaited_fold, pass, &tree->slices[task]);
    else if (tree->task == tree->slice_count)
        fold_for_arrival(&tree->awaited_fold, pass);
    else
        fold_for_result(&tree->awaited_fold, pass, rank, kept_range(tree));
}

void nbc_tree_open(struct nbc_tree *tree, const struct team_topology *topology,
                   struct records *records, const struct nbc_operation *operation,
                   const struct record *record)
{
    static const struct reduction arrivals = {.collective = COLLECTIVE_BARRIER, .root = EVERYONE};
    const struct reduction *what = operation->what.combiner ? &operation->what : &arrivals;
    tree->walk = (struct walk){pass_for(topology, what, operation->order), 0, locate_slices};
    tree->records = records;
    tree->number = atomic_load_explicit(&record->number, memory_order_relaxed);
    tree->key = record->key;
    tree->bytes = (uint32_t)record_bytes(record);
    tree->data_at = operation->signature ? SIGNATURE_ROOM : 0;
    tree->slice_count = pass_slices_of(&tree->walk.pass, records->rank, tree->slices);
    tree->now = tree->claimed_since = tree->unretired = 0;
    records_find(records, records->rank, tree->number);
    begin_task(tree, 0);
}

static enum nbc_tree_state run_tasks(struct nbc_tree *tree, void *scratch)
{
    const struct pass *pass = &tree->walk.pass;
    const int rank = tree->records->rank;
    for (;; begin_task(tree, tree->task + 1)) {
        const enum nbc_tree_state state = obtain_operands(tree, &tree->awaited_fold);
        if (state != TREE_READY)
            return state;
        if (tree->task < tree->slice_count) {
            compute(tree, &tree->slices[tree->task]); /* unless a helper has claimed it */
            continue;
        }
        if (tree->task > tree->slice_count)
            break;
        fold_for_arrival(&tree->awaited_fold, pass);
        walk_fold(&tree->walk, &tree->awaited_fold, NULL);
        if (kept_range(tree).bytes == 0)
            return TREE_READY;
    }
    walk_result(&tree->walk, rank, kept_range(tree), scratch,
                pass->bytes > 0 ? replay_step(pass->what) : 0);
    return TREE_READY;
}

/* Helping reads lines that their owners are about to write, so it is tried only now and then. */
enum nbc_tree_state nbc_tree_advance(struct nbc_tree *tree, void *scratch)
{
    const uint64_t patience = PATIENCE + tree->bytes / 4;
    if (tree->now != 0) {
        tree->now = nanoseconds();
        tree->helps = tree->now >= tree->help_at || tree->now - tree->since >= ALWAYS_HELPS;
    }
    const enum nbc_tree_state state = run_tasks(tree, scratch);
    if (state == TREE_READY || state == TREE_IRREGULAR)
        return state;
    if (tree->now == 0) {
        tree->now = tree->since = nanoseconds();
        tree->help_at = tree->now + patience;
    } else if (tree->helps) {
        tree->help_at = tree->now + larger(patience, (tree->now - tree->since) / 4);
        if (state != TREE_CLAIMED || tree->claimed_since == 0)
            tree->claimed_since = state == TREE_CLAIMED ? tree->now : 0;
        else if (tree->now - tree->claimed_since > LONGEST_CLAIM)
            return TREE_IRREGULAR;
    }
    return TREE_WAITING;
}
