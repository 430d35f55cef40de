/* Short and long updates of the same memory. */
#include "atomics/gate.h"
#include "atomics/access.h"
#include "ranks.h"

#include "atomics/perform.h"
#include "p2p/helper.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static uint64_t stripe_bit(uintptr_t address)
{
    return (uint64_t)1 << address / STRIPE_BYTES % STRIPES;
}

TEST(stripes_are_those_of_the_bytes)
{
    for (int round = 0; round < 3000; round++) {
        const uintptr_t start = (1 << 30) + draw(200) * STRIPE_BYTES + draw(3) - 1;
        const size_t bytes = larger(draw(draw(2) ? 3 : 70) * STRIPE_BYTES + draw(3), 1);
        const struct runs runs = {(char *)start, bytes, 1 + draw(80),
                                  (ptrdiff_t)draw(8 * STRIPE_BYTES) - 4 * STRIPE_BYTES};
        uint64_t expected = 0;
        for (size_t i = 0; i < runs.count; i++) {
            const uintptr_t run = start + i * (size_t)runs.stride;
            for (size_t at = 0; at < bytes; at += STRIPE_BYTES)
                expected |= stripe_bit(run + at);
            expected |= stripe_bit(run + bytes - 1);
            if (i == 0)
                assert_int_equal(stripes_of(runs.start, bytes), expected);
        }
        assert_int_equal(stripes_of_runs(&runs) & expected, expected);
    }
}

