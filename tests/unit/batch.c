/* Accesses to a peer's private memory, and the same to shared memory, against a plain array. */
#include "atomics/batch.h"
#include "atomics/reach.h"
#include "p2p/helper.h"
#include "ranks.h"

#include "atomics/perform.h"
#include "shm/remote.h"

#include <sys/mman.h>
#include <sys/stat.h>

enum { WORDS = 40000, BETWEEN_DRAINS = 700, FETCHED_WORDS = 400000 };

static uint32_t heap[WORDS], model[WORDS], origin[WORDS];
static uint32_t fetched[FETCHED_WORDS], expected[FETCHED_WORDS];

/* `count` words from `first` on, `step` apart. */
struct words {
    ptrdiff_t first, step, count;
};

static void apply_to_model(const struct access *access, struct words words, uint32_t *old)
{
    for (ptrdiff_t i = 0; i < words.count; i++) {
        uint32_t *word = &model[words.first + i * words.step];
        if (action_fetches(access->action))
            old[i] = *word;
        if (access->action == ACTION_COMPARE_SWAP)
            *word = *word == origin[1] ? origin[0] : *word;
        else if (access->op != OP_NO_OP)
            *word = access->op == OP_SUM ? *word + origin[i] : origin[i];
    }
}

/* Most are short and close together, so that they overlap. Some take a few kilobytes, and some fill
 * several remote ops. */
static struct words draw_words(enum action action)
{
    static const ptrdiff_t steps[] = {1, 1, 2, -2};
    if (action == ACTION_COMPARE_SWAP)
        return (struct words){(ptrdiff_t)draw(60), 1, 1};
    struct words words = {(ptrdiff_t)draw(60), steps[draw(LENGTH(steps))],
                          1 + (ptrdiff_t)draw(!draw(100)  ? WORDS / 4
                                              : !draw(20) ? 2000
                                                          : 6)};
    words.first += words.step < 0 ? 2 * words.count : 0;
    return words;
}

static size_t perform_one(struct access access, size_t used)
{
    static const enum op ops[] = {OP_SUM, OP_REPLACE, OP_NO_OP};
    access.action = (enum action)draw(ACTION_COMPARE_SWAP + 1);
    access.op = access.action == ACTION_PUT ? OP_REPLACE
                : access.action == ACTION_GET
                    ? OP_NO_OP
                    : ops[draw(access.action == ACTION_FETCH_UPDATE ? 3 : 2)];
    const struct words words = draw_words(access.action);
    const struct layout layout = layout_of(shape_block(4), 4 * words.step);
    draw_bytes(origin, 4 * (size_t)words.count);
    if (access.action == ACTION_COMPARE_SWAP)
        origin[1] = model[words.first] + (uint32_t)draw(2);
    access.target = buffer_of(access.target.base + 4 * words.first, (size_t)words.count, &layout);
    access.origin = buffer_packed(origin);
    access.result = buffer_packed(fetched + used);
    access.bytes = 4 * (size_t)words.count;
    access.indivisible = access.action == ACTION_UPDATE && draw(50) == 0;
    CHECK(access_perform(&access) == FAULT_NONE);
    apply_to_model(&access, words, expected + used);
    shape_release(layout.shape);
    return used + (action_fetches(access.action) ? (size_t)words.count : 0);
}

static void perform_many(void *base, bool remote)
{
    struct access access = {
        .remote = remote, .target = buffer_packed(base), .element = ELEMENT_UINT32, .unit = 4};
    for (int round = 0; round < 6; round++) {
        size_t used = 0;
        for (int i = 0; i < BETWEEN_DRAINS && used + WORDS < FETCHED_WORDS; i++)
            used = perform_one(access, used);
        CHECK(!remote ||
              (round < 3 ? batch_drain(0, round % 2) : batches_drain(round % 2)) == FAULT_NONE);
        CHECK(memcmp(fetched, expected, used * 4) == 0);
    }
    access.action = ACTION_GET;
    access.op = OP_NO_OP;
    access.result = buffer_packed(fetched);
    for (size_t first = 0, words; first < WORDS; first += words) {
        words = smaller(WORDS - first, 512 + draw(draw(4) ? 100 : 30209));
        struct access part = access;
        part.target = buffer_from(access.target, 4 * first);
        part.result = buffer_packed(expected + first);
        part.bytes = 4 * words;
        CHECK(access_perform(&part) == FAULT_NONE);
    }
    CHECK(!remote || batch_drain(0, false) == FAULT_NONE);
    CHECK(memcmp(expected, model, sizeof model) == 0);
    access.bytes = sizeof model;
    CHECK(access_perform(&access) == FAULT_NONE);
    CHECK(!remote || batch_drain(0, false) == FAULT_NONE);
    CHECK(memcmp(fetched, model, sizeof model) == 0);
}

