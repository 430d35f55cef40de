/* Long puts and gets on a peer's private memory, whose owner helps for a while or not at all. */
#include "atomics/long_copy.h"
#include "atomics/mailbox.h"
#include "ranks.h"

#include <limits.h>

enum { OWNER, ORIGIN };
enum { MOST = (9 << 20) + 3, MARGIN = 24, GUARD = 0x5a };
static const size_t lengths[] = {LONG_COPY, LONG_COPY + 1, 50001, (64 << 10) - 1, 64 << 10, MOST};

struct rig {
    unsigned char *own, *room;
    char *owners;
    _Atomic int *copies_done;
    int copies;
};

static struct rig rig_open(void)
{
    if (my_rank == ORIGIN && !remote_probe(OWNER, true))
        rank_skip("process_vm_readv is not allowed here");
    static unsigned char own[MOST + 2 * MARGIN]; /* ranks are processes here */
    struct rig rig = {.own = own, .room = arena_allocate(LONG_COPY_ROOM, 0)};
    rig.owners = (char *)(uintptr_t)value_of(OWNER, (uintptr_t)rig.own);
    rig.copies_done = shared_zeros(sizeof *rig.copies_done);
    mailbox_listen();
    return rig;
}

/* The owner looks at its mailbox until it has been asked `answers` times. Returns how often. */
static int copy_once(struct rig *rig, enum direction direction, size_t bytes, int answers)
{
    const bool is_source = my_rank == (direction == WRITING ? ORIGIN : OWNER);
    const size_t salt = (size_t)++rig->copies;
    unsigned char *data = rig->own + MARGIN;
    int answered = 0;
    describe("direction %d, %zu bytes, %d answers", direction, bytes, answers);
    memset(rig->own, is_source ? 0 : GUARD, bytes + 2 * MARGIN);
    for (size_t i = 0; is_source && i < bytes; i += 61)
        data[i] = (unsigned char)(scramble(i + salt) | 1);
    if (my_rank == OWNER)
        progress_run(PROGRESS_URGENT); /* it is no longer absent */
    meet();
    if (my_rank == ORIGIN) {
        CHECK(long_copy(OWNER, direction, (char *)data, rig->owners + MARGIN, bytes, rig->room) ==
              FAULT_NONE);
        ++*rig->copies_done;
    }
    while (*rig->copies_done < rig->copies)
        answered += answered < answers && progress_run(PROGRESS_URGENT);
    for (size_t i = 0; i < bytes; i++)
        CHECK(data[i] == (i % 61 ? 0 : (unsigned char)(scramble(i + salt) | 1)));
    CHECK(is_source || (data[-1] == GUARD && data[bytes] == GUARD));
    return (int)value_of(OWNER, (uint64_t)answered);
}

RANKS_TEST(a_copy_is_whole_wherever_the_owner_stops_helping, 2)
{
    struct rig rig = rig_open();
    for (enum direction direction = READING; direction <= WRITING; direction++)
        for (size_t i = 0; i < LENGTH(lengths); i++)
            for (int answers = lengths[i] == MOST; answers < (lengths[i] == MOST ? 2 : 6);
                 answers++)
                copy_once(&rig, direction, lengths[i], answers);
}

/* On a busy machine the two may seldom run at the same time. */
static void copy_until_helped(struct rig *rig, enum direction direction, size_t bytes, int lists)
{
    keep_others_off_rank_0s_core();
    for (int tries = 0; copy_once(rig, direction, bytes, INT_MAX) < lists; tries++)
        CHECK(tries < 10000);
}

RANKS_TEST(a_waiting_owner_takes_every_piece_or_its_half, 2)
{
    struct rig rig = rig_open();
    for (enum direction direction = READING; direction <= WRITING; direction++) {
        copy_until_helped(&rig, direction, 48 * KIB, 4);
        copy_until_helped(&rig, direction, 256 * KIB, 1);
    }
}

RANKS_TEST(the_origin_copies_the_half_that_the_kernel_refuses_the_owner, 2)
{
    struct rig rig = rig_open();
    if (my_rank == ORIGIN)
        node_header(ORIGIN)->pid = INT_MAX;
    for (enum direction direction = READING; direction <= WRITING; direction++)
        copy_until_helped(&rig, direction, 256 * KIB, 1);
}

RUN_TESTS(cmocka_unit_test(a_copy_is_whole_wherever_the_owner_stops_helping),
          cmocka_unit_test(a_waiting_owner_takes_every_piece_or_its_half),
          cmocka_unit_test(the_origin_copies_the_half_that_the_kernel_refuses_the_owner))
