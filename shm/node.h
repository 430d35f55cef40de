/* The node's shared memory.
 *
 * Each rank keeps one sparse memfd for life, its segment. Peers open it through /proc/PID/fd, so
 * there is no name to leak and only the same user can map it. Every rank maps all segments side by
 * side in one reservation, which makes an offset from the start mean the same byte to everybody.
 * The mappings cover all that the files may grow to, so nobody has to follow their growth.
 *
 * Segments lie gigabytes apart, so touching one costs two pages of page table, for each pair of
 * ranks. The beginnings of the segments are therefore mapped twice more, closer together. Their
 * fronts, which hold all that is short and that peers poll, share page tables. Their first 32 MiB
 * share the level above. The arena gives out each block in one of these views, the closest that
 * holds it, and the block is then known by that address alone.
 *
 * Joining takes two exchanges, which the caller carries: node_prepare, exchange the addresses,
 * node_attach, agree that all succeeded. Only then may headers be read. */
#ifndef SHM_NODE_H
#define SHM_NODE_H

#include "shm/machine.h"

#include <sched.h>

/* A shared byte has the same address modulo this in every process. */
#define SEGMENT_ALIGNMENT (2 * MIB)
/* A segment is a header, an area with a fixed place for the layers above, one for messages, and
 * then the arena, whose first pages still belong to the front. */
#define SEGMENT_HEADER_BYTES (20 * KIB)
#define FIXED_AREA_BYTES (60 * KIB)
#define SEGMENT_FIXED_END (SEGMENT_HEADER_BYTES + FIXED_AREA_BYTES)
#define MESSAGE_AREA_BYTES (12 * KIB)
#define MESSAGE_AREA_BYTES_PER_PEER 768
/* A rank polls the same line of many peers. At one offset in their pages, those lines would all
 * compete for one set of the cache, so the two areas are shifted by a colour that follows the rank.
 */
enum { COLOUR_BYTES = 2 * CACHE_LINE, COLOURS = 32 };

struct segment_address {
    uint64_t machine;       /* the same under one kernel */
    uint64_t processes;     /* the same for processes that can name and open one another */
    uint64_t token;         /* random; the segment starts with it */
    uint64_t capacity;      /* the most that the memfd may grow to */
    uint64_t address_space; /* how much address space the rank can spare */
    int32_t pid, fd;
};

/* Where a rank runs; -1 at each level that its affinity mask straddles. */
struct place {
    int package, numa, cache;
};

struct header { /* written at start-up, except as noted */
    uint64_t token;
    uint64_t mapped_at; /* the owner's node.base */
    uint64_t probe;     /* peers overwrite it to try cross-process access */
    int pid, world_rank;
    struct cpu_mask affinity;
    struct place place;
    size_t private_cache; /* bytes of cache per core; first rank only */
    /* First rank only. For choices that all ranks must share, since one that runs under an emulator
     * may see another processor. */
    bool lines_move_slowly;
    _Atomic bool oversubscribed;               /* first rank only; any rank sets it */
    alignas(CACHE_LINE) _Atomic bool finished; /* set by the owner as it finalizes */
    /* The node offset of the word that the owner last went to sleep on, or 0 once it is awake. */
    _Atomic uint64_t asleep_on;
    _Atomic uint32_t unheard; /* that word, in a wait without an eventcount */
    /* A hint, on an oversubscribed node: the owner is in a yield or asleep. */
    alignas(CACHE_LINE) _Atomic bool gave_way;
    alignas(CACHE_LINE) _Atomic uint32_t helper; /* see p2p/helper.h */
    alignas(CACHE_LINE) _Atomic int dead_rank;   /* first rank only: 1 + a rank found dead */
    /* First rank only; see shm/sharing.h. */
    alignas(CACHE_LINE) _Atomic uint16_t ranks_on_cpu[MOST_CPUS];
};
static_assert(sizeof(struct header) <= SEGMENT_HEADER_BYTES, "the header fits its place");

struct node {
    char *base;
    size_t bytes; /* of all views of all segments */
    size_t segment_bytes;
    char *middles, *fronts; /* the closer views */
    size_t middle_bytes, front_bytes;
    int size, rank;
    int fd;
    bool oversubscribed; /* more ranks than cores; the same on all ranks */
    bool one_caller;     /* no two threads of this process make MPI calls at once */
};
extern HIDDEN struct node node;

/* These two return NULL, or a sentence that says what failed. `addresses` are the node's, in order.
 */
const char *node_prepare(struct segment_address *address, int world_rank);
const char *node_attach(const struct segment_address *addresses, int size, int rank);
/* The part of node_attach that opens this rank's arena. */
bool node_open_arena(void);
/* Undoes either or both. */
void node_detach(void);

static inline void *node_at(uint64_t offset)
{
    return node.base + offset;
}

static inline uint64_t node_offset(const void *address)
{
    return (uintptr_t)address - (uintptr_t)node.base;
}

/* Whether the bytes at an offset, which may be any number, are shared memory. */
static inline bool node_holds(uint64_t offset, size_t bytes)
{
    return offset < node.bytes && bytes <= node.bytes - offset;
}

static inline char *node_segment(int rank)
{
    return node_at(node.segment_bytes * (size_t)rank);
}

static inline struct header *node_header(int rank)
{
    return (struct header *)(node.fronts + node.front_bytes * (size_t)rank);
}

/* Whether long data goes faster by one copy through the kernel than by two through shared memory.
 * All ranks answer alike. */
static inline bool node_prefers_one_copy(void)
{
    return node_header(0)->lines_move_slowly && !node.oversubscribed;
}

static inline size_t node_colour(int rank)
{
    return (size_t)rank % COLOURS * COLOUR_BYTES;
}

static inline void *node_fixed_area(int rank)
{
    return (char *)node_header(rank) + SEGMENT_HEADER_BYTES + node_colour(rank);
}

/* It starts as zeros; see p2p/channel.h. */
static inline void *node_message_area(int rank)
{
    return (char *)node_header(rank) + SEGMENT_FIXED_END + node_colour(rank);
}

/* Gives memory its pages now, huge ones if it can, so that they lie on the caller's NUMA node. */
void node_touch(void *address, size_t bytes);
/* Drops this process's view of a peer's pages, and with it any registration that the host's network
 * library has cached for them. The contents stay, and memory that is not shared is left alone. */
void node_forget(void *address, size_t bytes);

#endif
