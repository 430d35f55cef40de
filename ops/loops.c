#include "ops/loops.h"

/* All but `bytes` are constants wherever this is inlined. A block is a move of `head` bytes and, if
 * `tail` is not 0, another of that many that ends with the block. A head of 0 stands for a call. */
struct moves {
    size_t head, tail, bytes;
};

ALWAYS_INLINE void move_block(char *to, const char *from, struct moves moves)
{
    if (moves.head == 0)
        move_bytes(to, from, moves.bytes);
    else
        memcpy(to, from, moves.head);
    if (moves.tail > 0)
        memcpy(to + moves.bytes - moves.tail, from + moves.bytes - moves.tail, moves.tail);
}

enum loop { LATTICE, GATHER, SCATTER };

struct job {
    enum loop loop;
    struct lattice to, from;
    struct index_list list;
    size_t count, rows;
};

ALWAYS_INLINE void run_lattice(const struct job *job, struct moves moves)
{
    const ptrdiff_t to_stride = job->to.stride, from_stride = job->from.stride;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)job->rows; row++) {
        uintptr_t to = (uintptr_t)job->to.start + (uintptr_t)(row * job->to.row_stride);
        uintptr_t from = (uintptr_t)job->from.start + (uintptr_t)(row * job->from.row_stride);
        size_t left = job->count;
        for (; moves.head > 0 && left >= 4; left -= 4) {
#pragma GCC unroll 4
            for (ptrdiff_t i = 0; i < 4; i++)
                move_block((char *)to + i * to_stride, (char *)from + i * from_stride, moves);
            to += 4 * (uintptr_t)to_stride;
            from += 4 * (uintptr_t)from_stride;
        }
        for (; left > 0; left--, to += (uintptr_t)to_stride, from += (uintptr_t)from_stride)
            move_block((char *)to, (char *)from, moves);
    }
}

ALWAYS_INLINE void run_indexed(const struct job *job, struct moves moves)
{
    const struct index_list list = job->list;
#pragma GCC unroll 4
    for (size_t i = 0; i < job->count; i++) {
        char *placed = list.base + list.offsets[i], *packed = list.packed + i * list.stride;
        move_block(job->loop == GATHER ? packed : placed, job->loop == GATHER ? placed : packed,
                   moves);
    }
}

ALWAYS_INLINE void run(const struct job *job, size_t head, size_t tail, size_t bytes)
{
    if (job->loop == LATTICE)
        run_lattice(job, (struct moves){head, tail, bytes});
    else
        run_indexed(job, (struct moves){head, tail, bytes});
}

ALWAYS_INLINE void run_by_length(const struct job *job, size_t bytes)
{
    // clang-format off
    switch (bytes) {
    case 1:         run(job, 1, 0, 1); break;
    case 2:         run(job, 2, 0, 2); break;
    case 3:         run(job, 2, 1, 3); break;
    case 4:         run(job, 4, 0, 4); break;
    case 5 ... 7:   run(job, 4, 4, bytes); break;
    case 8:         run(job, 8, 0, 8); break;
    case 9 ... 12:  run(job, 8, 4, bytes); break;
    case 13 ... 15: run(job, 8, 8, bytes); break;
    case 16:        run(job, 16, 0, 16); break;
    case 17 ... 24: run(job, 16, 8, bytes); break;
    case 25 ... 32: run(job, 16, 16, bytes); break;
    case 33 ... 48: run(job, 32, 16, bytes); break;
    case 49 ... 64: run(job, 48, 16, bytes); break;
    default:        run(job, 0, 0, bytes);
    }
    // clang-format on
}

void copy_lattice(const struct lattice *to, const struct lattice *from, size_t bytes, size_t count,
                  size_t rows)
{
    run_by_length(&(struct job){LATTICE, *to, *from, .count = count, .rows = rows}, bytes);
}

void gather_indexed(const struct index_list *list, size_t bytes, size_t count)
{
    run_by_length(&(struct job){GATHER, .list = *list, .count = count}, bytes);
}

void scatter_indexed(const struct index_list *list, size_t bytes, size_t count)
{
    run_by_length(&(struct job){SCATTER, .list = *list, .count = count}, bytes);
}
