/* Blocking reductions and the barrier along a tree, a chunk at a time (tree_pass.h). Each stage of
 * a pass is a step of the team. */
#include "coll/tree_fold.h"

#include "ops/fill.h"

struct stepwise {
    struct walk walk;
    struct team *team;
    uint64_t first_step;
};

static bool await_slices(struct walk *walk, const struct operand *operands, int count,
                         const unsigned char **slices)
{
    const struct stepwise *self = (const struct stepwise *)walk;
    struct team *team = self->team;
    struct awaited awaited[IN_FLIGHT];
    assert(count > 0);
    for (int i = 0; i < count; i++)
        awaited[i] = (struct awaited){operands[i].slice.worker,
                                      self->first_step + (uint64_t)operands[i].slice.stage};
    team_await_together(team, awaited, count);
    for (int i = 0; i < count; i++)
        slices[i] = team_slot(team, team_control_block(team, awaited[i].rank), awaited[i].sequence,
                              operands[i].slice.room);
    return !team->failed;
}

/* In a reduce, a claim names the root as its reader: once that has finished, so have all who came
 * between. In the other collectives each member hears from all. */
static void take_pass(struct team *team, const struct reduction *what, struct piece chunk)
{
    struct stepwise self = {{pass_of(team->topology, what, ALGORITHM_TREE, chunk.bytes, CELL_BYTES),
                             chunk.position, await_slices},
                            team,
                            team->sequence + 1};
    const struct pass *pass = &self.walk.pass;
    team->sequence += pass_steps(pass);
    void *slot = team_claim(team, self.first_step, chunk.bytes, what->root);
    if (chunk.bytes > 0)
        fill_shared(slot, &what->in, chunk.position, chunk.bytes);
    team_publish(team, self.first_step);

    struct slice slices[MOST_HEIGHT];
    struct fold fold;
    for (int i = 0, count = pass_slices_of(pass, team->rank, slices); i < count; i++) {
        const uint64_t step = self.first_step + (uint64_t)slices[i].stage;
        fold_for_slice(&fold, pass, &slices[i]);
        walk_fold(&self.walk, &fold, team_claim(team, step, slices[i].room, what->root));
        team_publish(team, step);
    }

    const struct piece kept = kept_in_chunk(what, chunk);
    const bool hears_all = pass_hears_all(pass, team->rank);
    if (kept.bytes > 0 || hears_all)
        walk_result(&self.walk, team->rank, kept, kept.bytes > 0 ? team_scratch(team, 0) : NULL,
                    kept.bytes);
    if (what->collective == COLLECTIVE_SCAN) {
        fold_for_arrival(&fold, pass);
        walk_fold(&self.walk, &fold, NULL);
    }
    if (hears_all || what->collective == COLLECTIVE_SCAN)
        team->settled = self.first_step - 1;
    team_finish(team, team->sequence);
}

void reduce_tree(struct team *team, const struct reduction *reduction)
{
    const size_t chunk = round_down(team->chunk, reduction->combiner->unit);
    for (size_t position = 0; position < reduction->bytes && !team->failed; position += chunk)
        take_pass(team, reduction,
                  (struct piece){position, smaller(reduction->bytes - position, chunk)});
}

void barrier_tree(struct team *team)
{
    static const struct reduction nothing = {.collective = COLLECTIVE_BARRIER, .root = EVERYONE};
    take_pass(team, &nothing, (struct piece){0, 0});
}
