#include "coll/tree_pass.h"

/* These are modelled; see docs/model.md. */
enum {
    SHORTEST_SLICE = 4 * CACHE_LINE, /* unless it travels with its flag */
    MOST_WITH_FLAGS = 8,             /* slices that travel with their flags */
    READ_ALONE = 2 << 10,            /* a rank reads this much in less time than a hop takes */
    STAGGERED_FROM = 8 << 10,
};

static const struct tree *tree_in_order_of(const struct team_topology *topology,
                                           const struct reduction *what, enum algorithm order)
{
    if (order != ALGORITHM_TREE)
        return &topology->flat_tree;
    /* The ranks cannot share such an op, and it may be slow, so each applies it as seldom as it
     * can. */
    if (what->combiner &&
        (reduction_is_large(what) || (what->combiner->whole && what->bytes > SHORTEST_SLICE)))
        return &topology->binary_tree;
    const bool by_rank =
        what->collective == COLLECTIVE_SCAN || (what->combiner && what->combiner->noncommutative);
    return by_rank ? &topology->ranked_tree : &topology->tree;
}

static int finish_height_for(const struct pass *pass)
{
    const struct tree_node *root = pass->tree->root;
    const enum collective collective = pass->what->collective;
    const int tops = root->height - 1;
    const size_t bytes = pass->bytes * root->child_count; /* what a finisher reads */
    if (collective == COLLECTIVE_SCAN)
        return pass->bytes > READ_ALONE / 8;
    if (collective == COLLECTIVE_REDUCE_SCATTER ||
        (collective == COLLECTIVE_REDUCE && bytes <= READ_ALONE))
        return 0;
    /* One copy for each package is all that should cross between them. */
    if (tops > pass->tree->cache_height)
        return tops;
    if (bytes <= READ_ALONE) /* many readers of one line would queue for it */
        return tops > 0;
    const size_t workers = root->count / root->child_count;
    return root->child_count == 2 || bytes <= workers * READ_ALONE ? tops : root->height;
}

struct pass pass_of(const struct team_topology *topology, const struct reduction *what,
                    enum algorithm order, size_t bytes, size_t with_flag)
{
    const struct combiner *combiner = what->combiner;
    struct pass pass = {.tree = tree_in_order_of(topology, what, order),
                        .what = what,
                        .ring = order == ALGORITHM_RING ? topology : NULL,
                        .bytes = bytes,
                        .unit = combiner && !combiner->whole ? combiner->unit : larger(bytes, 1),
                        .with_flag = with_flag};
    pass.finish_height =
        order == ALGORITHM_TREE ? finish_height_for(&pass) : pass.tree->root->height;
    return pass;
}

/* ---- Slices ---- */

struct cut {
    size_t length; /* of each slice but the last */
    int slices;
};

static NEVER_INLINE struct cut cut_in_slices(const struct pass *pass, const struct tree_node *group)
{
    const size_t bytes = pass->bytes;
    size_t length = round_down(pass->with_flag, pass->unit);
    if (pass->ring)
        length = blocks_of(pass->what, group->count).longest;
    else if (bytes > length * smaller(group->count, MOST_WITH_FLAGS))
        length = round_up(round_up((bytes + group->count - 1) / group->count, SHORTEST_SLICE),
                          pass->unit);
    return (struct cut){smaller(length, bytes), (int)((bytes + length - 1) / length)};
}

ALWAYS_INLINE struct cut cut_of(const struct pass *pass, const struct tree_node *group)
{
    if (group->count == 1 || pass->bytes <= (pass->ring ? 0 : pass->with_flag))
        return (struct cut){pass->bytes, 1};
    return cut_in_slices(pass, group);
}

/* The workers are spread evenly over the members, and so over their caches. */
static int place_of_worker(const struct pass *pass, const struct tree_node *group, struct cut cut,
                           int index)
{
    return index == 0 || pass->ring ? index : index * group->count / cut.slices;
}

ALWAYS_INLINE struct slice slice_of(const struct pass *pass, const struct tree_node *group,
                                    bool finished, struct cut cut, int index)
{
    const size_t start = (size_t)index * cut.length;
    return (struct slice){
        .group = group,
        .stage = finished ? pass->tree->root->height : group->height,
        .worker = tree_rank_at(pass->tree, group->first + place_of_worker(pass, group, cut, index)),
        .range = {start, smaller(cut.length, pass->bytes - start)},
        .room = cut.length};
}

static bool find_slice(const struct pass *pass, const struct tree_node *group, bool finished,
                       int rank, struct slice *slice)
{
    const struct cut cut = cut_of(pass, group);
    const int place = tree_leaf(pass->tree, rank)->first - group->first;
    if (place > 0 && cut.slices == 1)
        return false;
    const int index = pass->ring ? place : (place * cut.slices + group->count - 1) / group->count;
    if (index >= cut.slices || place_of_worker(pass, group, cut, index) != place)
        return false;
    *slice = slice_of(pass, group, finished, cut, index);
    return true;
}

static const struct tree_node *finisher_of(const struct pass *pass, int rank)
{
    const struct tree *tree = pass->tree;
    const struct tree_node *group = tree_leaf(tree, rank);
    while (group != tree->root && tree_parent(tree, group)->height <= pass->finish_height)
        group = tree_parent(tree, group);
    return group;
}

