/* Nonblocking collectives. */
#include "cases.h"
#include "coll/payload.h"

static void run_operation(struct nbc_log *log, struct nbc_operation *operation)
{
    CHECK(nbc_log_start(log, operation));
    nbc_log_wait(log, operation);
    CHECK(operation->state == NBC_DONE);
}

static void finish_case(struct nbc_log *log, struct nbc_operation *operation,
                        struct reduction_case *one)
{
    AWAIT(nbc_log_test(log, operation));
    CHECK(operation->state == NBC_DONE);
    case_check(one);
    case_close(one);
}

static void compare_with_blocking(void)
{
    struct team *team = scattered_team();
    for (uint64_t number = 0; number < 2 * METHODS; number++) {
        const struct method method = methods[number % METHODS];
        const size_t count = number < METHODS ? 5 : LEAST_CHUNK / 8 + 77;
        struct reduction_case blocking, replayed;
        case_open(&blocking, method, ROUNDING_SUM, count, number + 100 * (uint64_t)rank_count);
        case_open(&replayed, method, ROUNDING_SUM, count, blocking.number);
        force_method(team, method);
        CHECK(team_reduce(team, &blocking.what));
        run_operation(team_log(team),
                      &(struct nbc_operation){.what = replayed.what, .order = method.algorithm});
        case_check(&replayed);
        CHECK(memcmp(blocking.in, replayed.in, 2 * blocking.what.bytes) == 0);
        CHECK(memcmp(blocking.out, replayed.out, 2 * blocking.what.bytes) == 0);
        if (method.collective == COLLECTIVE_ALLREDUCE) {
            uint64_t *result = zeros(8 * count);
            buffer_read(result, &blocking.what.out, 0, 8 * count);
            const uint64_t hash = hash_bytes(HASH_START, result, 8 * count);
            CHECK(value_of(0, hash) == hash);
            free(result);
        }
        case_close(&blocking);
        case_close(&replayed);
    }
    team_leave(team);
}

TEST(an_operation_gives_the_bits_of_the_blocking_algorithm)
{
    static const int sizes[] = {1, 2, 3, 4, 7, 12};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        run_ranks(sizes[i], compare_with_blocking);
}

/* While one rank starts or finishes all its operations, the others are outside the library. */
RANKS_TEST(starting_never_waits_and_finishing_needs_no_peer, 3)
{
    enum { OPERATIONS = 200 };
    struct team *team = scattered_team();
    struct nbc_log *log = team_log(team);
    struct reduction_case *cases = zeros(OPERATIONS * sizeof *cases);
    struct nbc_operation *operations = zeros(OPERATIONS * sizeof *operations);
    for (int rank = 0; rank < rank_count; rank++, meet()) {
        for (size_t i = 0; rank == my_rank && i < OPERATIONS; i++) {
            case_open(&cases[i], methods[i % METHODS], COMPOSITION, 1 + i % 11, i);
            operations[i] = (struct nbc_operation){.what = cases[i].what, .order = ALGORITHM_FLAT};
            CHECK(nbc_log_start(log, &operations[i]));
        }
        CHECK(rank != my_rank || nbc_log_test(log, &operations[0]) == (rank == rank_count - 1));
    }
    for (int rank = 0; rank < rank_count; rank++, meet()) {
        for (size_t i = OPERATIONS; rank == my_rank && i-- > 0;) {
            CHECK(nbc_log_test(log, &operations[i]) && operations[i].state == NBC_DONE);
            case_check(&cases[i]);
            case_close(&cases[i]);
        }
        if (rank == my_rank)
            team_leave(team);
    }
    free(cases);
    free(operations);
}

static _Thread_local size_t bytes_combined;

static void add_and_count(const struct combiner *combiner, void *result, const void *left,
                          const void *right, size_t bytes)
{
    (void)combiner;
    bytes_combined += bytes;
    kernels->of[ELEMENT_UINT64][OP_SUM](result, left, right, bytes);
}

/* The ranks finish one after the other, while the rest are outside the library. */
static void finish_in_turns(void)
{
    enum { OPERATIONS = 3 * METHODS };
    struct team *team = scattered_team();
    struct nbc_log *log = team_log(team);
    struct reduction_case *cases = zeros(OPERATIONS * sizeof *cases);
    struct nbc_operation *operations = zeros(OPERATIONS * sizeof *operations);
    for (size_t i = 0; i < OPERATIONS; i++) {
        static const size_t counts[] = {2, 20, 3000};
        const struct method method = methods[i % METHODS];
        case_open(&cases[i], method, i % 4 ? WRAPPING_SUM : COMPOSITION, counts[i / METHODS], i);
        force_method(team, method);
        operations[i] = (struct nbc_operation){
            .what = cases[i].what, .order = team_reduction_algorithm(team, &cases[i].what)};
        CHECK(nbc_log_start(log, &operations[i]));
    }
    meet();
    for (int turn = 0; turn < rank_count; turn++, meet()) {
        for (size_t i = 0; (turn + 2) % rank_count == my_rank && i < OPERATIONS; i++)
            finish_case(log, &operations[i], &cases[i]);
    }
    free(cases);
    free(operations);
    team_leave(team);
}

