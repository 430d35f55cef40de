/* Steps of point-to-point messages. */
#ifndef RANDOM_MESSAGE_H
#define RANDOM_MESSAGE_H

#include "team.h"

/* Collective on the world. Starts random sends and receives on the team, and calls `meanwhile`
 * before completing them. It leaves the common random stream alike on all ranks. */
void step_messages(const struct team *team, void (*meanwhile)(void));

#endif
