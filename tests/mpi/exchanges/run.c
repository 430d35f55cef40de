/* Making the calls, and choosing among their many variants. */
#include "exchanges.h"
#include "support/elements.h"

#include <stdlib.h>
#include <string.h>

enum route route_of(enum form form)
{
    const char *disabled = getenv("SHMLANE_DISABLE");
    if (host_only() || (disabled && strstr(disabled, form == BLOCKING ? "coll" : "nbc")))
        return FORWARDED;
    return SERVED;
}

bool is_served(const struct exchange *exchange)
{
    return !exchange->by_host && route_of(exchange->form) == SERVED;
}

static const char *name_of(const struct exchange *exchange)
{
    return exchange_traits[exchange->pattern.kind].names[exchange->form];
}

void exchange_describe(const struct exchange *exchange)
{
    const struct pattern *pattern = &exchange->pattern;
    test_context("%s%s%s on rank %d of %d, root %d, %zu bytes, spread %d, shapes %d%s and %d%s%s, "
                 "seed %u, round %u",
                 name_of(exchange), exchange->large_counts ? "_c" : "",
                 exchange->in_place ? " in place" : "", pattern->topology->rank,
                 pattern->topology->size, pattern->root, exchange->bytes, exchange->spread,
                 exchange->shapes[SEND], exchange->at_bottom[SEND] ? " at bottom" : "",
                 exchange->shapes[RECEIVE], exchange->at_bottom[RECEIVE] ? " at bottom" : "",
                 exchange->shuffled ? ", shuffled" : "", exchange->seed, exchange->round);
}

int exchange_issue(struct exchange *exchange)
{
    exchange_describe(exchange);
    const int code = arguments_issue(&exchange->arguments, &exchange->request);
    CHECK_CALLS(name_of(exchange), is_served(exchange) ? SERVED : FORWARDED);
    return code;
}

/* MPICH 4.0 reads a rank's own block when a persistent gather is made, and not when it starts. */
static bool reads_early(const struct exchange *exchange)
{
    return exchange->form == PERSISTENT && !is_served(exchange);
}

void exchange_start(struct exchange *exchange)
{
    const bool is_new = exchange->form == PERSISTENT && exchange->request == MPI_REQUEST_NULL;
    if (is_new && !reads_early(exchange))
        CHECK_SUCCESS(exchange_issue(exchange));
    exchange_fill(exchange);
    if (exchange->form != PERSISTENT || (is_new && reads_early(exchange)))
        CHECK_SUCCESS(exchange_issue(exchange));
    if (exchange->form == PERSISTENT)
        CHECK_SUCCESS(MPI_Start(&exchange->request));
}

void exchange_finish(struct exchange *exchange)
{
    exchange_describe(exchange);
    if (exchange->form != BLOCKING)
        CHECK_SUCCESS(MPI_Wait(&exchange->request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(exchange->request != MPI_REQUEST_NULL, exchange->form == PERSISTENT);
    exchange_check(exchange);
}

void exchange_run(struct exchange exchange)
{
    exchange_prepare(&exchange);
    for (int runs = exchange.form == PERSISTENT && !reads_early(&exchange) ? 2 : 1; runs > 0;
         runs--) {
        exchange_start(&exchange);
        exchange_finish(&exchange);
    }
    exchange_release(&exchange);
}

/* Takes one of `options` from a stock of random bits. */
static int choose(unsigned long long *bits, int options)
{
    const int choice = (int)(*bits % options);
    *bits /= options;
    return choice;
}

struct exchange exchange_for(const struct topology *topology, enum exchange_kind kind,
                             enum form form, size_t bytes, unsigned turn)
{
    unsigned long long common = scramble(turn, kind * FORMS + form) >> 8;
    unsigned long long own = scramble((unsigned)common, topology->rank) >> 8;
    struct exchange exchange = {{kind, topology, 0}, form, bytes, .seed = (unsigned)common};
    exchange.pattern.root = choose(&common, topology->size);
    exchange.spread = choose(&common, SPREADS);
    exchange.in_place = choose(&common, 3) == 0 && !is_neighbourhood(kind);
    exchange.large_counts = choose(&common, 2);
    exchange.shuffled = choose(&own, 2);
    return exchange;
}

/* Half of the sides are plain ints, so that dense and strided blocks meet in every combination. */
struct exchange typed_exchange_for(const struct topology *topology, enum exchange_kind kind,
                                   enum form form, size_t bytes, unsigned turn)
{
    struct exchange exchange = exchange_for(topology, kind, form, bytes, turn);
    unsigned long long own = scramble(exchange.seed + 1, topology->rank) >> 8;
    for (enum direction direction = SEND; direction <= RECEIVE; direction++)
        exchange.shapes[direction] = choose(&own, 2) ? INTS : INTS + choose(&own, SHAPES - INTS);
    return exchange;
}

void run_kinds(const struct topology *topology, enum exchange_kind first, enum exchange_kind last,
               size_t bytes)
{
    const unsigned turn = (unsigned)bytes + topology->size;
    for (enum exchange_kind kind = first; kind <= last; kind++) {
        for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
            const bool typed = scramble(turn, kind + form) >> 20 & 1 && route_of(form) == SERVED;
            exchange_run(
                (typed ? typed_exchange_for : exchange_for)(topology, kind, form, bytes, turn));
        }
    }
}
