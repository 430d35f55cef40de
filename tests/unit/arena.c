/* The segment and its allocator. */
#include "ranks.h"

#include "shm/fork.h"
#include "shm/heap.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t arena_bytes(void)
{
    return node.segment_bytes - node.front_bytes;
}

/* Where an address lies in the segment, whichever view it belongs to. */
static size_t in_segment(const void *address)
{
    const char *at = address;
    return (size_t)(at - (at >= node.fronts    ? node.fronts
                          : at >= node.middles ? node.middles
                                               : node.base));
}

struct block {
    unsigned char *start;
    size_t bytes;
};

static bool share_a_line(struct block a, struct block b)
{
    return in_segment(a.start) / CACHE_LINE <= (in_segment(b.start) + b.bytes - 1) / CACHE_LINE &&
           in_segment(b.start) / CACHE_LINE <= (in_segment(a.start) + a.bytes - 1) / CACHE_LINE;
}

RANKS_TEST(blocks_are_aligned_apart_and_kept, 1)
{
    struct block live[128] = {0};
    attach_alone(256 * MIB);
    CHECK(node.middle_bytes > 0 && arena_allocate(node.middle_bytes - 4 * MIB, 0));
    for (int step = 0; step < 10000; step++) {
        const size_t index = draw(LENGTH(live));
        const struct block old = live[index];
        if (old.start) {
            CHECK(old.start[0] == index + 1 && old.start[old.bytes - 1] == index + 1);
            CHECK(arena_free(old.start));
            live[index].start = NULL;
            continue;
        }
        const size_t bytes = 1 + draw((size_t)2 << draw(20));
        const size_t alignment = draw(3) ? 0 : (size_t)1 << draw(18);
        describe("step %d: %zu bytes at %zu", step, bytes, alignment);
        const struct block block = {arena_allocate_as(bytes, alignment, draw(4) ? 0 : ARENA_HEAP),
                                    bytes};
        CHECK(block.start && (uintptr_t)block.start % larger(alignment, CACHE_LINE) == 0);
        CHECK(in_segment(block.start) >= SEGMENT_FIXED_END + MESSAGE_AREA_BYTES);
        CHECK(in_segment(block.start) + bytes <= node.segment_bytes);
        CHECK(node_holds(node_offset(block.start), bytes));
        for (size_t i = 0; i < LENGTH(live); i++)
            CHECK(!live[i].start || !share_a_line(block, live[i]));
        block.start[0] = block.start[bytes - 1] = (unsigned char)(index + 1);
        live[index] = block;
    }
}

static void *essential(size_t bytes)
{
    return arena_allocate_as(bytes, 0, ARENA_ESSENTIAL);
}

static bool is_in_front(const void *address)
{
    return (const char *)address >= node.fronts;
}

static void fill_the_front(void)
{
    void *block;
    while (is_in_front(block = arena_allocate(4 * KIB, 0)))
        continue;
    CHECK(arena_free(block));
}

RANKS_TEST(a_block_is_given_out_in_the_closest_view_that_holds_it, 1)
{
    attach_alone(256 * MIB);
    char *shortest = arena_allocate(1, 0), *longer = arena_allocate(ARENA_SHORT, 0);
    char *middling = arena_allocate(MIB, 0), *longest = arena_allocate(node.middle_bytes, 0);
    CHECK(is_in_front(shortest) && is_in_front(longer));
    CHECK(middling >= node.middles && !is_in_front(middling) && longest < node.middles);
    CHECK((char *)arena_allocate_as(1, 0, ARENA_HEAP) < node.middles);
    *shortest = 1;
    *middling = 2;
    CHECK(node.base[in_segment(shortest)] == 1 && node.base[in_segment(middling)] == 2);
    fill_the_front();
    CHECK(!is_in_front(arena_allocate(ARENA_SHORT, 0)));
    CHECK(arena_free(longer) && arena_allocate(ARENA_SHORT, 0) == longer);
}

RANKS_TEST(freed_neighbours_join_into_the_whole_arena, 1)
{
    static void *blocks[4096];
    size_t count = 0, total = 0;
    fill_the_front();
    for (size_t bytes = 256 * KIB; bytes >= 4 * KIB; bytes /= 2)
        for (; (blocks[count] = essential(bytes)); count++)
            total += bytes;
    CHECK(total == arena_bytes() && !essential(1));
    while (count > 0) {
        const size_t index = draw(count);
        CHECK(arena_free(blocks[index]));
        blocks[index] = blocks[--count];
    }
    CHECK(!essential(arena_bytes() + 1) && !essential(SIZE_MAX));
    CHECK(essential(arena_bytes()));
}

RANKS_TEST(an_eighth_is_kept_for_essential_blocks, 1)
{
    size_t ordinary = 0, rest = 0;
    fill_the_front();
    while (arena_allocate(4 * KIB, 0))
        ordinary += 4 * KIB;
    while (essential(4 * KIB))
        rest += 4 * KIB;
    CHECK(rest == node.segment_bytes / 8 && ordinary + rest == arena_bytes());
}