static void linger(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

RANKS_TEST(a_long_update_and_a_short_one_wait_for_each_other, 2)
{
    struct {
        _Atomic int step;
        int data;
    } *shared = shared_zeros(sizeof *shared);
    struct gate *gate = gate_of(0);
    struct stripe *stripe = &gate->stripes[3];
    if (my_rank == 1) {
        struct hazard_slot *hazard_slot = hazard_slot_claim();
        CHECK(gate_enter(hazard_slot, stripe));
        shared->step = 1;
        AWAIT(stripe->state == STRIPE_CLOSED);
        linger();
        shared->data = 1;
        gate_leave(hazard_slot);
        CHECK(gate_enter(hazard_slot, &gate->stripes[4])); /* other stripes stay open */
        gate_leave(hazard_slot);
        shared->step = 2;
        CHECK(gate_enter(hazard_slot, stripe) && shared->data == 2);
        gate_leave(hazard_slot);
    } else {
        AWAIT(shared->step == 1);
        CHECK(gate_close(gate, 1 << 3) && shared->data == 1);
        AWAIT(shared->step == 2);
        linger();
        shared->data = 2;
        gate_release(gate, 1 << 3);
    }
}

/* Rank 2 names the stripe without being a visitor, as an update does that is about to turn back. */
RANKS_TEST(a_long_update_reads_the_hazard_slots_of_visitors_only, 3)
{
    if (peer_of(1) == peer_of(0))
        rank_skip("threads are one visitor");
    struct gate *gate = gate_of(0);
    struct stripe *stripe = &gate->stripes[3];
    struct hazard_slot *hazard_slot = hazard_slot_claim();
    if (my_rank == 1) {
        CHECK(gate_enter(hazard_slot, stripe));
        gate_leave(hazard_slot);
    } else if (my_rank == 2) {
        hazard_slot->inside = node_offset(stripe);
    }
    meet();
    if (my_rank == 0) {
        CHECK(stripe->visitors[0] == 1 << 1 && gate_close(gate, 1 << 3) && !stripe->visitors[0]);
        gate_release(gate, 1 << 3);
        CHECK(gate_enter(hazard_slot, stripe));
        gate_leave(hazard_slot);
    }
    meet();
    CHECK(gate_try_enter(hazard_slot, stripe) == (my_rank == 0));
}

/* Rank 1 does what shmlane_target_enter does, in a stripe that rank 0 has opened. */
RANKS_TEST(a_long_update_waits_for_an_inline_atomic, 2)
{
    int *data = shared_zeros(sizeof *data);
    struct gate *gate = gate_of(0);
    struct stripe *stripe = &gate->stripes[3];
    struct hazard_slot *hazard_slot = hazard_slot_claim();
    if (my_rank == 0) {
        CHECK(gate_enter(hazard_slot, stripe));
        gate_leave(hazard_slot);
    } else {
        gate_admit_inline(gate);
        hazard_slot->inside = node_offset(stripe);
    }
    meet();
    if (my_rank == 0) {
        CHECK(gate_close(gate, 1 << 3) && *data == 1);
    } else {
        AWAIT(stripe->state == STRIPE_CLOSED);
        linger();
        *data = 1;
        gate_leave(hazard_slot);
    }
}

static struct access sum_into(int64_t *target, const int64_t *origin, size_t count)
{
    return (struct access){.action = ACTION_UPDATE,
                           .target = buffer_packed(target),
                           .origin = buffer_packed(origin),
                           .bytes = count * sizeof *target,
                           .op = OP_SUM,
                           .element = ELEMENT_INT64,
                           .unit = sizeof *target};
}

static void add_by_swapping(int64_t *target)
{
    int64_t operands[2], found = 0;
    struct access swap = sum_into(target, operands, 1);
    swap.action = ACTION_COMPARE_SWAP;
    swap.result = buffer_packed(&found);
    do {
        operands[0] = found + 1;
        operands[1] = found;
        CHECK(access_perform(&swap) == FAULT_NONE);
    } while (found != operands[1]);
}

RANKS_TEST(no_update_is_lost_among_short_long_and_strided_ones, 4)
{
    enum { COUNT = STRIPE_BYTES / 8 + 1000, ROUNDS = 100, HOT = 1000 };
    int64_t *counters = shared_zeros(COUNT * sizeof *counters), ones[COUNT];
    const struct layout evens = layout_of(shape_block(8), 16);
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    for (int round = my_rank; round < my_rank + ROUNDS; round++) {
        struct access access = sum_into(counters, ones, round % 2 ? COUNT / 2 : COUNT);
        access.target.layout = round % 2 ? &evens : NULL;
        access.lockfree = round % 10 == 0;
        access.indivisible = round % 10 == 3;
        CHECK(access_perform(&access) == FAULT_NONE);
        for (size_t i = 0; i < COUNT; i += HOT) {
            access = sum_into(counters + i, ones, 1);
            CHECK(access_perform(&access) == FAULT_NONE);
            add_by_swapping(counters + i);
        }
    }
    meet();
    for (size_t i = 0; i < COUNT; i++)
        CHECK(counters[i] ==
              rank_count * ((i % 2 ? ROUNDS / 2 : ROUNDS) + (i % HOT ? 0 : 2 * ROUNDS)));
    shape_release(evens.shape);
}

RANKS_TEST(an_indivisible_update_is_never_seen_in_part, 3)
{
    enum { COUNT = 3 * STRIPE_BYTES / 8 };
    int64_t *counters = shared_zeros(COUNT * sizeof *counters), ones[COUNT], seen[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ones[i] = 1;
    struct access access = sum_into(counters, ones, COUNT);
    access.action = ACTION_FETCH_UPDATE;
    access.result = buffer_packed(seen);
    access.indivisible = true;
    for (int round = 0; round < 100; round++) {
        CHECK(access_perform(&access) == FAULT_NONE);
        CHECK(seen[0] >= round && memcmp(seen, seen + 1, sizeof seen - sizeof *seen) == 0);
    }
}

/* As the shortcuts do it. */
static void add_lightly(_Atomic int64_t *counter)
{
    struct hazard_slot *hazard_slot = hazard_slot_claim();
    struct gate *gate = gate_of(0);
    struct stripe *stripe = stripe_of(gate, counter);
    if (!gate_try_enter_lightly(hazard_slot, gate, stripe)) {
        gate_count_updates(hazard_slot, gate, 0);
        CHECK(gate_enter(hazard_slot, stripe));
    }
    atomic_fetch_add(counter, 1);
    gate_leave(hazard_slot);
}

static void add_behind_the_gate(_Atomic int64_t *counter)
{
    const uint64_t stripes = stripes_of(counter, sizeof *counter);
    CHECK(gate_close(gate_of(0), stripes));
    const int64_t before = atomic_load_explicit(counter, memory_order_relaxed);
    for (int pause = 0; pause < 4; pause++)
        cpu_relax();
    atomic_store_explicit(counter, before + 1, memory_order_relaxed);
    gate_release(gate_of(0), stripes);
}

static bool is_unfenced(void)
{
    return gate_of(0)->mode.word & MODE_UNFENCED;
}

/* Gives at most so many credits, and returns how many it took. */
static int earn_mode(int most)
{
    int credits = 0;
    for (; credits < most && !is_unfenced(); credits++)
        gate_mode_credit(&gate_of(0)->mode, &hazard_slot_claim()->earner);
    return credits;
}

/* Collective. */
static void register_or_skip(bool this_rank)
{
    struct earner earner = {0};
    if (this_rank) {
        gate_mode_register();
        gate_mode_credit(&(struct gate_mode){0}, &earner);
    }
    uint64_t failed[MOST_RANKS];
    exchange(this_rank && !earner.unfenced, failed);
    for (int rank = 0; rank < rank_count; rank++)
        if (failed[rank])
            rank_skip("gates stay fenced here");
}

RANKS_TEST(short_updates_earn_the_unfenced_mode_through_the_helper, 2)
{
    _Atomic int64_t *counter = shared_zeros(sizeof *counter);
    if (peer_of(1) == peer_of(0))
        rank_skip("a rank alone on its node has no helper");
    register_or_skip(my_rank == 0); /* which shows that rank 1 can */
    if (my_rank == 1) {
        CHECK(earn_mode(1) == 1 && gate_of(0)->mode.credits == 0 && helper_start());
        int64_t updates = 0;
        for (; !is_unfenced(); updates++)
            add_lightly(counter);
        CHECK(*counter == updates);
        helper_stop();
    }
    meet();
}

RANKS_TEST(long_updates_take_the_mode_away_and_raise_its_price, 1)
{
    _Atomic int64_t *counter = shared_zeros(sizeof *counter);
    register_or_skip(true);
    add_lightly(counter);
    for (int round = 0; round < 10; round++) {
        earn_mode(2);
        CHECK(!is_unfenced());
        add_behind_the_gate(counter);
        add_lightly(counter);
    }
    for (int round = 0; round < 7; round++) {
        CHECK(earn_mode(1000) == 4 << smaller(round, 4));
        CHECK(gate_close(gate_of(0), ~stripes_of(counter, 1)) && is_unfenced()); /* all idle */
        gate_release(gate_of(0), ~stripes_of(counter, 1));
        add_behind_the_gate(counter);
        CHECK(!is_unfenced());
        add_lightly(counter);
    }
}

RANKS_TEST(no_update_is_lost_as_the_mode_comes_and_goes, 3)
{
    enum { ROUNDS = 2000 };
    struct {
        _Atomic int64_t counter;
        alignas(CACHE_LINE) _Atomic int finished;
    } *shared = shared_zeros(sizeof *shared);
    register_or_skip(true);
    int64_t updates = 0;
    for (; my_rank == 0 && shared->finished < 2; updates++)
        add_lightly(&shared->counter);
    for (; my_rank > 0 && updates < 2 * ROUNDS; updates += 2) {
        add_lightly(&shared->counter);
        earn_mode(1000);
        add_behind_the_gate(&shared->counter);
    }
    shared->finished++;
    const int64_t short_updates = (int64_t)value_of(0, (uint64_t)updates);
    CHECK(shared->counter == short_updates + 4 * ROUNDS);
    CHECK(gate_of(0)->mode.word >= MODE_ONE_REVOCATION);
}

static bool deny_membarrier(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}) ==
               0;
}

