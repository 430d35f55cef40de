/* Huge pages: the kernel's settings from made-up files, and what blocks get on this kernel. */
#include "shm/huge.h"
#include "ranks.h"
#include "shm/heap.h"

#include <sys/mman.h>
#include <unistd.h>

static void assert_policy(enum huge_access heap, enum huge_access shared)
{
    const struct huge_policy policy = huge_policy_read(".");
    assert_int_equal(policy.heap, heap);
    assert_int_equal(policy.shared, shared);
}

TEST(the_policy_follows_the_kernels_settings)
{
    assert_policy(HUGE_NEVER, HUGE_NEVER);
    write_file("hpage_pmd_size", "2097152\n");
    write_file("enabled", "[always] madvise never\n");
    write_file("shmem_enabled", "always within_size advise [never] deny force\n");
    assert_policy(HUGE_ALWAYS, HUGE_BY_COLLAPSE);
    write_file("enabled", "always madvise [never]\n");
    assert_policy(HUGE_NEVER, HUGE_NEVER);
    write_file("enabled", "always [madvise] never\n");
    write_file("shmem_enabled", "always [within_size] advise never deny force\n");
    write_file("hugepages-2048kB/shmem_enabled", "always [inherit] within_size advise never\n");
    assert_policy(HUGE_BY_ADVICE, HUGE_ALWAYS);
    write_file("hugepages-2048kB/shmem_enabled", "always inherit within_size [advise] never\n");
    assert_policy(HUGE_BY_ADVICE, HUGE_BY_ADVICE);
    write_file("shmem_enabled", "always within_size advise never [deny] force\n");
    assert_policy(HUGE_BY_ADVICE, HUGE_NEVER);
    write_file("hpage_pmd_size", "536870912\n");
    assert_policy(HUGE_NEVER, HUGE_NEVER);
}

/* Finds a line about the mapping that holds an address. */
static const char *mapping_says(const void *address, const char *key)
{
    static char line[512];
    bool inside = false, found = false;
    FILE *file = fopen("/proc/self/smaps", "r");
    CHECK(file);
    while (!found && fgets(line, sizeof line, file)) {
        char *end;
        const uintptr_t from = strtoull(line, &end, 16);
        if (*end == '-')
            inside = from <= (uintptr_t)address && (uintptr_t)address < strtoull(end + 1, NULL, 16);
        found = inside && strncmp(line, key, strlen(key)) == 0;
    }
    fclose(file);
    return found ? line + strlen(key) : "";
}

static size_t huge_bytes_around(const void *address)
{
    return strtoull(mapping_says(address, "ShmemPmdMapped:"), NULL, 10) * KIB;
}

/* Makes the library act as on the usual system, if this kernel can play the part. */
static void require_collapse(void)
{
    const bool is_off = huge_policy()->shared == HUGE_BY_COLLAPSE;
    char *block = arena_allocate_as(4 * ARENA_RETAINED, 0, ARENA_HEAP);
    if (!is_off || !huge_populate(block, 4 * ARENA_RETAINED) || huge_bytes_around(block) == 0)
        rank_skip("needs MADV_COLLAPSE, free huge pages, and shmem_enabled=never");
    CHECK(arena_free(block));
    huge_policy()->heap = HUGE_ALWAYS;
}

RANKS_TEST(long_blocks_of_the_programs_start_at_a_huge_page, 1)
{
    CHECK(heap_allocate(5000, 0));
    CHECK((uintptr_t)heap_allocate(HUGE_PAGE + 1, 0) % HUGE_PAGE == 0);
    CHECK((uintptr_t)arena_allocate_as(HUGE_PAGE, 0, ARENA_FRESH_PAGES) % HUGE_PAGE == 0);
}

RANKS_TEST(advice_is_given_only_where_the_heap_has_huge_pages, 1)
{
    if (access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0 ||
        !*mapping_says(node.base, "VmFlags:") ||
        !strstr(mapping_says(node.base, "VmFlags:"), " dd"))
        rank_skip("the kernel has no huge pages, or an emulator drops advice");
    *huge_policy() = (struct huge_policy){HUGE_BY_ADVICE, HUGE_BY_ADVICE};
    CHECK(!strstr(mapping_says(heap_allocate(HUGE_PAGE, 0), "VmFlags:"), " hg"));
    huge_policy()->heap = HUGE_ALWAYS;
    CHECK(strstr(mapping_says(heap_allocate(HUGE_PAGE, 0), "VmFlags:"), " hg"));
    CHECK(!strstr(mapping_says(heap_allocate(HUGE_PAGE / 2, 0), "VmFlags:"), " hg"));
}

RANKS_TEST(touched_memory_gets_huge_pages_and_no_more_memory, 1)
{
    const size_t bytes = 2 * HUGE_PAGE + MIB;
    require_collapse();
    const size_t before = arena_resident_bytes();
    char *block = arena_allocate_as(bytes, 0, ARENA_FRESH_PAGES);
    node_touch(block, bytes);
    CHECK(huge_bytes_around(block) == 2 * HUGE_PAGE && arena_resident_bytes() == before + bytes);
    CHECK(*block == 0 && memcmp(block, block + 1, bytes - 1) == 0);
}

RANKS_TEST(a_window_moves_only_the_parts_that_hold_data, 1)
{
    require_collapse();
    const size_t before = arena_resident_bytes();
    char *block = heap_allocate(6 * HUGE_PAGE, 0);
    CHECK(arena_resident_bytes() == before);
    block[HUGE_PAGE + 5000] = 1;
    block[5 * HUGE_PAGE - 1] = 2;
    heap_expose(block, 6 * HUGE_PAGE);
    CHECK(huge_bytes_around(block) == 2 * HUGE_PAGE);
    CHECK(arena_resident_bytes() == before + 2 * HUGE_PAGE);
    CHECK(block[HUGE_PAGE + 5000] == 1 && block[5 * HUGE_PAGE - 1] == 2);
}

/* Returns how much of the block had pages when it was allocated. */
static size_t cycle(size_t bytes, size_t used)
{
    char *block = heap_allocate(bytes, 0);
    const size_t resident = arena_resident_bytes();
    memset(block, 1, used);
    CHECK(heap_free(block));
    return resident - arena_resident_bytes();
}

RANKS_TEST(a_loop_gets_back_at_once_only_what_it_has_used, 1)
{
    const size_t bytes = 2 * ARENA_MOST_RETAINED;
    attach_alone(4 * bytes);
    require_collapse();
    node_header(0)->place.numa = 0;
    CHECK(cycle(bytes, MIB) == 0 && cycle(bytes, bytes) == 0);
    size_t given = cycle(bytes, 0);
    CHECK(given > bytes / 2 && given < bytes);
    for (size_t less; given > 0; given = less)
        CHECK((less = cycle(bytes, 0)) < given);
}

RUN_TESTS(scratch_test(the_policy_follows_the_kernels_settings),
          cmocka_unit_test(long_blocks_of_the_programs_start_at_a_huge_page),
          cmocka_unit_test(advice_is_given_only_where_the_heap_has_huge_pages),
          cmocka_unit_test(touched_memory_gets_huge_pages_and_no_more_memory),
          cmocka_unit_test(a_window_moves_only_the_parts_that_hold_data),
          cmocka_unit_test(a_loop_gets_back_at_once_only_what_it_has_used))
