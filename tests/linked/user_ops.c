/* User-defined ops in the accumulate calls. */
#include "linked.h"

#include <stdio.h>

static bool same_map(struct map one, struct map other)
{
    return one.scale == other.scale && one.shift == other.shift;
}

static void check_order(MPI_Win win, int target, int count)
{
    struct map *origin = allocate(3 * (size_t)count * sizeof *origin);
    struct map *result = origin + count, *expected = result + count;
    for (int i = 0; i < count; i++)
        expected[i] = map_numbered(i);
    MPI_Accumulate(expected, count, map_type, target, 0, count, map_type, MPI_REPLACE, win);
    for (int step = 0; step < 12; step++) {
        MPI_Win_flush_local(target, win);
        for (int i = 0; i < count; i++)
            origin[i] = map_numbered(step + 3 * i);
        if (step % 3 == 0)
            CHECK_SUCCESS(MPI_Accumulate(origin, count, map_type, target, 0, count, map_type,
                                         compose_op, win));
        else if (step % 3 == 1)
            CHECK_SUCCESS(MPI_Get_accumulate(origin, count, map_type, result, count, map_type,
                                             target, 0, count, map_type, compose_op, win));
        for (int i = 0; step % 3 == 2 && i < count; i++)
            CHECK_SUCCESS(MPI_Fetch_and_op(&origin[i], &result[i], map_type, target,
                                           i * (MPI_Aint)sizeof *origin, compose_op, win));
        MPI_Win_flush_local(target, win);
        for (int i = 0; i < count; i++) {
            CHECK(step % 3 == 0 || same_map(result[i], expected[i]));
            expected[i] = compose(origin[i], expected[i]);
        }
    }
    MPI_Get_accumulate(NULL, 0, map_type, result, count, map_type, target, 0, count, map_type,
                       MPI_NO_OP, win);
    MPI_Win_flush(target, win);
    CHECK_BYTES(result, expected, (size_t)count * sizeof *result);
    free(origin);
}

static void updates_from_one_origin_keep_their_order(void)
{
    enum { MOST = 2500 };
    struct node_window window = node_window_open(MOST * sizeof(struct map));
    const int next = (window.rank + 1) % window.size;
    check_order(window.win, next, 1);
    check_order(window.win, next, MOST);

    MPI_Win own;
    MPI_Info info = info_with(SHMLANE_EXTENSIONS_KEY, "true");
    void *memory = allocate(MOST * sizeof(struct map));
    const int made = MPI_Win_create(memory, MOST * sizeof(struct map), 1, info, window.comm, &own);
    if (made == MPI_SUCCESS) {
        MPI_Win_lock_all(0, own);
        check_order(own, next, 40);
        MPI_Win_unlock_all(own);
        MPI_Win_free(&own);
    } else { /* the kernel may forbid access to other processes */
        CHECK_CLASS(made, MPI_ERR_UNSUPPORTED_OPERATION);
    }
    CHECK_CALLS("MPI_Accumulate", SERVED);
    MPI_Info_free(&info);
    free(memory);
    node_window_close(&window);
}

static void a_strided_target_is_made_of_units(void)
{
    struct node_window window = node_window_open(3 * sizeof(struct map));
    struct map *own = window.base, origin[] = {map_numbered(5), map_numbered(6)};
    MPI_Datatype strided = gapped(map_type);
    for (int i = 0; i < 3; i++)
        own[i] = map_numbered(i);
    node_window_settle(&window);
    CHECK_SUCCESS(MPI_Accumulate(origin, 2, map_type, (window.rank + 1) % window.size, 0, 1,
                                 strided, compose_op, window.win));
    node_window_settle(&window);
    CHECK(same_map(own[0], compose(origin[0], map_numbered(0))));
    CHECK(same_map(own[1], map_numbered(1)));
    CHECK(same_map(own[2], compose(origin[1], map_numbered(2))));
    MPI_Type_free(&strided);
    node_window_close(&window);
}

static void user_ops_need_the_key_and_one_node(void)
{
    struct map *base, origin = map_numbered(1);
    MPI_Win win;
    MPI_Win_allocate(sizeof origin, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    *base = map_numbered(2);
    MPI_Win_lock_all(0, win);
    CHECK_REFUSED(MPI_Accumulate(&origin, 1, map_type, 0, 0, 1, map_type, compose_op, win),
                  MPI_ERR_OP, SHMLANE_EXTENSIONS_KEY);
    MPI_Win_unlock_all(win);
    CHECK(same_map(*base, map_numbered(2)));
    MPI_Win_free(&win);

    MPI_Info info = info_with(SHMLANE_EXTENSIONS_KEY, "true");
    if (getenv("TEST_NODES"))
        CHECK_REFUSED(MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win),
                      MPI_ERR_UNSUPPORTED_OPERATION, "nodes");
    MPI_Info_free(&info);
}

void run_user_ops(void)
{
    RUN(updates_from_one_origin_keep_their_order);
    RUN(a_strided_target_is_made_of_units);
    RUN(user_ops_need_the_key_and_one_node);
}

/* Every kind of update adds to `word` of the same few units. The user's op and the bulk accumulate
 * also add 1 to both twins, which lie on either side of it, so a torn unit shows. */
struct unit {
    int64_t twin, word, other_twin;
};
enum { UNITS = 2000, HOT = 3, THREADS = 3 };
enum { BURST = 100 }; /* short updates of a hot unit for each long one */
static const int hot_units[HOT] = {0, 1365, UNITS - 1}; /* in different stripes of the gate */

