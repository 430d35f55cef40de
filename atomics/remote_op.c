#include "atomics/remote_op.h"

#include "ops/fill.h"
#include "shm/remote.h"

/* Works on a packed copy, so that one call of the reduction kernel does all runs. */
static NEVER_INLINE void apply_staged(const struct remote_op *remote_op, const struct runs *runs)
{
    alignas(CACHE_LINE) char old[REMOTE_OP_DATA];
    char *data = remote_op_result(remote_op);
    const size_t bytes = remote_op_data(remote_op);
    runs_gather(old, runs);
    if (remote_op->op != OP_REPLACE)
        kernels->of[remote_op->element][remote_op->op](data, old, data, bytes);
    runs_scatter(runs, data);
    if (action_fetches(remote_op->action))
        copy_bytes(data, old, bytes);
}

struct update {
    const struct remote_op *remote_op;
    const char *operands; /* of the next run */
};

static void update_runs(void *context, const struct runs *runs)
{
    struct update *update = context;
    update_strided(update->remote_op->element, update->remote_op->op, runs, update->operands, NULL);
    update->operands += runs->count * runs->bytes;
}

/* A part of a piece, of at most REMOTE_OP_DATA bytes. */
struct portion {
    char *data;
    size_t position, bytes;
};

static NEVER_INLINE void apply_part_staged(const struct remote_op *remote_op, bool fetches,
                                           const struct buffer *target, struct portion part)
{
    alignas(CACHE_LINE) char old[REMOTE_OP_DATA];
    buffer_read(old, target, part.position, part.bytes);
    if (fetches && remote_op->op == OP_REPLACE) {
        buffer_write(target, part.position, part.data, part.bytes);
    } else {
        char *combined = fetches ? part.data : old;
        kernels->of[remote_op->element][remote_op->op](combined, old, part.data, part.bytes);
        buffer_write(target, part.position, combined, part.bytes);
    }
    if (fetches)
        copy_bytes(part.data, old, part.bytes);
}

static void apply_part(const struct remote_op *remote_op, const struct piece *piece,
                       const struct buffer *target, struct portion part)
{
    if (!piece->fetches && remote_op->op == OP_REPLACE)
        buffer_write(target, part.position, part.data, part.bytes);
    else if (!piece->fetches && piece->by_runs)
        buffer_walk(target, part.position, part.bytes, update_runs,
                    &(struct update){remote_op, part.data});
    else
        apply_part_staged(remote_op, piece->fetches, target, part);
}

/* The origin keeps writing the line that describes the piece, so this works from copies. */
static void drain_piece(struct remote_op remote_op, struct piece *piece,
                        const struct buffer *target)
{
    enum { MOST_IDLE_LOOKS = 128 }; /* a few microseconds */
    const struct piece copy = {
        .position = piece->position, .bytes = piece->bytes, .by_runs = piece->by_runs};
    const size_t most = round_down(REMOTE_OP_DATA, larger(element_bytes(remote_op.element), 1));
    size_t done = 0;
    for (int looks = 0; done < copy.bytes && looks < MOST_IDLE_LOOKS; looks++) {
        const size_t filled =
            atomic_load_explicit(&piece->filled, memory_order_acquire); /* see feed_part */
        if (done == filled)
            cpu_relax();
        for (size_t bytes; done < filled; done += bytes, looks = 0) {
            bytes = smaller(filled - done, most);
            apply_part(&remote_op, &copy, target,
                       (struct portion){(char *)(piece + 1) + done, copy.position + done, bytes});
        }
    }
    if (done < copy.bytes)
        piece->bytes = done;
}

static void fill_piece(struct piece *piece, const struct buffer *target)
{
    /* Parts of 4 to 8 KiB measured best; with 2 KiB, announcing them adds a tenth. */
    const size_t bytes = piece->bytes, position = piece->position;
    const size_t part = bytes > 16 * KIB ? 8 * KIB : 4 * KIB;
    for (size_t at = 0, end; at < bytes; at = end) {
        end = smaller(at + part, bytes);
        fill_shared((char *)(piece + 1) + at, target, position + at, end - at);
        atomic_store_explicit(&piece->filled, (uint32_t)end, memory_order_release); /* see follow */
    }
}

static NEVER_INLINE void apply_piece(const struct remote_op *remote_op)
{
    struct piece *piece = (struct piece *)remote_op_result(remote_op);
    struct shape *shape = (struct shape *)(uintptr_t)piece->shape;
    const struct layout layout = shape ? layout_of(shape, piece->extent) : (struct layout){0};
    const struct buffer target = {.base = (char *)(uintptr_t)remote_op->address,
                                  .layout = shape ? &layout : NULL};
    if (remote_op->op == OP_NO_OP)
        fill_piece(piece, &target);
    else if (piece->is_fed)
        drain_piece(*remote_op, piece, &target);
    else
        apply_part(remote_op, piece, &target,
                   (struct portion){(char *)(piece + 1), piece->position, piece->bytes});
}

bool remote_op_apply(const struct remote_op *remote_op, const struct runs *runs)
{
    char *data = remote_op_result(remote_op);
    if (remote_op->action == ACTION_PIECE) {
        apply_piece(remote_op);
        return remote_op->op != OP_NO_OP;
    }
    if (remote_op->action == ACTION_SHARE) {
        struct share *share = (struct share *)data;
        share->done = remote_copy(share->origin, share->direction, runs->start,
                                  (void *)(uintptr_t)share->address, share->bytes);
        return share->direction == READING;
    }
    if (remote_op->action == ACTION_COMPARE_SWAP) {
        char operands[2 * WIDEST_INTEGER];
        memcpy(operands, data, 2 * runs->bytes);
        return compare_swap_run(runs->start, operands, data, runs->bytes);
    }
    if (remote_op->op == OP_NO_OP)
        runs_gather(data, runs);
    else if (remote_op->op == OP_REPLACE && !action_fetches(remote_op->action))
        runs_scatter(runs, data);
    else if (action_fetches(remote_op->action) || (runs->count > 1 && runs->bytes < FINE_GRAIN))
        apply_staged(remote_op, runs);
    else
        update_runs(&(struct update){remote_op, data}, runs);
    return remote_op->op != OP_NO_OP;
}
