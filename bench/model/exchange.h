/* The schedules of allgather and all-to-all, with equal blocks. They restate coll/exchange_team.c
 * and coll/bruck.c. */
#ifndef MODEL_EXCHANGE_H
#define MODEL_EXCHANGE_H

#include "schedule.h"

/* If not, the library sends the blocks as messages, and the call has no schedule. */
bool exchange_fits_slots(const struct machine *machine, struct call call);
/* As in the library, `bruck` gives way to `flat` where a rank's blocks do not fit one slot. */
bool exchange_takes_bruck(int ranks, size_t chunk, struct call call);
void exchange_perform(struct actor *actor, struct call call);

#endif
