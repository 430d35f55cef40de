/* Long accesses to a peer's private memory, whose owner helps for a while, not at all, or by its
 * helper thread. */
#include "atomics/long_access.h"
#include "atomics/batch.h"
#include "atomics/perform.h"
#include "atomics/reach.h"
#include "p2p/helper.h"
#include "ranks.h"
#include "shm/remote.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OWNER, ORIGIN };
enum { MOST = (9 << 20) / 4 + 3, MARGIN = 6, SPREAD = 8 }; /* words */
enum { CHOSEN = WAYS };
static const size_t lengths[] = {LONG_ACCESS / 4, LONG_ACCESS / 4 + 1, 12501, 16 << 10, 40001};

/* Ranks are processes here, so each has its own. */
static uint32_t memory[MOST + 2 * MARGIN], operands[MOST], results[MOST + 1];

static void *stalling_page; /* of the operands, which holds up the origin once in each access */

/* Where the words of an access lie. */
enum pattern { CONTIGUOUS, STRIDED, INDEXED, ROWS, RECORDS, PATTERNS };
enum { PERIOD = 600 }; /* the words of one instance */

static size_t place_in_instance(enum pattern pattern, size_t word)
{
    if (pattern == INDEXED)
        return 3 * word + scramble(word) % 2;
    if (pattern == ROWS) /* of unequal lengths */
        return word + 2 * (word >= 101) + 5 * (word >= 350);
    if (pattern == RECORDS) /* two words, a gap, one word, a gap */
        return word / 3 * 5 + word % 3 + (word % 3 == 2);
    return pattern == STRIDED ? 2 * word : word;
}

static size_t extent_of(enum pattern pattern)
{
    return pattern == CONTIGUOUS ? PERIOD : SPREAD * PERIOD;
}

static size_t place_of(enum pattern pattern, size_t word)
{
    return word / PERIOD * extent_of(pattern) + place_in_instance(pattern, word % PERIOD);
}

static struct layout layout_for(enum pattern pattern)
{
    const size_t count = pattern == RECORDS ? 3 : PERIOD;
    struct shape *word = shape_block(4), *shape = shape_list(count);
    for (size_t i = 0; i < count; i++)
        shape = shape_append(shape, 4 * (ptrdiff_t)place_in_instance(pattern, i), 1, 0, word);
    shape_release(word);
    shape = shape_repeat(PERIOD / count, 20, shape_close(shape));
    return layout_of(shape, 4 * (ptrdiff_t)extent_of(pattern));
}

struct rig {
    _Atomic int *done;
    int accesses;
};

static struct rig rig_open(bool needs_kernel)
{
    if (needs_kernel && my_rank == ORIGIN && !remote_probe(OWNER))
        rank_skip("process_vm_readv is not allowed here");
    CHECK(remote_access_open());
    mailbox_listen();
    return (struct rig){.done = shared_zeros(sizeof(int))};
}

struct trial {
    enum action action;
    enum pattern pattern;
    size_t words;
    int way;
    int answers; /* how often the owner's own thread looks at its mailbox and finds something */
};

static uint32_t word_before(const struct rig *rig, size_t place)
{
    return (uint32_t)(place * 2654435761u + (size_t)rig->accesses);
}

static void issue(const struct rig *rig, const struct trial *trial)
{
    static const enum op ops[] = {OP_REPLACE, OP_NO_OP, OP_SUM, OP_SUM};
    const struct layout layout = layout_for(trial->pattern);
    const struct access access = {.action = trial->action,
                                  .peer = OWNER,
                                  .remote = true,
                                  .target = buffer_of(memory + MARGIN, 2, &layout),
                                  .origin = buffer_packed(operands),
                                  .result = buffer_packed(results),
                                  .bytes = 4 * trial->words,
                                  .op = ops[trial->action],
                                  .element = ELEMENT_UINT32,
                                  .unit = 4};
    for (size_t i = 0; i < trial->words; i++)
        operands[i] = (uint32_t)i;
    memset(results, 0, 4 * (trial->words + 1));
    if (stalling_page)
        CHECK(mprotect(stalling_page, 1, PROT_NONE) == 0);
    meet();
    struct transit *transit = transit_take();
    CHECK((trial->way == CHOSEN ? long_access(transit, &access)
                                : long_access_by(transit, &access, trial->way)) == FAULT_NONE);
    transit_return(transit);
    ++*rig->done;
    shape_release(layout.shape);
    for (size_t i = 0; action_fetches(trial->action) && i < trial->words; i++)
        CHECK(results[i] == word_before(rig, MARGIN + place_of(trial->pattern, i)));
    CHECK(results[trial->words] == 0);
}

