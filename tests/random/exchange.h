/* One random all-to-all, gather, scatter or neighbourhood collective. The functions mean what their
 * namesakes in collective.h do. */
#ifndef RANDOM_EXCHANGE_H
#define RANDOM_EXCHANGE_H

#include "support/forms.h"
#include "team.h"

struct exchange;

struct exchange *exchange_issue(const struct team *team, enum form form, MPI_Request *request);
bool exchange_is_ours(const struct exchange *exchange);
void exchange_check(struct exchange *exchange);
void exchange_refill(struct exchange *exchange);
void exchange_free(struct exchange *exchange);

#endif
