/* One description of a collective that moves blocks, in any of its forms, that can fill its own
 * buffers and check every byte of them afterwards. */
#ifndef TESTS_EXCHANGES_H
#define TESTS_EXCHANGES_H

#include "shapes.h"
#include "support/arguments.h"
#include "support/system.h"

enum { KIB = 1024, MIB = 1024 * KIB };
/* One length for each way in which a block travels. All are whole granules. */
enum { TINY = 48, SHORT = 1200, MEDIUM = 24000, LONG = 144000, VERY_LONG = 1100016 };

/* The lengths of the blocks, in the calls that let them differ. */
enum spread {
    EVEN,
    UNEVEN,   /* up to twice the length, and a quarter of them empty */
    LOPSIDED, /* the full length between the root and the next rank, and little elsewhere */
    SPREADS
};

/* One rank gives a length of its own, for its block `index` or for all that share a count. */
struct mismatch {
    bool present;
    int rank, index;
    enum direction direction;
    size_t bytes;
};

struct block {
    struct shape *shape;
    MPI_Count count;
    MPI_Aint offset; /* in bytes from the buffer's address */
};

struct side {
    int block_count, shape_count;
    struct block *blocks;
    struct shape *shapes;
    unsigned char *memory;
    size_t bytes, start; /* of the memory, and from there to the buffer's address */
    struct half half;
};

struct exchange {
    struct pattern pattern;
    enum form form;
    size_t bytes; /* of a block; rounded up to whole elements */
    enum spread spread;
    struct mismatch mismatch;
    bool in_place, large_counts;
    bool by_host;  /* the communicator is one that the library must leave alone */
    unsigned seed; /* it picks the lengths and the data */

    /* Only these may differ among ranks. */
    int shapes[DIRECTIONS];     /* with a type for each block, the first of a series */
    bool shuffled;              /* displacements are unordered, partly negative, and leave gaps */
    bool at_bottom[DIRECTIONS]; /* the buffer is MPI_BOTTOM */

    /* exchange_prepare sets the rest. */
    unsigned round; /* each has data of its own */
    struct side sides[DIRECTIONS];
    struct arguments arguments;
    MPI_Request request;
};

/* ---- blocks.c: what each rank says of each block ---- */

size_t block_bytes(const struct exchange *exchange, int rank, enum direction direction, int index);

/* ---- buffers.c ---- */

/* Makes the buffers, the types and the arguments, without a collective call. */
void exchange_prepare(struct exchange *exchange);
/* Gives the buffers new contents. */
void exchange_fill(struct exchange *exchange);
/* Every block has arrived, and holes, margins and the send buffer are untouched. Nothing is asked
 * of the inside of a block that was sent too much. */
void exchange_check(const struct exchange *exchange);
void exchange_free_types(struct exchange *exchange);
void exchange_release(struct exchange *exchange);

/* ---- run.c ---- */

/* The route that the job's settings ask for. */
enum route route_of(enum form form);
bool is_served(const struct exchange *exchange);
void exchange_describe(const struct exchange *exchange);
/* Makes the MPI call, checks its route, and returns its error code. */
int exchange_issue(struct exchange *exchange);
/* Fills the buffers and makes the call, or starts the request, which is made the first time. */
void exchange_start(struct exchange *exchange);
/* Waits and checks. */
void exchange_finish(struct exchange *exchange);
/* Everything from exchange_prepare to exchange_release. A served persistent request runs twice. */
void exchange_run(struct exchange exchange);

/* An exchange whose root, width of counts, spread and so on follow from `turn`. Its blocks are
 * BYTES. */
struct exchange exchange_for(const struct topology *topology, enum exchange_kind kind,
                             enum form form, size_t bytes, unsigned turn);
/* The same, with shapes that differ between the directions and among the ranks. */
struct exchange typed_exchange_for(const struct topology *topology, enum exchange_kind kind,
                                   enum form form, size_t bytes, unsigned turn);
/* Runs a range of kinds in every form, on BYTES and on other shapes in turn. */
void run_kinds(const struct topology *topology, enum exchange_kind first, enum exchange_kind last,
               size_t bytes);

/* ---- main.c ---- */

/* The world as a distributed graph, in which a rank sends to the next two, or to all if there are
 * fewer. No edge is repeated, so every kind can run on it, whoever carries the call. */
extern struct topology *ring;
struct topology *ring_create(MPI_Comm parent);

void length_cases(void);
void layout_cases(void);
void neighbour_cases(void);
void request_cases(void);
void progress_cases(void);
void communicator_cases(void);
void node_cases(void);
void algorithm_cases(void);
void error_cases(void);
void mismatch_cases(void);
void disagreement_cases(void);
void habit_cases(void);
void huge_cases(void);

#endif