RANKS_TEST(a_rank_that_is_refused_membarrier_bars_the_mode, 2)
{
    _Atomic int64_t *counter = shared_zeros(sizeof *counter);
    register_or_skip(true);
    if (!value_of(1, my_rank == 1 && deny_membarrier()))
        rank_skip("system calls cannot be filtered");
    if (my_rank == 0) {
        add_lightly(counter);
        CHECK(earn_mode(1000) < 1000);
    }
    meet();
    if (my_rank == 1)
        add_behind_the_gate(counter);
    meet();
    CHECK(earn_mode(1000) == 1000 && gate_of(0)->mode.word == MODE_ONE_REVOCATION && *counter == 2);
}

static void *claim(void *unused)
{
    (void)unused;
    return hazard_slot_claim();
}

RANKS_TEST(a_hazard_slot_is_free_again_when_its_thread_ends, 1)
{
    const struct hazard_slot *own = hazard_slot_claim();
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        void *hazard_slot;
        CHECK(pthread_create(&thread, NULL, claim, NULL) == 0 &&
              pthread_join(thread, &hazard_slot) == 0);
        CHECK(hazard_slot && hazard_slot != own);
    }
    CHECK(hazard_slot_claim() == own && gate_of(0)->hazard_slots_used == 2);
}

RUN_TESTS(cmocka_unit_test(stripes_are_those_of_the_bytes),
          cmocka_unit_test(a_long_update_and_a_short_one_wait_for_each_other),
          cmocka_unit_test(a_long_update_reads_the_hazard_slots_of_visitors_only),
          cmocka_unit_test(a_long_update_waits_for_an_inline_atomic),
          cmocka_unit_test(no_update_is_lost_among_short_long_and_strided_ones),
          cmocka_unit_test(an_indivisible_update_is_never_seen_in_part),
          cmocka_unit_test(short_updates_earn_the_unfenced_mode_through_the_helper),
          cmocka_unit_test(long_updates_take_the_mode_away_and_raise_its_price),
          cmocka_unit_test(no_update_is_lost_as_the_mode_comes_and_goes),
          cmocka_unit_test(a_rank_that_is_refused_membarrier_bars_the_mode),
          cmocka_unit_test(a_hazard_slot_is_free_again_when_its_thread_ends))