static size_t file_bytes(void)
{
    return (size_t)lseek(node.fd, 0, SEEK_END);
}

RANKS_TEST(the_file_is_only_as_long_as_its_blocks_need, 1)
{
    CHECK(arena_allocate(1, 0) && file_bytes() <= 2 * MIB);
    char *block = arena_allocate(30 * MIB, 0);
    block[30 * MIB - 1] = 1;
    CHECK(file_bytes() <= 32 * MIB);
    CHECK(arena_free(block) && file_bytes() <= 4 * MIB);
    CHECK(!arena_free(block + 20 * MIB));
}

RANKS_TEST(a_loop_leaves_the_file_at_one_length, 1)
{
    for (int round = 0; round < 6; round++) {
        char *block = arena_allocate(20 * MIB, 0);
        const size_t length = file_bytes();
        CHECK(block && arena_free(block));
        CHECK(round == 0 ? file_bytes() < length : round < 2 || file_bytes() == length);
    }
}

RANKS_TEST(only_allocated_blocks_can_be_freed, 1)
{
    static const size_t lengths[] = {0, 128, 2048, 3 * 4096};
    int local;
    CHECK(!arena_free(NULL) && !arena_free(&local) && !arena_free(node_header(0)));
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        char *block = arena_allocate(lengths[i], 0);
        CHECK(block && !arena_free(block + 1) && !arena_free(block + 64));
        CHECK(!arena_free(block + 4096));
        CHECK(arena_free(block));
        CHECK(!arena_free(block));
    }
}

/* qemu-user accepts the advice and does nothing. */
static bool holes_can_be_punched(void)
{
    char *memory = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    *memory = 1;
    return madvise(memory, MIB, MADV_REMOVE) == 0 && *memory == 0;
}

RANKS_TEST(freed_pages_go_back_to_the_kernel, 1)
{
    if (!holes_can_be_punched())
        rank_skip("MADV_REMOVE has no effect here");
    const size_t idle =
        arena_resident_bytes() + 2 * SEGMENT_ALIGNMENT; /* huge pages round outward */
    char *blocks[24], *single = arena_allocate(2 * ARENA_RETAINED, 0);
    memset(single, 1, 2 * ARENA_RETAINED);
    CHECK(arena_resident_bytes() >= 2 * ARENA_RETAINED);
    CHECK(arena_free(single) && arena_resident_bytes() <= idle);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        blocks[i] = memset(arena_allocate(MIB, 0), 1, MIB);
    for (size_t i = 0; i < LENGTH(blocks); i++)
        CHECK(arena_free(blocks[i]));
    CHECK(arena_resident_bytes() <= idle + ARENA_RETAINED);
}

/* Returns whether the block still held what the round before had written. */
static bool use_and_free(size_t bytes)
{
    char *block = arena_allocate(bytes, 0);
    CHECK(block);
    const bool kept = block[0] == 1 && block[bytes - 1] == 1;
    block[0] = block[bytes - 1] = 1;
    CHECK(arena_free(block));
    return kept;
}

RANKS_TEST(a_loop_keeps_its_pages, 1)
{
    if (!holes_can_be_punched())
        rank_skip("MADV_REMOVE has no effect here");
    for (int round = 0; round < 6; round++)
        CHECK(use_and_free(3 * ARENA_RETAINED) == (round > 2));
}

RANKS_TEST(untouched_blocks_do_not_displace_retained_pages, 1)
{
    char *untouched[16], *used = memset(arena_allocate(3 * MIB, 0), 1, 3 * MIB);
    for (size_t i = 0; i < LENGTH(untouched); i++)
        untouched[i] = arena_allocate(2 * MIB, 0);
    if (arena_resident_bytes() > 5 * MIB || lseek(node.fd, 4 * MIB, SEEK_DATA) >= 0)
        rank_skip("the segment is not sparse here");
    CHECK(arena_free(used));
    for (size_t i = 0; i < LENGTH(untouched); i++)
        CHECK(arena_free(untouched[i]));
    CHECK(arena_returned_bytes() == 0 && arena_resident_bytes() >= 3 * MIB);
}

RANKS_TEST(fresh_pages_are_zeros_whatever_was_there, 1)
{
    if (!holes_can_be_punched())
        rank_skip("MADV_REMOVE has no effect here");
    for (int step = 0; step < 300; step++) {
        const size_t bytes = 1 + draw((size_t)2 << draw(23));
        char *block = arena_allocate_as(bytes, 0, ARENA_FRESH_PAGES);
        describe("step %d: %zu bytes", step, bytes);
        CHECK(block && *block == 0 && memcmp(block, block + 1, bytes - 1) == 0);
        memset(block, 1, bytes);
        if (step % 2) /* locked pages are given back in another way */
            mlock(block, bytes);
        CHECK(arena_free(block));
    }
}

