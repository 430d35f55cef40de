/* The allocator of this rank's segment. Safe for threads.
 *
 * Its page table is private, so nothing that a peer or the program writes can corrupt it. Long
 * blocks are runs of pages, joined with their neighbours when freed; short ones share a page. Up to
 * ARENA_RETAINED freed bytes keep their pages for reuse, and the rest go back to the kernel. For a
 * program that keeps needing them again, that limit rises as far as malloc's does.
 *
 * Blocks of up to ARENA_SHORT bytes lie in the segment's front while that has room, unless they are
 * the program's memory. Those keep their pages. Long blocks of the program's start at a huge page.
 *
 * The segment's file and the page table are only as long as the blocks in use need, or as a loop
 * keeps needing. The kernel therefore has little to lock under mlockall, and little to charge under
 * strict overcommit. */
#ifndef SHM_ARENA_H
#define SHM_ARENA_H

#include "shm/base.h"

#define ARENA_RETAINED (4 * MIB)
#define ARENA_MOST_RETAINED (64 * MIB)
#define ARENA_SHORT (8 * KIB)

/* Each view maps the first `bytes` of the segment; see node.h. The middle one may be empty. */
enum { VIEW_FRONT, VIEW_MIDDLE, VIEW_WHOLE, VIEWS };
struct arena_view {
    char *start;
    size_t bytes;
};

/* Serves the segment in the file `fd`, which is as long as the front, all but its first `skipped`
 * bytes. */
bool arena_open(const struct arena_view *views, size_t skipped, int fd);
void arena_close(void);

enum arena_flags {
    /* The caller has nothing to fall back on. Only such blocks may take the arena's last eighth. */
    ARENA_ESSENTIAL = 1,
    /* The block is zeros, and shares no page with another. */
    ARENA_FRESH_PAGES = 2,
    /* The block stands in for the program's heap, so a forked child gets a copy of its own. */
    ARENA_HEAP = 4,
    /* The block has no pages yet, so it needs no clearing. */
    ARENA_UNTOUCHED = 8,
};

/* Returns NULL when the segment is full. The block shares no cache line with another, and is
 * aligned to `alignment`, a power of two or 0. */
void *arena_allocate_as(size_t bytes, size_t alignment, unsigned flags);

static inline void *arena_allocate(size_t bytes, size_t alignment)
{
    return arena_allocate_as(bytes, alignment, 0);
}

/* Returns false, and does nothing, unless `block` is allocated. */
bool arena_free(void *block);
/* For an allocated block of ARENA_FRESH_PAGES. Returns false, and does nothing, if it has pages. */
bool arena_free_untouched(void *block);
bool arena_contains(const void *address);

/* How much of the segment has pages, and how much with pages has gone back to the kernel so far. */
size_t arena_resident_bytes(void);
size_t arena_returned_bytes(void);

/* ---- For fork.c ---- */

/* Keeps other threads out until arena_thaw. In a child, the segment is its parent's to manage: from
 * then on nothing can be allocated, and freeing does nothing. */
void arena_freeze(void);
void arena_thaw(bool in_child);

/* Steps through the whole pages that hold ARENA_HEAP blocks, while the arena is frozen. Start with
 * a range of zeros. Returns false past the last. */
struct page_range {
    size_t offset, bytes; /* within the segment */
    uint32_t cursor;
};
bool arena_next_heap_range(struct page_range *range);

#endif
