#include "shm/arena.h"

#include "shm/huge.h"
#include "shm/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    SLAB_CLASSES = PAGE / 2 / CACHE_LINE, /* blocks of 1 to 32 lines */
    BINS = 32,                            /* free runs, by the logarithm of their length */
    NO_PAGE = 0,
    GROWTH = (2 << 20) / PAGE, /* the file's length is a multiple of this */
    MOST_RESERVED = (64 << 20) / PAGE,
    MOST_SLACK = 2 * ARENA_MOST_RETAINED / PAGE,
    HABIT = 2, /* a program that has done the same so often is taken to be in a loop */
};

enum use { INNER, CLEAN, DIRTY, BLOCK, SLAB };

/* One per page. A run is described at its first page, and a free one at its last page too. */
struct page {
    uint32_t length;
    uint32_t previous, next; /* in a bin, or among the slabs with room */
    uint8_t use;
    bool heap;       /* it holds, or has held, a block of ARENA_HEAP */
    uint8_t lines;   /* of each block in a slab */
    uint64_t vacant; /* a bit for each block in a slab */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct arena {
    struct arena_view views[VIEWS];
    char *start; /* of the whole view */
    struct page *pages;
    int fd;
    bool in_child;
    uint32_t first_in_front, vacant_in_front;
    uint32_t first_page, page_count;     /* the first is past the front */
    uint32_t top;                        /* the file's length; no run lies beyond it */
    uint32_t used, most_used;            /* pages; only essential blocks may go past the second */
    uint32_t bins[2][BINS];              /* clean runs have no pages behind them; dirty ones may */
    uint32_t slabs[2][SLAB_CLASSES + 1]; /* past the front, and in it */
    size_t dirty_pages, most_dirty;
    size_t given_back; /* pages that have gone to the kernel, and have not been asked for again */
    bool has_given;    /* some have gone since the last clean run was taken */
    int regrets;       /* how often clean pages were needed after some had gone */
    uint32_t cut;      /* by how many pages the file has last shrunk, unless it has grown since */
    uint32_t slack;    /* clean pages that it keeps at its end */
    int regrowths;     /* how often it had to grow after it had shrunk */
} arena;
static _Atomic size_t returned_bytes;

static void list_push(uint32_t *list, uint32_t page)
{
    arena.pages[page].previous = NO_PAGE;
    arena.pages[page].next = *list;
    if (*list != NO_PAGE)
        arena.pages[*list].previous = page;
    *list = page;
}

static void list_remove(uint32_t *list, uint32_t page)
{
    const struct page *entry = &arena.pages[page];
    *(entry->previous == NO_PAGE ? list : &arena.pages[entry->previous].next) = entry->next;
    if (entry->next != NO_PAGE)
        arena.pages[entry->next].previous = entry->previous;
}

static uint32_t *bin_of(enum use use, uint32_t length)
{
    return &arena.bins[use == DIRTY][31 - __builtin_clz(length)];
}

/* Takes a free run off the books and returns its length. */
static uint32_t run_remove(uint32_t first)
{
    struct page *entry = &arena.pages[first];
    list_remove(bin_of(entry->use, entry->length), first);
    if (entry->use == DIRTY)
        arena.dirty_pages -= entry->length;
    entry->use = entry[entry->length - 1].use = INNER;
    return entry->length;
}

static void run_insert(uint32_t first, uint32_t length, enum use use)
{
    if (length == 0)
        return;
    if (arena.pages[first - 1].use == use) {
        first -= arena.pages[first - 1].length;
        length += run_remove(first);
    }
    if (arena.pages[first + length].use == use)
        length += run_remove(first + length);
    arena.pages[first + length - 1] = (struct page){.length = length, .use = use};
    arena.pages[first] = arena.pages[first + length - 1];
    list_push(bin_of(use, length), first);
    if (use == DIRTY)
        arena.dirty_pages += length;
}

static size_t system_page(void)
{
    return (size_t)getpagesize();
}

/* The entry after the last page is read too, as the last run's neighbour. */
static size_t table_bytes(uint32_t pages)
{
    return round_up(((size_t)pages + 1) * sizeof(struct page), system_page());
}

static uint32_t clean_pages_at_top(void)
{
    const struct page *last = &arena.pages[arena.top - 1];
    return last->use == CLEAN ? last->length : 0;
}

/* How many pages of a run come before the first that is aligned. */
static uint32_t lead_of(uint32_t first, size_t alignment)
{
    const uintptr_t address = (uintptr_t)arena.start + (size_t)first * PAGE;
    return (uint32_t)((round_up(address, alignment) - address) / PAGE);
}

/* Lengthens the file until it ends with a clean run that holds such a block, and returns that run.
 */
static uint32_t grow(uint32_t block_length, size_t alignment)
{
    const uint32_t first = arena.top - clean_pages_at_top();
    const size_t length = (size_t)block_length + lead_of(first, alignment);
    size_t top = smaller(round_up(first + length, GROWTH), arena.page_count);
    if (top <= arena.top)
        return arena.top - first >= length ? first : NO_PAGE;
    /* The program may have lowered `ulimit -f`, and going past that is fatal. */
    const size_t most = smaller(machine_file_limit() / PAGE, arena.page_count);
    if (top - first < length || top > most)
        return NO_PAGE;
    /* A step takes three system calls, so a long file takes long ones. */
    top = larger(top, round_down(smaller((size_t)arena.top + arena.top / 8, most), GROWTH));
    if (mprotect(arena.pages, table_bytes((uint32_t)top), PROT_READ | PROT_WRITE) != 0 ||
        ftruncate(arena.fd, (off_t)(top * PAGE)) != 0)
        return NO_PAGE;
    run_insert(arena.top, (uint32_t)top - arena.top, CLEAN);
    arena.top = (uint32_t)top;
    /* Changing the length back and forth costs three times what the heap's mmap and munmap do. */
    arena.regrowths += arena.cut > 0 && arena.regrowths < HABIT;
    if (arena.regrowths == HABIT)
        arena.slack = (uint32_t)smaller((size_t)arena.slack + arena.cut, MOST_SLACK);
    arena.cut = 0;
    return first;
}

static void shrink(void)
{
    const uint32_t first = arena.top - clean_pages_at_top();
    const size_t top = round_up((size_t)first + first / 8 + arena.slack, GROWTH) + GROWTH;
    if (top + arena.top / 8 >= arena.top || ftruncate(arena.fd, (off_t)(top * PAGE)) != 0)
        return;
    run_remove(first);
    run_insert(first, (uint32_t)top - first, CLEAN);
    arena.cut = arena.top - (uint32_t)top;
    arena.top = (uint32_t)top;
}

size_t arena_resident_bytes(void)
{
    enum { BLOCK_OF_STAT = 512 };
    struct stat status;
    return fstat(arena.fd, &status) == 0 ? (size_t)status.st_blocks * BLOCK_OF_STAT : 0;
}

size_t arena_returned_bytes(void)
{
    return atomic_load_explicit(&returned_bytes, memory_order_relaxed);
}

/* A clean run reads as zeros. */
static void run_punch(uint32_t first, uint32_t length)
{
    const size_t from = (size_t)first * PAGE, to = from + (size_t)length * PAGE;
    const size_t start = smaller(round_up(from, system_page()), to);
    size_t end = larger(round_down(to, system_page()), start);
    const struct arena_view *middle = &arena.views[VIEW_MIDDLE];
    const size_t resident = arena_resident_bytes();
    /* Network libraries watch madvise to drop their registrations of the pages, so that comes
     * first, in each view. It fails on locked memory. */
    if (smaller(end, middle->bytes) > start)
        madvise(middle->start + start, smaller(end, middle->bytes) - start, MADV_DONTNEED);
    if (end > start && madvise(arena.start + start, end - start, MADV_REMOVE) != 0 &&
        fallocate(arena.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                  (off_t)(end - start)) != 0)
        end = start;
    memset(arena.start + from, 0, start - from);
    memset(arena.start + end, 0, to - end);
    returned_bytes += resident - smaller(resident, arena_resident_bytes());
    run_insert(first, length, CLEAN);
    arena.given_back += length;
    arena.has_given = true;
    shrink();
}

/* Gives back the longest dirty runs until at most `pages` are left. */
static void trim(size_t pages)
{
    for (int bin = BINS - 1; bin >= 0 && arena.dirty_pages > pages; bin--) {
        while (arena.bins[1][bin] != NO_PAGE && arena.dirty_pages > pages) {
            const uint32_t first = arena.bins[1][bin];
            run_punch(first, run_remove(first));
        }
    }
}

static bool is_untouched(uint32_t first, uint32_t length)
{
    const int program_errno = errno;
    const off_t data = lseek(arena.fd, (off_t)first * PAGE, SEEK_DATA);
    const bool untouched = data < 0 ? errno == ENXIO : data >= ((off_t)first + length) * PAGE;
    errno = program_errno;
    return untouched;
}

static void release_untouched(uint32_t first, uint32_t length)
{
    arena.pages[first].use = INNER;
    arena.used -= length;
    run_insert(first, length, CLEAN);
    shrink();
}

static void run_release(uint32_t first, uint32_t length)
{
    /* Teams take long runs that they often never touch. Asking costs a tenth of punching. */
    enum { WORTH_ASKING = (256 << 10) / PAGE };
    if (first >= arena.first_page && length >= WORTH_ASKING &&
        arena.dirty_pages + length > arena.most_dirty && is_untouched(first, length)) {
        release_untouched(first, length);
        return;
    }
    arena.pages[first].use = INNER;
    if (first < arena.first_page) {
        arena.vacant_in_front += length;
        return;
    }
    arena.used -= length;
    if (length > arena.most_dirty) {
        run_punch(first, length);
        return;
    }
    trim(arena.most_dirty - length);
    run_insert(first, length, DIRTY);
}

/* The first bins can hold runs that are too short; `tries` bounds the search in each. */
static uint32_t run_find(enum use use, uint32_t length, size_t alignment, size_t tries)
{
    for (uint32_t *bin = bin_of(use, length); bin < arena.bins[use == DIRTY] + BINS; bin++) {
        size_t left = tries;
        for (uint32_t first = *bin; first != NO_PAGE && left-- > 0; first = arena.pages[first].next)
            if (arena.pages[first].length >= (size_t)length + lead_of(first, alignment))
                return first;
    }
    return NO_PAGE;
}

/* The front has only a few dozen pages, so it needs no bins. */
static uint32_t front_allocate(uint32_t length, enum use purpose)
{
    if (arena.vacant_in_front < length)
        return NO_PAGE;
    for (uint32_t first = arena.first_in_front, page = first; page < arena.first_page;) {
        if (arena.pages[page].use != INNER) {
            first = page += arena.pages[page].length;
        } else if (++page - first == length) {
            arena.pages[first] = (struct page){.length = length, .use = purpose};
            arena.vacant_in_front -= length;
            return first;
        }
    }
    return NO_PAGE;
}

/* Faulting pages in costs several times as much as writing them. A program that needs again what it
 * has just freed, for the second time, is taken to be in a loop, and that much more is kept. */
static void learn_from_clean_run(uint32_t length)
{
    const size_t again = smaller(length, arena.given_back);
    arena.regrets += arena.has_given && arena.regrets < HABIT;
    arena.has_given = false;
    arena.given_back -= again;
    if (arena.regrets == HABIT)
        arena.most_dirty = smaller(arena.most_dirty + again, ARENA_MOST_RETAINED / PAGE);
}

/* A block's page in the closest view that holds it. A fork replaces pages of the whole view only,
 * and the others keep no alignment beyond a page. */
static char *address_of(uint32_t page, size_t bytes, size_t alignment, unsigned flags)
{
    const size_t offset = (size_t)page * PAGE;
    const bool may_be_close = !(flags & ARENA_HEAP) && alignment <= system_page();
    int view = may_be_close ? VIEW_FRONT : VIEW_WHOLE;
    while (offset + bytes > arena.views[view].bytes)
        view++;
    return arena.views[view].start + offset;
}

static uint32_t run_allocate(uint32_t length, size_t alignment, enum use purpose, unsigned flags)
{
    enum { FEW = 8 };
    if (!(flags & ARENA_ESSENTIAL) && arena.used + length > arena.most_used)
        return NO_PAGE;
    uint32_t first = flags & ARENA_UNTOUCHED ? NO_PAGE : run_find(DIRTY, length, alignment, FEW);
    if (first == NO_PAGE)
        first = run_find(CLEAN, length, alignment, FEW);
    if (first == NO_PAGE)
        first = grow(length, alignment);
    if (first == NO_PAGE) {
        trim(0);
        first = run_find(CLEAN, length, alignment, SIZE_MAX);
    }
    if (first == NO_PAGE && (first = grow(length, alignment)) == NO_PAGE)
        return NO_PAGE;

    const enum use was = arena.pages[first].use;
    const uint32_t found = run_remove(first);
    const uint32_t lead = lead_of(first, alignment);
    arena.pages[first + lead] = (struct page){.length = length, .use = purpose};
    run_insert(first, lead, was);
    run_insert(first + lead + length, found - lead - length, was);
    arena.used += length;
    if (was == CLEAN && length <= ARENA_MOST_RETAINED / PAGE)
        learn_from_clean_run(length);
    char *block = address_of(first + lead, (size_t)length * PAGE, alignment, flags);
    if (was == CLEAN && alignment >= HUGE_PAGE)
        huge_advise(block, (size_t)length * PAGE);
    if ((flags & ARENA_FRESH_PAGES) && was == DIRTY)
        memset(block, 0, (size_t)length * PAGE);
    return first + lead;
}

static uint64_t all_vacant(size_t lines)
{
    return UINT64_MAX >> (64 - PAGE / CACHE_LINE / lines);
}

static uint32_t *slabs_of(size_t lines, bool in_front)
{
    return &arena.slabs[in_front][lines];
}

static void *slab_allocate(size_t lines, bool in_front, unsigned flags)
{
    uint32_t *slabs = slabs_of(lines, in_front);
    if (*slabs == NO_PAGE) {
        const uint32_t fresh =
            in_front ? front_allocate(1, SLAB) : run_allocate(1, PAGE, SLAB, flags);
        if (fresh == NO_PAGE)
            return NULL;
        arena.pages[fresh].lines = (uint8_t)lines;
        arena.pages[fresh].vacant = all_vacant(lines);
        list_push(slabs, fresh);
    }
    const uint32_t page = *slabs;
    struct page *slab = &arena.pages[page];
    const size_t index = (size_t)__builtin_ctzll(slab->vacant);
    slab->vacant &= slab->vacant - 1;
    if (slab->vacant == 0)
        list_remove(slabs, page);
    slab->heap |= (flags & ARENA_HEAP) != 0;
    return address_of(page, PAGE, PAGE, flags) + index * lines * CACHE_LINE;
}

static bool slab_free(uint32_t page, size_t within)
{
    struct page *slab = &arena.pages[page];
    const size_t bytes = (size_t)slab->lines * CACHE_LINE;
    const uint64_t bit = (uint64_t)1 << (within / bytes), all = all_vacant(slab->lines);
    uint32_t *slabs = slabs_of(slab->lines, page < arena.first_page);
    if (within % bytes != 0 || !(bit & all & ~slab->vacant))
        return false;
    if (slab->vacant == 0)
        list_push(slabs, page);
    slab->vacant |= bit;
    const bool only_one = slab->previous == NO_PAGE && slab->next == NO_PAGE;
    if (slab->vacant == all && !only_one) {
        list_remove(slabs, page);
        run_release(page, 1);
    }
    return true;
}

static void *block_allocate(size_t bytes, size_t alignment, bool in_front, unsigned flags)
{
    if (round_up(bytes, alignment) <= (size_t)SLAB_CLASSES * CACHE_LINE)
        return slab_allocate(round_up(bytes, alignment) / CACHE_LINE, in_front, flags);
    const uint32_t length = (uint32_t)(round_up(bytes, PAGE) / PAGE);
    const uint32_t first = in_front ? front_allocate(length, BLOCK)
                                    : run_allocate(length, larger(alignment, PAGE), BLOCK, flags);
    if (first == NO_PAGE)
        return NULL;
    arena.pages[first].heap = flags & ARENA_HEAP;
    return address_of(first, bytes, alignment, flags);
}

void *arena_allocate_as(size_t bytes, size_t alignment, unsigned flags)
{
    const size_t all = (size_t)arena.page_count * PAGE;
    if (!arena.pages || arena.in_child || bytes > all || alignment > all)
        return NULL;
    const size_t grain = flags & ARENA_FRESH_PAGES ? system_page() : CACHE_LINE;
    bytes = round_up(larger(bytes, 1), grain);
    alignment = larger(alignment, grain);
    const bool is_programs = flags & (ARENA_HEAP | ARENA_FRESH_PAGES);
    void *block = NULL;
    pthread_mutex_lock(&mutex);
    if (!is_programs && bytes <= ARENA_SHORT && alignment <= PAGE)
        block = block_allocate(bytes, alignment, true, flags);
    else if (is_programs && bytes >= HUGE_PAGE && alignment < HUGE_PAGE)
        block = block_allocate(bytes, HUGE_PAGE, false, flags);
    if (!block)
        block = block_allocate(bytes, alignment, false, flags);
    pthread_mutex_unlock(&mutex);
    return block;
}

/* Within the segment; SIZE_MAX for an address that no view holds. */
static size_t offset_of(const void *address)
{
    for (int view = 0; view < VIEWS; view++) {
        const size_t offset = (uintptr_t)address - (uintptr_t)arena.views[view].start;
        if (offset < arena.views[view].bytes)
            return offset;
    }
    return SIZE_MAX;
}

bool arena_contains(const void *address)
{
    return offset_of(address) != SIZE_MAX;
}

bool arena_free(void *block)
{
    const size_t offset = offset_of(block);
    if (offset == SIZE_MAX)
        return false;
    if (arena.in_child)
        return true;
    const uint32_t page = (uint32_t)(offset / PAGE);
    bool freed = false;
    pthread_mutex_lock(&mutex);
    const enum use use = page < arena.top ? arena.pages[page].use : INNER;
    if (use == SLAB) {
        freed = slab_free(page, offset % PAGE);
    } else if (use == BLOCK && offset % PAGE == 0) {
        run_release(page, arena.pages[page].length);
        freed = true;
    }
    pthread_mutex_unlock(&mutex);
    return freed;
}

bool arena_free_untouched(void *block)
{
    const uint32_t page = (uint32_t)(offset_of(block) / PAGE);
    pthread_mutex_lock(&mutex);
    const uint32_t length = arena.pages[page].length;
    const bool untouched = !arena.in_child && is_untouched(page, length);
    if (untouched)
        release_untouched(page, length);
    pthread_mutex_unlock(&mutex);
    return untouched;
}

bool arena_open(const struct arena_view *views, size_t skipped, int fd)
{
    const uint32_t count = (uint32_t)(views[VIEW_WHOLE].bytes / PAGE);
    const uint32_t first = (uint32_t)(views[VIEW_FRONT].bytes / PAGE);
    void *pages = mmap(NULL, table_bytes(count), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    madvise(pages, table_bytes(count), MADV_NOHUGEPAGE); /* the table is sparse */
    arena =
        (struct arena){.start = views[VIEW_WHOLE].start,
                       .first_in_front = (uint32_t)(skipped / PAGE),
                       .vacant_in_front = first - (uint32_t)(skipped / PAGE),
                       .pages = pages,
                       .fd = fd,
                       .first_page = first,
                       .page_count = count,
                       .top = first,
                       .most_dirty = ARENA_RETAINED / PAGE,
                       .most_used = count - first - (uint32_t)smaller(count / 8, MOST_RESERVED)};
    memcpy(arena.views, views, sizeof arena.views);
    return mprotect(pages, table_bytes(first), PROT_READ | PROT_WRITE) == 0;
}

void arena_close(void)
{
    if (arena.pages)
        munmap(arena.pages, table_bytes(arena.page_count));
    arena = (struct arena){0};
}

void arena_freeze(void)
{
    pthread_mutex_lock(&mutex);
}

void arena_thaw(bool in_child)
{
    arena.in_child |= in_child;
    pthread_mutex_unlock(&mutex);
}

bool arena_next_heap_range(struct page_range *range)
{
    size_t start = 0, end = 0;
    uint32_t page = range->cursor ? range->cursor : arena.first_page;
    for (; page < arena.top && !arena.in_child; page += arena.pages[page].length) {
        if (!arena.pages[page].heap)
            continue;
        const size_t from = round_down((size_t)page * PAGE, system_page());
        if (end > 0 && from > end)
            break;
        start = end > 0 ? start : from;
        end = round_up(((size_t)page + arena.pages[page].length) * PAGE, system_page());
    }
    *range = (struct page_range){start, end - start, page};
    return end > 0;
}