static bool has_copy(const struct pass *pass, const struct tree_node *finisher)
{
    const struct reduction *what = pass->what;
    if (finisher->height == 0)
        return false;
    if (what->collective == COLLECTIVE_SCAN)
        return finisher->first > 0;
    return what->collective != COLLECTIVE_REDUCE || tree_holds(pass->tree, finisher, what->root);
}

int pass_slices_of(const struct pass *pass, int rank, struct slice slices[MOST_HEIGHT])
{
    const struct tree *tree = pass->tree;
    const struct tree_node *finisher = finisher_of(pass, rank);
    int count = 0;
    for (const struct tree_node *group = tree_parent(tree, tree_leaf(tree, rank));
         group != tree->root; group = tree_parent(tree, group))
        count += find_slice(pass, group, false, rank, &slices[count]);
    return count +
           (has_copy(pass, finisher) && find_slice(pass, finisher, true, rank, &slices[count]));
}

/* ---- Folds ---- */

static void fold_open(struct fold *fold, const struct pass *pass, struct piece range)
{
    fold->pass = pass;
    fold->range = range;
    fold->value_count = fold->run_count = 0;
    fold->ring_owner = -1;
    fold->at = (struct fold_place){0};
}

static void add_run(struct fold *fold, struct run run)
{
    if (run.count > 0)
        fold->runs[fold->run_count++] = run;
    fold->value_count += run.count;
}

/* The root of a team of one is a leaf, and stands for itself. */
static void add_children(struct fold *fold, const struct tree_node *group)
{
    if (group->height == 0)
        add_run(fold, (struct run){group, 1, false});
    else
        add_run(fold,
                (struct run){tree_first_child(fold->pass->tree, group), group->child_count, false});
}

/* Adds all that comes before `group` within `ancestor`: the elder siblings at each level. */
static void add_elders(struct fold *fold, const struct tree_node *group,
                       const struct tree_node *ancestor)
{
    if (group == ancestor)
        return;
    const struct tree_node *parent = tree_parent(fold->pass->tree, group);
    const struct tree_node *eldest = tree_first_child(fold->pass->tree, parent);
    add_elders(fold, parent, ancestor);
    add_run(fold, (struct run){eldest, (int)(group - eldest), false});
}

void fold_for_slice(struct fold *fold, const struct pass *pass, const struct slice *slice)
{
    const struct tree_node *root = pass->tree->root;
    fold_open(fold, pass, slice->range);
    if (pass->ring)
        fold->ring_owner = slice->worker;
    if (slice->stage < root->height)
        add_children(fold, slice->group);
    else if (pass->what->collective == COLLECTIVE_SCAN)
        add_elders(fold, slice->group, root);
    else
        add_children(fold, root);
}

void fold_for_result(struct fold *fold, const struct pass *pass, int rank, struct piece range)
{
    const struct tree_node *finisher = finisher_of(pass, rank), *leaf = tree_leaf(pass->tree, rank);
    const bool from_copy = has_copy(pass, finisher);
    fold_open(fold, pass, range);
    if (from_copy)
        add_run(fold, (struct run){finisher, 1, true});
    if (pass->what->collective == COLLECTIVE_SCAN) {
        add_elders(fold, leaf, from_copy ? finisher : pass->tree->root);
        add_run(fold, (struct run){leaf, !pass->what->exclusive, false});
    } else if (!from_copy) {
        add_children(fold, pass->tree->root);
    }
}

size_t pass_stagger(const struct pass *pass, int rank, size_t bytes)
{
    const struct tree_node *leaf = tree_leaf(pass->tree, rank);
    const struct tree_node *group = tree_parent(pass->tree, leaf);
    if (bytes < STAGGERED_FROM || bytes < pass->bytes ||
        pass->what->collective != COLLECTIVE_ALLREDUCE)
        return 0;
    const struct cut cut = cut_of(pass, finisher_of(pass, rank));
    return (size_t)((leaf->first - group->first) * cut.slices / group->count) * cut.length;
}

void fold_for_arrival(struct fold *fold, const struct pass *pass)
{
    fold_open(fold, pass, (struct piece){0, 0});
    add_children(fold, pass->tree->root);
}

/* The place stays in registers, since this is on the critical path of every level. */
int fold_take(struct fold *fold, struct operand *restrict operands, int most)
{
    const struct pass *pass = fold->pass;
    const struct piece wanted = fold->range;
    struct fold_place at = fold->at;
    int count = 0;
    for (; count < most && at.index < fold->value_count; count++) {
        const struct run *run = &fold->runs[at.run];
        const struct tree_node *group =
            fold->ring_owner < 0
                ? run->first + at.in_run
                : tree_leaf(pass->tree, ring_after(pass->ring, fold->ring_owner, at.index + 1));
        const struct cut cut = cut_of(pass, group);
        const size_t position = wanted.position + at.done;
        const int index = cut.slices == 1 ? 0 : (int)(position / cut.length);
        const struct slice slice = slice_of(pass, group, run->finished, cut, index);
        const size_t bytes =
            smaller(slice.range.position + slice.range.bytes - position, wanted.bytes - at.done);
        operands[count] = (struct operand){slice, {position, bytes}, at.index};
        if ((at.done += bytes) < wanted.bytes)
            continue;
        at.done = 0;
        at.index++;
        if (++at.in_run == run->count) {
            at.run++;
            at.in_run = 0;
        }
    }
    fold->at = at;
    return count;
}
