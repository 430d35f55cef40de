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
    size_t done = 0;
    /* Short blocks that end up side by side are collected, and stored four at a time. */
    if (job->loop == GATHER && moves.head > 0 && moves.head <= 8 && moves.tail == 0 &&
        list.stride == moves.head) {
#pragma GCC unroll 2
        for (; done + 4 <= job->count; done += 4) {
            char blocks[4 * 8];
#pragma GCC unroll 4
            for (size_t i = 0; i < 4; i++)
                memcpy(blocks + i * moves.head, list.base + list.offsets[done + i], moves.head);
            memcpy(list.packed + done * moves.head, blocks, 4 * moves.head);
        }
    }
    /* Reading four offsets ahead of the stores keeps the processor from ordering them. */
    for (; job->loop == SCATTER && moves.head > 0 && moves.head <= 8 && done + 4 <= job->count;
         done += 4) {
        const int32_t *next = list.offsets + done,
                      offsets[4] = {next[0], next[1], next[2], next[3]};
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++)
            move_block(list.base + offsets[i], list.packed + (done + i) * list.stride, moves);
    }
#pragma GCC unroll 4
    for (size_t i = done; i < job->count; i++) {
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

/* ---- Arrays of structs ---- */

static void insert_move(struct field_moves *fields, size_t width, struct field_move move)
{
    const size_t kind = width == 16 ? 0 : width == 8 ? 1 : 2;
    size_t place = 0;
    for (size_t wider = 0; wider <= kind; wider++)
        place += fields->of_width[wider];
    for (size_t i = fields->count++; i > place; i--)
        fields->moves[i] = fields->moves[i - 1];
    fields->moves[place] = move;
    fields->of_width[kind]++;
}

/* The last move ends with the field, and may overlap the one before. */
bool field_moves_add(struct field_moves *fields, ptrdiff_t to, ptrdiff_t from, size_t bytes)
{
    const size_t widest = bytes >= 16 ? 16 : bytes >= 8 ? 8 : 4;
    if (bytes < 4 || fields->count + (bytes + widest - 1) / widest > MOST_MOVES)
        return false;
    for (size_t done = 0; done < bytes; done += widest) {
        const size_t left = bytes - done, width = smaller(left <= 4   ? 4
                                                          : left <= 8 ? 8
                                                                      : 16,
                                                          widest);
        const ptrdiff_t at = (ptrdiff_t)smaller(done, bytes - width);
        insert_move(fields, width, (struct field_move){to + at, from + at});
    }
    return true;
}

struct struct_job {
    struct lattice to, from;
    struct field_moves fields;
    size_t count;
};

/* The three numbers of moves are constants wherever this is inlined. */
ALWAYS_INLINE void run_fields(const struct struct_job *job, size_t of_16, size_t of_8, size_t of_4)
{
    const size_t moves = of_16 + of_8 + of_4;
    if (moves > MOST_MOVES)
        __builtin_unreachable();
    const struct struct_job own = *job; /* which the stores below cannot change */
    char *to = own.to.start, *from = own.from.start;
#pragma GCC unroll 4
    for (size_t done = 0; done < own.count; done++) {
        /* GCC would otherwise derive each address from another, and run out of registers. */
        __asm__("" : "+r"(to), "+r"(from));
#pragma GCC unroll 4
        for (size_t i = 0; i < moves; i++)
            memcpy(to + own.fields.moves[i].to, from + own.fields.moves[i].from,
                   i < of_16          ? 16
                   : i < of_16 + of_8 ? 8
                                      : 4);
        to = (char *)((uintptr_t)to + (uintptr_t)own.to.stride);
        from = (char *)((uintptr_t)from + (uintptr_t)own.from.stride);
    }
}

// clang-format off
ALWAYS_INLINE void run_by_fours(const struct struct_job *job, size_t of_16, size_t of_8)
{
    switch (job->fields.of_width[2]) {
    case 0:  run_fields(job, of_16, of_8, 0); break;
    case 1:  run_fields(job, of_16, of_8, 1); break;
    case 2:  run_fields(job, of_16, of_8, 2); break;
    case 3:  run_fields(job, of_16, of_8, 3); break;
    default: run_fields(job, of_16, of_8, 4);
    }
}

ALWAYS_INLINE void run_by_eights(const struct struct_job *job, size_t of_16)
{
    switch (job->fields.of_width[1]) {
    case 0:  run_by_fours(job, of_16, 0); break;
    case 1:  run_by_fours(job, of_16, 1); break;
    case 2:  run_by_fours(job, of_16, 2); break;
    case 3:  run_by_fours(job, of_16, 3); break;
    default: run_by_fours(job, of_16, 4);
    }
}

void copy_fields(const struct lattice *to, const struct lattice *from,
                 const struct field_moves *fields, size_t count)
{
    const struct struct_job job = {*to, *from, *fields, count};
    switch (fields->of_width[0]) {
    case 0:  run_by_eights(&job, 0); break;
    case 1:  run_by_eights(&job, 1); break;
    case 2:  run_by_eights(&job, 2); break;
    case 3:  run_by_eights(&job, 3); break;
    default: run_by_eights(&job, 4);
    }
}
// clang-format on
