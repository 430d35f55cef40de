/* The innermost loops of the datatype engine. Each copies many blocks of one length, in order, and
 * has a version for each class of short lengths, in which a block is one or two moves. */
#ifndef OPS_LOOPS_H
#define OPS_LOOPS_H

#include "shm/copy.h"

/* Block i of row j is at start + j * row_stride + i * stride. */
struct lattice {
    char *start;
    ptrdiff_t stride, row_stride;
};
void copy_lattice(const struct lattice *to, const struct lattice *from, size_t bytes, size_t count,
                  size_t rows);

/* Block i is at base + offsets[i] on one side, and at packed + i * stride on the other. */
struct index_list {
    char *base;
    const int32_t *offsets;
    char *packed;
    size_t stride;
};
void gather_indexed(const struct index_list *list, size_t bytes, size_t count);
void scatter_indexed(const struct index_list *list, size_t bytes, size_t count);

/* An array of structs in one pass, for as many of their fields as come to a few moves of 16, 8 or
 * 4 bytes. Offsets count from the blocks of the lattices. */
enum { MOST_MOVES = 4, MOVE_WIDTHS = 3 };
struct field_moves {
    size_t count, of_width[MOVE_WIDTHS];
    struct field_move {
        ptrdiff_t to, from;
    } moves[MOST_MOVES]; /* the widest first */
};
/* Returns false, and changes nothing, if the field does not fit. */
bool field_moves_add(struct field_moves *fields, ptrdiff_t to, ptrdiff_t from, size_t bytes);
void copy_fields(const struct lattice *to, const struct lattice *from,
                 const struct field_moves *fields, size_t count);

/* For a single block whose length varies from one to the next. The two must not overlap. */
ALWAYS_INLINE void copy_block(char *to, const char *from, size_t bytes)
{
    if (bytes - 16 <= 16) {
        memcpy(to, from, 16);
        memcpy(to + bytes - 16, from + bytes - 16, 16);
    } else if (bytes - 8 < 8) {
        memcpy(to, from, 8);
        memcpy(to + bytes - 8, from + bytes - 8, 8);
    } else if (bytes - 4 < 4) {
        memcpy(to, from, 4);
        memcpy(to + bytes - 4, from + bytes - 4, 4);
    } else {
        move_bytes(to, from, bytes);
    }
}

#endif