static int own(const struct rig *rig, const struct trial *trial)
{
    const size_t end = place_of(trial->pattern, trial->words) + (size_t)2 * MARGIN;
    int answered = 0;
    for (size_t place = 0; place < end; place++)
        memory[place] = word_before(rig, place);
    progress_run(PROGRESS_URGENT); /* it is no longer absent */
    meet();
    while (*rig->done < rig->accesses)
        answered += answered < trial->answers && progress_run(PROGRESS_URGENT);
    for (size_t place = 0, i = 0; place < end; place++) {
        uint32_t expected = word_before(rig, place);
        if (i < trial->words && place == MARGIN + place_of(trial->pattern, i)) {
            if (trial->action != ACTION_GET)
                expected = (trial->action == ACTION_PUT ? 0 : expected) + (uint32_t)i;
            i++;
        }
        CHECK(memory[place] == expected);
    }
    return answered;
}

/* Returns how often the owner answered. */
static int access_once(struct rig *rig, struct trial trial)
{
    int answered = 0;
    rig->accesses++;
    describe("action %d, pattern %d, %zu words, way %d, %d answers", trial.action, trial.pattern,
             trial.words, trial.way, trial.answers);
    if (my_rank == ORIGIN)
        issue(rig, &trial);
    else
        answered = own(rig, &trial);
    return (int)value_of(OWNER, (uint64_t)answered);
}

static void access_in_every_pattern(struct rig *rig, int answers)
{
    for (enum action action = ACTION_PUT; action <= ACTION_FETCH_UPDATE; action++)
        for (enum pattern pattern = CONTIGUOUS; pattern < PATTERNS; pattern++)
            for (size_t words = 301; words < 50000; words *= 7)
                access_once(rig, (struct trial){action, pattern, words, CHOSEN, answers});
}

RANKS_TEST(a_contiguous_access_is_whole_wherever_the_owner_stops_helping, 2)
{
    struct rig rig = rig_open(true);
    for (enum action action = ACTION_PUT; action <= ACTION_FETCH_UPDATE; action++) {
        for (int way = 0; way < (action_is_atomic(action) ? WAY_IN_HALVES : WAYS); way++) {
            for (size_t i = 0; i < LENGTH(lengths); i++)
                for (int answers = 0; answers < 6; answers++)
                    access_once(&rig, (struct trial){action, CONTIGUOUS, lengths[i], way, answers});
            access_once(&rig, (struct trial){action, CONTIGUOUS, MOST, way, 1});
        }
    }
}

RANKS_TEST(an_access_with_a_layout_is_whole_wherever_the_owner_stops_helping, 2)
{
    struct rig rig = rig_open(true);
    access_in_every_pattern(&rig, 0);
    access_in_every_pattern(&rig, 2);
    access_in_every_pattern(&rig, INT_MAX);
}

/* On a busy machine the two may seldom run at the same time. */
static void access_until_helped(struct rig *rig, struct trial trial, int lists)
{
    keep_others_off_rank_0s_core();
    trial.answers = INT_MAX;
    for (int tries = 0; access_once(rig, trial) < lists; tries++)
        CHECK(tries < 10000);
}

RANKS_TEST(a_waiting_owner_takes_every_piece_or_its_half, 2)
{
    struct rig rig = rig_open(true);
    for (enum action action = ACTION_PUT; action <= ACTION_GET; action++) {
        const size_t words = action == ACTION_PUT ? 256 << 10 : 15 << 10; /* a put's are longer */
        access_until_helped(&rig, (struct trial){action, CONTIGUOUS, words, WAY_IN_TURNS, 0}, 4);
        access_until_helped(&rig, (struct trial){action, CONTIGUOUS, 64 << 10, WAY_IN_HALVES, 0},
                            1);
    }
}

static void stall(int signal_number)
{
    (void)signal_number;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    mprotect(stalling_page, 1, PROT_READ | PROT_WRITE);
}

/* These accesses fit one piece, so further lists are the rest of one that the owner has left. */
RANKS_TEST(an_access_is_whole_if_its_origin_stalls_while_it_feeds_a_piece, 2)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    struct rig rig = rig_open(true);
    if (page > 16 * KIB)
        rank_skip("a page is longer than a piece");
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall}, NULL);
    stalling_page = (void *)round_up((uintptr_t)operands + 20 * KIB, page);
    access_until_helped(&rig, (struct trial){ACTION_PUT, CONTIGUOUS, 15001, WAY_IN_TURNS, 0}, 3);
    access_until_helped(&rig, (struct trial){ACTION_UPDATE, CONTIGUOUS, 15001, WAY_IN_TURNS, 0}, 3);
    access_until_helped(&rig, (struct trial){ACTION_PUT, ROWS, 15001, CHOSEN, 0}, 3);
}

TEST(an_owner_takes_no_more_of_a_piece_than_has_been_fed)
{
    enum { WORDS = 20000, FED = 9001 };
    static struct {
        struct remote_op remote_op;
        struct piece piece;
        uint32_t data[WORDS];
    } list = {{.action = ACTION_PIECE, .element = ELEMENT_UINT32, .op = OP_REPLACE},
              {.bytes = sizeof list.data, .is_fed = true, .filled = 4 * FED},
              {0}};
    list.remote_op.address = (uintptr_t)memory;
    for (uint32_t i = 0; i < WORDS; i++)
        list.data[i] = i + 1;
    remote_op_apply(&list.remote_op, NULL);
    assert_int_equal(list.piece.bytes, 4 * FED);
    for (uint32_t i = 0; i < WORDS; i++)
        assert_int_equal(memory[i], i < FED ? i + 1 : 0);
}

