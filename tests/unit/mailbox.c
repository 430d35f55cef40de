/* Work that a waiting rank does on its private memory for others. */
#include "atomics/mailbox.h"
#include "p2p/helper.h"
#include "ranks.h"
#include "shm/wait.h"

static const struct insistence at_once;

/* `count` remote ops that each fetch a word and add one to it. Returns their length. */
static size_t write_increments(struct remote_op *list, uint64_t address, int count)
{
    struct remote_op *remote_op = list;
    for (int i = 0; i < count; i++, remote_op = remote_op_after(remote_op)) {
        *remote_op = (struct remote_op){.address = address,
                                        .bytes = 8,
                                        .count = 1,
                                        .action = ACTION_FETCH_UPDATE,
                                        .element = ELEMENT_INT64,
                                        .op = OP_SUM};
        memcpy(remote_op + 1, &(int64_t){1}, 8);
    }
    return (size_t)((char *)remote_op - (char *)list);
}

RANKS_TEST(a_list_that_nobody_takes_is_taken_back, 2)
{
    if (peer_of(1) == peer_of(0))
        rank_skip("a thread would serve its own list");
    struct remote_op *list = arena_allocate(KIB, 0);
    int64_t counter = 0;
    const size_t bytes = write_increments(list, value_of(0, (uintptr_t)&counter), 1);
    for (int patient = 0; my_rank == 1 && patient < 2; patient++)
        CHECK(mailbox_send(0, list, bytes, &(struct insistence){.patience = patient ? 30000 : 0}) ==
              UNDELIVERED);
    meet();
    mailbox_listen();
    for (int i = 0; i < 3; i++)
        polling_failed();
    CHECK(counter == 0);
}

RANKS_TEST(a_sender_serves_its_own_mailbox_meanwhile, 1)
{
    struct remote_op *list = arena_allocate(KIB, 0);
    int64_t counter = 40, fetched;
    for (int count = 1; count <= 2; count++) {
        const size_t bytes = write_increments(list, (uintptr_t)&counter, count);
        CHECK(mailbox_send(0, list, bytes, &at_once) == DELIVERED);
        memcpy(&fetched, remote_op_result(list), sizeof fetched);
        CHECK(fetched == counter - count);
    }
    CHECK(counter == 43);
}

RANKS_TEST(a_list_is_carried_out_once_if_delivered_and_otherwise_not_at_all, 3)
{
    enum { INCREMENTS = 30000, TIME = 300000000 }; /* whichever comes first on a busy machine */
    keep_others_off_rank_0s_core();
    _Atomic int *senders_done = shared_zeros(sizeof *senders_done);
    struct remote_op *list = arena_allocate(KIB, 0);
    int64_t counter = 0, last = -1;
    uint64_t added = 0, all_added[MOST_RANKS];
    const uint64_t address = value_of(0, (uintptr_t)&counter);
    const uint64_t end = nanoseconds() + TIME;
    mailbox_listen();
    while (my_rank == 0 && *senders_done < rank_count - 1)
        progress_run(PROGRESS_URGENT);
    for (int attempt = 0; my_rank > 0 && added < INCREMENTS && (!added || nanoseconds() < end);
         attempt++) {
        const int count = attempt % 2 ? 1 : 5; /* in the mailbox's line, or not */
        const enum delivery delivery =
            mailbox_send(0, list, write_increments(list, address, count), &at_once);
        CHECK(delivery != RECIPIENT_DIED);
        const struct remote_op *remote_op = list;
        for (int i = 0; delivery == DELIVERED && i < count;
             i++, remote_op = remote_op_after(remote_op)) {
            int64_t fetched;
            memcpy(&fetched, remote_op_result(remote_op), sizeof fetched);
            CHECK(i == 0 ? fetched > last : fetched == last + 1);
            last = fetched;
            added++;
        }
    }
    *senders_done += my_rank > 0;
    exchange(added, all_added);
    CHECK(my_rank > 0 || (uint64_t)counter == all_added[1] + all_added[2]);
}

/* The pauses let the helper fall asleep, or catch it on its way there. */
RANKS_TEST(the_helper_answers_every_ring, 3)
{
    enum { INCREMENTS = 1000 };
    if (peer_of(1) == peer_of(0))
        rank_skip("a thread would serve its own list");
    struct remote_op *list = arena_allocate(KIB, 0);
    int64_t counter = 0;
    mailbox_listen();
    CHECK(my_rank > 0 || helper_start());
    const uint64_t address = value_of(0, (uintptr_t)&counter);
    for (int i = 0; my_rank > 0 && i < INCREMENTS; i++) {
        const struct insistence insistence = {ENDLESS, .rings = true, .keeps_helper = i % 2};
        CHECK(mailbox_send(0, list, write_increments(list, address, 1), &insistence) == DELIVERED);
        for (const uint64_t end = nanoseconds() + draw(40000); nanoseconds() < end;)
            continue;
    }
    meet();
    helper_stop();
    CHECK(my_rank > 0 || counter == (int64_t)2 * INCREMENTS);
}

RANKS_TEST(an_origin_without_another_way_learns_that_the_owner_has_died, 2)
{
    if (peer_of(1) == peer_of(0))
        rank_skip("a thread cannot die alone");
    struct remote_op *list = arena_allocate(KIB, 0);
    if (my_rank == 0)
        die();
    CHECK(mailbox_send(0, list, write_increments(list, 0, 1),
                       &(struct insistence){ENDLESS, .rings = true}) == RECIPIENT_DIED);
}

RANKS_TEST(an_origin_learns_that_another_has_died_in_the_mailbox, 3)
{
    if (peer_of(1) == peer_of(0))
        rank_skip("a thread cannot die alone");
    const struct insistence insistence = {ENDLESS, .rings = true};
    _Atomic bool *told = shared_zeros(sizeof *told);
    struct remote_op *list = arena_allocate(KIB, 0);
    const size_t bytes = write_increments(list, 0, 1);
    CHECK(my_rank != 1 || mailbox_post(0, list, bytes, &insistence) == DELIVERED);
    meet();
    if (my_rank == 1)
        die();
    if (my_rank == 2) {
        CHECK(mailbox_post(0, list, bytes, &insistence) == RECIPIENT_DIED);
        CHECK(waiting_dead_rank() == 1);
        *told = true;
    }
    AWAIT(*told);
}

RUN_TESTS(cmocka_unit_test(an_origin_learns_that_another_has_died_in_the_mailbox),
          cmocka_unit_test(the_helper_answers_every_ring),
          cmocka_unit_test(an_origin_without_another_way_learns_that_the_owner_has_died),
          cmocka_unit_test(a_list_that_nobody_takes_is_taken_back),
          cmocka_unit_test(a_sender_serves_its_own_mailbox_meanwhile),
          cmocka_unit_test(a_list_is_carried_out_once_if_delivered_and_otherwise_not_at_all))