enum way { USER_ONE, USER_ALL, BULK, FETCH_ADD, COMPARE_SWAP, INLINE_ADD, INLINE_SWAP, WAYS };
static const char *const way_names[WAYS] = {
    [USER_ONE] = "a user's op on one unit",   [USER_ALL] = "a user's op on all units",
    [BULK] = "MPI_SUM on all units",          [FETCH_ADD] = "MPI_Fetch_and_op",
    [COMPARE_SWAP] = "MPI_Compare_and_swap",  [INLINE_ADD] = "inline fetch-and-add",
    [INLINE_SWAP] = "inline compare-and-swap"};

struct race {
    MPI_Win win;
    MPI_Datatype type;
    MPI_Op op;
    shmlane_target words;
    struct unit ones[UNITS];
    int rank;
    long rounds;
    _Atomic long updates[WAYS]; /* calls that changed the target, however many elements */
};

static void add_units(void *in, void *inout, int *count, MPI_Datatype *type)
{
    const struct unit *terms = in;
    struct unit *sums = inout;
    (void)type;
    for (int i = 0; i < *count; i++) {
        CHECK_EQUAL(sums[i].twin, sums[i].other_twin);
        sums[i] = (struct unit){sums[i].twin + terms[i].twin, sums[i].word + terms[i].word,
                                sums[i].other_twin + terms[i].other_twin};
    }
}

static void add_one(const struct race *race, enum way way, int unit)
{
    const MPI_Aint at = unit * (MPI_Aint)sizeof(struct unit), index = 3 * unit + 1;
    int64_t seen = 0, guess;
    struct unit old;
    if (way == USER_ONE) {
        MPI_Fetch_and_op(race->ones, &old, race->type, 0, at, race->op, race->win);
    } else if (way == USER_ALL) {
        MPI_Accumulate(race->ones, UNITS, race->type, 0, 0, UNITS, race->type, race->op, race->win);
    } else if (way == BULK) {
        MPI_Accumulate(race->ones, 3 * UNITS, MPI_INT64_T, 0, 0, 3 * UNITS, MPI_INT64_T, MPI_SUM,
                       race->win);
    } else if (way == FETCH_ADD) {
        MPI_Fetch_and_op(race->ones, &seen, MPI_INT64_T, 0, 8 * index, MPI_SUM, race->win);
    } else if (way == INLINE_ADD) {
        shmlane_fetch_add_int64(&race->words, index, 1, &seen);
    } else {
        do {
            const int64_t next = (guess = seen) + 1;
            if (way == INLINE_SWAP)
                shmlane_compare_swap_int64(&race->words, index, guess, next, &seen);
            else
                MPI_Compare_and_swap(&next, &guess, &seen, MPI_INT64_T, 0, 8 * index, race->win);
            MPI_Win_flush(0, race->win);
        } while (seen != guess);
    }
    MPI_Win_flush(0, race->win);
}

static void update_in_every_way(int thread, void *context)
{
    struct race *race = context;
    long updates[WAYS] = {0};
    for (long step = 0; step < race->rounds * WAYS; step++) {
        const enum way way = (enum way)((step + (long)race->rank * THREADS + thread) % WAYS);
        for (int i = 0; i < (way == USER_ALL || way == BULK ? 1 : BURST * HOT); i++) {
            add_one(race, way, hot_units[i % HOT]);
            updates[way]++;
        }
    }
    for (int way = 0; way < WAYS; way++)
        race->updates[way] += updates[way];
}

static void print_updates(const struct race *race, const struct node_window *window)
{
    long updates[WAYS], total = 0;
    for (int way = 0; way < WAYS; way++)
        updates[way] = race->updates[way];
    MPI_Allreduce(MPI_IN_PLACE, updates, WAYS, MPI_LONG, MPI_SUM, window->comm);
    if (window->rank != 0)
        return;
    for (int way = 0; way < WAYS; way++) {
        printf("%12ld by %s\n", updates[way], way_names[way]);
        total += updates[way];
    }
    printf("%12ld updates from %d ranks of %d threads, none lost or torn\n", total, window->size,
           THREADS);
}

static void user_ops_race_with_every_other_update(void)
{
    int level;
    MPI_Query_thread(&level);
    CHECK_THAT(level == MPI_THREAD_MULTIPLE, "the race needs MPI_THREAD_MULTIPLE");
    struct node_window window = node_window_open(UNITS * sizeof(struct unit));
    struct race *race = allocate(sizeof *race);
    race->rank = window.rank;
    race->rounds = scaled(200);
    race->win = window.win;
    race->type = contiguous(3, MPI_INT64_T);
    MPI_Op_create(add_units, true, &race->op);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_ARE_FATAL);
    shmlane_target_resolve(window.win, 0, 0, (MPI_Aint)3 * UNITS, MPI_INT64_T, &race->words);
    for (int i = 0; i < UNITS; i++)
        race->ones[i] = (struct unit){1, 1, 1};
    run_threads(THREADS, update_in_every_way, race);
    node_window_settle(&window);

    const struct unit *units = window.base;
    const long each = race->rounds * THREADS * window.size;
    for (int i = 0; window.rank == 0 && i < UNITS; i++) {
        const long bursts = i == hot_units[0] || i == hot_units[1] || i == hot_units[2] ? BURST : 0;
        CHECK_EQUAL(units[i].twin, each * (2 + bursts));
        CHECK_EQUAL(units[i].other_twin, each * (2 + bursts));
        CHECK_EQUAL(units[i].word, each * (2 + (WAYS - 2) * bursts));
    }
    print_updates(race, &window);
    MPI_Op_free(&race->op);
    MPI_Type_free(&race->type);
    free(race);
    node_window_close(&window);
}

void run_race(void)
{
    RUN(user_ops_race_with_every_other_update);
}
