#include "shm/copy.h"

NEVER_INLINE void move_in_pieces(void *to, const void *from, size_t bytes)
{
    /* A copy that would overwrite its source goes backward, without `rep movsb`. The volatile keeps
     * the compiler from inlining a piece, which it might do with that very instruction. */
    const volatile size_t piece = (uintptr_t)to - (uintptr_t)from < bytes ? bytes : COPY_PIECE;
    for (size_t done = 0, length; done < bytes; done += length) {
        length = smaller(bytes - done, piece);
        memmove((char *)to + done, (const char *)from + done, length);
    }
}
