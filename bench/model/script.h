/* A script: what each rank does to shared memory in its calls, in order. Its verbs are those of
 * coll/team.h, but they record steps where those take them. */
#ifndef MODEL_SCRIPT_H
#define MODEL_SCRIPT_H

#include "coll/reduction.h"
#include "machine.h"

/* Keeps a script and its simulation within about a gigabyte. */
enum { MOST_STEPS = 1 << 25 };

enum action {
    STEP_READ,     /* `amount` lines of a region */
    STEP_PREFETCH, /* the same, but goes on while they are on their way */
    STEP_STREAM,   /* the same, but only as many are on their way as a core overlaps */
    STEP_WRITE,    /* `amount` lines; it reads them too, unless the rank holds them */
    STEP_WORK,     /* on `amount` lines that the rank holds */
    STEP_SIGNAL,   /* stores `amount` in a flag */
    STEP_ATOMIC,   /* changes a line, and waits until its other copies are gone */
    STEP_AWAIT,    /* reads a flag once it has reached `amount` */
    STEP_COLLECT,  /* the same, but goes on while the line is on its way */
    STEP_JOIN,     /* waits for the lines that are on their way */
    STEP_RECALL,   /* STEP_AWAIT, unless the rank has seen enough in that flag before */
};

/* A region is a run of lines that moves as one: a flag's line, a slot or a part of a slot. */
struct step {
    enum action action;
    uint32_t region, amount;
};

struct actor {
    struct script *script;
    const struct team_topology *topology;
    int rank, size, migrations;
    size_t chunk;
    uint32_t sequence, settled, stage;
    struct use cell_uses[CELLS], long_uses[LONG_SLOTS];
    struct step *steps;
    size_t step_count, capacity;
};

struct script {
    int size;
    size_t step_count; /* over MOST_STEPS, the script is incomplete */
    uint32_t region_count;
    uint32_t *regions; /* by owner, area and part; numbered from 1 as they are first used */
    struct actor actors[];
};

struct script *script_new(const struct machine *machine);
void script_free(struct script *script);

/* A slot in a step. If its readers take different parts of it, `parts` is their number. */
struct slot {
    int owner;
    uint32_t sequence;
    size_t bytes;
    int parts;
};

void act_claim(struct actor *actor, struct slot slot, int readers);
void act_write(struct actor *actor, struct slot slot, int part, size_t bytes);
void act_read(struct actor *actor, struct slot slot, int part, size_t bytes);
/* A read that overlaps with others until act_join. */
void act_prefetch(struct actor *actor, struct slot slot, int part, size_t bytes);
/* The same, with no more lines on their way than a core overlaps. */
void act_stream(struct actor *actor, struct slot slot, size_t bytes);
/* For a slot that its readers take in ranges of any length. The reads too last until act_join. */
void act_write_range(struct actor *actor, struct slot slot, struct piece range);
void act_stream_range(struct actor *actor, struct slot slot, struct piece range);
/* An atomic instruction on the line of one of its own flags. */
void act_update_flag(struct actor *actor, uint32_t sequence);
void act_join(struct actor *actor);
void act_work(struct actor *actor, size_t bytes);
void act_publish(struct actor *actor, uint32_t sequence);
void act_await(struct actor *actor, int rank, uint32_t sequence);
/* Awaits a flag together with others, until act_join. */
void act_collect(struct actor *actor, int rank, uint32_t sequence);
void act_await_many(struct actor *actor, const int *ranks, int count, uint32_t sequence);
void act_announce_stage(struct actor *actor, uint32_t stage);
void act_reach_stage(struct actor *actor, int rank, uint32_t stage);
void act_finish(struct actor *actor, uint32_t sequence);
void act_finish_with_all(struct actor *actor, uint32_t sequence);

#endif
