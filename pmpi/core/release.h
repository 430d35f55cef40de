/* Finds out whether all ranks run the same release. No release may change this exchange.
 *
 * Ranks greet one another in the pattern of a dissemination barrier, and then reduce their
 * releases. Release 1.0 instead gathers a record from every rank of the world, and answers no
 * greeting. So a rank whose greetings stay unanswered for seconds joins that census too. If they
 * were only late, the reduction tells the others to finish the census that it has started. */
#ifndef PMPI_CORE_RELEASE_H
#define PMPI_CORE_RELEASE_H

#include <stdbool.h>

/* Collective, and the first use of `world.everyone`. */
bool releases_agree(void);

/* Takes the place of the report if they do not agree, since their counts would not line up. Ranks
 * of release 1.0 sum theirs over the world regardless, and would wait for the others for ever. */
void releases_part(void);

#endif
