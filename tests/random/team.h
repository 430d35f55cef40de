/* A communicator of a random program. */
#ifndef RANDOM_TEAM_H
#define RANDOM_TEAM_H

#include "support/topology.h"

enum { MAX_RANKS = TOPOLOGY_RANKS };

struct team {
    MPI_Comm comm;
    int rank, size;
    bool on_one_node;
    int most_on_a_node; /* of its ranks */
    const char *algorithm;
    struct topology *topology; /* the same ranks, in another communicator if they have neighbours */
};

void team_of_world(struct team *team);
/* Collective on the world: a duplicate, or this rank's part of a split in a new order. */
void team_draw(struct team *team);
/* Collective on the team, with nothing pending. */
void team_draw_algorithm(struct team *team);
/* Also for the team of the world. */
void team_free(struct team *team);

#endif
