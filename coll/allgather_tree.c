#include "coll/allgather_tree.h"

struct gathering {
    struct team *team;
    struct exchange *exchange; /* or NULL, if the blocks go to `packed` */
    char *packed;
    const struct tree *tree;
    size_t bytes;
    uint64_t first_step;
    uint64_t note;  /* the lengths as this member sees them */
    bool is_agreed; /* every note so far has been the same */
};

bool allgather_joins(const struct tree *tree, const struct tree_node *group, size_t bytes)
{
    /* Above the first level, a copy soon costs more than the flags that it saves. */
    const size_t most = group->height == 1 ? LEAST_CHUNK : FETCHED_AHEAD;
    return group->height == 0 || (group != tree->root && group->count * bytes <= most);
}

static size_t room_of(const struct gathering *gathering, const struct tree_node *group)
{
    return room_beside_note(group->count * gathering->bytes);
}

/* Awaits up to IN_FLIGHT siblings, and finds the blocks of those that are joined. */
static void await_siblings(struct gathering *gathering, const struct tree_node *siblings, int count,
                           const unsigned char **blocks)
{
    struct team *team = gathering->team;
    struct awaited awaited[IN_FLIGHT];
    int joined = 0;
    for (int i = 0; i < count; i++)
        if (allgather_joins(gathering->tree, &siblings[i], gathering->bytes))
            awaited[joined++] = (struct awaited){tree_leader(gathering->tree, &siblings[i]),
                                                 gathering->first_step + siblings[i].height};
    team_await_together(team, awaited, joined);
    for (int i = 0, next = 0; i < count; i++) {
        blocks[i] = NULL;
        if (team->failed || !allgather_joins(gathering->tree, &siblings[i], gathering->bytes))
            continue;
        const struct awaited sender = awaited[next++];
        struct control_block *control_block = team_control_block(team, sender.rank);
        uint64_t note;
        team_read_note(control_block, sender.sequence, &note);
        gathering->is_agreed &= note == gathering->note;
        blocks[i] =
            team_slot(team, control_block, sender.sequence, room_of(gathering, &siblings[i]));
        fetch_ahead(blocks[i], siblings[i].count * gathering->bytes);
    }
}

static void unpack(const struct gathering *gathering, const struct tree_node *group,
                   const unsigned char *blocks)
{
    const int self = gathering->team->rank;
    const size_t bytes = gathering->bytes;
    for (int i = 0; i < group->count; i++, blocks += bytes) {
        const int rank = tree_rank_at(gathering->tree, group->first + i);
        if (!gathering->exchange) {
            copy_bytes(gathering->packed + (size_t)rank * bytes, blocks, bytes);
        } else if (rank != self) {
            const struct block *block = &gathering->exchange->receives[rank - (rank > self)];
            buffer_write(&block->buffer, 0, blocks, block->bytes);
        }
    }
}

/* Takes the blocks of all members of a node: into `slot`, or else into the program's buffer. */
static void take_children(struct gathering *gathering, const struct tree_node *group,
                          unsigned char *slot)
{
    const struct tree_node *children = tree_first_child(gathering->tree, group);
    for (int first = 0; first < group->child_count; first += IN_FLIGHT) {
        const int count = (int)smaller((size_t)(group->child_count - first), IN_FLIGHT);
        const unsigned char *blocks[IN_FLIGHT];
        await_siblings(gathering, children + first, count, blocks);
        for (int i = 0; i < count && gathering->is_agreed && !gathering->team->failed; i++) {
            const struct tree_node *child = &children[first + i];
            if (!blocks[i])
                take_children(gathering, child, NULL);
            else if (!slot)
                unpack(gathering, child, blocks[i]);
            else
                copy_bytes(slot + (size_t)(child->first - group->first) * gathering->bytes,
                           blocks[i], child->count * gathering->bytes);
        }
    }
}

/* A leader publishes a note even for a node that it does not join, since a member that disagrees
 * about the lengths may wait for one. */
static void publish_groups(struct gathering *gathering, const struct buffer *own, size_t own_bytes)
{
    struct team *team = gathering->team;
    const struct tree *tree = gathering->tree;
    for (const struct tree_node *group = tree_leaf(tree, team->rank);
         group != tree->root && tree_leader(tree, group) == team->rank;
         group = tree_parent(tree, group)) {
        const uint64_t step = gathering->first_step + group->height;
        const bool joins = allgather_joins(tree, group, gathering->bytes);
        unsigned char *slot =
            team_claim(team, step, joins ? room_of(gathering, group) : 0, EVERYONE);
        if (group->height == 0)
            buffer_read(slot, own, 0, smaller(own_bytes, gathering->bytes));
        else if (joins)
            take_children(gathering, group, slot);
        team_publish_with_note(team, step,
                               &(uint64_t){joins && gathering->is_agreed ? gathering->note : 0});
    }
}

static void finish(const struct gathering *gathering)
{
    struct team *team = gathering->team;
    if (gathering->is_agreed)
        team->settled = gathering->first_step - 1;
    team_finish(team, team->sequence);
}

static uint64_t note_of(const struct exchange *exchange, size_t longest)
{
    uint64_t hash = HASH_START;
    bool is_even = true;
    for (int rank = 0; rank < exchange->size; rank++) {
        const size_t bytes = rank == exchange->rank
                                 ? exchange->sends->bytes
                                 : exchange->receives[rank - (rank > exchange->rank)].bytes;
        hash = (hash ^ bytes) * 0x9e3779b97f4a7c15u;
        is_even &= bytes == longest;
    }
    return is_even ? allgather_even_note(longest) : (hash + longest) | (uint64_t)1 << 63;
}

bool allgather_tree_run(struct team *team, struct exchange *exchange, size_t bytes)
{
    const struct tree *tree = &team->topology->tree;
    struct gathering gathering = {
        team, exchange, NULL, tree, bytes, team->sequence + 1, note_of(exchange, bytes), true};
    team->sequence += tree->root->height;
    if (team_has_claimed(team, gathering.first_step)) {
        gathering.is_agreed = false; /* allgather_tree_run_short has found that */
    } else {
        publish_groups(&gathering, &exchange->sends->buffer, exchange->sends->bytes);
        take_children(&gathering, tree->root, NULL);
    }
    finish(&gathering);
    return gathering.is_agreed;
}

bool allgather_tree_run_short(struct team *team, const char *in, char *out, size_t bytes)
{
    const struct tree *tree = &team->topology->tree;
    const struct buffer own = buffer_packed(in);
    struct gathering gathering = {
        team, NULL, out, tree, bytes, team->sequence + 1, allgather_even_note(bytes), true};
    team->sequence += tree->root->height;
    publish_groups(&gathering, &own, bytes);
    take_children(&gathering, tree->root, NULL);
    if (unlikely(team->failed || !gathering.is_agreed)) {
        team->sequence = gathering.first_step - 1;
        return false;
    }
    finish(&gathering);
    return true;
}
