#include "tree.h"

#include "coll/allgather_tree.h"
#include "coll/tree_pass.h"

/* ---- Reductions ---- */

struct walk {
    struct actor *actor;
    struct pass pass;
    uint32_t first_step;
};

static struct slot slot_of(const struct walk *walk, const struct slice *slice)
{
    return (struct slot){slice->worker, walk->first_step + (uint32_t)slice->stage, slice->room, 0};
}

/* The library asks for the first lines of all parts at once. A longer part is then read alone. */
static void read_part(struct actor *actor, struct slot slot, struct piece part)
{
    act_stream_range(actor, slot, part);
    if (part.bytes > FETCHED_AHEAD)
        act_join(actor);
}

static void run_fold(const struct walk *walk, struct fold *fold)
{
    struct actor *actor = walk->actor;
    struct operand operands[IN_FLIGHT];
    for (int count = IN_FLIGHT; count == IN_FLIGHT;) {
        for (count = 0; count < IN_FLIGHT && fold_next(fold, &operands[count]); count++)
            act_collect(actor, operands[count].slice.worker,
                        slot_of(walk, &operands[count].slice).sequence);
        if (count > 0)
            act_join(actor);
        for (const struct operand *operand = operands; operand < operands + count; operand++)
            if (operand->slice.room > walk->pass.with_flag && operand->part.bytes > 0)
                read_part(actor, slot_of(walk, &operand->slice),
                          (struct piece){operand->part.position - operand->slice.range.position,
                                         operand->part.bytes});
        if (count > 0 && fold->range.bytes > walk->pass.with_flag)
            act_join(actor);
    }
}

static void publish(const struct walk *walk, struct slot slot, size_t bytes)
{
    if (slot.bytes > walk->pass.with_flag)
        act_write_range(walk->actor, slot, (struct piece){0, bytes});
    act_publish(walk->actor, slot.sequence);
}

static void receive_result(const struct walk *walk, struct piece range)
{
    struct fold fold;
    fold_for_result(&fold, &walk->pass, walk->actor->rank, range);
    run_fold(walk, &fold);
}

void tree_perform(struct actor *actor, const struct reduction *reduction, struct piece chunk)
{
    const struct walk walk = {
        actor, pass_of(actor->topology, reduction, ALGORITHM_TREE, chunk.bytes, CELL_BYTES),
        actor->sequence + 1};
    const struct slot own = {actor->rank, walk.first_step, chunk.bytes, 0};
    actor->sequence += (uint32_t)pass_steps(&walk.pass);
    act_claim(actor, own, reduction->root);
    publish(&walk, own, chunk.bytes);

    struct slice slices[MOST_HEIGHT];
    struct fold fold;
    for (int i = 0, count = pass_slices_of(&walk.pass, actor->rank, slices); i < count; i++) {
        act_claim(actor, slot_of(&walk, &slices[i]), reduction->root);
        fold_for_slice(&fold, &walk.pass, &slices[i]);
        run_fold(&walk, &fold);
        publish(&walk, slot_of(&walk, &slices[i]), slices[i].range.bytes);
    }

    const struct piece kept = kept_in_chunk(reduction, chunk);
    const bool hears_all = pass_hears_all(&walk.pass, actor->rank);
    const size_t later = pass_stagger(&walk.pass, actor->rank, kept.bytes);
    if (kept.bytes > 0 || hears_all)
        receive_result(&walk, (struct piece){kept.position + later, kept.bytes - later});
    if (later > 0)
        receive_result(&walk, (struct piece){kept.position, later});
    if (reduction->collective == COLLECTIVE_SCAN) {
        fold_for_arrival(&fold, &walk.pass);
        run_fold(&walk, &fold);
    }
    if (hears_all || reduction->collective == COLLECTIVE_SCAN)
        actor->settled = walk.first_step - 1;
    act_finish(actor, actor->sequence);
}

/* ---- Allgather ---- */

static struct slot blocks_of_group(const struct actor *actor, const struct tree_node *group,
                                   uint32_t first_step, size_t bytes)
{
    return (struct slot){tree_leader(&actor->topology->tree, group), first_step + group->height,
                         room_beside_note(group->count * bytes), 0};
}

static void take_children(struct actor *actor, const struct tree_node *group, uint32_t first_step,
                          size_t bytes)
{
    const struct tree *tree = &actor->topology->tree;
    const struct tree_node *children = tree_first_child(tree, group),
                           *end = children + group->child_count;
    for (const struct tree_node *first = children; first < end; first += IN_FLIGHT) {
        const struct tree_node *stop = first + smaller((size_t)(end - first), IN_FLIGHT);
        for (const struct tree_node *child = first; child < stop; child++)
            if (allgather_joins(tree, child, bytes))
                act_collect(actor, tree_leader(tree, child), first_step + child->height);
        act_join(actor);
        for (const struct tree_node *child = first; child < stop; child++) {
            const struct slot slot = blocks_of_group(actor, child, first_step, bytes);
            if (!allgather_joins(tree, child, bytes))
                take_children(actor, child, first_step, bytes);
            else if (slot.bytes > CELL_BYTES)
                read_part(actor, slot, (struct piece){0, child->count * bytes});
        }
        act_join(actor);
    }
}

void tree_allgather(struct actor *actor, size_t bytes)
{
    const struct tree *tree = &actor->topology->tree;
    const uint32_t first_step = actor->sequence + 1;
    actor->sequence += tree->root->height;
    for (const struct tree_node *group = tree_leaf(tree, actor->rank);
         tree_leader(tree, group) == actor->rank && allgather_joins(tree, group, bytes);
         group = tree_parent(tree, group)) {
        const struct slot slot = blocks_of_group(actor, group, first_step, bytes);
        act_claim(actor, slot, EVERYONE);
        take_children(actor, group, first_step, bytes);
        if (slot.bytes > CELL_BYTES)
            act_write_range(actor, slot, (struct piece){0, group->count * bytes});
        act_publish(actor, slot.sequence);
    }
    take_children(actor, tree->root, first_step, bytes);
    /* Handling each block costs about as much as copying a line. */
    act_work(actor, (size_t)actor->size * CACHE_LINE);
    actor->settled = first_step - 1;
    act_finish(actor, actor->sequence);
}
