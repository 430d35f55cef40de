#include "atomics/remote_shape.h"

#include "shm/arena.h"
#include "shm/node.h"

enum { LEAST_ROOM = 4 << 10, MOST_KEPT = 1 << 20 };

/* The same descent first measures a copy, while `start` is NULL, and then writes it. */
struct copier {
    char *start;
    uintptr_t start_there;
    size_t used, most;
    bool has_index;
};

static size_t tail_bytes(const struct shape *shape)
{
    if (shape->kind == SHAPE_INDEX)
        return shape->count * sizeof *shape->offsets;
    return shape->kind == SHAPE_LIST ? shape->count * sizeof(struct part) : 0;
}

/* Returns the address of the copy in the peer's process. */
static struct shape *copy_shape(struct copier *copier, const struct shape *shape)
{
    if (!shape || copier->used > copier->most)
        return NULL;
    copier->has_index |= shape->index != NULL;
    shape = shape->index ? shape->index : shape;
    const size_t at = copier->used;
    const uintptr_t there = copier->start_there + at;
    copier->used += round_up(sizeof *shape + tail_bytes(shape), alignof(struct shape));
    struct shape *each = copy_shape(copier, shape->each);
    struct shape *copy = copier->start ? (struct shape *)(copier->start + at) : NULL;
    if (copy) {
        /* Other threads may be changing the count of references, which a copy does not need. */
        *copy = (struct shape){.kind = shape->kind,
                               .size = shape->size,
                               .runs = shape->runs,
                               .stretches = shape->stretches,
                               .offset = shape->offset,
                               .low = shape->low,
                               .high = shape->high,
                               .count = shape->count,
                               .stride = shape->stride,
                               .each = each};
        if (shape->kind == SHAPE_INDEX)
            copy->offsets = (int32_t *)(there + offsetof(struct shape, parts));
        memcpy(copy->parts, shape->parts, tail_bytes(shape));
    }
    const struct shape *last = NULL;
    struct shape *last_copy = NULL;
    for (size_t i = 0; shape->kind == SHAPE_LIST && i < shape->count; i++) {
        if (!shape->parts[i].shape)
            continue;
        if (shape->parts[i].shape != last)
            last_copy = copy_shape(copier, last = shape->parts[i].shape);
        if (copy)
            copy->parts[i].shape = last_copy;
    }
    return (struct shape *)there;
}

static void forget(struct remote_shape *remote)
{
    shape_release(remote->original);
    remote->original = NULL;
}

static bool make_room(struct remote_shape *remote, size_t bytes)
{
    if (bytes <= remote->room)
        return true;
    arena_free(remote->block);
    bytes = larger(bytes, LEAST_ROOM);
    remote->block = arena_allocate(bytes, 0);
    remote->room = remote->block ? bytes : 0;
    return remote->block != NULL;
}

bool remote_shape_set(struct remote_shape *remote, struct shape *shape, int peer, size_t most)
{
    if (remote->original == shape && remote->peer == peer)
        return true;
    forget(remote);
    struct copier copier = {.most = most};
    copy_shape(&copier, shape);
    if (copier.used > most || !make_room(remote, copier.used))
        return false;
    copier =
        (struct copier){.start = remote->block,
                        .start_there = node_header(peer)->mapped_at + node_offset(remote->block),
                        .most = most};
    remote->address = (uintptr_t)copy_shape(&copier, shape);
    remote->walkable = !copier.has_index;
    remote->original = shape_share(shape);
    remote->peer = peer;
    return true;
}

void remote_shape_trim(struct remote_shape *remote)
{
    if (likely(remote->room <= MOST_KEPT))
        return;
    forget(remote);
    arena_free(remote->block);
    *remote = (struct remote_shape){0};
}
