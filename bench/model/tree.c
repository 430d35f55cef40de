#include "tree.h"

#include "coll/allgather_tree.h"
#include "coll/tree_pass.h"

/* ---- Reductions ---- */

struct player {
    struct actor *actor;
    struct pass pass;
    uint32_t first_step;
};

static struct slot slot_of(const struct player *player, const struct slice *slice)
{
    return (struct slot){slice->worker, player->first_step + (uint32_t)slice->stage, slice->room,
                         0};
}

/* The library asks for the first lines of all parts at once. A longer part is then read alone. */
static void read_part(struct actor *actor, struct slot slot, struct piece part)
{
    act_stream_range(actor, slot, part);
    if (part.bytes > FETCHED_AHEAD)
        act_join(actor);
}

static void run_fold(const struct player *player, struct fold *fold)
{
    struct actor *actor = player->actor;
    struct operand operands[IN_FLIGHT];
    for (int count = IN_FLIGHT; count == IN_FLIGHT;) {
        for (count = 0; count < IN_FLIGHT && fold_next(fold, &operands[count]); count++)
            act_collect(actor, operands[count].slice.worker,
                        slot_of(player, &operands[count].slice).sequence);
        if (count > 0)
            act_join(actor);
        for (const struct operand *operand = operands; operand < operands + count; operand++)
            if (operand->slice.room > player->pass.with_flag && operand->part.bytes > 0)
                read_part(actor, slot_of(player, &operand->slice),
                          (struct piece){operand->part.position - operand->slice.range.position,
                                         operand->part.bytes});
        if (count > 0 && fold->range.bytes > player->pass.with_flag)
            act_join(actor);
    }
}

/* Awaits all operands before any is read. */
static void await_fold(const struct player *player, struct fold fold)
{
    struct operand operand;
    for (int count = 1; fold_next(&fold, &operand); count++) {
        act_collect(player->actor, operand.slice.worker, slot_of(player, &operand.slice).sequence);
        if (count % IN_FLIGHT == 0 || fold_has_ended(&fold))
            act_join(player->actor);
    }
}

static void publish(const struct player *player, struct slot slot, size_t bytes)
{
    if (slot.bytes > player->pass.with_flag)
        act_write_range(player->actor, slot, (struct piece){0, bytes});
    act_publish(player->actor, slot.sequence);
}

static void receive_result(const struct player *player, struct piece range)
{
    struct fold fold;
    fold_for_result(&fold, &player->pass, player->actor->rank, range);
    run_fold(player, &fold);
}

/* A nonblocking pass claims no slots but each slice, and every member hears from all. */
static void play_pass(const struct player *player, struct piece chunk, bool nonblocking)
{
    struct actor *actor = player->actor;
    const struct pass *pass = &player->pass;
    const struct slot own = {actor->rank, player->first_step, chunk.bytes, 0};
    actor->sequence += (uint32_t)pass_steps(pass);
    if (!nonblocking)
        act_claim(actor, own, pass->what->root);
    publish(player, own, chunk.bytes);

    struct slice slices[MOST_HEIGHT];
    struct fold fold;
    for (int i = 0, count = pass_slices_of(pass, actor->rank, slices); i < count; i++) {
        fold_for_slice(&fold, pass, &slices[i]);
        if (nonblocking) {
            await_fold(player, fold);
            act_update_flag(actor, own.sequence);
        } else {
            act_claim(actor, slot_of(player, &slices[i]), pass->what->root);
        }
        run_fold(player, &fold);
        publish(player, slot_of(player, &slices[i]), slices[i].range.bytes);
    }

    const struct piece kept = kept_in_chunk(pass->what, chunk);
    const bool hears_all = pass_hears_all(pass, actor->rank);
    const size_t later = pass_stagger(pass, actor->rank, kept.bytes);
    if (nonblocking && !hears_all) {
        fold_for_arrival(&fold, pass);
        run_fold(player, &fold);
    }
    if (nonblocking && (kept.bytes > 0 || hears_all)) {
        fold_for_result(&fold, pass, actor->rank, kept);
        await_fold(player, fold);
    }
    if (kept.bytes > 0 || hears_all)
        receive_result(player, (struct piece){kept.position + later, kept.bytes - later});
    if (later > 0)
        receive_result(player, (struct piece){kept.position, later});
}

void tree_perform(struct actor *actor, const struct reduction *reduction, struct piece chunk)
{
    const struct player player = {
        actor, pass_of(actor->topology, reduction, ALGORITHM_TREE, chunk.bytes, CELL_BYTES),
        actor->sequence + 1};
    play_pass(&player, chunk, false);
    if (reduction->collective == COLLECTIVE_SCAN) {
        struct fold fold;
        fold_for_arrival(&fold, &player.pass);
        run_fold(&player, &fold);
    }
    if (pass_hears_all(&player.pass, actor->rank) || reduction->collective == COLLECTIVE_SCAN)
        actor->settled = player.first_step - 1;
    act_finish(actor, actor->sequence);
}

void tree_perform_nonblocking(struct actor *actor, const struct reduction *reduction,
                              enum algorithm order)
{
    const struct player player = {
        actor, pass_of(actor->topology, reduction, order, reduction->bytes, RECORD_BYTES),
        actor->sequence + 1};
    play_pass(&player, (struct piece){0, reduction->bytes}, true);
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
         group != tree->root && tree_leader(tree, group) == actor->rank;
         group = tree_parent(tree, group)) {
        const bool joins = allgather_joins(tree, group, bytes);
        const struct slot slot = blocks_of_group(actor, group, first_step, joins ? bytes : 0);
        act_claim(actor, slot, EVERYONE);
        if (joins)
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