static void reach_rank_0(void)
{
    if (my_rank > 0 && !remote_probe(0))
        rank_skip("process_vm_readv is not allowed here");
    CHECK(remote_access_open());
}

RANKS_TEST(accesses_to_shared_memory_match_the_model, 1)
{
    perform_many(shared_zeros(sizeof model), false);
}

RANKS_TEST(accesses_through_the_kernel_keep_their_order, 2)
{
    reach_rank_0();
    if (my_rank == 1)
        perform_many(heap, true);
    meet();
}

RANKS_TEST(accesses_to_a_rank_that_listens_keep_their_order, 2)
{
    _Atomic bool *done = shared_zeros(sizeof *done);
    reach_rank_0();
    mailbox_listen();
    while (my_rank == 0 && !*done)
        progress_run(PROGRESS_URGENT);
    if (my_rank == 1)
        perform_many(heap, true);
    *done = true;
    meet();
}

RANKS_TEST(accesses_through_the_helper_keep_their_order, 2)
{
    CHECK(remote_access_open() && (my_rank > 0 || helper_start()));
    mailbox_listen();
    reach_refuse(0);
    meet();
    if (my_rank == 1)
        perform_many(heap, true);
    meet();
    helper_stop();
}

static size_t segment_length(void)
{
    struct stat status;
    CHECK(fstat(node.fd, &status) == 0);
    return (size_t)status.st_size;
}

/* The batches are told of a larger node than there is. */
RANKS_TEST(batches_for_2048_peers_are_short_and_keep_their_order, 2)
{
    const size_t before = segment_length();
    node.size = 2048;
    CHECK(remote_access_open() && segment_length() - before <= 4 * MIB);
    node.size = rank_count;
    reach_rank_0();
    if (my_rank == 1)
        perform_many(heap, true);
    meet();
}

static struct access increment(void *target)
{
    static const uint32_t one = 1;
    return (struct access){.action = ACTION_UPDATE,
                           .remote = true,
                           .target = buffer_packed(target),
                           .origin = buffer_packed(&one),
                           .bytes = 4,
                           .op = OP_SUM,
                           .element = ELEMENT_UINT32,
                           .unit = 4};
}

RANKS_TEST(the_owner_and_its_peers_lose_no_update_to_private_memory, 3)
{
    enum { ROUNDS = 1000 };
    reach_rank_0();
    mailbox_listen();
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        const struct access access = increment(heap);
        CHECK((my_rank > 0 ? access_perform(&access)
                           : access_update_run(0, ELEMENT_UINT32, OP_SUM, 4, access.target.base,
                                               access.origin.base, NULL, 4)) == FAULT_NONE);
        CHECK(batch_drain(0, false) == FAULT_NONE);
        polling_tick();
    }
    meet();
    CHECK(my_rank > 0 || heap[0] == 3 * ROUNDS);
}

RANKS_TEST(memory_that_is_gone_is_a_fault_and_the_next_batch_works, 2)
{
    reach_rank_0();
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct access bad = increment((void *)(uintptr_t)value_of(0, (uintptr_t)page));
    const struct access good = increment(heap);
    if (my_rank == 1) {
        CHECK(access_perform(&bad) == FAULT_NONE && batch_drain(0, false) == FAULT_UNREACHABLE);
        CHECK(access_perform(&good) == FAULT_NONE && batch_drain(0, false) == FAULT_NONE);
    }
    meet();
    CHECK(heap[0] == (my_rank == 0));
}

RUN_TESTS(cmocka_unit_test(accesses_to_shared_memory_match_the_model),
          cmocka_unit_test(accesses_through_the_kernel_keep_their_order),
          cmocka_unit_test(accesses_to_a_rank_that_listens_keep_their_order),
          cmocka_unit_test(accesses_through_the_helper_keep_their_order),
          cmocka_unit_test(batches_for_2048_peers_are_short_and_keep_their_order),
          cmocka_unit_test(the_owner_and_its_peers_lose_no_update_to_private_memory),
          scratch_test(memory_that_is_gone_is_a_fault_and_the_next_batch_works))
