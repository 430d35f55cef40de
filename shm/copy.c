#include "shm/copy.h"

typedef unsigned char quarter __attribute__((vector_size(CACHE_LINE / 4), aligned(1), may_alias));

NEVER_INLINE void move_by_lines(void *to, const void *from, size_t bytes)
{
    size_t done = 0;
    /* A copy that would overwrite its source goes backward, without `rep movsb`. */
    if ((uintptr_t)to - (uintptr_t)from >= bytes) {
        for (; bytes - done >= CACHE_LINE; done += CACHE_LINE) {
            const quarter *in = (const quarter *)((const char *)from + done);
            quarter *out = (quarter *)((char *)to + done);
            const quarter a = in[0], b = in[1], c = in[2], d = in[3];
            out[0] = a, out[1] = b, out[2] = c, out[3] = d;
        }
    }
    memmove((char *)to + done, (const char *)from + done, bytes - done);
}

NEVER_INLINE void fetch_in_pieces(void *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOVSB_FROM)
        memmove((char *)to + done, (const char *)from + done, smaller(bytes - done, MOVSB_FROM));
}