TEST(shared_work_is_done_for_members_that_are_absent)
{
    static const int sizes[] = {3, 6, 13};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        run_ranks(sizes[i], finish_in_turns);
}

/* Summing 16 vectors takes 15 additions. The root has two children, each of which adds them for
 * itself, which makes 16. If every rank read all contributions it would be 16 times 15. */
RANKS_TEST(each_slice_of_an_allreduce_is_computed_once, 16)
{
    enum { WORDS = 4096, ROUNDS = 3 };
    static const struct combiner counting = {.custom = add_and_count, .unit = 8};
    struct team *team = team_of_all((struct place[16]){0}, TREE_FAN_IN);
    uint64_t *data = zeros(8 * WORDS), totals[MOST_RANKS], total = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t i = 0; i < WORDS; i++)
            data[i] = (i + round) << my_rank;
        struct nbc_operation operation = {.what = {.collective = COLLECTIVE_ALLREDUCE,
                                                   .combiner = &counting,
                                                   .in = buffer_packed(data),
                                                   .out = buffer_packed(data),
                                                   .bytes = 8 * WORDS,
                                                   .keep_to = 8 * WORDS,
                                                   .in_place = true,
                                                   .root = EVERYONE},
                                          .order = ALGORITHM_TREE};
        CHECK(nbc_log_start(team_log(team), &operation));
        meet();
        for (int turn = 0; turn < rank_count; turn++, meet())
            if ((turn + 5 * (int)round) % rank_count == my_rank)
                nbc_log_wait(team_log(team), &operation);
        for (uint64_t i = 0; i < WORDS; i++)
            CHECK(data[i] == (i + round) * 0xffff);
    }
    exchange(bytes_combined, totals);
    for (int rank = 0; rank < rank_count; rank++)
        total += totals[rank];
    CHECK(total == (uint64_t)ROUNDS * 16 * 8 * WORDS);
    free(data);
    team_leave(team);
}

/* Without a spill route, a start past the budget fails. Each log is used only once. */
static void use_many_logs_once(void)
{
    enum { BYTES = MIB, LOGS = PAYLOAD_BUDGET / BYTES + 4 };
    struct team *team = scattered_team();
    struct nbc_log *branches[LOGS];
    size_t *data = zeros(BYTES);
    for (size_t i = 0; i < LOGS; i++) {
        data[0] = my_rank == 0 ? i : SIZE_MAX;
        CHECK((branches[i] = nbc_log_branch(team)));
        run_operation(branches[i], &(struct nbc_operation){.what = {.collective = COLLECTIVE_BCAST,
                                                                    .out = buffer_packed(data),
                                                                    .bytes = BYTES},
                                                           .order = ALGORITHM_TREE});
        CHECK(data[0] == i);
    }
    for (size_t i = 0; i < LOGS; i++)
        nbc_log_leave(branches[i]);
    free(data);
    team_leave(team);
}

TEST(idle_logs_give_their_payloads_back_when_the_budget_is_spent)
{
    run_ranks(3, use_many_logs_once);
}

/* Each batch takes most of the budget in short blocks, and there is no spill route. */
RANKS_TEST(a_batch_that_has_ended_leaves_its_budget_to_the_next, 2)
{
    enum { BYTES = 7 << 10 };
    const size_t count = payload_budget() / BYTES * 2 / 3;
    struct team *team = scattered_team();
    struct nbc_operation *operations = zeros(count * sizeof *operations);
    size_t *data = zeros(BYTES);
    for (size_t batch = 1; batch <= 3; batch++, meet()) {
        data[0] = my_rank == 0 ? batch : 0;
        for (size_t i = 0; i < count; i++) {
            operations[i] = (struct nbc_operation){.what = {.collective = COLLECTIVE_BCAST,
                                                            .out = buffer_packed(data),
                                                            .bytes = BYTES}};
            CHECK(nbc_log_start(team_log(team), &operations[i]));
        }
        nbc_log_wait(team_log(team), &operations[count - 1]);
        CHECK(data[0] == batch);
    }
    free(data);
    free(operations);
    team_leave(team);
}