RANKS_TEST(the_origin_copies_the_half_that_the_kernel_refuses_the_owner, 2)
{
    struct rig rig = rig_open(true);
    if (my_rank == ORIGIN)
        node_header(ORIGIN)->pid = INT_MAX;
    for (enum action action = ACTION_PUT; action <= ACTION_GET; action++)
        access_until_helped(&rig, (struct trial){action, CONTIGUOUS, 64 << 10, WAY_IN_HALVES, 0},
                            1);
}

RANKS_TEST(the_helper_does_what_the_kernel_refuses, 2)
{
    struct rig rig = rig_open(false);
    CHECK(my_rank == ORIGIN || helper_start());
    reach_refuse(OWNER);
    access_in_every_pattern(&rig, 0);
    helper_stop();
}

RANKS_TEST(without_the_kernel_or_room_for_a_layout_an_access_goes_run_by_run, 2)
{
    struct rig rig = rig_open(false);
    CHECK(my_rank == ORIGIN || helper_start());
    reach_refuse(OWNER);
    for (size_t bytes = 64 * MIB; bytes >= KIB; bytes /= 2)
        while (arena_allocate(bytes, 0))
            continue;
    for (enum action action = ACTION_PUT; action <= ACTION_FETCH_UPDATE; action++)
        for (enum pattern pattern = STRIDED; pattern < PATTERNS; pattern++)
            access_once(&rig, (struct trial){action, pattern, 701, CHOSEN, 0});
    helper_stop();
}

/* The kernel is believed to work but would fail, so only the helper can make the put succeed. On a
 * busy machine the origin may lose patience first. */
RANKS_TEST(the_helper_does_what_the_kernel_would_do_in_many_pieces, 2)
{
    const struct layout layout = layout_for(STRIDED);
    const struct access access = {.action = ACTION_PUT,
                                  .peer = OWNER,
                                  .remote = true,
                                  .target = buffer_of(memory, 1, &layout),
                                  .origin = buffer_packed(operands),
                                  .bytes = (size_t)4 * PERIOD,
                                  .op = OP_REPLACE,
                                  .unit = 1};
    rig_open(true);
    CHECK(my_rank == ORIGIN || helper_start());
    if (my_rank == ORIGIN) {
        CHECK(kernel_reaches(OWNER));
        node_header(OWNER)->pid = INT_MAX;
        operands[PERIOD - 1] = 7;
        for (int tries = 0; access_perform(&access) || batch_drain(OWNER, false); tries++)
            CHECK(tries < 10000);
    }
    meet();
    CHECK(my_rank == ORIGIN || memory[place_of(STRIDED, PERIOD - 1)] == 7);
    shape_release(layout.shape);
    helper_stop();
}

TEST(the_way_that_is_fastest_in_its_trials_is_chosen_most)
{
    static struct way_histories histories;
    for (enum way fastest = 0; fastest < WAYS; fastest++) {
        int chosen = 0;
        for (int call = 0; call < 4096; call++) {
            const struct way_choice choice = way_choose(&histories, ACTION_GET, 32 * KIB);
            chosen += choice.way == fastest;
            if (choice.history) /* with a lost time slice in every other trial */
                way_learn(&choice, 32 * KIB, (choice.way == fastest ? 4000 : 5000) << call % 2 * 9);
            assert_int_not_equal(way_choose(&histories, ACTION_UPDATE, MIB).way, WAY_IN_HALVES);
        }
        assert_in_range(chosen, 3900, 4095);
    }
}

RUN_TESTS(cmocka_unit_test(a_contiguous_access_is_whole_wherever_the_owner_stops_helping),
          cmocka_unit_test(an_access_with_a_layout_is_whole_wherever_the_owner_stops_helping),
          cmocka_unit_test(a_waiting_owner_takes_every_piece_or_its_half),
          cmocka_unit_test(an_access_is_whole_if_its_origin_stalls_while_it_feeds_a_piece),
          cmocka_unit_test(an_owner_takes_no_more_of_a_piece_than_has_been_fed),
          cmocka_unit_test(the_origin_copies_the_half_that_the_kernel_refuses_the_owner),
          cmocka_unit_test(the_helper_does_what_the_kernel_refuses),
          cmocka_unit_test(without_the_kernel_or_room_for_a_layout_an_access_goes_run_by_run),
          cmocka_unit_test(the_helper_does_what_the_kernel_would_do_in_many_pieces),
          cmocka_unit_test(the_way_that_is_fastest_in_its_trials_is_chosen_most))
