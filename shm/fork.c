#include "shm/fork.h"

#include "shm/arena.h"
#include "shm/machine.h"
#include "shm/node.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The heap's ranges, end to end, in private memory. The frozen arena guards these. */
static char *snapshot;
static size_t snapshot_bytes;

/* Copies the parts of a range that have pages, unless `to` is NULL, and returns their length. */
static size_t copy_data(char *to, const struct page_range *range)
{
    const size_t end = range->offset + range->bytes;
    size_t bytes = 0;
    for (size_t at = range->offset, hole; at < end; at = hole) {
        at = (size_t)lseek(node.fd, (off_t)at, SEEK_DATA); /* past the end if there is none */
        if (at >= end)
            break;
        hole = smaller((size_t)lseek(node.fd, (off_t)at, SEEK_HOLE), end);
        if (to)
            memcpy(to + (at - range->offset), node_segment(node.rank) + at, hole - at);
        bytes += hole - at;
    }
    return bytes;
}

static void take_snapshot(void)
{
    size_t data = 0, done = 0;
    arena_freeze();
    snapshot = NULL;
    snapshot_bytes = 0;
    for (struct page_range range = {0}; arena_next_heap_range(&range);) {
        snapshot_bytes += range.bytes;
        data += copy_data(NULL, &range);
    }
    /* Every rank of the node may be forking at this moment. */
    if (snapshot_bytes == 0 || !machine_can_back(data * (size_t)node.size))
        return;
    void *memory = mmap(NULL, snapshot_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    snapshot = memory == MAP_FAILED ? NULL : memory;
    for (struct page_range range = {0}; snapshot && arena_next_heap_range(&range);
         done += range.bytes)
        copy_data(snapshot + done, &range);
}

static void drop_snapshot(void)
{
    const int fork_errno = errno;
    if (snapshot)
        munmap(snapshot, snapshot_bytes);
    arena_thaw(false);
    errno = fork_errno;
}

/* Without a snapshot, a private mapping at least keeps the child's stores to itself. */
static void move_into_snapshot(void)
{
    size_t done = 0;
    for (struct page_range range = {0}; arena_next_heap_range(&range); done += range.bytes) {
        char *place = node_segment(node.rank) + range.offset;
        /* UCX replaces mremap with a function that drops the last argument. */
        if (!snapshot || syscall(SYS_mremap, snapshot + done, range.bytes, range.bytes,
                                 MREMAP_MAYMOVE | MREMAP_FIXED, place) == -1)
            (void)mmap(place, range.bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, node.fd, (off_t)range.offset);
    }
    arena_thaw(true);
}

void fork_watch(void)
{
    pthread_atfork(take_snapshot, drop_snapshot, move_into_snapshot);
}
