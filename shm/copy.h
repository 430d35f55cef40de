/* Copying, for lengths that the program chooses.
 *
 * From about 2 KiB up to the size of the L2, glibc copies with `rep movsb`. On Zen 3 that runs 20
 * times slower when the destination lies a few bytes further into its page than the source, which
 * is the usual case here: slots and windows start at a page, and malloc's long blocks 16 bytes into
 * one. */
#ifndef SHM_COPY_H
#define SHM_COPY_H

#include "shm/base.h"

enum { MOVSB_FROM = 2 << 10, MOVSB_TO = 1 << 20 };

void move_by_lines(void *to, const void *from, size_t bytes);

/* memmove that avoids the above. */
ALWAYS_INLINE void move_bytes(void *to, const void *from, size_t bytes)
{
#if defined(__x86_64__)
    if (bytes > MOVSB_FROM && bytes <= MOVSB_TO &&
        unlikely(((uintptr_t)to - (uintptr_t)from - 1) % (4 * KIB) < CACHE_LINE - 1)) {
        move_by_lines(to, from, bytes);
        return;
    }
#endif
    memmove(to, from, bytes);
}

/* For a few KiB that another core has just written, or is about to read. glibc's vector loop is up
 * to a tenth faster with those than `rep movsb` (on Zen 3 and 5), so it is given pieces that are
 * too short for the latter. */
void move_in_pieces(void *to, const void *from, size_t bytes);

/* memcpy of more than MOVSB_FROM bytes that another core has just written, out of `whole`. */
void fetch_bytes(void *to, const void *from, size_t bytes, size_t whole);

/* memcpy with streaming stores, which go past the caches, where the processor has them. That saves
 * reading the lines that it replaces. Of the program's data, this much has left the caches anyway
 * before the program reads it. */
enum { PAST_THE_CACHES = 4 << 20 };
void stream_bytes(void *to, const void *from, size_t bytes);

/* On Intel's servers a line takes long to move from core to core, and the stores of a copy win
 * lines back from their readers only a few at a time. What helps there has measured no gain on
 * AMD's processors. */
ALWAYS_INLINE bool lines_move_slowly(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

/* On AMD's processors a core that reads a line which another has written takes it over, and can
 * write it without asking again. */
ALWAYS_INLINE bool lines_migrate(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

enum {
    OWNED_BEFORE_A_COPY = 2 << 10,
    /* For the next copy: by a rank that has data of its own on the way, and by one that has not. */
    OWNED_WHEN_BUSY = 8 << 10,
    OWNED_WHEN_IDLE = 32 << 10,
};

/* Asks for lines that a peer has read and that this core is about to write. That takes about a
 * fifth off a message of 1 to 32 KiB. */
ALWAYS_INLINE void own_lines(const void *start, size_t bytes)
{
    if (lines_move_slowly())
        for (size_t at = 0; at < bytes; at += CACHE_LINE)
            prefetch_for_writing((const char *)start + at);
}

/* move_bytes, with no call for the lengths of one or two scalars. Of no bytes, either may be NULL.
 */
ALWAYS_INLINE void copy_bytes(void *to, const void *from, size_t bytes)
{
    if (bytes == 8)
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else if (bytes == 16)
        memmove(to, from, 16);
    else if (bytes > 0)
        move_bytes(to, from, bytes);
}

#endif
