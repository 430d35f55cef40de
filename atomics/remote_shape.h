/* A copy of a shape in shared memory, with which a peer can pack and unpack its own memory. That is
 * several times faster than telling it each run. Its pointers are addresses in that peer's process.
 * The last copy is kept, so that a datatype that is used again stays in the peer's cache. */
#ifndef ATOMICS_REMOTE_SHAPE_H
#define ATOMICS_REMOTE_SHAPE_H

#include "ops/shape.h"

struct remote_shape {       /* starts as zeros */
    struct shape *original; /* a reference, or NULL if there is no copy */
    int peer;
    uint64_t address; /* of the copy's root, in the peer's process */
    bool walkable;    /* buffer_walk can follow it too; otherwise an index stands for a list */
    char *block;
    size_t room;
};

/* Returns false if the copy would be longer than `most` bytes, or without memory. */
bool remote_shape_set(struct remote_shape *remote, struct shape *shape, int peer, size_t most);
/* Gives up a copy that is too long to keep. */
void remote_shape_trim(struct remote_shape *remote);

#endif
