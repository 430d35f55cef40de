#include "atomics/cma.h"

#include "atomics/gate.h"
#include "shm/remote.h"

enum {
    VECTORS = 256,
    GROUP = 128,
    CLOSE_STRIDE = 1 << 10, /* a piece costs the kernel as much as copying twice this */
    FEWEST_CLOSE = 8,       /* and a call of its own as much as this many pieces */
    SPAN = 16 << 10,
    LONG_RUN = 4 << 10,
    IMAGE_BYTES = 16 << 10,
};

static_assert((int)LONG_ACCESS <= IMAGE_BYTES, "any remote op of a batch has room for its image");

/* Such runs are read with their gaps, which lie in the same pages. They cannot be written so. */
static bool are_close(const struct runs *runs)
{
    return runs->count >= FEWEST_CLOSE && runs->stride >= (ptrdiff_t)runs->bytes &&
           runs->stride <= CLOSE_STRIDE;
}

size_t cma_pieces(const struct remote_op *remote_op)
{
    const struct runs runs = remote_op_runs(remote_op);
    return runs.stride == (ptrdiff_t)runs.bytes || (remote_op->op == OP_NO_OP && are_close(&runs))
               ? 1
               : runs.count;
}

size_t cma_access_pieces(const struct access *access, size_t bytes)
{
    const struct layout *layout = access->target.layout;
    if (!layout || layout->grain >= LONG_RUN)
        return 0;
    const size_t runs = bytes / layout->grain;
    const size_t span =
        layout->solid ? (size_t)layout->extent : (size_t)layout->high - (size_t)layout->low;
    const size_t stride = span / (layout->size / layout->grain);
    const bool are_regular = layout->stretch / layout->grain >= FEWEST_CLOSE;
    const size_t read =
        are_regular && stride <= CLOSE_STRIDE ? runs * stride / (2 * (size_t)CLOSE_STRIDE) : runs;
    if (access->op == OP_NO_OP)
        return read;
    return access->op == OP_REPLACE && !action_fetches(access->action) ? runs : read + runs;
}

/* Collects runs for one system call. */
struct mover {
    int peer;
    enum direction direction;
    bool failed;
    char *packed; /* where the next run's bytes are in this process */
    int local_count, remote_count;
    struct iovec local[VECTORS], remote[VECTORS];
};

static void mover_start(struct mover *mover, int peer, enum direction direction)
{
    mover->peer = peer;
    mover->direction = direction;
    mover->failed = false;
    mover->local_count = mover->remote_count = 0;
}

static bool mover_flush(struct mover *mover)
{
    mover->failed =
        mover->failed || !remote_move(mover->peer, mover->direction, mover->local,
                                      mover->local_count, mover->remote, mover->remote_count);
    mover->local_count = mover->remote_count = 0;
    return !mover->failed;
}

/* The kernel pins pages anew for each entry, so adjacent runs are joined. */
static void append(struct iovec *list, int *count, char *start, size_t bytes)
{
    if (*count > 0 &&
        (uintptr_t)list[*count - 1].iov_base + list[*count - 1].iov_len == (uintptr_t)start)
        list[*count - 1].iov_len += bytes;
    else
        list[(*count)++] = (struct iovec){start, bytes};
}

static NEVER_INLINE void read_with_gaps(struct mover *mover, const struct runs *runs)
{
    char span[SPAN];
    const size_t stride = (size_t)runs->stride, most = SPAN / stride;
    for (size_t first = 0; first < runs->count && !mover->failed; first += most) {
        const size_t count = smaller(runs->count - first, most);
        mover->failed = !remote_copy(mover->peer, READING, span,
                                     address_plus(runs->start, (ptrdiff_t)(first * stride)),
                                     (count - 1) * stride + runs->bytes);
        if (!mover->failed)
            runs_gather(mover->packed, &(struct runs){span, runs->bytes, count, runs->stride});
        mover->packed += count * runs->bytes;
    }
}

static void mover_add(void *context, const struct runs *runs)
{
    struct mover *mover = context;
    if (mover->direction == READING && are_close(runs)) {
        read_with_gaps(mover, runs);
        return;
    }
    for (size_t i = 0; i < runs->count; i++) {
        if (mover->local_count == VECTORS || mover->remote_count == VECTORS)
            mover_flush(mover);
        append(mover->local, &mover->local_count, mover->packed, runs->bytes);
        append(mover->remote, &mover->remote_count,
               address_plus(runs->start, (ptrdiff_t)i * runs->stride), runs->bytes);
        mover->packed += runs->bytes;
    }
}

static bool copy_part(const struct access *access, enum direction direction, size_t position,
                      const char *packed, size_t bytes)
{
    if (!access->target.layout)
        return remote_copy(access->peer, direction, (char *)packed,
                           address_plus(access->target.base, (ptrdiff_t)position), bytes);
    struct mover mover;
    mover_start(&mover, access->peer, direction);
    mover.packed = (char *)packed;
    buffer_walk(&access->target, position, bytes, mover_add, &mover);
    return mover_flush(&mover);
}