RANKS_TEST(a_length_that_differs_fails_a_shared_operation_on_every_rank, 7)
{
    struct team *team = scattered_team();
    for (uint64_t round = 0; round < 4; round++) {
        struct reduction_case one;
        const bool differs = round % 2 == 0;
        case_open(&one, (struct method){COLLECTIVE_ALLREDUCE, ALGORITHM_TREE}, WRAPPING_SUM,
                  differs && my_rank == 5 ? 1 + 1000 * round : 300, round);
        struct nbc_operation operation = {.what = one.what, .order = ALGORITHM_TREE};
        CHECK(nbc_log_start(team_log(team), &operation));
        nbc_log_wait(team_log(team), &operation);
        CHECK(operation.state == (differs ? NBC_MISFIT : NBC_DONE));
        if (!differs)
            case_check(&one);
        case_close(&one);
    }
    team_leave(team);
}

/* Together the payloads would overflow the segment several times. */
RANKS_TEST(records_are_reused_once_everybody_has_read_them, 2)
{
    enum { BYTES = MIB };
    struct team *team = scattered_team();
    size_t *data = zeros(BYTES);
    for (size_t round = 0; round < node.segment_bytes / BYTES + 20; round++) {
        data[0] = my_rank == 0 ? round : SIZE_MAX;
        run_operation(team_log(team),
                      &(struct nbc_operation){.what = {.collective = COLLECTIVE_BCAST,
                                                       .out = buffer_packed(data),
                                                       .bytes = BYTES}});
        CHECK(data[0] == round);
    }
    free(data);
    team_leave(team);
}

RANKS_TEST(branches_may_be_started_in_any_order, 3)
{
    enum { BRANCHES = 3 };
    struct team *team = scattered_team();
    struct nbc_log *branches[BRANCHES];
    for (int i = 0; i < BRANCHES; i++)
        CHECK((branches[i] = nbc_log_branch(team)));
    for (int round = 0; round < 20; round++) {
        struct nbc_operation operations[BRANCHES];
        int mine[BRANCHES], all[BRANCHES][MOST_RANKS] = {0};
        for (int step = 0; step < BRANCHES; step++) {
            const int i = (step + my_rank + round) % BRANCHES;
            mine[i] = 100 * round + 10 * i + my_rank;
            operations[i] = (struct nbc_operation){.what = {.collective = COLLECTIVE_ALLGATHER,
                                                            .in = buffer_packed(&mine[i]),
                                                            .out = buffer_packed(all[i]),
                                                            .bytes = sizeof(int)}};
            CHECK(nbc_log_start(branches[i], &operations[i]));
        }
        for (int i = 0; i < BRANCHES; i++) {
            nbc_log_wait(branches[i], &operations[i]);
            for (int rank = 0; rank < rank_count; rank++)
                CHECK(all[i][rank] == 100 * round + 10 * i + rank);
        }
    }
    for (int i = 0; i < BRANCHES; i++)
        nbc_log_leave(branches[i]);
    team_leave(team);
}

static bool same_signature(const void *signature, const void *other)
{
    return memcmp(signature, other, SIGNATURE_BYTES) == 0;
}

RANKS_TEST(a_signature_that_differs_fails_that_operation_alone_on_every_rank, 3)
{
    struct team *team = scattered_team();
    char signature[SIGNATURE_BYTES] = {my_rank == 1 ? 'x' : 'a'};
    int data = my_rank;
    struct nbc_operation operation = {.what = {.collective = COLLECTIVE_BCAST,
                                               .out = buffer_packed(&data),
                                               .bytes = sizeof data,
                                               .root = 2},
                                      .signature = signature,
                                      .match = same_signature};
    CHECK(nbc_log_start(team_log(team), &operation));
    nbc_log_wait(team_log(team), &operation);
    CHECK(operation.state == NBC_MISMATCHED && data == my_rank);
    CHECK(operation.other_rank == (my_rank != 1) &&
          operation.other_signature[0] == (my_rank == 1 ? 'a' : 'x'));
    signature[0] = 'a';
    run_operation(team_log(team), &operation);
    CHECK(data == 2);
    team_leave(team);
}

/* A route through shared memory: each rank appends its messages to a list that all can read. The
 * reserve of the segment holds them. */
enum { MOST_SPILLED = 100 };
static _Thread_local struct outbox {
    _Atomic int count;
    uint64_t messages[MOST_SPILLED];
} * outboxes;
static _Thread_local int taken[MOST_RANKS], messages_held;