RANKS_TEST(zeros_that_a_loop_never_touches_get_no_pages, 1)
{
    enum { BYTES = 1 << 20, UNTOUCHED_ROUNDS = 4 };
    if (!holes_can_be_punched())
        rank_skip("MADV_REMOVE has no effect here");
    for (int round = 0; round < 2 * UNTOUCHED_ROUNDS; round++) {
        const size_t before = arena_resident_bytes();
        char *block = heap_allocate_zeros(BYTES, 0, ARENA_HEAP);
        describe("round %d", round);
        CHECK(block && (round == 0 || arena_resident_bytes() == before));
        if (round >= UNTOUCHED_ROUNDS) {
            CHECK(*block == 0 && memcmp(block, block + 1, BYTES - 1) == 0);
            block[BYTES - 1 - round] = 1;
        }
        heap_free_zeros(block, BYTES);
    }
}

RANKS_TEST(an_offset_means_the_same_byte_to_every_rank, 3)
{
    uint64_t offsets[MOST_RANKS];
    int *mine = arena_allocate(sizeof *mine, 0);
    *mine = 100 + my_rank;
    exchange(node_offset(mine), offsets);
    for (int rank = 0; rank < rank_count; rank++) {
        int *theirs = node_at(offsets[rank]);
        node_forget(theirs, sizeof *theirs);
        CHECK(*theirs == 100 + rank && node_header(rank)->world_rank == rank);
        CHECK(arena_contains(theirs) == (rank == my_rank));
    }
    const size_t all = node.bytes;
    CHECK((uintptr_t)node.base % SEGMENT_ALIGNMENT == 0);
    CHECK(node_holds(all - 8, 8) && !node_holds(all - 8, 9) && !node_holds(8, SIZE_MAX));
}

RANKS_TEST(a_forked_child_has_its_own_heap_and_shares_the_rest, 1)
{
    enum { BLOCKS = 3 };
    static const size_t lengths[BLOCKS] = {4, 5000, 6 << 20};
    volatile char *heap[BLOCKS], *shared[BLOCKS];
    int status;
    fork_watch();
    for (int i = 0; i < BLOCKS; i++) {
        heap[i] = (char *)arena_allocate_as(lengths[i], 0, ARENA_HEAP) + lengths[i] - 2;
        shared[i] = arena_allocate_as(lengths[i], 0, ARENA_FRESH_PAGES);
        heap[i][0] = heap[i][1] = 1;
    }
    const pid_t child = fork();
    for (int i = 0; i < BLOCKS; i++) {
        heap[i][child == 0] = 2;
        shared[i][child == 0] = 1;
        while (!shared[i][child != 0])
            sched_yield();
        CHECK(heap[i][child != 0] == 1);
    }
    if (child == 0)
        _exit(!arena_free((char *)heap[2] + 2 - lengths[2]));
    CHECK(waitpid(child, &status, 0) == child && status == 0 && heap[2][0] == 2);
}

RANKS_TEST(a_segment_with_another_token_is_refused, 1)
{
    struct segment_address addresses[2];
    node_detach();
    CHECK(!node_prepare(&addresses[0], 0));
    addresses[1] = addresses[0];
    addresses[1].token++;
    const char *problem = node_attach(addresses, 2, 0);
    CHECK(problem && strstr(problem, "PID namespace"));
    node_detach();
    CHECK(!arena_allocate(1, 0));
    CHECK(!node_prepare(&addresses[0], 0) && !node_attach(addresses, 1, 0));
}

RUN_TESTS(cmocka_unit_test(blocks_are_aligned_apart_and_kept),
          cmocka_unit_test(a_block_is_given_out_in_the_closest_view_that_holds_it),
          cmocka_unit_test(freed_neighbours_join_into_the_whole_arena),
          cmocka_unit_test(an_eighth_is_kept_for_essential_blocks),
          cmocka_unit_test(the_file_is_only_as_long_as_its_blocks_need),
          cmocka_unit_test(a_loop_keeps_its_pages),
          cmocka_unit_test(untouched_blocks_do_not_displace_retained_pages),
          cmocka_unit_test(fresh_pages_are_zeros_whatever_was_there),
          cmocka_unit_test(a_loop_leaves_the_file_at_one_length),
          cmocka_unit_test(zeros_that_a_loop_never_touches_get_no_pages),
          cmocka_unit_test(only_allocated_blocks_can_be_freed),
          cmocka_unit_test(freed_pages_go_back_to_the_kernel),
          cmocka_unit_test(an_offset_means_the_same_byte_to_every_rank),
          cmocka_unit_test(a_forked_child_has_its_own_heap_and_shares_the_rest),
          cmocka_unit_test(a_segment_with_another_token_is_refused))