bool cma_read(int peer, const struct read *reads, size_t count)
{
    struct mover mover;
    mover_start(&mover, peer, READING);
    for (size_t i = 0; i < count; i++) {
        mover.packed = reads[i].to;
        mover_add(&mover, &(struct runs){.start = reads[i].from, reads[i].bytes, .count = 1});
    }
    return mover_flush(&mover);
}

static bool access_step(const struct access *access, size_t at, size_t bytes, char *scratch)
{
    const bool fetches = action_fetches(access->action);
    char *old = scratch, *staged = scratch + CMA_STEP;
    if (access->op == OP_NO_OP && !access->result.layout)
        return copy_part(access, READING, at, access->result.base + at, bytes);
    if ((fetches || access->op != OP_REPLACE) && !copy_part(access, READING, at, old, bytes))
        return false;
    if (access->op != OP_NO_OP) {
        const char *next = buffer_view(&access->origin, at, bytes, staged);
        if (access->op != OP_REPLACE) {
            char *combined = fetches ? staged : old;
            kernels->of[access->element][access->op](combined, old, next, bytes);
            next = combined;
        }
        if (!copy_part(access, WRITING, at, next, bytes))
            return false;
    }
    if (fetches)
        buffer_write(&access->result, at, old, bytes);
    return true;
}

enum fault cma_access(const struct access *access, size_t from, size_t to, char *scratch)
{
    struct gate *gate = gate_of(access->peer);
    const bool is_atomic = action_is_atomic(access->action);
    const bool is_staged =
        is_atomic || access->target.layout || access->origin.layout || access->result.layout;
    const size_t step = is_staged ? round_down(CMA_STEP, access->unit) : to - from;
    for (size_t at = from; at < to; at += step) {
        const size_t bytes = smaller(to - at, step);
        const uint64_t stripes = is_atomic ? stripes_of_buffer(&access->target, at, bytes) : 0;
        if (!gate_close(gate, stripes))
            return FAULT_PEER_DIED;
        const bool done = access_step(access, at, bytes, scratch);
        gate_release(gate, stripes);
        if (!done)
            return FAULT_UNREACHABLE;
    }
    return FAULT_NONE;
}

/* A packed copy of some runs of the peer's memory. */
struct image {
    struct runs runs;
    uintptr_t low, high;
    char *copy;
    bool needs_reading, needs_writing;
};

/* Remote ops that can be read and written together, since their runs are the same or disjoint. */
struct group {
    struct image images[GROUP];
    struct {
        const struct remote_op *remote_op;
        struct image *image;
    } steps[GROUP];
    size_t image_count, step_count, bytes;
};

static bool group_add(struct group *group, const struct remote_op *remote_op, char *copies)
{
    const struct runs runs = remote_op_runs(remote_op);
    const ptrdiff_t last = (ptrdiff_t)(runs.count - 1) * runs.stride;
    const uintptr_t low = (uintptr_t)address_plus(runs.start, last < 0 ? last : 0);
    const uintptr_t high = (uintptr_t)address_plus(runs.start, last > 0 ? last : 0) + runs.bytes;
    if (group->step_count == GROUP)
        return false;

    struct image *image = group->images;
    while (image < group->images + group->image_count && (image->high <= low || high <= image->low))
        image++;
    if (image < group->images + group->image_count) {
        if (memcmp(&image->runs, &runs, sizeof runs) != 0)
            return false;
    } else {
        if (group->bytes + remote_op_data(remote_op) > IMAGE_BYTES)
            return false;
        const bool overwrites = remote_op->op == OP_REPLACE && !action_fetches(remote_op->action);
        *image = (struct image){runs, low, high, copies + group->bytes, !overwrites, false};
        group->image_count++;
        group->bytes += remote_op_data(remote_op);
    }
    group->steps[group->step_count].remote_op = remote_op;
    group->steps[group->step_count++].image = image;
    return true;
}

static bool group_move(const struct group *group, int peer, enum direction direction)
{
    struct mover mover;
    mover_start(&mover, peer, direction);
    for (size_t i = 0; i < group->image_count; i++) {
        const struct image *image = &group->images[i];
        mover.packed = image->copy;
        if (direction == READING ? image->needs_reading : image->needs_writing)
            mover_add(&mover, &image->runs);
    }
    return mover_flush(&mover);
}

bool cma_perform(int peer, const struct remote_op *list, size_t bytes)
{
    alignas(CACHE_LINE) char images[IMAGE_BYTES];
    const struct remote_op *end = (const struct remote_op *)((const char *)list + bytes);
    while (list < end) {
        struct group group;
        group.image_count = group.step_count = group.bytes = 0;
        while (list < end && group_add(&group, list, images))
            list = remote_op_after(list);
        if (!group_move(&group, peer, READING))
            return false;
        for (size_t i = 0; i < group.step_count; i++) {
            const struct remote_op *remote_op = group.steps[i].remote_op;
            struct image *image = group.steps[i].image;
            image->needs_writing |= remote_op_apply(
                remote_op,
                &(struct runs){.start = image->copy, remote_op_data(remote_op), .count = 1});
        }
        if (!group_move(&group, peer, WRITING))
            return false;
    }
    return true;
}