static void *allocate_message(size_t bytes, int members)
{
    CHECK(members == rank_count);
    messages_held++;
    return arena_allocate_as(bytes, CACHE_LINE, ARENA_ESSENTIAL);
}

static void send_message(void *message, const struct team_topology *topology, int tag)
{
    struct outbox *own = &outboxes[topology->rank];
    CHECK(tag == 0 && own->count < MOST_SPILLED);
    own->messages[own->count] = node_offset(message);
    own->count++;
}

/* Every message takes two calls to arrive. */
static void *receive_message(int peer, int tag, void **arriving)
{
    void *message = *arriving;
    CHECK(tag == 0 && taken[peer] < outboxes[peer].count + (message != NULL));
    *arriving = message ? NULL : node_at(outboxes[peer].messages[taken[peer]++]);
    messages_held += message != NULL;
    return message;
}

static void release_message(void *message)
{
    CHECK(message && messages_held-- > 0);
}

struct hoard { /* the start of a payload that is held only to use up the budget */
    struct hoard *next;
    size_t bytes;
};

static struct hoard *exhaust_budget(void)
{
    struct hoard *hoard = NULL;
    for (size_t bytes = PAYLOAD_BUDGET; bytes >= sizeof *hoard; bytes /= 2) {
        for (struct hoard *more; (more = payload_allocate(bytes)); hoard = more)
            *more = (struct hoard){hoard, bytes};
    }
    return hoard;
}

static void restore_budget(struct hoard *hoard)
{
    for (struct hoard *next; hoard; hoard = next) {
        next = hoard->next;
        payload_free(hoard, hoard->bytes);
    }
}

static void run_overlapping_operations(struct nbc_log *log, uint64_t first_number)
{
    enum { OPERATIONS = 2 * METHODS };
    struct reduction_case *cases = zeros(OPERATIONS * sizeof *cases);
    struct nbc_operation *operations = zeros(OPERATIONS * sizeof *operations);
    for (size_t i = 0; i < OPERATIONS; i++) {
        case_open(&cases[i], methods[i % METHODS], COMPOSITION, i % 3 ? 1 + i : 1500,
                  first_number + i);
        operations[i] = (struct nbc_operation){.what = cases[i].what,
                                               .order = i % 2 ? ALGORITHM_FLAT : ALGORITHM_TREE};
        CHECK(nbc_log_start(log, &operations[i]));
    }
    for (size_t i = 0; i < OPERATIONS; i++)
        finish_case(log, &operations[i], &cases[i]);
    free(cases);
    free(operations);
}

/* In round 0 one rank has no budget, in round 1 none has, and in round 2 all have it back. */
static void spill_in_rounds(void)
{
    struct team *team = scattered_team();
    struct nbc_log *log = team_log(team);
    outboxes = shared_zeros(MOST_RANKS * sizeof *outboxes);
    for (int round = 0; round < 3; round++) {
        const bool spills = round == 1 || (round == 0 && my_rank == 1);
        struct hoard *hoard = spills ? exhaust_budget() : NULL;
        const int before = outboxes[my_rank].count;
        run_overlapping_operations(log, 100 * (uint64_t)round);
        CHECK((outboxes[my_rank].count > before) == spills && messages_held == 0);
        restore_budget(hoard);
    }
    team_leave(team);
}

TEST(a_rank_past_its_budget_spills_whatever_the_others_do)
{
#ifdef RANKS_ARE_THREADS
    skip(); /* they would share one budget */
#endif
    static const struct spill_route route = {1, allocate_message, send_message, receive_message,
                                             release_message};
    spill_route = &route;
    run_ranks(3, spill_in_rounds);
    spill_route = NULL;
}

RUN_TESTS(cmocka_unit_test(an_operation_gives_the_bits_of_the_blocking_algorithm),
          cmocka_unit_test(starting_never_waits_and_finishing_needs_no_peer),
          cmocka_unit_test(shared_work_is_done_for_members_that_are_absent),
          cmocka_unit_test(each_slice_of_an_allreduce_is_computed_once),
          cmocka_unit_test(idle_logs_give_their_payloads_back_when_the_budget_is_spent),
          cmocka_unit_test(a_batch_that_has_ended_leaves_its_budget_to_the_next),
          cmocka_unit_test(a_length_that_differs_fails_a_shared_operation_on_every_rank),
          cmocka_unit_test(records_are_reused_once_everybody_has_read_them),
          cmocka_unit_test(a_rank_past_its_budget_spills_whatever_the_others_do),
          cmocka_unit_test(branches_may_be_started_in_any_order),
          cmocka_unit_test(a_signature_that_differs_fails_that_operation_alone_on_every_rank))
